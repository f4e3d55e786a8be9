"""Each root of the wait graph is named, and only a wait that nobody can end is cut short."""

import fcntl
import os
import signal
import socket
import subprocess
import time

import pytest

from support.harness import PYTHON, ROOT, line, misbehaving, proc, stalling, state_of, wait_for

KILL = ["--on-stall", "kill"]
LIMIT = ["--stall-after", "4s", *KILL]


@pytest.mark.parametrize(
    ("scenario", "cause", "words"),
    [
        ("lock_cycle", "hang.deadlock", ["a deadlock", "take_both (stalls.py:", "same order"]),
        ("lock_taken_twice", "hang.deadlock", ["tokenise (stalls.py:", "RLock"]),
        ("lock_over_fork", "hang.deadlock", ["2 workers", "tokenise", "forked", "'spawn'"]),
        ("worker_takes_lock_twice", "hang.deadlock", ["take_own_lock_twice", "is left that", "RLock"]),
        ("late_sample_meets_inherited_lock", "hang.deadlock", ["holds that lock itself, or", "'spawn'"]),
        ("process_lock_cycle", "hang.deadlock", ["take_both", "a worker", "same order"]),
        ("file_lock_cycle", "hang.deadlock", ["a.lock", "b.lock", "lock_files"]),
        ("gil_cycle", "hang.deadlock", ["the GIL, which thread", "a mutex that thread", "hold_mutex"]),
        ("undrained_pipe", "hang.deadlock", ["seq (pid", "full pipe", "undrained_pipe", "communicate()"]),
        ("join_before_get", "hang.deadlock", ["full pipe", "join_before_get", "before join()"]),
        ("both_receive", "hang.deadlock", ["both_receive", "a worker"]),
        ("no_sentinel", "hang.starved", ["next_batch", "sentinel"]),
        ("reader_thread_raises", "crash.exception", ["a thread of", "KeyError", "read_labels", "next_batch"]),
        ("pool_worker_dies SIGKILL", "killed.signal", ["a worker", "stuck since", "pool_worker_dies"]),
        ("pool_worker_dies SIGSEGV", "crash.segfault", ["a worker", "last seen", "die (stalls.py:"]),
        ("pool_worker_dies exit", "data.worker-died", ["status 3", "pool_worker_dies"]),
        ("thread_outlives_main", "hang.exit", ["log_metrics", "daemon=True"]),
        ("child_outlives_main", "hang.exit", ["a worker", "log_metrics"]),
    ],
)
def test_a_wait_that_nobody_can_end_is_named_and_ended(medic, scenario, cause, words):
    result = medic.run(stalling(*scenario.split()), flags=KILL)
    result.expect(cause, *words, "nothing outside it can end this wait")
    assert result.status == 124


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ("mutex_cycle", ["model::take_both (misbehave.cc:", "a mutex that thread", "same order"]),
        ("mutex_over_fork", ["model::read_weights", "forked"]),
        ("owner_ends", ["model::read_weights", "no other thread is left"]),
    ],
)
def test_native_deadlocks(medic, scenario, words, level):
    medic.run(misbehaving(scenario, level), flags=KILL).expect("hang.deadlock", *words, certainty="confirmed")


@pytest.mark.parametrize(
    ("scenario", "cause", "words"),
    [
        ("debugger", "hang.input", ["debugger (stalls.py:", "(Pdb)"]),
        ("prompt", "hang.input", ["prompt (stalls.py:", "Overwrite the checkpoint?"]),
        ("fifo", "hang.io", ["shard.fifo", "fifo (stalls.py:"]),
        ("stopped_worker", "hang.input", ["a worker", "kill -CONT", "next_batch"]),
        ("stops_itself", "hang.input", ["stopped itself in stops_itself"]),
        ("lock_cycle_with_heartbeat", "hang.deadlock", ["take_both"]),
        (
            "workers_skip_everything",
            "data.bad-sample",
            ["generate", "labels/gt_", "poll_batch", "No such file"],
        ),
    ],
)
def test_a_wait_that_might_end_is_reported_and_left_until_the_limit(medic, scenario, cause, words):
    run = medic.start(stalling(scenario), flags=["--stall-after", "13s", *KILL], stdin=subprocess.PIPE)
    job = run.job_pid()
    assert run.await_cause() == cause
    assert "--stall-after" not in str(run.verdict()["evidence"])
    assert state_of(job) not in ("", "Z")
    run.process.wait(60)
    result = run.finish()
    result.expect(cause, *words, "which --stall-after calls a stall")
    assert result.status == 124


