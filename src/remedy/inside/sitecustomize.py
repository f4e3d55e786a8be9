"""Put on a job's PYTHONPATH by jobmedic, to change the arguments of PyTorch's and Paddle's data loaders.

JOBMEDIC_LOADERS says what to change. What each loader was asked for and got is added to the file `notes`
beside this one. It runs in every Python of the job from 3.6 on, so it imports little and never raises.
"""

import importlib.machinery
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
LOADER_MODULES = ("torch.utils.data.dataloader", "paddle.io.reader", "paddle.fluid.reader")
ONLY_WITH_WORKERS = ("prefetch_factor", "persistent_workers", "multiprocessing_context", "timeout")
# These work out their steps from a batch size of their own. rules/knowledge/trainers.toml has the same list.
COUNTING_TRAINERS = (
    "/transformers/trainer",
    "/paddlenlp/trainer/",
    "/deepspeed/runtime/",
    "/megatron/training",
)
MOST_NOTES = 2000
WISHES = {
    name: int(value)
    for name, _, value in (wish.partition("=") for wish in os.environ.get("JOBMEDIC_LOADERS", "").split())
}

noted: "set[tuple[object, ...]]" = set()
# Lightning and Accelerate build a new loader from the job's, which must not be reduced a second time.
reduced_sizes: "set[int]" = set()


def note(*fields: object) -> None:
    if fields in noted or len(noted) >= MOST_NOTES:
        return
    noted.add(fields)
    try:
        with open(os.path.join(HERE, "notes"), "a", encoding="utf-8", errors="replace") as notes:
            notes.write("\t".join(map(str, fields)) + "\n")
    except OSError:
        return


def caller() -> str:
    """The innermost line of the job's own code."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        file = frame.f_code.co_filename
        if not file.startswith(HERE) and "-packages/" not in file:
            return f"{os.path.basename(file)}:{frame.f_lineno}"
        frame = frame.f_back
    return "?"


def counting_trainer() -> "str | None":
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if any(mark in frame.f_code.co_filename for mark in COUNTING_TRAINERS):
            return frame.f_code.co_filename
        frame = frame.f_back
    return None


def smaller_batch(asked: int) -> int:
    if asked in reduced_sizes:
        return asked
    divided = -(-asked // WISHES.get("batch_divisor", 1))
    given = WISHES.get("batch", max(divided, min(asked, WISHES.get("smallest_batch", 1))))
    if given != asked:
        reduced_sizes.add(given)
    return given


def adjust(arguments: "dict[str, Any]", parameters: "Any") -> None:
    def asked_for(name: str) -> "Any":
        return arguments.get(name, parameters[name].default) if name in parameters else None

    place = caller()
    workers = asked_for("num_workers")
    if isinstance(workers, int):
        given = min(WISHES.get("workers", workers), WISHES.get("most_workers", sys.maxsize)) if workers else 0
        arguments["num_workers"] = given
        for name in ONLY_WITH_WORKERS if given == 0 and (workers or "without_workers" in WISHES) else ():
            if arguments.pop(name, None):
                note("loader", place, name, 1, 0)
        note("loader", place, "num_workers", workers, given)

    sampler = asked_for("batch_sampler")
    batch = asked_for("batch_size") if sampler is None else getattr(sampler, "batch_size", None)
    trainer = counting_trainer() if WISHES.get("batch_divisor", 1) > 1 else None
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

    # Paddle pins in its buffered reader.
    for name in ("pin_memory", "use_buffer_reader"):
        if "no_pinning" in WISHES and asked_for(name):
            arguments[name] = False
            note("loader", place, name, 1, 0)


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


def patch(loader: "Any") -> None:
    import functools
    import inspect

    construct = loader.__init__
    signature = inspect.signature(construct)

    @functools.wraps(construct)
    def __init__(*args: "Any", **kwargs: "Any") -> None:  # noqa: N807
        try:
            bound = signature.bind(*args, **kwargs)
            adjust(bound.arguments, signature.parameters)
            args, kwargs = bound.args, bound.kwargs
        except Exception:  # the loader says best what is wrong with its arguments
            pass
        construct(*args, **kwargs)

    loader.__init__ = __init__
    if "count_batches" in WISHES:
        count_batches(loader)


class LoaderFinder:
    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name in LOADER_MODULES else None
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def exec_module(module: "Any") -> None:
            del spec.loader.exec_module
            execute(module)
            loader = getattr(module, "DataLoader", None)
            if getattr(loader, "__module__", None) == name:
                patch(loader)

        spec.loader.exec_module = exec_module
        return spec


def run_the_one_that_this_hides() -> None:
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != HERE]
    spec: Any = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec is not None:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


sys.meta_path.insert(0, LoaderFinder())
run_the_one_that_this_hides()
