"""Stalls near the memory limit, on a dead file system, and at a terminal."""

import json
import os
import pty
import subprocess
from pathlib import Path

import pytest

from support.harness import PYTHON, ROOT, descendants, misbehaving, proc, read_until, stalling, state_of
from support.limits import need_root

NEAR_THE_LIMIT = """
    import sys, threading
    from pathlib import Path
    sys.path.insert(0, sys.argv[1])
    import stalls
    group = Path(sys.argv[2])
    def used():
        figures = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        kernel = group / "memory.kmem.usage_in_bytes"
        in_kernel = kernel.read_text() if kernel.exists() else figures["kernel"]
        return int(figures.get("rss") or figures["anon"]) + int(in_kernel)
    for _ in range(200):
        stalls.start(threading.Event().wait)
    kept = []
    while used() < (300 - 20) << 20:
        kept.append(b"x" * (1 << 20))
    print("pid", stalls.os.getpid(), flush=True)
    stalls.train()
    stalls.lock_cycle()
"""


def test_diagnosing_a_hang_20_mib_below_the_limit_kills_nothing(medic, memory_group):
    group = memory_group(300)
    job = [PYTHON, medic.file("job.py", NEAR_THE_LIMIT), str(ROOT / "tests/jobs"), str(group.path)]
    run = medic.start(job, under=group.enter)
    pid = run.job_pid()
    everyone = [member for member in descendants(run.pid) if proc(member, "comm") not in ("", "jm-objects\n")]
    assert run.await_cause() == "hang.deadlock"
    assert "needs more memory" in str(run.verdict()["gaps"])
    assert all(state_of(member) not in ("", "Z") for member in everyone)
    counters = [group.path / name for name in ("memory.oom_control", "memory.events")]
    assert "oom_kill 0" in "".join(file.read_text() for file in counters if file.exists())

    os.kill(pid, 15)
    result = run.finish()
    result.expect("hang.deadlock", "take_both")
    assert result.verdict["gaps"] == []
    assert "libc.so" in medic.call("stacks", result.record).stdout


# Mounts a FUSE file system whose server answers nothing, like a dead network disk, and runs the command.
DEAD_DISK = """
    import ctypes, os, sys
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0".encode()
    os.mkdir("scratch")
    os.chdir("scratch")
    if ctypes.CDLL(None).mount(b"dead", os.getcwdb(), b"fuse", 0, options) != 0:
        sys.exit(77)
    os.set_inheritable(device, True)
    os.execv(sys.argv[1], sys.argv[1:])
"""


def test_a_dead_file_system_hangs_the_job_and_not_the_recorder(medic):
    need_root()
    if not Path("/dev/fuse").exists():
        pytest.skip("needs FUSE")
    under = ["unshare", "--mount", PYTHON, medic.file("dead.py", DEAD_DISK)]
    sample = medic.folder / "scratch/sample.jpg"
    run = medic.start(
        stalling("read_file", sample), flags=["--stall-after", "3s", "--on-stall", "kill"], under=under
    )
    if run.process.wait(60) == 77:
        pytest.skip("cannot mount FUSE")
    run.finish().expect("hang.io", "the file system", "sample.jpg", "read_file")


def test_output_that_nobody_reads(medic):
    job = [PYTHON, "-uc", "for step in range(10**9): print('step', step, 'x' * 1000)"]
    run = medic.start(job, flags=["--stall-after", "3s"])
    assert run.await_cause() == "hang.io"
    assert "its output to be read" in run.verdict()["summary"]


def test_a_prompt_at_a_terminal_is_reported_and_cleared_by_the_answer(medic):
    ours, theirs = pty.openpty()
    run = medic.start(stalling("prompt"), stdin=theirs, stdout=theirs, stderr=theirs)
    assert b"waits for an answer in prompt" in read_until(ours, b"hang.input")
    os.write(ours, b"y\n")
    assert run.process.wait(60) == 0
    assert run.verdict()["cause"] == "none"


def test_an_interactive_interpreter_may_wait_for_its_user(medic):
    _ours, theirs = pty.openpty()
    run = medic.start([PYTHON, "-q"], stdin=theirs, stdout=theirs, stderr=theirs, env={"TERM": "dumb"})
    with pytest.raises(subprocess.TimeoutExpired):
        run.process.wait(11)
    assert run.verdict()["cause"] == "none"


def test_secrets_in_what_is_waited_on_are_masked(medic):
    token = "hf_" + "a1B2" * 9
    job = [
        PYTHON,
        "-uc",
        "import os; name = 'hf_' + 'a1B2' * 9; os.mkfifo(name); print(name, end=': '); open(name)",
    ]
    run = medic.start(job)
    assert run.await_cause() == "hang.io"
    assert token not in (run.record / "events.jsonl").read_text() + json.dumps(run.verdict())


CONTAINER = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", '"$@"; exit $?', "sh"]


def test_a_job_in_a_container_knows_its_threads_by_other_ids(medic):
    need_root()
    kill = ["--on-stall", "kill"]
    runs = [
        medic.start([*CONTAINER, *job], flags=kill)
        for job in (stalling("lock_cycle"), misbehaving("mutex_cycle"), misbehaving("slow_holder"))
    ]
    runs[0].finish().expect("hang.deadlock", "a deadlock", "take_both (stalls.py:")
    runs[1].finish().expect("hang.deadlock", "a deadlock", "model::take_both")
    runs[2].finish().expect_silence()
    aborted = medic.run([*CONTAINER, *misbehaving("survives_then_aborts")], flags=["--trace"])
    assert (aborted.cause, "sent the signal" in aborted.texts("evidence")) == ("crash.abort", False)


def test_a_pipe_from_outside_may_be_written_even_if_the_job_holds_both_ends(medic):
    reading, writing = os.pipe()
    with subprocess.Popen(["sh", "-c", "sleep 7; echo x"], stdout=writing):
        job = [PYTHON, "-c", f"import os; os.read({reading}, 1)"]
        run = medic.start(job, flags=["--on-stall", "kill"], pass_fds=[reading, writing])
        os.close(reading)
        os.close(writing)
        run.finish().expect_silence()
