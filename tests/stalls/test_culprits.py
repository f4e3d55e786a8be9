"""Waits that only a job's objects, or its output's content, explain. No flag is needed to be told of them."""

import fcntl
import os
import time

import pytest

from support.harness import PYTHON, ROOT
from support.healing import attempts_of, heal

KILL = ["--on-stall", "kill"]


def job(scenario):
    return [PYTHON, str(ROOT / "tests/jobs/culprits.py"), scenario]


def told(run):
    verdict = run.verdict()
    return " ".join([verdict["summary"], *(note["text"] for note in verdict["evidence"] + verdict["fixes"])])


@pytest.mark.parametrize(
    ("scenario", "cause", "words"),
    [
        ("skips_every_sample", "hang.starved", ["parse (culprits.py:", "ValueError", "again and again"]),
        ("backtracks", "hang.busy-loop", ["is_sentence (culprits.py:", r"(\w+\s?)+$", "regular expression"]),
        ("handler_takes_lock", "hang.deadlock", ["flush_metrics", "taken in handler_takes_lock", "RLock"]),
        ("reader_dies_beside_a_heartbeat", "crash.exception", ["a thread of", "prefetch"]),
    ],
)
def test_it_is_named_though_it_cannot_be_proved(medic, scenario, cause, words):
    with open(medic.folder / "console", "wb") as console:
        run = medic.start(job(scenario), flags=KILL, stdout=console, stderr=console)
    assert run.await_cause() == cause
    assert [word for word in words if word not in told(run)] == []
    assert run.process.poll() is None


@pytest.mark.parametrize(
    ("scenario", "cause", "words"),
    [
        ("callback_takes_lock", "hang.deadlock", ["already taken in callback_takes_lock"]),
        (
            "task_dies",
            "hang.starved",
            ["ask (culprits.py:", "died in grade (culprits.py:", "KeyError: answer"],
        ),
        ("task_dies_and_is_heard", "hang.deadlock", ["is stuck in ask (culprits.py:"]),
        ("pool_task_dies", "hang.starved", ["died in parse (culprits.py:", "ValueError"]),
        ("gathered_tasks_keep_their_turns", "hang.deadlock", ["also on an error", "ValueError"]),
        ("warns_into_a_pipe", "hang.deadlock", ["standard error", "stderr=subprocess.DEVNULL"]),
        ("mutex_holder_ends", "hang.deadlock", ["shared between processes", "has ended"]),
        ("forks_after_openmp", "hang.deadlock", ["OpenMP", "fork", "compute (culprits.py:"]),
    ],
)
def test_it_is_named_and_ended(medic, scenario, cause, words):
    result = medic.run(job(scenario), flags=KILL)
    result.expect(cause, *words)
    assert result.status == 124


@pytest.mark.parametrize(
    "scenario",
    [
        "skips_within_a_map",
        "skips_and_saves",
        "matches_many",
        "waits_for_its_turn",
        "task_dies_beside_a_pause",
        "mutex_holder_is_slow",
        "forks_before_openmp",
        "skips_for_a_while",
    ],
)
def test_its_healthy_twin_is_left_alone(medic, scenario):
    result = medic.run(job(scenario), flags=KILL)
    result.expect("none")
    assert (result.status, b"jobmedic:" in result.err) == (0, False)


def test_the_file_that_a_loop_is_stuck_on(medic):
    result = medic.run(job("loops_on_a_file"), flags=["--stall-after", "3s", *KILL])
    result.expect("hang.busy-loop", "path = shards/0023.txt", "index = 23")
    assert "shards/0023.txt" in result.verdict["fixes"][0]["text"]


def test_a_child_whose_parent_polls_and_never_reads(medic):
    result = medic.run(job("polls_a_child_with_much_to_say"), flags=["--stall-after", "4s", *KILL])
    result.expect("hang.deadlock", "standard output", "communicate()")


def test_a_lock_that_is_held_outside_the_job_behind_its_complaints(medic):
    with open(medic.folder / "weights.lock", "w") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        run = medic.start(job("polls_for_cache"))
        time.sleep(30)  # a lock that someone holds is given 45 s
        assert run.await_cause() == "hang.deadlock"
    assert [
        word
        for word in ("weights.lock", f"kill {os.getpid()}", "Waiting for the cache")
        if word not in told(run)
    ] == []


def test_all_who_keep_a_lock_are_to_be_ended(medic):
    holder = medic.spawn(["flock", "weights.lock", "sh", "-c", "echo $$; exec sleep 60"])
    heir = int(holder.stdout.readline())
    result = medic.run(["flock", "weights.lock", "true"], flags=["--stall-after", "3s", *KILL])
    assert set(result.verdict["fixes"][0]["text"].split("kill ")[1].split()) == {str(holder.pid), str(heir)}


def test_a_line_for_each_item_is_no_reason_to_end_a_job(medic):
    code = "import time\nfor _ in range(30): sum(range(3_000_000)); time.sleep(0.1); print('ok', flush=True)"
    medic.run([PYTHON, "-c", code], flags=["--stall-after", "2s", *KILL]).expect_silence()


def test_workers_that_respawn_for_lack_of_a_main_guard(medic):
    code = "import multiprocessing\nmultiprocessing.get_context('spawn').Pool(1).map(abs, [1])"
    with open(medic.folder / "console", "wb") as console:
        run = medic.start([PYTHON, medic.file("job.py", code)], stdout=console, stderr=console)
    assert run.await_cause() == "crash.exception"
    assert "__main__" in run.verdict()["fixes"][0]["text"]


def test_a_pool_that_was_lost_in_a_fork_is_healed(medic):
    result = heal(medic, job("forks_after_openmp"))
    assert (result.status, result.out.endswith(b"embedded\n")) == (0, True)
    assert "OMP_THREAD_LIMIT=1" in attempts_of(result)[1]["changes"]
