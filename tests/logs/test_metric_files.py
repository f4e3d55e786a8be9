"""explain on tables, JSON lines and event files, and on a loss that jumps."""

import random
import runpy

import pytest

from support.harness import ROOT

WRITERS = runpy.run_path(str(ROOT / "tests/jobs/log_writers.py"))
EVENTS = "events.out.tfevents.1700000000.node7.41.0"


def written(name, nan_from=10**6):
    return b"".join(WRITERS["row"](name, step, WRITERS["loss_at"](step, nan_from)) for step in range(1, 61))


@pytest.mark.parametrize("name", ["metrics.csv", "log.jsonl", EVENTS])
def test_each_form_alone_and_in_a_folder(medic, name):
    healthy = medic.read(written(name), name=name)
    healthy.expect_silence()
    assert list(healthy.verdict["progress"]["losses"].values()) == [pytest.approx(0.5856)]
    result = medic.read(written(name, 30), name=name)
    result.expect("loss.nan", "step 30")
    assert result.cited_lines()[0] == 30 + name.endswith(".csv")
    medic.read_files(medic.folder).expect("loss.nan", "step 30")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "Run of Tuesday\n\n" + text.upper().replace("\n", "\n,,\n"),
        lambda text: "\n".join('"' + row.replace(",", '","') + '"' for row in text.splitlines()),
    ],
)
def test_a_table_as_people_save_it(medic, saved):
    result = medic.read(saved(written("metrics.csv", 30).decode()).encode(), name="metrics.csv")
    result.expect("loss.nan", " 30", "0.7283")


def test_an_event_file_that_is_cut_short_or_damaged(medic):
    whole = written(EVENTS, 30)
    for content in whole[:-5], whole[:100] + b"?" + whole[101:]:
        result = medic.read(content, name=EVENTS)
        assert "damaged" in result.texts("gaps")


def test_a_table_without_a_loss_says_so(medic):
    assert "no loss" in medic.read(b"id,text\n1,a cat\n2,a dog\n", name="table.csv").texts("gaps")


def curve(level_at):
    dice = random.Random(1)
    return "".join(f"step {step} loss {level_at(step) * dice.gauss(1, 0.04):.4f}\n" for step in range(1, 401))


def usual(step):
    return 1 + 20 / (step + 10)


def test_a_loss_that_jumps_and_stays_up_is_a_warning(medic):
    result = medic.read(curve(lambda step: usual(step) * (1.5 if step >= 250 else 1)))
    assert (result.cause, "jumped" in result.texts("warnings"), "step 250" in result.texts("warnings")) == (
        "none",
        True,
        True,
    )


@pytest.mark.parametrize(
    "factor",
    [
        lambda step: 3 if 250 <= step < 260 else 1,
        lambda step: 1 + 0.6 * 0.97 ** (step % 100),
        lambda step: 1.15 if step >= 250 else 1,
        lambda step: 2 if step >= 397 else 1,
    ],
    ids=["a spike", "warm restarts", "a small step", "the last few"],
)
def test_other_rises_are_healthy(medic, factor):
    medic.read(curve(lambda step: usual(step) * factor(step))).expect_silence()


@pytest.mark.parametrize(
    "form", ["step {n}, loss {v}", "epoch {n}, train loss {v}, lr 1e-3", "iter {n}; loss {v}; acc 0.5"]
)
def test_a_line_of_text_with_commas_is_no_heading(medic, form):
    lines = [form.format(n=step, v="nan" if step > 20 else 9 - step // 3) for step in range(1, 40)]
    medic.read("\n".join(lines)).expect("loss.nan")


def test_nan_in_a_column_that_was_not_measured(medic):
    def table(train_from):
        rows = (
            f"{step},{9 / step},{'nan' if step % 25 else 8 / step}"
            if step < train_from
            else f"{step},nan,nan"
            for step in range(1, 91)
        )
        return medic.read("\n".join(["step,train_loss,val_loss", *rows]), name="metrics.csv")

    table(999).expect_silence()
    table(60).expect("loss.nan", "step 60")


def test_a_smooth_explosion_is_no_running_sum(medic):
    def log(loss_at):
        return medic.read("".join(f"step {step} loss {loss_at(step):.4f}\n" for step in range(1, 200)))

    log(lambda step: 1 / step**0.2 * 1.1 ** max(step - 80, 0)).expect("loss.diverged")
    log(lambda step: 2 * step**0.9).expect_silence()
