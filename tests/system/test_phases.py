"""What a job is doing, by its stacks and its counters, and the advice that follows from it."""

import pytest

from support.harness import PYTHON, python
from support.seen import with_waiters


def last_progress(medic, *lines):
    result = medic.run(["printf", r"%s\n", *lines])
    return result.events("progress")[-1]


def bar(title, total, last):
    return [f"{title}{100 * n // total}%|#| {n}/{total} [00:01<00:02]" for n in range(last + 1)]


@pytest.mark.parametrize(
    ("title", "phase"),
    [
        ("Validation DataLoader 0: ", "evaluating"),
        ("验证中: ", "evaluating"),
        ("Loading checkpoint shards: ", "building"),
        ("Map: ", "loading"),
        ("train: Scanning labels... ", "loading"),
        ("Writing model shards: ", "saving"),
        ("", None),
    ],
)
def test_another_bar_is_no_training_step(medic, title, phase):
    training = [line for n in range(1, 7) for line in (bar("", 20, n)[-1], f"{{'loss': 0.{9 - n}}}")]
    progress = last_progress(medic, *training, *bar(title, 50, 40))
    assert (progress["step"]["value"], progress["step"].get("phase")) == (40, phase)
    training = progress["training"]
    assert (training["step"]["text"], training["done"], training["left"]) == ("step 6/20", 6, 14)


@pytest.mark.parametrize(
    "line",
    ["test.py: step {n}/9", "val_loss 0.3 step {n}/9", "val loss 0.3, step {n}/9", "step {n}/9 eval off"],
)
def test_a_word_that_names_something_else_is_no_phase(medic, line):
    assert last_progress(medic, *(line.format(n=n) for n in range(1, 5)))["training"]["done"] == 4


def test_steps_are_counted_over_epochs_however_few_are_printed(medic):
    lines = []
    for epoch in 1, 2:
        lines += [f"Epoch [{epoch}/5] step [{n}/100] loss 0.5" for n in range(10, 101, 10)]
        lines += [f"Test: [{n}/30] loss 0.6" for n in range(31)]
    training = last_progress(medic, *lines, "Epoch [3/5] step [10/100] loss 0.4")["training"]
    assert (training["done"], training["left"]) == (201, 290)


def test_within_the_first_epoch_the_end_is_unknown(medic):
    lines = ["Epoch 1/5", *(f"{n}/100 - loss: 0.{99 - n}" for n in range(1, 9))]
    assert "left" not in last_progress(medic, *lines)["training"]


def test_a_job_is_followed_from_phase_to_phase(medic):
    job = """
        def stay(phase):
            until_recorded('"kind":"phase".*"phase":"%s"' % phase)
        def load_data(): stay("loading")
        def build_model(): stay("building")
        def forward(): load_data_of_one_sample()
        def load_data_of_one_sample(): stay("training")
        def train_step(): forward()
        def evaluate(): stay("evaluating")
        def save_checkpoint(): stay("saving")
        load_data(), build_model(), train_step(), evaluate(), save_checkpoint()
    """
    medic.file("job.py", with_waiters(job))
    result = medic.run([PYTHON, "job.py"])
    result.expect_silence()
    phases = [event["phase"] for event in result.events("phase") if "phase" in event]
    assert [phase for phase in phases if phase != "importing"] == [
        *("loading", "building", "training", "evaluating", "saving")
    ]


FILLS = """
    import sys, time
    def fill():
        until_recorded('"place_of_largest":.*"function":"(until_recorded|journal)"')
        held = []
        while True:
            held.append(b"x" * (4 << 20))
            time.sleep(0.004)
    def build_model(): fill()
    def load_data(): fill()
    def evaluate(): fill()
    def save_checkpoint(): fill()
    def train_step(): fill()
    def join_tables(): fill()
    globals()[sys.argv[1]]()
"""


def killed_in(medic, memory_group, *arguments):
    medic.file("job.py", with_waiters(FILLS))
    result = medic.run([PYTHON, "job.py", *arguments], under=memory_group(200).enter)
    result.expect("host.oom")
    return result


@pytest.mark.parametrize(
    ("function", "doing", "fix"),
    [
        ("build_model", "building the model", "half precision"),
        ("load_data", "loading data", "the whole data set"),
        ("save_checkpoint", "saving", "in shards"),
    ],
)
def test_a_phase_without_a_batch_gets_no_talk_of_one(medic, memory_group, function, doing, fix):
    result = killed_in(medic, memory_group, function, "--batch_size", "8")
    assert result.verdict["summary"].endswith(f"while {doing}")
    assert fix in result.verdict["fixes"][0]["text"]
    assert "--batch_size 4" not in result.texts("fixes")


