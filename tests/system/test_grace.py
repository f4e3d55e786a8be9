"""A program that saves on a signal gets it once and is waited for, though its shell dies at once."""

import contextlib
import os
import signal

import pytest

from support.harness import PYTHON, descendants, state_of, wait_for
from support.limits import need_root

SAVER = """
    import os, signal, sys, time
    count = 0
    def on_signal(*_):
        global count
        count += 1
    signal.signal(int(sys.argv[1]), on_signal)
    print("pid", os.getpid(), flush=True)
    while not count:
        time.sleep(0.01)
    print("saving", flush=True)
    while not os.path.exists("disk-is-done"):
        time.sleep(0.01)
    time.sleep(0.6)
    open("saved", "w").close()
    print("saved after", count, flush=True)
"""


def saver(medic, number):
    return f"{PYTHON} {medic.file('job.py', SAVER)} {int(number)}"


def one_by_one(pid, number):
    for target in [*reversed(descendants(pid)), pid]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(target, number)


def expect_saved(run):
    run.read_until(b"saving\n")
    (run.harness.folder / "disk-is-done").touch()
    run.process.wait(60)
    assert (run.harness.folder / "saved").exists()
    result = run.finish()
    assert result.out == b"saved after 1\n"
    return result


@pytest.mark.parametrize(
    ("send", "number"),
    [
        (os.killpg, signal.SIGTERM),
        (os.kill, signal.SIGTERM),
        (one_by_one, signal.SIGTERM),
        (os.killpg, signal.SIGHUP),
        (os.kill, signal.SIGHUP),
        (one_by_one, signal.SIGUSR1),
    ],
)
@pytest.mark.parametrize("flags", [[], ["--heal"]])
def test_it_is_told_once_and_waited_for(medic, send, number, flags):
    run = medic.start(medic.script(saver(medic, number), "echo after"), flags=flags)
    run.job_pid()
    send(run.pid, number)
    result = expect_saved(run)
    assert (result.status, result.cause) == (128 + number, "killed.signal")


def test_tee_is_spared_so_that_the_last_words_arrive(medic):
    run = medic.start(medic.script(saver(medic, signal.SIGTERM) + " | tee log"))
    run.job_pid()
    run.process.terminate()
    expect_saved(run)


def test_a_job_in_its_own_group_is_not_told_twice(medic):
    run = medic.start(["setsid", *saver(medic, signal.SIGTERM).split()])
    run.job_pid()
    one_by_one(run.pid, signal.SIGTERM)
    expect_saved(run)


@pytest.mark.parametrize("trap", ["", "trap 'kill $!; exit 143' TERM"])
def test_as_pid_1_it_outlasts_the_shell(medic, trap):
    need_root()
    script = medic.script(trap, saver(medic, signal.SIGTERM) + " &", "wait")
    run = medic.start(script, under=["unshare", "--pid", "--fork", "--mount-proc"])
    run.job_pid()
    os.kill(run.helpers("jobmedic")[0], signal.SIGTERM)
    assert expect_saved(run).status == 143


def test_ctrl_c_does_not_wait_for_what_ignores_it(medic):
    script = medic.script("sleep 600 >/dev/null 2>&1 &", saver(medic, signal.SIGINT), shell="sh")
    run = medic.start(script, under=["env", "--default-signal"])
    run.job_pid()
    os.killpg(run.pid, signal.SIGINT)
    try:
        expect_saved(run)
    finally:
        os.killpg(run.pid, signal.SIGKILL)


def test_asking_again_gives_the_prompt_back_and_leaves_the_job_running(medic):
    run = medic.start(medic.script(saver(medic, signal.SIGTERM), "echo after"))
    job = run.job_pid()
    os.killpg(run.pid, signal.SIGTERM)
    run.read_until(b"saving\n")
    wait_for(lambda: run.process.terminate() or run.process.poll() is not None, "jobmedic to leave")
    assert state_of(job) in ("S", "R")
    (medic.folder / "disk-is-done").touch()
    assert b"saved after" in run.finish().out
