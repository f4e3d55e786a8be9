"""--heal on the real trainers, under a real limit, against the same training with enough memory."""

import json

import pytest
from test_frameworks import HERE, SLOW, TORCH
from training_traces import expect_the_same_training, read_trace, sizes, starts

from support.harness import Harness, line
from support.healing import attempts_of, heal

LIMIT = 1100
HEAVY = {"NEEDS": json.dumps({"mib": 32})}
BY_STEPS = {"saver": {"every_n_train_steps": 5}}


def training(framework, config, *flags):
    return [TORCH, str(HERE / "same_training.py"), framework, json.dumps(config), *flags]


def with_enough_memory(medic, job):
    (medic.folder / "roomy").mkdir()
    Harness(medic.folder / "roomy").run(job, timeout=SLOW).expect("none")
    return read_trace(medic.folder / "roomy")


@pytest.mark.parametrize("framework", ["hf", "lightning"])
def test_a_healed_run_is_the_same_training(medic, memory_group, framework):
    job = training(framework, BY_STEPS)
    roomy = with_enough_memory(medic, job)
    result = heal(medic, job, env=HEAVY, under=memory_group(LIMIT).enter, timeout=SLOW)
    assert ([attempt["cause"] for attempt in attempts_of(result)], result.status) == (["host.oom", "none"], 0)
    healed = read_trace(medic.folder)
    expect_the_same_training(healed, roomy)
    assert (starts(healed), set(sizes(healed, "eval")) - {32}) == (1, set())
    assert b"at step 10" in result.err
    assert (
        b"gradient_accumulation_steps=2" if framework == "hf" else b"accumulate_grad_batches=2"
    ) in result.err


def test_a_flag_in_a_script_is_named_with_the_accumulation_that_it_lacks(medic, memory_group):
    script = medic.script(line(training("hf", {}, "--per_device_train_batch_size", "32")))
    result = heal(medic, script, env=HEAVY, under=memory_group(LIMIT).enter, timeout=SLOW)
    assert b"use --per_device_train_batch_size 16 in place of --per_device_train_batch_size 32" in result.err
    assert b"set --gradient_accumulation_steps to 2" in result.err


def test_only_the_evaluation_is_changed(medic, memory_group):
    job = training("hf", {"heavy_in": "eval", "heavy_from": 14, "trainer": {"eval_strategy": "epoch"}})
    roomy = with_enough_memory(medic, job)
    result = heal(medic, job, env=HEAVY, under=memory_group(LIMIT).enter, timeout=SLOW)
    expect_the_same_training(read_trace(medic.folder), roomy)
    assert set(sizes(read_trace(medic.folder), "train")) == set(sizes(roomy, "train"))
    assert b"per_device_eval_batch_size from 32 to 16" in result.err


def test_a_model_saved_without_its_optimiser_is_neither_resumed_nor_overwritten(medic):
    result = heal(medic, training("hf", {"room": 16, "trainer": {"save_only_model": True}}), timeout=SLOW)
    assert (result.status, starts(read_trace(medic.folder))) == (1, 1)
    assert b"lacks the optimiser's state" in result.err


def test_the_second_of_two_trainings_does_not_resume_the_first(medic):
    script = medic.script(line(training("hf", {})), line(training("hf", {"room": 16})))
    result = heal(medic, script, timeout=SLOW)
    assert (len(attempts_of(result)), b"--restart-from-scratch" in result.err) == (1, True)


def test_a_job_that_drops_our_environment_is_not_started_over_its_checkpoints(medic):
    script = medic.script("LD_PRELOAD=libm.so.6 PYTHONPATH=. " + line(training("lightning", {"room": 16})))
    result = heal(medic, script, timeout=SLOW)
    assert (len(attempts_of(result)), b"could overwrite" in result.err) == (1, True)


def test_a_module_that_steps_its_own_optimiser_gets_a_smaller_loader(medic):
    config = {"manual": True, "room": 16, "heavy_from": 2}
    result = heal(medic, training("lightning", config), timeout=SLOW)
    assert (result.status, attempts_of(result)[-1]["changes"]) == (0, ["DataLoader batch_size / 2"])
    assert b"automatic_optimization=False" in result.err
