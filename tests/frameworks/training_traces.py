"""Compares what two runs of same_training.py did."""

import json

import pytest


def read_trace(folder):
    return [json.loads(line) for line in (folder / "trace.jsonl").read_text().splitlines()]


def samples_by_step(trace):
    """What an attempt did again counts once, as it did for the weights."""
    steps, last = {}, None
    for entry in trace:
        if entry.get("phase") == "train":
            if entry["step"] != last or set(entry["samples"]) & set(steps[last]):
                steps[entry["step"]] = []
            last = entry["step"]
            steps[last] += entry["samples"]
    return steps


def evaluations(trace):
    """The steps after which anything was evaluated, and on what."""
    return {
        (entry["step"], sample)
        for entry in trace
        if entry.get("phase") == "eval"
        for sample in entry["samples"]
    }


def sizes(trace, phase):
    return [len(entry["samples"]) for entry in trace if entry.get("phase") == phase]


def starts(trace):
    """How often it began at step 0."""
    steps = [entry["step"] for entry in trace if entry.get("phase") == "train"]
    return sum(step == 0 and before != 0 for before, step in zip([None, *steps], steps, strict=False))


def expect_the_same_training(healed, roomy):
    assert healed[-1]["end"] == roomy[-1]["end"]
    assert samples_by_step(healed) == samples_by_step(roomy)
    assert {each for each in evaluations(healed) if each[0]} == {
        each for each in evaluations(roomy) if each[0]
    }
    assert healed[-1]["weights"] == pytest.approx(roomy[-1]["weights"], abs=1e-5)
