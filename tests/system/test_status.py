"""status, wait and list, on real runs."""

import json
import os
import signal
import subprocess

import pytest

from support.harness import BINARY, PATIENCE, descendants, python, trainer, wait_for
from support.schema import validator

# Forty steps of ten each, and then it stays until told how to end.
GATED = """
    import os, sys, time
    for step in range(1, 41):
        time.sleep(0.05)
        print(sys.argv[1].format(step=step * 10, loss=1 / step))
    while not os.path.exists("go"):
        time.sleep(0.02)
    if len(sys.argv) > 2:
        raise KeyError("best")
"""
LINE = "step {step}/1000 loss {loss:.4f}"


def ask(medic, *words):
    done = medic.call(*words, "--json")
    verdict = json.loads(done.stdout)
    validator().validate(verdict)
    return done.returncode, verdict


def at_last_step(medic, run):
    run.read_until(b"0.0250")
    return wait_for(
        lambda: (now := ask(medic, "status", run.record)[1]["progress"])["step"] == 400 and now, "step 400"
    )


def start_wait(medic, *words):
    return medic.spawn([BINARY, "wait", "--json", *map(str, words)], stderr=subprocess.PIPE)


def outcome(waiter):
    out, err = waiter.communicate(timeout=PATIENCE)
    assert out, err
    return waiter.returncode, json.loads(out)


def test_status_has_the_step_the_speed_the_time_left_and_the_latest_loss(medic):
    run = medic.start(python(GATED, LINE))
    now = at_last_step(medic, run)
    assert (now["total"], now["losses"]) == (1000, {"loss": 0.025})
    # Real steps, and not the lines, of which there are at most 20 a second.
    assert 25 < now["steps_per_second"] < 400
    assert now["eta_seconds"] >= 600 / now["steps_per_second"] - 0.01
    assert now["memory_free_bytes"] > 0
    screen = medic.call("status", run.record).stdout
    assert [
        word for word in ("step 400/1000", "steps a second", " left", "█", "▁") if word not in screen
    ] == []
    assert len(screen.splitlines()) <= 24
    assert "每秒" in medic.call("status", "--lang", "zh").stdout

    (medic.folder / "go").touch()
    end = run.finish().verdict["progress"]
    assert (end["step"], end["eta_seconds"], end["memory_free_bytes"]) == (400, None, None)
    assert "step 400/1000, loss 0.025" in medic.call("list").stdout
    assert json.loads(medic.call("list", "--json").stdout)["groups"][0]["runs"][0]["progress"] == end


def test_an_epochs_total_gives_no_time_left(medic):
    now = at_last_step(medic, medic.start(python(GATED, "epoch 1/9 " + LINE)))
    assert (now["steps_per_second"] > 0, now["eta_seconds"]) == (True, None)


def test_what_is_unknown_is_null(medic):
    progress = medic.run(["true"]).verdict["progress"]
    assert {key for key, value in progress.items() if value is not None} == {"losses", "duration_seconds"}
    logged = medic.read("step 1/9 loss 2.0\nstep 2/9 loss nan\n").verdict["progress"]
    assert (logged["step"], logged["losses"], logged["seconds_since_step"]) == (2, {"loss": None}, None)


def test_status_without_a_record_shows_the_live_runs_alone(medic):
    medic.run(["true"])
    assert "No job is running" in medic.call("status").stdout
    runs = [medic.start(python(GATED, LINE)) for _ in range(2)]
    for run in runs:
        at_last_step(medic, run)
    live = json.loads(medic.call("status", "--json").stdout)["runs"]
    assert {verdict["record"] for verdict in live} == {str(run.record) for run in runs}
    assert medic.call("status").stdout.count("step 400/1000") == 2


@pytest.mark.parametrize(("ending", "status", "cause"), [([], 0, "none"), (["raise"], 1, "crash.exception")])
def test_wait_times_out_and_then_gives_the_verdict_of_the_end(medic, ending, status, cause):
    run = medic.start(python(GATED, LINE, *ending))
    at_last_step(medic, run)
    late, verdict = ask(medic, "wait", "--timeout", "300ms", run.record)
    assert (late, verdict["run"]["state"], verdict["progress"]["step"]) == (124, "running", 400)
    waiters = [start_wait(medic, run.record), start_wait(medic)]
    (medic.folder / "go").touch()
    final = run.finish().verdict
    assert final["cause"] == cause
    assert [outcome(waiter) for waiter in waiters] == [(status, final)] * 2


