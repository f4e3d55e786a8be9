"""What goes into a job, against the real trainers in many settings."""

import json
import os
import shutil
import subprocess
import time

import pytest
from test_frameworks import HERE, TORCH
from training_traces import expect_the_same_training, read_trace, sizes, starts


@pytest.fixture(scope="module")
def forks():
    command = [TORCH, str(HERE / "trainer_attempts.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        yield server


class Run:
    """Stands in for the healer: it gives each attempt its orders."""

    def __init__(self, forks, folder, framework, config):
        self.forks, self.folder, self.framework, self.config = forks, folder, framework, config
        self.reach, self.starts = folder / ".reach", []
        shutil.rmtree(self.reach, ignore_errors=True)
        shutil.copytree(HERE / "../../src/remedy/inside/_jobmedic", self.reach / "site-packages/_jobmedic")

    def attempt(self, wishes=None, **needs):
        time.sleep(0.02)  # files get their times from a clock that lags
        self.starts.append(time.time_ns())
        time.sleep(0.02)
        if len(self.starts) == 2:
            self.describe_first_attempt()
        order = {
            "folder": str(self.folder),
            "framework": self.framework,
            "config": self.config | needs,
            "packages": wishes and str(self.reach / "site-packages"),
            "environment": {
                "JOBMEDIC_LOADERS": wishes or "",
                "JOBMEDIC_STARTS": " ".join(map(str, self.starts)),
            },
        }
        print(json.dumps(order), file=self.forks.stdin, flush=True)
        return int(self.forks.stdout.readline())

    def describe_first_attempt(self):
        new = [path for path in self.folder.rglob("*") if path.stat().st_ctime_ns >= self.starts[0]]
        facts = [f"changed {path}" for path in new if path.is_dir()]
        facts += [
            f"saved {path.parent}" for path in new if path.match("*.ckpt") or path.match("checkpoint-*")
        ]
        (self.reach / "first-attempt").write_text("\0".join(facts))

    def told(self, kind):
        notes = (line.split("\t") for line in (self.reach / "notes").read_text().splitlines())
        return [fields[1:] for fields in notes if fields[0] == kind]

    def expect_to_finish(self, wishes, **needs):
        assert self.attempt(wishes, **needs) == 0, ((self.folder / "log").read_text(), self.told("refused"))


@pytest.fixture
def runs(forks, tmp_path):
    def make(framework, config):
        roomy, healed = (Run(forks, tmp_path / name, framework, config) for name in ("roomy", "healed"))
        assert roomy.attempt() == 0, (roomy.folder / "log").read_text()
        return healed, read_trace(roomy.folder)

    return make


RESUME = "resume=1 must_resume=1"
BY_STEPS = {"saver": {"every_n_train_steps": 5}}
HF = {
    "a short last batch": {},
    "a last batch of one sample": {"samples": 193},
    "dropping the last batch": {"samples": 220, "trainer": {"dataloader_drop_last": True}},
    "accumulation of its own": {"heavy_from": 7, "trainer": {"gradient_accumulation_steps": 2}},
    "a folder named after the time": {"trainer": {"output_dir": "runs/{now}", "save_total_limit": 1}},
    "a stream": {"stream": True, "samples": 640, "trainer": {"max_steps": 18}},
}
LIGHTNING = {
    "saved by the epoch": {},
    "saved within an epoch": BY_STEPS,
    "saved at an epoch's last step": {"saver": {"every_n_train_steps": 7}},
    "without validation": {"no_validation": True, "trainer": {"max_steps": 18}},
    "up to a step": {"trainer": {"max_steps": 18}},
    "a last batch of one sample": {"samples": 193, "trainer": {"val_check_interval": 7}},
    "dropping the last batch": {"samples": 220, "loader": {"drop_last": True}} | BY_STEPS,
    "accumulation of its own": {"heavy_from": 7, "trainer": {"accumulate_grad_batches": 2}} | BY_STEPS,
    "counted intervals": {"trainer": {"val_check_interval": 2, "limit_train_batches": 5}},
    "fractions": {"trainer": {"val_check_interval": 0.5, "limit_train_batches": 0.8}},
    "intervals over epochs": {"trainer": {"val_check_interval": 5, "check_val_every_n_epoch": None}}
    | BY_STEPS,
    "a schedule's frequency": {"schedule": {"frequency": 2}},
    "a schedule by the epoch": {"schedule": {"interval": "epoch"}},
    "a generator of its own": {"own_generator": True, "heavy_from": 16} | BY_STEPS,
    "workers": {"loader": {"num_workers": 1, "persistent_workers": True}} | BY_STEPS,
    "the best only": {"saver": {"monitor": "val_loss", "save_last": True, "dirpath": "best"}},
    "a stream": {"stream": True, "samples": 640, "trainer": {"max_steps": 18}} | BY_STEPS,
}
CASES = {
    f"{framework}: {name}": (framework, config)
    for framework, configs in (("hf", HF), ("lightning", LIGHTNING))
    for name, config in configs.items()
}


@pytest.mark.parametrize("case", CASES)
def test_a_resumed_run_in_smaller_batches_is_the_same_training(runs, case):
    run, roomy = runs(*CASES[case])
    assert run.attempt(room=16) != 0
    run.expect_to_finish(f"train_halvings=1 {RESUME}", room=16)
    expect_the_same_training(read_trace(run.folder), roomy)
    assert (starts(read_trace(run.folder)), set(sizes(read_trace(run.folder), "eval")) - {32}) == (1, set())


@pytest.mark.parametrize("framework", ["hf", "lightning"])
def test_a_checkpoint_of_a_healed_attempt_is_resumed_in_still_smaller_batches(runs, framework):
    run, roomy = runs(framework, BY_STEPS | {"batch": 30})
    assert run.attempt(room=15) != 0
    assert run.attempt(f"train_halvings=1 {RESUME}", room=6, heavy_from=17) != 0
    run.expect_to_finish(f"train_halvings=2 {RESUME}", room=6, heavy_from=17)
    expect_the_same_training(read_trace(run.folder), roomy)
    assert [step for _, step in run.told("resumed")] == ["10", "15"]


@pytest.mark.parametrize(
    ("framework", "config"),
    [
        ("hf", {"heavy_from": 21, "trainer": {"eval_strategy": "epoch"}}),
        ("hf", {"heavy_from": 14, "trainer": {"eval_strategy": "epoch", "save_steps": 7}}),
        ("hf", {"evaluates_last": True, "trainer": {"max_steps": 18}}),
        (
            "lightning",
            {"heavy_from": 10, "trainer": {"val_check_interval": 3, "limit_val_batches": 1}} | BY_STEPS,
        ),
        ("lightning", {"heavy_from": 14, "saver": {"every_n_train_steps": 7}}),
    ],
)
def test_the_evaluation_that_failed_is_made_and_nothing_else_changes(runs, framework, config):
    run, roomy = runs(framework, config | {"heavy_in": "eval"})
    assert run.attempt(room=16) != 0
    run.expect_to_finish(f"evaluation_halvings=1 {RESUME}", room=16)
    expect_the_same_training(read_trace(run.folder), roomy)
    assert set(sizes(read_trace(run.folder), "train")) == set(sizes(roomy, "train"))


def tear(path):
    os.truncate(path, path.stat().st_size // 2)


KEEPING_ALL = {"heavy_from": 16, "saver": {"every_n_train_steps": 5, "save_top_k": -1, "dirpath": "out"}}


@pytest.mark.parametrize(
    ("framework", "torn"),
    [
        ("hf", "checkpoint-15/optimizer.pt"),
        ("hf", "checkpoint-15/model.safetensors"),
        ("hf", "checkpoint-15/trainer_state.json"),
        ("lightning", "*step=15-v1.ckpt"),
    ],
)
def test_neither_a_torn_checkpoint_nor_an_older_runs_is_resumed(runs, framework, torn):
    run, roomy = runs(framework, KEEPING_ALL)
    assert run.attempt(seed=1) == 0
    run.starts.clear()
    assert run.attempt(room=16) != 0
    tear(next((run.folder / "out").glob(torn)))
    run.expect_to_finish(f"train_halvings=1 {RESUME}", room=16)
    assert run.told("resumed")[0][1] == "10"
    assert read_trace(run.folder)[-1]["weights"] == pytest.approx(roomy[-1]["weights"], abs=1e-5)


def another_run_beside(folder):
    shutil.copytree(folder / "lightning_logs/version_0", folder / "lightning_logs/version_1")


@pytest.mark.parametrize(
    ("framework", "config", "meanwhile", "reason"),
    [
        ("hf", {"trainer": {"save_only_model": True}}, None, "torn"),
        ("hf", {"own_batches": True}, None, "own-batches"),
        ("hf", {"batch": 1, "room": 0}, None, "floor"),
        ("hf", {}, lambda folder: (folder / "out/checkpoint-5/trainer_state.json").touch(), "several"),
        ("lightning", {"saver": {"save_weights_only": True}}, None, "torn"),
        ("lightning", {"manual": True}, None, "accumulation"),
        ("lightning", {}, another_run_beside, "foreign"),
    ],
)
def test_what_cannot_be_shown_is_refused_before_any_step(
    forks, tmp_path, framework, config, meanwhile, reason
):
    run = Run(forks, tmp_path, framework, {"room": 16} | config)
    assert run.attempt() != 0
    if meanwhile:
        meanwhile(tmp_path)
    before = sizes(read_trace(tmp_path), "train")
    assert run.attempt(f"train_halvings=1 {RESUME}") == 1
    assert (run.told("refused")[0][0], sizes(read_trace(tmp_path), "train")) == (reason, before)
