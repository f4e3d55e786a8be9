"""Real frameworks, from failing to finished with no edit; and fit on their data loaders."""

import json
import os
from pathlib import Path

import pytest

from support.harness import line
from support.healing import attempts_of, fit, heal, warnings_of
from support.limits import small_tmpfs

HERE = Path(__file__).parent
PYTHONS = {
    "torch": f"{os.environ['FRAMEWORKS']}/torch/bin/python",
    "paddle": f"{os.environ['FRAMEWORKS']}/wheels/bin/python",
}
SLOW = 240


def loading(framework, **config):
    return [PYTHONS[framework], str(HERE / "loaders_in_code.py"), framework, json.dumps(config)]


def test_a_paddle_transformer_killed_under_a_script_that_hard_codes_its_batch(medic, memory_group):
    program = line(
        [PYTHONS["paddle"], "-u", str(HERE / "paddle_dialogue.py"), "--init_checkpoint", "start.pdparams"]
    )
    medic.run(medic.script(program), timeout=SLOW).expect("none")
    script = medic.script(
        "export PYTHONPATH=.", f"{program} --do_train --batch_size 6", "echo stopping the dashboard"
    )
    result = heal(medic, script, under=memory_group(800).enter, timeout=SLOW)
    assert (attempts_of(result)[0]["cause"], result.cause, b"[5/5]" in result.out) == (
        "host.oom",
        "none",
        True,
    )
    assert b"in train.sh, change `--batch_size 6` to `--batch_size " in result.err


@pytest.mark.parametrize("framework", PYTHONS)
def test_workers_that_are_set_in_code_and_overflow_shared_memory(medic, framework):
    script = medic.script("export PYTHONPATH=.", line(loading(framework, batch=8, workers=2, floats=1 << 20)))
    medic.file("sitecustomize.py", "print('the job has a sitecustomize of its own')")
    result = heal(medic, script, under=small_tmpfs("/dev/shm", 16), timeout=SLOW)
    attempts = attempts_of(result)
    assert (attempts[0]["cause"], attempts[-1]["changes"]) == (
        "host.shm-full",
        ["DataLoader num_workers -> 0"],
    )
    assert (result.status, result.out.endswith(b"trained\n")) == (0, True)
    assert result.out.count(b"of its own") >= len(attempts)
    assert b"give the data loader num_workers=0 in place of num_workers=2" in result.err
    assert b"at loaders_in_code.py:" in result.err


@pytest.mark.parametrize("framework", PYTHONS)
def test_a_batch_that_is_set_in_code(medic, memory_group, framework):
    result = heal(
        medic,
        loading(framework, batch=32, workers=0, floats=8, each=7),
        under=memory_group(800).enter,
        timeout=SLOW,
    )
    assert (result.status, b"of 16\ntrained\n" in result.out) == (0, True)
    assert b"batch_size=16 in place of batch_size=32" in result.err
    versions = {event["name"]: event["detail"] for event in result.events("trait")}
    assert versions[framework][0].isdigit()
    assert versions["python"].startswith("3.")


@pytest.mark.parametrize("framework", PYTHONS)
def test_fit_reaches_a_batch_that_is_set_in_code(medic, framework):
    answer = fit(medic, loading(framework, batch=32, workers=0, floats=8, each=5))
    assert (answer["requested"]["batch_size"], answer["warnings"]) == (32, [])
    growth = answer["host"]["expected"] - answer["probes"][2]["host"]
    assert growth == pytest.approx((32 - 8) * (20 << 20), rel=0.1)


def test_fit_allows_for_the_batches_that_workers_hold(medic):
    answer = fit(medic, loading("torch", batch=32, workers=4, floats=1 << 18))
    growth = answer["host"]["high"] - answer["probes"][2]["host"]
    assert growth >= (32 - 8) * 4 * 3 << 20


def test_fit_says_when_inputs_vary(medic):
    assert "differ in size" in warnings_of(
        fit(medic, loading("torch", batch=8, workers=0, floats=1000, longer=2000))
    )


CONFIGURED = """
    import json, time, torch
    class Clips(torch.utils.data.Dataset):
        table = None
        def __len__(self):
            return 400
        def __getitem__(self, index):
            self.table = self.table or b"1" * (250 << 20)
            return torch.ones(4)
    config = json.load(open("config.json"))
    for step, batch in enumerate(torch.utils.data.DataLoader(Clips(), **config["loader"])):
        activations = b"2" * (config["each"] * len(batch) << 20)
        time.sleep(0.05)
        print(f"step {step} loss {1 / (step + 1):.4f}", flush=True)
        del activations
    """


def configured(medic, each, **loader):
    medic.file("config.json", json.dumps({"each": each, "loader": loader}, indent=1))
    return [PYTHONS["torch"], medic.file("job.py", CONFIGURED), "--batch_size", "8", "--num_workers", "4"]


def test_workers_that_ignore_their_flag(medic, memory_group):
    result = heal(
        medic, configured(medic, 0, batch_size=8, num_workers=4), under=memory_group(1000).enter, timeout=SLOW
    )
    assert (result.status, len(attempts_of(result))) == (0, 2)
    assert b"in config.json, line 5, change loader.num_workers from 4 to 2" in result.err
    assert b"leave --num_workers as it is" in result.err


def test_a_batch_that_ignores_its_flag(medic, memory_group):
    result = heal(medic, configured(medic, 20, batch_size=40), under=memory_group(1000).enter, timeout=SLOW)
    assert (result.status, b"change loader.batch_size from 40 to 20" in result.err) == (0, True)


def test_fit_goes_by_the_file_that_the_job_goes_by(medic):
    answer = fit(medic, configured(medic, 20, batch_size=40)[:-2], "--memory", "1000M")
    assert (answer["requested"]["batch_size"], answer["fits"], answer["checked"]) == (40, "no", True)
    assert "in config.json, line 4, change loader.batch_size from 40 to " in answer["fixes"][0]["text"]


def test_a_pool_of_joblib_that_is_sized_in_code(medic, memory_group):
    job = """
        import time, joblib
        def work(index):
            table = b"1" * (200 << 20)
            time.sleep(1)
            return len(table)
        joblib.Parallel(n_jobs=4)(joblib.delayed(work)(index) for index in range(4))
        """
    result = heal(
        medic, [PYTHONS["torch"], medic.file("job.py", job)], under=memory_group(700).enter, timeout=SLOW
    )
    assert (result.status, b"change n_jobs from 4 to 2" in result.err) == (0, True)


def test_a_paddle_loader_that_cannot_pin_is_kept_on_the_host(medic):
    job = """
        import paddle
        loader = paddle.io.DataLoader(paddle.io.TensorDataset([paddle.ones([8, 2])]), batch_size=2)
        print(len(list(loader)), "batches", loader.places, flush=True)
        if loader.use_buffer_reader:
            raise RuntimeError("Cannot allocate 2048 bytes in CUDAPinnedPlace")
        """
    result = heal(
        medic, [PYTHONS["paddle"], medic.file("job.py", job)], "--remedies", "pinning", timeout=SLOW
    )
    assert (result.status, b"places=paddle.CPUPlace()" in result.err) == (0, True)
