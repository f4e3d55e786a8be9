"""fit on jobs whose use of memory is known."""

import os
import signal
import subprocess

import pytest

from support.harness import BINARY, PYTHON, descendants, line, read_until, state_of, trainer
from support.healing import fit, warnings_of

MIB = 1 << 20
STEPS = """
    import sys, time
    batch = int(sys.argv[2])
    for shard in range(1, 30):
        print(f"Loading {shard}/29")
    time.sleep(0.6)
    kept = []
    for step in range(1, 9999):
        BODY
        time.sleep(0.02)
        print(f"step {step} loss {1 / step}")
    """


def stepping(medic, body, batch):
    return [PYTHON, medic.file("job.py", STEPS.replace("BODY", body)), "--batch_size", str(batch)]


@pytest.mark.parametrize("in_script", [False, True])
def test_the_prediction_holds_and_the_largest_batch_runs(medic, memory_group, in_script):
    job = trainer("--hold 40 --steps 9999 --batch_size 32")
    answer = fit(medic, medic.script(line(job), "echo") if in_script else job, "--memory", "400M")
    assert (answer["fits"], answer["requested"]) == ("no", {"batch_size": 32, "workers": None})
    assert answer["host"]["low"] < (40 + 32 * 16 + 8) * MIB < answer["host"]["high"]
    assert answer["host"]["expected"] == pytest.approx((40 + 32 * 16 + 8) * MIB, rel=0.03)
    small = [probe for probe in answer["probes"] if not probe["check"]]
    assert (max(probe["batch_size"] for probe in small), answer["warnings"]) == (8, [])
    assert [probe["tight_heap"] for probe in small] == [False, False, False, True]
    largest = answer["largest_batch"]["batch_size"]
    assert 16 <= largest <= min(21, answer["probes"][-1]["batch_size"])
    assert (answer["checked"], f"use --batch_size {largest} in" in answer["fixes"][0]["text"]) == (True, True)
    medic.run(trainer(f"--hold 40 --batch_size {largest}"), under=memory_group(400).enter).expect("none")


def test_holes_in_the_heap_are_not_multiplied_by_the_batch(medic):
    """Freed blocks are too small for the next, and pinned down. From 32 MiB, none comes from the heap."""
    job = """
        import sys, time
        batch = int(sys.argv[2])
        bytes(30 << 20)
        freed, pins = [], []
        for _ in range(3):
            freed.append(b"1" * (batch << 21))
            pins.append(b"2" * (1 << 20))
        del freed
        kept = [b"3" * (batch * 5 << 20), b"4" * (batch * 5 << 20)]
        for step in range(1, 9999):
            time.sleep(0.02)
            print(f"step {step} loss {1 / step}")
        """
    answer = fit(medic, [PYTHON, medic.file("job.py", job), "--batch_size", "32"], "--memory", "200M")
    assert [probe["batch_size"] for probe in answer["probes"] if probe["tight_heap"]] == [8, 2]
    assert answer["host"]["low"] < (32 * 10 + 8) * MIB < answer["host"]["expected"] < 32 * 14 * MIB
    # The 48 MiB of holes at batch 8 may keep pace with the batch, and an unlucky run leaves them once more.
    assert answer["host"]["high"] > (32 * 10 + 48 * 4 + 48) * MIB


def test_pages_that_workers_share_count_once(medic):
    job = """
        import os, sys, time
        model = b"1" * (200 << 20)
        for _ in range(int(sys.argv[2])):
            if os.fork() == 0:
                own = b"2" * (30 << 20)
                time.sleep(600)
        for step in range(9999):
            time.sleep(0.05)
            print("step", step)
        """
    answer = fit(medic, [PYTHON, medic.file("job.py", job), "--num_workers", "8"], "--memory", "700M")
    assert answer["host"]["expected"] == pytest.approx((208 + 8 * 31) * MIB, rel=0.05)
    assert (answer["fits"], 10 <= answer["most_workers"]["workers"] <= 15) == ("yes", True)


def test_a_peak_too_short_to_sample_is_seen(medic):
    answer = fit(medic, stepping(medic, "b'1' * (batch << 22)", 32))
    assert answer["host"]["expected"] == pytest.approx((128 + 6) * MIB, rel=0.1)


