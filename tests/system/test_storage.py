"""File systems that fail under a job: a FUSE mount whose server dies, and one that is unmounted."""

from pathlib import Path

import pytest

from support.harness import PYTHON, python
from support.limits import need_root, small_tmpfs

# Runs the command with a FUSE mount at "bucket" whose server has gone.
LOST_SERVER = """
    import ctypes, os, sys
    device = os.open("/dev/fuse", os.O_RDWR)
    os.mkdir("bucket")
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0".encode()
    if ctypes.CDLL(None).mount(b"bucket", b"bucket", b"fuse", 0, options) != 0:
        sys.exit(77)
    os.close(device)
    os.execv(sys.argv[1], sys.argv[1:])
"""

UNMOUNTS_ITS_FOLDER = """
    import os, subprocess, sys, time
    folder = os.getcwd()
    open("sample", "w").close()
    for step in range(6):
        open(f"{folder}/sample").close()
        print("step", step)
        time.sleep(0.3)
    subprocess.run(["umount", "--lazy", folder], check=True)
    exec(sys.argv[1])
"""


def on_a_mount(medic, last_line):
    disk = medic.folder / "disk"
    disk.mkdir()
    under = [*small_tmpfs(disk, 16), "env", "-C", disk]
    return medic.run(python(UNMOUNTS_ITS_FOLDER, last_line), under=under)


@pytest.mark.parametrize("job", [python("open('bucket/train/0001.jpg')"), ["cat", "bucket/train.tar"]])
def test_a_mount_whose_server_has_died(medic, job):
    need_root()
    if not Path("/dev/fuse").exists():
        pytest.skip("needs FUSE")
    run = medic.start(job, under=["unshare", "--mount", PYTHON, medic.file("lost.py", LOST_SERVER)])
    if run.process.wait(60) == 77:
        pytest.skip("cannot mount FUSE")
    result = run.finish()
    result.expect("host.storage", "Transport endpoint is not connected", "mount it again")
    medic.read(result.err.partition(b"jobmedic:")[0]).expect("host.storage", "bucket/train")


def test_a_file_that_is_missing_because_its_mount_is(medic):
    result = on_a_mount(medic, "open(f'{folder}/sample')")
    result.expect("host.storage", "disk was no longer mounted", "FileNotFoundError")
    assert "FileNotFoundError" in result.texts("consequences")


def test_a_bug_beside_a_lost_mount_is_still_a_bug(medic):
    result = on_a_mount(medic, "1 / 0")
    result.expect("crash.exception", "ZeroDivisionError")
    assert "stopped working" in result.texts("warnings")


def test_a_job_may_unmount_what_it_is_done_with(medic):
    on_a_mount(medic, "print('done')").expect_silence()


def test_a_missing_file_on_a_sound_disk(medic):
    medic.run(python("open('no-such-file')")).expect("crash.exception")


def test_a_stale_handle_in_a_loader_is_not_a_bad_sample(medic):
    log = """
        step 41 loss 0.52
        Traceback (most recent call last):
          File "/env/lib/python3.11/site-packages/torch/utils/data/_utils/fetch.py", line 52, in fetch
            data = [self.dataset[idx] for idx in possibly_batched_index]
          File "/home/a/dataset.py", line 20, in __getitem__
            return np.load(self.files[index])
        OSError: [Errno 116] Stale file handle
    """
    medic.read(log).expect("host.storage", "Stale file handle", "its own cache")


def test_a_retry_that_worked_is_no_failure(medic):
    retry = "Retrying: An error occurred (SlowDown) when calling the GetObject operation\n"
    medic.read(retry + "".join(f"step {n} loss {1 / n:.3f}\n" for n in range(1, 9))).expect("none")
