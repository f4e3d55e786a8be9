"""A reported stall stands until the job shows that it is over, and an all-clear says what it leaves out."""

import json
import os
import signal
import subprocess
import time

import pytest

from support.harness import python, stalling, trainer


@pytest.mark.parametrize("status", [0, 1])
def test_a_step_flushed_by_sigterm_is_no_progress(medic, status):
    run = medic.start(stalling("flushes_when_told_to_end", status))
    assert run.await_cause() == "hang.deadlock"
    os.killpg(run.pid, signal.SIGTERM)
    result = run.finish()
    result.expect("hang.deadlock", "take_both")
    assert (result.status, b"step 9" in result.out, b"progress again" in result.err) == (status, True, False)


def test_a_monitor_that_comes_and_goes_does_not_withdraw_a_verdict(medic):
    run = medic.start(stalling("deadlock_beside_busy_monitor"))
    assert run.await_cause() == "hang.deadlock"
    time.sleep(6)
    os.killpg(run.pid, signal.SIGTERM)
    result = run.finish()
    result.expect("hang.deadlock", "take_both")
    assert b"progress again" not in result.err


def test_a_stalled_job_may_finish_the_checkpoint_that_our_sigterm_starts(medic):
    result = medic.run(
        stalling("saves_when_told_to_end"), flags=["--stall-after", "2s", "--on-stall", "kill"]
    )
    assert (result.status, (medic.folder / "last.pt").read_text()) == (124, "whole")


def test_a_job_that_was_told_to_end_is_not_ended_for_its_silence(medic):
    run = medic.start(stalling("saves_when_told_to_end"), flags=["--stall-after", "5s", "--on-stall", "kill"])
    run.read_until(b"ready")
    run.process.send_signal(signal.SIGTERM)
    assert (run.finish().status, (medic.folder / "last.pt").read_text()) == (0, "whole")


@pytest.mark.parametrize(
    ("job", "flags", "summary"),
    [
        (trainer("--steps 5"), [], "nothing went wrong"),
        (python("print('step 1')"), [], "nothing went wrong in what was watched; no loss was seen"),
        (["true"], [], "nothing went wrong in what was watched; no loss was seen, nor any step"),
        (
            trainer("--steps 5"),
            ["--no-capture"],
            "nothing went wrong in what was watched; the job's output was not read, so no loss was seen",
        ),
    ],
)
def test_an_all_clear_says_what_was_not_watched(medic, job, flags, summary):
    result = medic.run(job, flags=flags)
    result.expect_silence()
    assert result.verdict["summary"] == summary
    assert ("no loss was seen" in medic.call("list").stdout) == ("no loss" in summary)


def test_so_does_attach(medic):
    job = medic.spawn(["sleep", "60"], stderr=subprocess.DEVNULL)
    verdict = json.loads(medic.call("attach", "--json", "--for", "1s", job.pid).stdout)
    assert verdict["summary"].endswith("the job's output was not read, so no loss was seen")


def test_warnings_of_one_moment_are_all_printed(medic):
    job = python("""
        import os, signal, time
        workers = [os.fork() or time.sleep(60) for _ in range(4)]
        time.sleep(1)
        for worker in workers:
            os.kill(worker, signal.SIGSEGV)
        for step in range(10):
            time.sleep(0.2)
            print("step", step)
    """)
    result = medic.run(job)
    assert (len(result.verdict["warnings"]), result.err.count(b"SIGSEGV")) == (4, 4)
