"""Shared memory, disks, descriptors and threads: each run out for real, and each nearly."""

import os

import pytest

from support.harness import PYTHON, line, python, trainer
from support.limits import need_root, small_tmpfs
from support.seen import with_waiters

MAP_SHARED_MEMORY = """
    import mmap, sys, time
    size = int(sys.argv[1]) << 20
    with open("/dev/shm/batch", "w+b") as file:
        file.truncate(size)
        mmap.mmap(file.fileno(), size).write(b"x" * size)
"""

SAVE = """
    import sys
    def save_checkpoint(path, mib):
        with open(path, "wb") as file:
            file.write(bytes(mib << 20))
    save_checkpoint(sys.argv[1], int(sys.argv[2]))
"""

OPEN_FILES = with_waiters("""
    import sys, time
    until_seen()
    files = []
    for step in range(int(sys.argv[1])):
        files.append(open("/dev/null"))
        time.sleep(0.01)
""")

START_THREADS = with_waiters("""
    import sys, threading, time
    until_seen()
    for _ in range(int(sys.argv[1])):
        threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
""")


@pytest.fixture
def disk(medic):
    (medic.folder / "disk").mkdir()
    return medic.folder / "disk"


def test_a_bus_error_with_no_message_is_traced_to_shared_memory(medic):
    job = python(MAP_SHARED_MEMORY, 100, "--num_workers", 8)
    result = medic.run(job, under=small_tmpfs("/dev/shm", 80))
    result.expect("host.shm-full", "/dev/shm had 0 B free of 80 MiB", "--shm-size", "--num_workers 0")


def test_shared_memory_that_just_fits_is_healthy(medic):
    medic.run(python(MAP_SHARED_MEMORY, 79), under=small_tmpfs("/dev/shm", 80)).expect_silence()


def test_no_space_in_shared_memory_is_not_the_disk(medic):
    medic.run(python(SAVE, "/dev/shm/x", 20), under=small_tmpfs("/dev/shm", 8)).expect("host.shm-full")


def test_a_full_disk_is_found_though_the_error_names_no_path(medic, disk):
    result = medic.run(python(SAVE, disk / "last.pt", 20), under=small_tmpfs(disk, 8))
    result.expect(
        "host.disk-full", f"{disk} had 0 B free of 8.0 MiB", "save_checkpoint", certainty="confirmed"
    )


def test_a_full_disk_that_a_script_hides_is_found(medic, disk):
    job = medic.script(line(python(SAVE, disk / "last.pt", 20)), "echo saved")
    medic.run(job, under=small_tmpfs(disk, 8)).expect("host.disk-full", "exited 0")


def test_a_plain_tool_that_fills_the_disk_is_understood(medic, disk):
    result = medic.run(["dd", "if=/dev/zero", f"of={disk}/x", "bs=1M"], under=small_tmpfs(disk, 8))
    result.expect("host.disk-full", str(disk))


def test_running_out_of_inodes_is_told_from_running_out_of_space(medic, disk):
    job = python(f"for n in range(99): open(f'{disk}/{{n}}', 'w')")
    medic.run(job, under=small_tmpfs(disk, 8, ",nr_inodes=20")).expect("host.disk-full", "no inodes")


def test_an_unrelated_error_on_a_full_disk_keeps_its_own_cause(medic, disk):
    job = medic.script(line(python(SAVE, disk / "x", 8)), f"cd {disk}", line(trainer("--fate raise")))
    medic.run(job, under=small_tmpfs(disk, 8)).expect("crash.exception", "KeyError")


def test_a_failed_save_that_training_survives_is_a_warning(medic, disk):
    job = python(
        with_waiters(f"""
        import time
        for step in range(20):
            time.sleep(0.04)
            print("step", step)
            try:
                step == 3 and open("{disk}/x", "wb").write(bytes(20 << 20))
            except OSError as error:
                print("could not save:", error)
                until_recorded('"host.disk-full"')
    """)
    )
    result = medic.run(job, under=small_tmpfs(disk, 8))
    result.expect("none")
    assert "No space left" in result.texts("warnings")


@pytest.mark.parametrize(("flag", "fix"), [("-Sn", "ulimit -n "), ("-n", "hard limit")])
def test_the_descriptor_limit_is_named_with_a_fix_that_is_allowed(medic, flag, fix):
    result = medic.run(medic.script(f"ulimit {flag} 64", line(python(OPEN_FILES, 100))))
    result.expect("host.fd-limit", "may have 64", fix, certainty="confirmed")


def test_descriptors_just_under_the_limit_are_healthy(medic):
    medic.run(medic.script("ulimit -n 64", line(python(OPEN_FILES, 60)))).expect_silence()


@pytest.mark.parametrize(("threads", "cause"), [(100, "host.thread-limit"), (20, "none")])
def test_the_thread_limit(unprivileged, threads, cause):
    need_root()  # the limit counts all of a user's threads, so the test needs a user to itself
    medic, options = unprivileged
    result = medic.run(medic.script("ulimit -u 40", line(python(START_THREADS, threads))), **options)
    result.expect(cause, *(["allows 40", "ulimit -u 160"] if cause != "none" else []))


def test_the_cpu_time_limit_is_not_an_outside_kill(medic):
    for flag in ("-St", "-t"):
        job = medic.script(f"ulimit -c 0; ulimit {flag} 1", f"exec {PYTHON} -c 'while True: pass'")
        medic.run(job).expect("killed.time-limit", "ulimit -t")


def test_the_file_size_limit(medic):
    job = medic.script("ulimit -c 0; ulimit -f 100", "sleep 0.1", "exec head -c 1M /dev/zero >big")
    medic.run(job).expect("host.disk-full", "ulimit -f")
    assert os.path.getsize(medic.folder / "big") == 102400


def test_the_mapped_file_that_fills_a_disk_is_named(medic):
    (medic.folder / "out").mkdir()
    code = """
        import mmap, time
        with open("out/features.bin", "w+b") as file:
            file.truncate(64 << 20)
            features = mmap.mmap(file.fileno(), 0)
        for at in range(0, 64 << 20, 1 << 18):
            features[at : at + (1 << 18)] = bytes(1 << 18)
            time.sleep(0.06)
    """
    result = medic.run(python(code), under=small_tmpfs(medic.folder / "out", 8))
    result.expect("host.disk-full", "it had mapped", "out/features.bin")
