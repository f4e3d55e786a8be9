"""What jobmedic asks of a job from inside, and how the job answers.

JOBMEDIC_LOADERS says what to change. Answers are lines of the file `notes`, which reach.cc reads.
"""

import contextlib
import functools
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import FrameType
    from typing import Any, NoReturn

HERE = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
MOST_NOTES = 2000
LISTS = {
    name: [int(number) for number in value.split(",")]
    for name, _, value in (wish.partition("=") for wish in os.environ.get("JOBMEDIC_LOADERS", "").split())
}
WISHES = {name: numbers[0] for name, numbers in LISTS.items()}

noted: "set[tuple[object, ...]]" = set()


def note(*fields: object) -> None:
    if fields in noted or len(noted) >= MOST_NOTES:
        return
    noted.add(fields)
    path = os.path.join(HERE, "notes")
    with contextlib.suppress(OSError), open(path, "a", encoding="utf-8", errors="replace") as notes:
        notes.write("\t".join(" ".join(str(field).split()) or "?" for field in fields) + "\n")


def refuse(reason: str, detail: object = "") -> "NoReturn":
    """Ends the process before it trains on anything. An exception might be caught, or set off a last save."""
    note("refused", reason, detail)
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    os._exit(1)


@contextlib.contextmanager
def or_refuse() -> "Iterator[None]":
    """A trainer that is built otherwise than we know must not go on half changed."""
    try:
        yield
    except Exception as error:
        refuse("unknown", f"{type(error).__name__}: {error}"[:200])


def frames() -> "Iterator[FrameType]":
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        yield frame
        frame = frame.f_back


def caller() -> str:
    """The innermost line of the job's own code."""
    for frame in frames():
        file = frame.f_code.co_filename
        if not file.startswith((HERE, "<", os.path.dirname(os.__file__))) and "-packages/" not in file:
            return f"{os.path.basename(file)}:{frame.f_lineno}"
    return "?"


def around(owner: "Any", name: str, wrapper: "Callable[..., Any]") -> None:
    """From now on `wrapper` is called instead, with the original first."""
    original = getattr(owner, name, None)
    if original is None:
        return

    @functools.wraps(original)
    def wrapped(*args: "Any", **kwargs: "Any") -> "Any":
        return wrapper(original, *args, **kwargs)

    setattr(owner, name, wrapped)


def part_of(batch: int) -> int:
    """The training batch after its halvings. It divides `batch`, so that accumulation can make that up."""
    size = batch
    for _ in range(WISHES.get("train_halvings", 0)):
        smaller = max(part for part in range(1, (size + 1) // 2 + 1) if batch % part == 0)
        if smaller == size or smaller < WISHES.get("smallest_batch", 1):
            # Of several trainings, another may be the one that failed.
            return size if "finished" in WISHES else refuse("floor", size)
        size = smaller
    return size


def evaluation_part_of(batch: int) -> int:
    return -(-batch // (1 << WISHES.get("evaluation_halvings", 0)))


def meet_trainer(file: str) -> None:
    """A batch that was changed for lack of knowing about the trainer is changed again, with it."""
    note("met", file)
    if "unless_trainer" in WISHES:
        refuse("met", file)
