"""Changes the arguments of PyTorch's and Paddle's data loaders, and says what each was asked for and got."""

import contextlib
import inspect
import os
import sys
import weakref

from . import LISTS, WISHES, around, caller, frames, note, noted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

ONLY_WITH_WORKERS = ("prefetch_factor", "persistent_workers", "multiprocessing_context", "timeout")
# These work out their steps from a batch size of their own, and build their loaders themselves.
COUNTING_TRAINERS = (
    "/transformers/trainer",
    "/paddlenlp/trainer/",
    "/deepspeed/runtime/",
    "/megatron/training",
)
# Accelerate and Lightning build a new loader from the job's, which must not be reduced a second time.
REBUILDERS = ("prepare_data_loader", "skip_first_batches", "_reinstantiate_wrapped_cls")

reduced_sizes: "set[int]" = set()
followed: "set[str]" = set()
places: "weakref.WeakKeyDictionary[Any, str]" = weakref.WeakKeyDictionary()


def counting_trainer() -> "str | None":
    files = (frame.f_code.co_filename for frame in frames())
    return next((file for file in files if any(mark in file for mark in COUNTING_TRAINERS)), None)


def ignores_flag(name: str, asked: int) -> bool:
    """Whether a loader is asked for what a changed flag used to say, or for what a file says.

    The list holds the flag's new value, and then those.
    """
    new, *old = LISTS.get("flag_" + name, [None])
    if asked == new and asked not in reduced_sizes:
        followed.add(name)
        note("followed", name)
    return asked != new and asked in old


def fewer_workers(asked: int) -> int:
    given = min(WISHES.get("workers", asked), WISHES.get("most_workers", sys.maxsize)) if asked else 0
    return min(given, WISHES["flag_num_workers"]) if ignores_flag("num_workers", asked) else given


def smaller_batch(asked: int) -> int:
    # Once one loader has followed the flag, one that does not is the evaluation's.
    ignores = ignores_flag("batch_size", asked) and "batch_size" not in followed
    if asked in reduced_sizes:
        return asked
    divisor = WISHES.get("flag_divisor" if ignores else "batch_divisor", 1)
    given = WISHES.get("batch", max(-(-asked // divisor), min(asked, WISHES.get("smallest_batch", 1))))
    if given != asked:
        reduced_sizes.add(given)
    return given


def stop_pinning(arguments: "dict[str, Any]", asked: "dict[str, Any]", place: str) -> None:
    for name in ("pin_memory", "use_buffer_reader"):
        if asked.get(name):
            arguments[name] = False
            note("loader", place, name, 1, 0)
    # Paddle's reader pins every batch that is bound for a GPU, buffered or not.
    devices = asked.get("places")
    if "places" in asked and (not isinstance(devices, (list, tuple)) or len(devices) == 1):  # noqa: UP038
        arguments["places"] = sys.modules["paddle"].CPUPlace()
        note("loader", place, "places", 1, 0)


def adjust(arguments: "dict[str, Any]", parameters: "Any", place: str) -> None:
    asked = {name: arguments.get(name, parameter.default) for name, parameter in parameters.items()}
    workers = asked.get("num_workers")
    if isinstance(workers, int):
        given = arguments["num_workers"] = fewer_workers(workers)
        for name in ONLY_WITH_WORKERS if given == 0 and (workers or "without_workers" in WISHES) else ():
            if arguments.pop(name, None):
                note("loader", place, name, 1, 0)
        note("loader", place, "num_workers", workers, given)

    sampler = asked.get("batch_sampler")
    batch = asked.get("batch_size") if sampler is None else getattr(sampler, "batch_size", None)
    trainer = (
        counting_trainer() if max(WISHES.get("batch_divisor", 1), WISHES.get("flag_divisor", 1)) > 1 else None
    )
    if trainer:
        note("loader", trainer, "counted", 0, 0)
    elif isinstance(batch, int) and batch > 0:
        # A batch of 1 may be a default, under a data set that makes its own batches.
        given = smaller_batch(batch) if batch > 1 else batch
        if given != batch and sampler is not None:
            sampler.batch_size = given
        elif given != batch:
            arguments["batch_size"] = given
        note("loader", place, "batch_size", batch, given)

    if "no_pinning" in WISHES:
        stop_pinning(arguments, asked, place)


def bytes_in(batch: "Any", depth: int = 0) -> int:
    if hasattr(batch, "shape"):
        count = int(batch.element_size() if hasattr(batch, "element_size") else getattr(batch, "itemsize", 1))
        for side in batch.shape:
            count *= int(side)
        return count
    parts = batch.values() if hasattr(batch, "values") else batch if isinstance(batch, (list, tuple)) else ()  # noqa: UP038
    return sum(bytes_in(part, depth + 1) for part in parts) if depth < 4 else 0


def count_batches(loader: "Any") -> None:
    start = loader.__iter__
    counted: set[type] = set()

    def count_in(kind: "Any") -> None:
        fetch = kind.__next__

        def __next__(self: "Any") -> "Any":  # noqa: N807
            batch = fetch(self)
            try:
                size = bytes_in(batch)
            except Exception:
                size = 0
            note("batch", os.getpid(), len(noted), size)
            return batch

        kind.__next__ = __next__

    def __iter__(self: "Any") -> "Iterator[Any]":  # noqa: N807
        iterator: Iterator[Any] = start(self)
        kind = type(iterator)
        if kind not in counted and kind.__module__ != "builtins":
            counted.add(kind)
            count_in(kind)
        return iterator

    loader.__iter__ = __iter__


def patch(module: "Any") -> None:
    kind: Any = getattr(module, "DataLoader", None)
    if getattr(kind, "__module__", None) != module.__name__:
        return
    signature = inspect.signature(kind.__init__)

    def construct(original: "Any", *args: "Any", **kwargs: "Any") -> None:
        if not any(frame.f_code.co_name in REBUILDERS for frame in frames()):
            with contextlib.suppress(Exception):  # the loader says best what is wrong with its arguments
                bound = signature.bind(*args, **kwargs)
                adjust(bound.arguments, signature.parameters, caller())
                args, kwargs = bound.args, bound.kwargs
                places[args[0]] = caller()
        original(*args, **kwargs)

    around(kind, "__init__", construct)
    if "count_batches" in WISHES:
        count_batches(kind)