def test_a_probe_is_ended_before_it_exhausts_the_machine(medic, memory_group):
    group = memory_group(400)
    answer = fit(medic, trainer("--steps 9999 --batch_size 256"), under=group.enter)
    assert (answer["fits"], "too-big" in [probe["end"] for probe in answer["probes"]]) == ("no", True)
    assert answer["largest_batch"]["batch_size"] >= 14
    counters = [
        path.read_text()
        for path in (group.path / "memory.oom_control", group.path / "memory.events")
        if path.exists()
    ]
    assert "oom_kill 0" in counters[0]


def test_a_model_too_large_for_any_probe(medic, memory_group):
    answer = fit(medic, trainer("--hold 400 --batch_size 8"), under=memory_group(200).enter)
    assert (answer["fits"], answer["host"]) == ("no", None)
    assert "not even batch size 1" in answer["summary"]


def test_growth_that_is_not_linear_is_said_and_covered(medic):
    answer = fit(medic, stepping(medic, "kept = None; kept = b'1' * (batch * batch << 20)", 32))
    assert "straight line" in warnings_of(answer)
    assert answer["host"]["high"] > 1024 * MIB


def test_growth_that_hides_below_the_optimisers_peak_is_covered(medic):
    answer = fit(
        medic, stepping(medic, "b'1' * (batch * 20 << 20); b'1' * (200 << 20)", 32), "--memory", "500M"
    )
    assert "may hide steeper growth" in warnings_of(answer)
    assert answer["host"]["low"] < 640 * MIB < answer["host"]["high"]
    assert 12 <= answer["largest_batch"]["batch_size"] < 500 / 20


def test_growth_that_begins_past_the_small_probes_is_caught_by_the_check(medic):
    job = stepping(medic, "kept = None; kept = b'1' * (max(batch * 4, (batch - 12) * 40) << 20)", 32)
    answer = fit(medic, job, "--memory", "400M")
    assert (answer["fits"], answer["checked"]) == ("no", True)
    assert answer["largest_batch"]["batch_size"] <= 21


def test_no_check_is_made_without_room_for_it(medic, memory_group):
    answer = fit(
        medic, trainer("--steps 9999 --batch_size 32"), "--memory", "1G", under=memory_group(300).enter
    )
    assert (answer["fits"], answer["checked"], [probe for probe in answer["probes"] if probe["check"]]) == (
        "yes",
        False,
        [],
    )


def test_a_leak_is_never_called_safe(medic):
    answer = fit(medic, stepping(medic, "kept.append(b'1' * (1 << 20))", 8))
    assert (answer["fits"], answer["largest_batch"], "still rising" in warnings_of(answer)) == (
        "perhaps",
        None,
        True,
    )


def test_a_job_that_shows_no_step_is_never_called_safe(medic):
    answer = fit(medic, ["sleep", "600"], "--probe-time", "1s")
    assert (answer["fits"], "--probe-time" in warnings_of(answer)) == ("perhaps", True)


def test_the_chart_shows_the_probes_the_prediction_and_the_limit(medic):
    done = medic.call("fit", "-y", "--memory", "400M", "--batch-size", "24", "--", *trainer("--batch_size 2"))
    assert done.stdout.startswith("jobmedic: batch size 24 may not fit\n")
    chart = [row.split("|", 1)[1] for row in done.stdout.split("its range")[1].splitlines() if "|" in row]
    assert ["".join(chart).count(mark) for mark in ("o", "X", "limit")] == [4, 1, 1]


@pytest.mark.parametrize(("answer", "status"), [(b"y\n", 0), (b"\n", 2), (None, 2)])
def test_it_asks_first(medic, answer, status):
    ours, theirs = os.openpty()
    os.write(ours, answer or b"")
    done = medic.call("fit", "--", "touch", "ran", stdin=theirs if answer else subprocess.DEVNULL)
    assert (done.returncode, (medic.folder / "ran").exists()) == (status, status == 0)
    assert ("Go on?" if answer else "--yes") in done.stderr


def test_a_job_that_fails_is_reported_with_its_last_words(medic):
    done = medic.call("fit", "--yes", "--", *trainer("--batch_size 8 --fate raise --at 1"))
    assert (done.returncode, "KeyError: 'ferret'" in done.stderr, done.stdout) == (2, True, "")


def test_a_signal_ends_the_probe_too(medic):
    command = [BINARY, "fit", "--yes", "--", *trainer("--batch_size 8 --num_workers 2 --steps 9999")]
    process = medic.spawn(command, stderr=subprocess.PIPE)
    read_until(process.stderr.fileno(), b"probed")
    while len(probe := descendants(process.pid)) < 3:
        pass
    process.send_signal(signal.SIGTERM)
    assert (process.wait(), {state_of(pid) for pid in probe}) == (143, {""})