@pytest.mark.parametrize(
    ("scenario", "cause", "words"),
    [
        ("monitor_outlives_main", "hang.exit", ["heartbeat (stalls.py:"]),
        ("busy_loop", "hang.busy-loop", ["stayed busy in crop"]),
        ("busy_worker", "hang.starved", ["next_batch", "a worker", "crop"]),
        ("retrying_thread", "hang.starved", ["next_batch", "retry (stalls.py:"]),
        ("trainer_skips_everything", "data.bad-sample", ["generate", "labels/gt_"]),
        ("stale_lock", "hang.deadlock", ["build.lock", "stale_lock"]),
        ("await_file", "hang.io", ["ready.flag", "await_file"]),
        ("long_sleep", "hang.unknown", ["long_sleep", "sleeping"]),
    ],
)
def test_what_healthy_jobs_also_do_is_named_at_the_limit(medic, scenario, cause, words):
    medic.run(stalling(scenario), flags=LIMIT).expect(cause, *words, "step 8")


def test_workers_that_never_come_round_to_the_same_file(medic):
    run = medic.start(stalling("many_workers_skip_a_large_set"))
    assert run.await_cause() == "data.bad-sample"
    assert "10 workers" in str(run.verdict()["evidence"])


def test_a_native_busy_loop_is_placed(medic):
    medic.run(misbehaving("spin"), flags=LIMIT).expect("hang.busy-loop", "model::converge (misbehave.cc:")


def test_a_server_that_never_answers(medic):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        medic.run(stalling("download", port), flags=LIMIT).expect("hang.io", f"127.0.0.1:{port}", "download")


def test_a_lock_held_by_another_program(medic):
    with open(medic.file("cache.lock", "")) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        result = medic.run(stalling("lock_held_outside", file.name), flags=LIMIT)
    result.expect(
        "hang.deadlock", "cache.lock", f"(pid {os.getpid()}) holds", "which --stall-after calls a stall"
    )


def test_a_deadlock_is_found_under_a_script_with_a_background_helper(medic):
    job = medic.script("sleep 600 &", line(stalling("lock_cycle")) + " | tee log")
    run = medic.start(job, flags=KILL)
    assert run.await_cause() == "hang.deadlock"
    assert run.verdict()["certainty"] == "possible"
    assert "not cut short: sleep (pid" in run.verdict()["evidence"][-1]["text"]


def test_a_deadlock_in_a_job_that_prints_nothing(medic):
    job = medic.script(line(stalling("lock_cycle")) + " >/dev/null")
    medic.run(job, flags=KILL).expect("hang.deadlock", "take_both")


def test_a_fifo_with_a_late_writer_is_not_killed(medic):
    run = medic.start(stalling("fifo"), flags=KILL)
    assert run.await_cause() == "hang.io"
    time.sleep(12)  # longer than any wait that is cut short
    assert run.process.poll() is None
    (medic.folder / "shard.fifo").write_text("data")
    result = run.finish()
    result.expect("none")
    assert result.status == 0


def test_whoever_ends_a_hung_job_learns_why_it_hung(medic):
    run = medic.start(stalling("lock_cycle"))
    run.job_pid()
    run.await_cause()
    run.process.send_signal(signal.SIGTERM)
    result = run.finish()
    result.expect("hang.deadlock", "take_both")
    assert (result.status, "SIGTERM" in result.texts("consequences")) == (143, True)


def test_a_suspended_job_is_reported_and_never_killed(medic):
    job = medic.script(line([PYTHON, str(ROOT / "tests/jobs/trainer.py"), "--steps", "60"]), "true")
    run = medic.start(job, flags=LIMIT)
    pid = run.job_pid()
    run.read_until(b"step 5/")
    os.kill(pid, signal.SIGSTOP)
    assert run.await_cause() == "hang.input"
    time.sleep(4)
    os.kill(pid, signal.SIGCONT)
    result = run.finish()
    result.expect("none")
    assert result.status == 0


def test_passive_touches_no_thread_and_says_what_that_costs(medic):
    run = medic.start(stalling("workers_skip_everything"), flags=["--passive", *LIMIT])
    result = run.finish()
    result.expect("hang.starved", "generate")
    assert "--passive" in result.texts("gaps")


def test_sampled_workers_are_let_go(medic):
    run = medic.start(stalling("workers_skip_everything"))
    job = run.job_pid()
    run.await_cause()
    for worker in proc(job, f"task/{job}/children").split():
        wait_for(
            lambda pid=worker: "TracerPid:\t0" in proc(pid, "status") and state_of(pid) == "R", "release"
        )


def test_failing_files_are_named_under_trace_too(medic):
    medic.run(stalling("workers_skip_everything"), flags=["--trace", *LIMIT]).expect("data.bad-sample", "gt_")


def test_an_unprivileged_user_gets_the_same_verdict(unprivileged):
    medic, options = unprivileged
    job = ["/usr/bin/python3", medic.file("stalls.py", (ROOT / "tests/jobs/stalls.py").read_text())]
    medic.run([*job, "workers_skip_everything"], flags=LIMIT, **options).expect("data.bad-sample", "gt_")
    medic.run([*job, "lock_over_fork"], flags=KILL, **options).expect("hang.deadlock", "tokenise")
