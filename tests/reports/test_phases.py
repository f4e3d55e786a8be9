"""Phases and the training counter, in the page and in the verdict, from a record whose times are known."""

import json

import pytest

from reports.test_page import curve

PHASES = [
    (0, "importing"),
    (4, "building"),
    (10, "training"),
    (40, "evaluating"),
    (60, "training"),
    (90, "saving"),
]


@pytest.fixture
def record(medic):
    """100 s, with two epochs at 50 steps a second, each printed every 5 s, and an evaluation between them."""
    path = medic.run(["true"]).record / "events.jsonl"
    events = [json.loads(line) for line in path.read_text().splitlines()]
    events = [event | {"t": 100_000} if event["kind"] in ("exit", "end") else event for event in events]
    added = [{"kind": "phase", "t": time * 1000, "phase": phase} for time, phase in PHASES]
    for moves, time in enumerate([*range(10, 41, 5), *range(65, 91, 5)]):
        step = {"text": "step", "value": moves % 7 * 250, "total": 1500, "repeats": moves > 6, "named": True}
        count = {"t": time * 1000, "step": step, "done": moves * 250}
        added.append(
            {"kind": "progress", "t": time * 1000, "steps": moves + 1, "step": step, "training": count}
        )
    path.write_text("".join(json.dumps(event) + "\n" for event in events[:1] + added + events[1:]))
    return path.parent


def test_phases_are_bands_with_a_legend(page, record):
    shown = page(record)
    legend = [
        "importing 4.0 s",
        "building the model 6.0 s",
        "training 60 s",
        "evaluating 20 s",
        "saving 10 s",
    ]
    assert shown.each("#charts .phases li") == legend
    assert len(set(shown.each("#charts .phases i", "getComputedStyle(e).color"))) == 5
    places = shown.each("#charts figure:first-of-type .band", "e.x.baseVal.valueInSpecifiedUnits")
    assert places == pytest.approx([time for time, _ in PHASES], abs=0.1)


def test_speed_is_in_training_steps_and_leaves_out_the_evaluation(medic, page, record):
    rates = curve(page(record), "Steps a second")
    assert [rate for x, rate in rates if 11 < x < 39 or 61 < x < 89] == pytest.approx([50] * 20, abs=0.5)
    assert [round(x) for x, rate in rates if rate < 1 and x < 89] == [40, 60]
    progress = medic.explain(record)["progress"]
    assert (progress["steps_per_second"], progress["phase"], progress["seconds_since_step"]) == (
        50,
        "saving",
        10,
    )