@pytest.mark.parametrize(
    ("function", "fix"),
    [("evaluate", "use --eval_batch_size 32 in"), ("train_step", "use --batch_size 4 in")],
)
def test_each_phase_has_its_own_batch(medic, memory_group, function, fix):
    result = killed_in(medic, memory_group, function, "--batch_size", "8", "--eval_batch_size", "64")
    assert result.verdict["fixes"][0]["text"].startswith(fix)


def test_a_job_that_has_no_batch_gets_no_talk_of_one(medic, memory_group):
    assert "batch" not in killed_in(medic, memory_group, "join_tables").texts("fixes")


def test_a_models_size_follows_from_its_counter(medic, memory_group):
    job = """
        import time
        held = []
        for n in range(1, 201):
            held.append(b"x" * (16 << 20))
            print(f"Loading checkpoint shards: {n}/200", flush=True)
            time.sleep(0.15)
    """
    result = medic.run(python(job), under=memory_group(300).enter)
    result.expect("host.oom", "while building the model", "the job needs about", "half precision")
    assert "leak" not in result.texts("evidence", "fixes")
    assert any(
        f"say to {size} GiB" in result.texts("fixes") or f"={size}g" in result.texts("fixes")
        for size in (4, 5, 6)
    )


POOL = """
    import multiprocessing, sys, time
    def work(_):
        held = b"x" * (70 << 20)
        time.sleep(60)
    if __name__ == "__main__":
        until_recorded('"kind":"settings"')
        from concurrent.futures import ProcessPoolExecutor
        with ProcessPoolExecutor(4, multiprocessing.get_context(sys.argv[1])) as pool:
            list(pool.map(work, range(4)))
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_pools_workers_are_counted_however_they_were_started(medic, memory_group, method):
    medic.file("job.py", with_waiters(POOL))
    result = medic.run([PYTHON, "job.py", method], under=memory_group(280).enter)
    result.expect("host.oom", "in job.py, line", "from 4 to 2")
    assert "batch" not in result.texts("fixes")
    assert {event["parent"] for event in result.events("process") if event["role"] == "worker"} >= {1}


@pytest.mark.parametrize(
    ("frame", "fix"),
    [
        ('transformers/modeling_utils.py", line 9, in from_pretrained', "half precision"),
        ('transformers/trainer_pt_utils.py", line 9, in nested_concat', "eval_accumulation_steps"),
        ('transformers/trainer.py", line 9, in prediction_step', "per_device_eval_batch_size"),
        ('transformers/trainer.py", line 9, in training_step', "per_device_train_batch_size"),
    ],
)
def test_a_pasted_traceback_shows_the_phase(medic, frame, fix):
    layers = ['  File "/env/site-packages/torch/nn/modules/module.py", line 5, in _call_impl\n'] * 20
    log = (
        'Traceback (most recent call last):\n  File "train.py", line 3, in <module>\n'
        + "".join(layers[:8])
        + f'  File "/env/site-packages/{frame}\n'
        + "".join(layers)
        + "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\n"
    )
    result = medic.read(log)
    result.expect("gpu.oom")
    assert fix in result.verdict["fixes"][0]["text"]


@pytest.mark.parametrize(
    ("said", "doing"), [("Loading reviews", "loading data"), ("Loading weights", "building the model")]
)
def test_a_constructor_before_any_step_has_no_batch(medic, said, doing):
    job = f"""
        class Thing:
            def __init__(self):
                raise MemoryError
        print("{said}", flush=True)
        until_recorded('"text":"{said}"')
        Thing()
        """
    result = medic.run([PYTHON, medic.file("job.py", with_waiters(job)), "--batch_size", "48"])
    result.expect("host.oom", f"while {doing}")
    assert ("--batch_size 24" in result.texts("fixes"), result.verdict["progress"]["phase"]) == (
        False,
        doing.split()[0],
    )


def test_a_job_that_evaluates_is_not_filling_a_shuffle_buffer(medic, memory_group):
    job = """
        def unused(images):
            return images.shuffle(20000)
        until_recorded('"kind":"settings"')
        held = []
        for batch in range(1000):
            print(f"Evaluating: {batch // 10}%|#| {batch}/1000 [00:01<00:02]", flush=True)
            if batch == 3:
                until_recorded('"phase":"evaluating"')
            held.append(b"x" * (4 << 20))
    """
    result = medic.run([PYTHON, medic.file("train.py", with_waiters(job))], under=memory_group(120).enter)
    result.expect("host.oom", "while evaluating")
    assert "shuffle" not in result.texts("fixes")