@pytest.mark.parametrize("used_before", [False, True])
def test_wait_may_come_before_run(medic, used_before):
    record = medic.folder / "record"
    if used_before:
        medic.run(["true"], record=record)
    waiter = start_wait(medic, record)
    wait_for(lambda: "nanosleep" in open(f"/proc/{waiter.pid}/wchan").read(), "wait to wait")  # noqa: SIM115
    medic.start(trainer("--fate raise"), record=record)
    status, verdict = outcome(waiter)
    assert (status, verdict["cause"]) == (1, "crash.exception")


def test_wait_returns_at_a_hang_and_leaves_the_job(medic):
    run = medic.start(trainer("--fate hang"), flags=["--stall-after", "2s"])
    status, verdict = outcome(start_wait(medic, run.record))
    assert (status, verdict["cause"][:5], verdict["run"]["state"]) == (1, "hang.", "running")
    assert (verdict["progress"]["eta_seconds"], run.process.poll()) == (None, None)
    assert medic.call("status").returncode == 1


def test_wait_returns_when_the_recorder_is_killed(medic):
    run = medic.start(python(GATED, LINE))
    at_last_step(medic, run)
    waiter = start_wait(medic, run.record)
    for pid in [run.pid, *descendants(run.pid)]:
        os.kill(pid, signal.SIGKILL)
    status, verdict = outcome(waiter)
    assert (status, verdict["run"]["state"]) == (1, "cut-off")


def test_wait_follows_a_record_that_the_job_deletes(medic):
    job = "import shutil, sys, time; time.sleep(3); shutil.rmtree('record-0'); time.sleep(4); sys.exit(0)"
    run = medic.start(python(job))
    status, verdict = outcome(start_wait(medic, run.record))
    assert (status, verdict["run"]["state"]) == (0, "finished")


@pytest.mark.parametrize("named", [True, False])
def test_wait_follows_healing_to_its_last_attempt(medic, named):
    job = """
        import os, resource, time
        time.sleep(2.5)
        resource.getrlimit(resource.RLIMIT_NOFILE)[0] > 64 or [open(os.devnull) for _ in range(99)]
    """
    record = ["--record", "record"] if named else []
    limit = ["sh", "-c", 'ulimit -Sn 64; exec "$@"', "sh"]
    medic.spawn([*limit, BINARY, "run", "--heal", *record, "--", *python(job)], stderr=subprocess.DEVNULL)
    status, verdict = outcome(start_wait(medic, *record[1:]))
    assert (status, [attempt["cause"] for attempt in verdict["attempts"]]) == (0, ["host.fd-limit", "none"])


def test_wait_returns_when_healing_gives_up(medic):
    run = medic.start(trainer("--fate raise"), flags=["--heal"])
    status, verdict = outcome(start_wait(medic, run.record))
    assert (status, verdict["cause"]) == (1, "crash.exception")


def test_a_folder_of_records_is_shown_and_awaited_as_one(medic):
    runs = [medic.start(python(GATED, LINE), record=medic.folder / "nodes" / name) for name in "ab"]
    for run in runs:
        at_last_step(medic, run)
    assert len(json.loads(medic.call("status", "--json", "nodes").stdout)["runs"]) == 2
    assert medic.call("wait", "--timeout", "200ms", "nodes").returncode == 124
    (medic.folder / "go").touch()
    status, verdict = outcome(start_wait(medic, "nodes/"))
    assert (status, verdict["sources"]) == (0, ["a", "b"])


@pytest.mark.parametrize(
    ("words", "error"),
    [
        (["status", "nowhere"], "cannot read nowhere"),
        (["wait", "--timeout", "1s", "nowhere"], "cannot read nowhere"),
        (["wait", "--timeout", "1s"], "no run has been recorded"),
        (["wait", "--timeout", "soon"], "--timeout takes a duration"),
        (["wait", "train.log"], "not a record"),
        (["wait", ""], "empty name"),
    ],
)
def test_bad_input_is_an_error(medic, words, error):
    medic.file("train.log", "step 1\n")
    done = medic.call(*words)
    assert (done.returncode, done.stdout, error in done.stderr) == (2, "", True), done.stderr
