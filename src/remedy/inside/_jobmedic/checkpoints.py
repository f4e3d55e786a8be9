"""Chooses the checkpoint that a trainer goes on from: the newest that is whole, and this run's.

jobmedic writes what it saw of the first attempt to `first-attempt`. Later ones add themselves to `history`.
"""

import json
import os
import re
import struct
import time
import zipfile

from . import HERE, WISHES, note, refuse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    # The step of a checkpoint that training can go on from, and otherwise None.
    Inspector = Callable[[str], "int | None"]

STARTS = [int(start) for start in os.environ.get("JOBMEDIC_STARTS", "").split()]
MOST_INSPECTED = 4
LONGEST_HEADER = 100 << 20

trainings = 0


def written_at(path: str) -> int:
    """A copy that keeps its date is as old as that, and a date that lies ahead counts for nothing."""
    try:
        status = os.stat(path)
    except OSError:
        return 0
    return min(status.st_mtime_ns, status.st_ctime_ns)


def is_of_this_run(path: str) -> bool:
    return written_at(path) >= STARTS[0]


def entries(folder: str) -> "list[str]":
    try:
        return [os.path.join(folder, name) for name in sorted(os.listdir(folder))]
    except OSError:
        return []


def files_of(path: str) -> "list[str]":
    below = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names]
    return below if os.path.isdir(path) else [path]


def is_complete(path: str) -> bool:
    """Both of the usual formats say how long they are."""
    with open(path, "rb") as file:
        start = file.read(8)
        if path.endswith(".safetensors"):
            (length,) = struct.unpack("<Q", start)
            tensors = json.loads(file.read(min(length, LONGEST_HEADER)))
            ends = [tensor["data_offsets"][1] for name, tensor in tensors.items() if name != "__metadata__"]
            return bool(os.path.getsize(path) == 8 + length + max(ends, default=0))
    return zipfile.is_zipfile(path) if start.startswith(b"PK") else len(start) == 8 and any(start)


def read_history() -> "list[dict[str, Any]]":
    try:
        with open(os.path.join(HERE, "history"), encoding="utf-8") as history:
            return [json.loads(line) for line in history if line.endswith("\n")]
    except OSError:
        return []


def add_to_history(**facts: object) -> None:
    with open(os.path.join(HERE, "history"), "a", encoding="utf-8") as history:
        history.write(json.dumps({"time": int(time.time() * 1e9), **facts}) + "\n")


def of_first_attempt(kind: str) -> "list[str]":
    """The `changed` folders, the `open` files, or the folders that it `saved` checkpoints in."""
    with open(os.path.join(HERE, "first-attempt"), "rb") as file:
        lines = [os.fsdecode(line).partition(" ") for line in file.read().split(b"\0")]
    return [path for name, _, path in lines if name == kind]


def are_alike(one: str, other: str) -> bool:
    return len(one) == len(other) or re.sub(r"\d+", "0", one) == re.sub(r"\d+", "0", other)


def was_ours(earlier: str, now: str) -> bool:
    """Whether a job that now saves in one folder saved in the other before, as version_1 follows version_0.

    Another run may have made such a folder meanwhile. So the job was seen to use it, or it was the only one.
    """
    if earlier == now or earlier.count("/") != now.count("/") or os.stat(earlier).st_uid != os.geteuid():
        return False
    common = os.path.commonpath([earlier, now])
    old, new = (os.path.join(common, os.path.relpath(path, common).split("/")[0]) for path in (earlier, now))
    changed = of_first_attempt("changed")
    if new in changed or not are_alike(old, new):
        return False
    if any(path.startswith(old + "/") for path in of_first_attempt("open")):
        return True
    rivals = [path for path in changed if os.path.dirname(path) == common and are_alike(path, new)]
    return rivals == [old] and written_at(new) >= STARTS[-1]


def own_folders(folders: "list[str]") -> "list[str]":
    own = {os.path.realpath(folder) for folder in folders}
    saved = [folder for folder in of_first_attempt("saved") if os.path.isdir(folder)]
    earlier = {folder for folder in saved for now in own if was_ours(folder, now)}
    if len(earlier) > len(own):
        refuse("several", os.path.relpath(os.path.commonpath(sorted(earlier))))
    own |= earlier
    return sorted(own.union(*(entry.get("folders", []) for entry in read_history())))


def release(checkpoints: "list[str]") -> None:
    """The trainer prunes these as it would have anyway, so the guard in guard.cc need not stop it."""
    for path in (os.path.realpath(file) for checkpoint in checkpoints for file in files_of(checkpoint)):
        mark = os.path.join(HERE, "released") + path
        os.makedirs(os.path.dirname(mark), exist_ok=True)
        os.close(os.open(mark, os.O_CREAT | os.O_WRONLY))


def newest_whole(checkpoints: "list[str]", inspect: "Inspector") -> "tuple[str, int] | None":
    whole: list[tuple[str, int]] = []
    for path in checkpoints:
        try:
            step = inspect(path)
        except Exception:  # a torn file fails in any number of ways
            step = None
        if step is not None:
            whole.append((path, step))
        if len(whole) == MOST_INSPECTED:
            break
    # One training only goes forward.
    if any(step > whole[0][1] for _, step in whole):
        refuse("several", os.path.dirname(whole[0][0]))
    return whole[0] if whole else None


def choose(
    folders: "list[str]", pattern: str, last_file: "Callable[[str], str]", inspect: "Inspector"
) -> "str | None":
    """None if this run has saved nothing to go on from. It refuses if what was saved will not do."""
    global trainings  # noqa: PLW0603
    trainings += 1
    if "resume" not in WISHES or trainings > 1:
        return None
    own = own_folders(folders)
    named = [
        path for folder in own for path in entries(folder) if re.fullmatch(pattern, os.path.basename(path))
    ]
    found = [path for path in named if any(map(is_of_this_run, files_of(path)))]
    found.sort(key=lambda path: written_at(last_file(path)), reverse=True)
    # Of a script's several programs, one that this attempt has already run is not the one that failed.
    earlier = [path for path in found if written_at(last_file(path)) < STARTS[-1]]
    if any(STARTS[-1] <= entry["time"] and entry.get("ended") for entry in read_history()):
        return None
    chosen = newest_whole(earlier, inspect)
    if chosen is None and earlier:
        refuse("torn", os.path.relpath(earlier[0]))
    if chosen is None and "must_resume" in WISHES:
        refuse("foreign", os.path.relpath(folders[0]) if folders else ".")
    add_to_history(folders=own)
    if chosen is None:
        return None
    release(earlier)
    note("resumed", os.path.relpath(chosen[0]), chosen[1])
    return chosen[0]


def end_training() -> None:
    if "resume" in WISHES:
        add_to_history(ended=True)
