"""Objects read from outside, on each real interpreter."""

import json
import re

import pytest
from test_interpreters import CONDA, OTHERS

from support.harness import ROOT, wait_for


def minor_of(python):
    return int(re.search(r"3\.(\d+)", str(python.resolve()))[1])


def those(pythons):
    return pytest.mark.parametrize("python", pythons, ids=lambda path: "-".join(path.parts[-4:-2]))


with_objects = those([python for python in CONDA + sorted(OTHERS) if minor_of(python) >= 8])


def attach(medic, python, job, scenario, *flags):
    log = medic.folder / "train.log"
    with log.open("w") as output:
        process = medic.spawn([python, ROOT / "tests/jobs" / job, scenario], stdout=output)
    wait_for(lambda: "step 8" in log.read_text(), "the steps")
    verdict = json.loads(medic.call("attach", "--json", "--record", "record", *flags, process.pid).stdout)
    events = [json.loads(line) for line in (medic.folder / "record/events.jsonl").read_text().splitlines()]
    return verdict, events


@with_objects
def test_the_holders_of_a_leak(medic, python):
    verdict, events = attach(medic, python, "leaks.py", "three_ways")
    assert "`load` gains" in " ".join(note["text"] for note in verdict["evidence"])
    hoards = [event for event in events if event["kind"] == "growth"][-1]["hoards"]
    each = {hoard["path"]: hoard["gained"] / hoard["gained_items"] / (1 << 20) for hoard in hoards}
    assert each == pytest.approx({"load": 1, "trainer.callbacks[1].by_step": 1 / 2, "kept": 1 / 3}, rel=0.25)


@with_objects
def test_a_simple_queue(medic, python):
    verdict, _ = attach(medic, python, "leaks.py", "simple_queue")
    assert "`simple` gains" in " ".join(note["text"] for note in verdict["evidence"])


@with_objects
def test_locks_tasks_and_variables(medic, python):
    _, events = attach(medic, python, "culprits.py", "everything_at_once", "--for", "3s")
    loop, locker, reader = [event for event in events if event["kind"] == "survey"][-1]["processes"][0][
        "threads"
    ]
    tasks = [([frame["function"] for frame in task["stack"]], task["error"]) for task in loop["tasks"]]
    assert tasks == [(["evaluate", "ask"], ""), (["grade"], "KeyError: answer")]
    source = (ROOT / "tests/jobs/culprits.py").read_text().splitlines()
    assert 'sample["answer"]' in source[loop["tasks"][1]["stack"][0]["line"] - 1]
    assert (locker["wait"]["taken_by"], locker["wait"]["taken_in"]["function"]) == (
        locker["tid"],
        "callback_takes_lock",
    )
    assert {local["name"]: local["value"] for local in reader["locals"]} == {
        "path": "shards/0023.txt",
        "sample['name']": "scan.png",
        "index": "23",
        "sample['pixels']": "bytes[300]",
    }


@with_objects
def test_a_regular_expression(medic, python):
    _, events = attach(medic, python, "culprits.py", "backtracks", "--for", "3s")
    matching = [event for event in events if event["kind"] == "survey"][-1]["processes"][0]["threads"][0][
        "matching"
    ]
    assert (matching["pattern"], matching["text_length"], matching["lasted"] > 500) == (
        r"(\w+\s?)+$",
        61,
        True,
    )


@those(CONDA)
def test_inspect(medic, python):
    job = medic.file("job.py", "def read(path, index):\n    1 // 0\nread('scans/7.png', 7)")
    medic.run([python, job], flags=["--inspect"]).expect("crash.exception", "path = scans/7.png, index = 7")


@those([python for python in CONDA if minor_of(python) < 8])
def test_an_older_one_is_said_to_be_unreadable(medic, memory_group, python):
    result = medic.run([python, ROOT / "tests/jobs/leaks.py", "global_list"], under=memory_group(200).enter)
    result.expect("host.oom", "find what keeps growing")
    assert "objects are read from CPython 3.8" in result.texts("gaps")
