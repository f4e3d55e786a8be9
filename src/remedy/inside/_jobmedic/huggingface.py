"""Hugging Face's Trainer, and so its subclasses: a smaller batch with more accumulation, and resuming."""

import contextlib
import inspect
import itertools
import json
import math
import os
import re
import sys

from . import (
    WISHES,
    around,
    caller,
    checkpoints,
    evaluation_part_of,
    meet_trainer,
    note,
    or_refuse,
    part_of,
    refuse,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

BATCH = "per_device_train_batch_size"
ACCUMULATION = "gradient_accumulation_steps"
STATE = "trainer_state.json"
WEIGHTS = r"(.+/)?((adapter_|pytorch_)?model[^/]*\.(safetensors|bin)|[^/]*model_states\.pt|[^/]*\.distcp)"
OPTIMISER = r"(.+/)?([^/]*optimizer[^/]*\.(pt|bin)|[^/]*optim_states\.pt)|optimizer[^/]*/.+"

# By the id of a TrainingArguments, which cannot be hashed and must be saved with nothing of ours in it.
places: "dict[int, str]" = {}
changes: "dict[int, tuple[Any, dict[str, tuple[int, int]]]]" = {}


def change(args: "Any", name: str, rule: "Callable[[int], int]") -> "tuple[int, int]":
    """Several trainers may share their arguments, so the rule is always applied to what the job asked for."""
    made = changes.setdefault(id(args), (args, {}))[1]
    now = getattr(args, name)
    asked = made[name][0] if name in made and made[name][1] == now else now
    made[name] = asked, rule(asked)
    object.__setattr__(args, name, made[name][1])  # frozen, in some versions
    note("trainer", places.get(id(args)) or caller(), name, *made[name])
    return made[name]


def parts_of(args: "Any") -> int:
    asked, given = changes.get(id(args), (args, {}))[1].get(BATCH, (1, 1))
    return asked // given


def split_training_batch(args: "Any") -> None:
    asked, given = change(args, BATCH, part_of)
    parts = asked // given
    own = getattr(getattr(args, "accelerator_config", None), "gradient_accumulation_kwargs", None) or {}
    if "num_steps" in own:
        args.gradient_accumulation_steps = own.pop("num_steps")
    change(args, ACCUMULATION, lambda steps: steps * parts)
    # TRL generates once for so many batches.
    if getattr(args, "steps_per_generation", None):
        change(args, "steps_per_generation", lambda steps: steps * parts)
    # DeepSpeed's "auto" was filled in when the arguments were made.
    config = getattr(getattr(args, "hf_deepspeed_config", None), "config", {})
    for key, name in (("train_micro_batch_size_per_gpu", BATCH), (ACCUMULATION, ACCUMULATION)):
        if key in config:
            config[key] = getattr(args, name)


def construct(original: "Any", *args: "Any", **kwargs: "Any") -> None:
    if "train_halvings" in WISHES or "evaluation_halvings" in WISHES:
        bound = inspect.signature(original).bind(*args, **kwargs)
        with or_refuse():
            if bound.arguments.get("args") is None:
                bound.arguments["args"] = sys.modules["transformers"].TrainingArguments("tmp_trainer")
            if "train_halvings" in WISHES:
                split_training_batch(bound.arguments["args"])
            if "evaluation_halvings" in WISHES:
                change(bound.arguments["args"], "per_device_eval_batch_size", evaluation_part_of)
        args, kwargs = bound.args, bound.kwargs
    original(*args, **kwargs)


def read_state(checkpoint: str) -> "Any":
    with open(os.path.join(checkpoint, STATE), encoding="utf-8") as file:
        return json.load(file)


def whole_step(checkpoint: str, ranks: int) -> "int | None":
    """A folder that an older run left may have been overwritten in part."""
    names = [os.path.relpath(path, checkpoint) for path in checkpoints.files_of(checkpoint)]
    ours = [name for name in names if checkpoints.is_of_this_run(os.path.join(checkpoint, name))]
    weights, optimiser = (
        [name for name in ours if re.fullmatch(kind, name)] for kind in (WEIGHTS, OPTIMISER)
    )
    needed = ["rng_state.pth"] if ranks <= 1 else [f"rng_state_{rank}.pth" for rank in range(ranks)]
    needed += [STATE, "latest" if "latest" in names else "scheduler.pt"]  # DeepSpeed keeps its own
    for index in (name for name in ours if name.endswith(".index.json")):
        with open(os.path.join(checkpoint, index), encoding="utf-8") as file:
            needed += json.load(file)["weight_map"].values()
    if not weights or not optimiser or not set(needed) <= set(ours):
        return None
    if not all(
        checkpoints.is_complete(os.path.join(checkpoint, name)) for name in {*weights, *optimiser, *needed}
    ):
        return None
    step: int = read_state(checkpoint)["global_step"]
    return step if checkpoint.endswith(f"-{step}") else None


def batch_sampler_of(loader: "Any") -> "Any":
    """Accelerate wraps it, to share it among the ranks."""
    while getattr(loader, "batch_sampler", None) is not None:
        loader = loader.batch_sampler
    return loader


def drop_as_before(sampler: "Any", multiple: int) -> None:
    """Samples that did not fill a large batch may fill a small one, and make a step of their own."""
    kind = type(sampler)

    def length(self: "Any") -> int:
        return int(kind.__len__(self)) // multiple * multiple

    def batches(self: "Any") -> "Iterator[Any]":
        return itertools.islice(kind.__iter__(self), length(self))

    sampler.__class__ = type(kind.__name__, (kind,), {"__len__": length, "__iter__": batches})


def samples_in(batch: "Any") -> int:
    values = batch.values() if hasattr(batch, "values") else ()
    return min((value.shape[0] for value in values if len(getattr(value, "shape", ())) > 0), default=0)


class Training:
    """One call of train(). It stands in for methods of the trainer itself, which a subclass may override."""

    def __init__(self, trainer: "Any", checkpoint: "str | None") -> None:
        self.trainer = trainer
        self.parts = parts_of(trainer.args)
        self.saved = read_state(checkpoint) if checkpoint else None
        self.batches: int | None = None  # in an epoch
        self.divisors: list[float] = []
        self.was_over = False

    @contextlib.contextmanager
    def watching(self) -> "Iterator[None]":
        trainer = self.trainer
        wrappers: list[tuple[Any, str, Any]] = [
            (trainer, "get_train_dataloader", self.make_loader),
            (trainer, "get_batch_samples", self.take_batches),
            (trainer, "training_step", self.step),
            (trainer, "set_initial_training_values", self.count_epochs),
            (trainer.callback_handler, "on_train_begin", self.begin),
            (sys.modules["transformers.trainer"].TrainerState, "load_from_json", self.load_state),
        ]
        before = [(owner, name, vars(owner).get(name)) for owner, name, _ in wrappers]
        for owner, name, wrapper in wrappers:
            around(owner, name, wrapper)
        try:
            yield
        finally:
            for owner, name, value in before:
                if value is not None:
                    setattr(owner, name, value)
                elif name in vars(owner):
                    delattr(owner, name)

    def load_state(self, original: "Any", *args: "Any", **kwargs: "Any") -> "Any":
        """Trainer takes its batch back from there: before version 5 always, and now when it searches."""
        state = original(*args, **kwargs)
        if self.parts > 1 and getattr(state, "train_batch_size", None):
            state.train_batch_size = self.trainer.args.train_batch_size
        return state

    def make_loader(self, original: "Any") -> "Any":
        loader = original()
        with contextlib.suppress(TypeError):
            self.batches = len(loader)
        if self.parts == 1:
            return loader
        args = self.trainer.args
        sampler = batch_sampler_of(loader)
        size = getattr(sampler, "batch_size", None)
        if not size or size > args.train_batch_size * (getattr(args, "steps_per_generation", None) or 1):
            refuse("own-batches", type(self.trainer).__name__)
        is_plain = type(sampler) is sys.modules["torch.utils.data"].BatchSampler
        if (
            is_plain
            and sampler.drop_last
            and size == args.train_batch_size
            and hasattr(sampler.sampler, "__len__")
        ):
            shared = getattr(loader.batch_sampler, "split_batches", True)
            drop_as_before(sampler, self.parts * (1 if shared else loader.batch_sampler.num_processes))
            self.batches = len(loader)
        return loader

    def take_batches(self, original: "Any", *args: "Any", **kwargs: "Any") -> "Any":
        """An epoch's last batch is short, and each of its parts must count for as many samples as it has."""
        taken = original(*args, **kwargs)
        sizes = [samples_in(batch) for batch in taken[0]] if self.parts > 1 else []
        wholes = [sizes[start : start + self.parts] for start in range(0, len(sizes), self.parts)]
        is_plain = all(sizes) and set(sizes[:-1]) <= {self.trainer.args.train_batch_size}
        self.divisors = [len(wholes) * sum(whole) / size for whole in wholes for size in whole if is_plain]
        return taken

    def step(self, original: "Any", *args: "Any", **kwargs: "Any") -> "Any":
        usual = getattr(self.trainer, "current_gradient_accumulation_steps", None)
        if not self.divisors or usual is None:
            return original(*args, **kwargs)
        divisor = self.divisors.pop(0)
        self.trainer.current_gradient_accumulation_steps = usual if divisor == usual else divisor
        try:
            return original(*args, **kwargs)
        finally:
            self.trainer.current_gradient_accumulation_steps = usual

    def has_ended(self) -> bool:
        if self.saved is None:
            return False
        control = (self.saved.get("stateful_callbacks") or {}).get("TrainerControl", {}).get("args", {})
        return bool(
            self.saved["global_step"] >= self.saved["max_steps"] or control.get("should_training_stop")
        )

    def count_epochs(self, original: "Any", *args: "Any", **kwargs: "Any") -> "Any":
        """Resumed at its last step, Trainer would take one more."""
        epochs, steps_in_each, *rest = original(*args, **kwargs)
        if self.saved is not None and self.has_ended():
            epochs, self.was_over = self.saved["global_step"] // steps_in_each, True
        return (epochs, steps_in_each, *rest)

    def check_schedule(self, args: "Any", steps: int) -> None:
        expected = self.saved["max_steps"] if self.saved else steps
        if self.parts > 1 and self.batches and args.max_steps <= 0:
            together = args.gradient_accumulation_steps
            # An older Trainer drops the batches that do not fill a step, and more of smaller ones.
            if steps != math.ceil(args.num_train_epochs * math.ceil(self.batches / together)):
                before = max(math.ceil(self.batches / self.parts) // (together // self.parts), 1)
                expected = math.ceil(args.num_train_epochs * before)
        if steps != expected:
            refuse("schedule", f"{expected} -> {steps}")
        if self.has_ended() and not self.was_over:
            refuse("unknown", "it cannot be resumed at its last step")

    def begin(self, original: "Any", args: "Any", state: "Any", *rest: "Any", **kwargs: "Any") -> "Any":
        with or_refuse():
            self.check_schedule(args, state.max_steps)
            self.restore_callbacks()
        control = original(args, state, *rest, **kwargs)
        # A step is saved before the evaluation that ends its epoch, which may be what failed.
        by_epoch = getattr(args, "eval_strategy", None) == "epoch"
        if self.saved and by_epoch and (self.was_over or float(state.epoch).is_integer()):
            logged = [
                name for entry in state.log_history if entry["step"] == state.global_step for name in entry
            ]
            if not any(name.startswith("eval_") for name in logged):
                self.trainer.evaluate()
        return control

    def restore_callbacks(self) -> None:
        """Such as the patience that early stopping has used up, which Trainer restores only on request."""
        states = (self.saved or {}).get("stateful_callbacks") or {}
        for callback in self.trainer.callback_handler.callbacks:
            state = states.get(type(callback).__name__)
            if isinstance(state, dict):
                vars(callback).update(state.get("attributes", {}))


def train(original: "Any", trainer: "Any", *args: "Any", **kwargs: "Any") -> "Any":
    meet_trainer(original.__code__.co_filename)
    if "resume" not in WISHES and "train_halvings" not in WISHES:
        return original(trainer, *args, **kwargs)
    bound = inspect.signature(original).bind(trainer, *args, **kwargs)
    with or_refuse():
        checkpoint = checkpoints.choose(
            [trainer.args.output_dir],
            r"checkpoint-\d+",
            lambda path: os.path.join(path, STATE),
            lambda path: whole_step(path, trainer.args.world_size),
        )
        if checkpoint is not None:
            bound.arguments["resume_from_checkpoint"] = checkpoint
            trainer.args.ignore_data_skip = False
        training = Training(trainer, checkpoint)
    with training.watching():
        result = original(*bound.args, **bound.kwargs)
    checkpoints.end_training()
    return result


def remember_place(original: "Any", args: "Any") -> None:
    places[id(args)] = caller()
    original(args)


def patch(module: "Any") -> None:
    if module.__name__.endswith(".training_args"):
        around(getattr(module, "TrainingArguments", None), "__post_init__", remember_place)
    elif hasattr(module, "Trainer"):
        around(module.Trainer, "__init__", construct)
        around(module.Trainer, "train", train)
