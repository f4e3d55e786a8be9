"""For --inspect: writes down the telling variables of an exception's frames, as events of the record.

It chooses as src/stacks/objects/locals.cc does, and calls no code of the job's but an exception's __str__.
"""

import atexit
import contextlib
import os
import sys

from . import HERE, around

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType, TracebackType
    from typing import Any

KINDS = ["path", "shape", "number", "length"]
MOST_FRAMES = 3
MOST_VARIABLES = 200
MOST_OF_A_KIND = 3
MOST_INSIDE = 8
MOST_REPORTS = 2000
LONGEST_PATH = 300
NOTABLE_LENGTH = 100
ARRAYS = ("numpy", "torch", "paddle", "tensorflow", "jaxlib")
EXTENSIONS = (
    "jpe?g|png|bmp|gif|webp|tiff?|dcm|nii|exr|svs|wav|flac|mp[34]|ogg|opus|m4a|avi|mkv|mov|webm|txt|[ct]sv|"
    "jsonl?|xml|ya?ml|pdf|html?|np[yz]|pth?|pkl|pickle|bin|dat|h5|hdf5|nc|mat|parquet|arrow|tar|zip|gz|zst|"
    "tfrecords?|rec|ply|pcd|ckpt"
)
PATH = r"(?:\.{0,2}|~)/[^\s/]+/.*|[^\s@]*/[^\s@/]+\.[A-Za-z][A-Za-z0-9]{0,6}|[^\s@]+\.(?i:" + EXTENSIONS + ")"
NAME_OF_PATH = r"(?i)path$|(?:^|_)(?:file|dir|folder|shard)$|f(?:ile)?_?name$"
NAME_OF_SECRET = r"(?i)passw|secret|credential|(?:^|_)(?:token|key|pin|pwd)$"

reported: "list[None]" = []


def looks_like_path(name: str, text: str) -> bool:
    import re

    if len(text) > LONGEST_PATH or not text.isprintable():
        return False
    is_named_so = re.search(NAME_OF_PATH, name) and re.search("[/.]", text) and ". " not in text
    return bool(is_named_so or re.fullmatch(PATH, text))


def describe(name: str, value: "Any") -> "tuple[str, str] | None":
    kind = type(value)
    package = str(kind.__module__).partition(".")[0]
    if kind is int or (package == "numpy" and kind.__name__.startswith(("int", "uint"))):
        return ("number", str(value)) if abs(value) < 1 << 30 else None
    if isinstance(value, str) and looks_like_path(name, value):
        return "path", str.__str__(value)
    if package in ARRAYS and len(getattr(value, "shape", ())):
        element = getattr(value.dtype, "name", None) or str(value.dtype).rpartition(".")[2]
        return "shape", f"{element.lower()}{list(value.shape)}"
    if package in ("pathlib", "_io", "PIL", "zipfile"):
        path = (
            str(value)
            if package == "pathlib"
            else getattr(value, "filename", None) or getattr(value, "name", None)
        )
        return ("path", path[:LONGEST_PATH]) if isinstance(path, str) and path[:1] not in "<" else None
    if kind in (str, bytes, list, tuple, dict, set) and len(value) >= NOTABLE_LENGTH:
        return "length", f"{kind.__name__}[{len(value)}]"
    return None


def parts_of(name: str, value: "Any") -> "Iterator[tuple[str, Any]]":
    """A batch is often a small dict or tuple of arrays, and a sample one with its path."""
    if type(value) is dict and len(value) <= MOST_INSIDE:
        for key, item in value.items():
            yield f"{name}[{repr(key) if type(key) is str and key.isidentifier() else '...'}]", item
    elif type(value) in (list, tuple) and len(value) <= MOST_INSIDE:
        for index, item in enumerate(value):
            # A list of files does not say which of them is at hand.
            if type(value) is tuple or not isinstance(item, (str, os.PathLike)):
                yield f"{name}[{index}]", item


def telling_variables(frame: "FrameType") -> "list[tuple[str, str, str]]":
    import re

    variables = list(frame.f_locals.items())
    if frame.f_code.co_name == "<module>":
        variables.reverse()
    found = []
    for whole, container in variables[:MOST_VARIABLES]:
        if whole.startswith(("__", ".")) or whole.isupper():
            continue
        for name, value in [(whole, container), *parts_of(whole, container)]:
            with contextlib.suppress(Exception):
                told = None if re.search(NAME_OF_SECRET, name.rstrip("']")) else describe(name, value)
                if told and (name == whole or told[0] != "number"):
                    found.append((name, *told))
    return [entry for kind in KINDS for entry in [one for one in found if one[1] == kind][:MOST_OF_A_KIND]]


def is_own(frame: "FrameType") -> bool:
    file = frame.f_code.co_filename
    return not file.startswith((HERE, "<frozen", os.path.dirname(os.__file__))) and "-packages/" not in file


def write_down(error: BaseException, entry: "TracebackType | None") -> None:
    import json

    frames: list[tuple[FrameType, int]] = []
    while entry is not None:
        frames.insert(0, (entry.tb_frame, entry.tb_lineno))
        entry = entry.tb_next
    variables = [
        {
            "frame": {"file": frame.f_code.co_filename, "line": line, "function": frame.f_code.co_name},
            "name": name,
            "kind": kind,
            "value": value,
        }
        for frame, line in ([pair for pair in frames if is_own(pair[0])] or frames)[:MOST_FRAMES]
        for name, kind, value in telling_variables(frame)
    ]
    message = str(error).strip().partition("\n")[0][:60]
    event = {"kind": "inspection", "type": type(error).__name__, "message": message, "locals": variables}
    file = os.open(os.environ["JOBMEDIC_INSPECT"], os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        os.write(file, json.dumps(event, ensure_ascii=False).encode(errors="backslashreplace") + b"\n")
    finally:
        os.close(file)


def report(error: "BaseException | None", entry: "TracebackType | None", is_fatal: bool = False) -> None:
    if isinstance(error, Exception) and entry is not None and (is_fatal or len(reported) < MOST_REPORTS):
        reported.append(None)
        with contextlib.suppress(Exception):
            write_down(error, entry)


def report_what_ended_the_program() -> None:
    """Unlike a hook for exceptions, this is not replaced by the job's own."""
    error = getattr(sys, "last_value", None)
    if error is not None and error.__context__ is not None:
        report(error.__context__, error.__context__.__traceback__, is_fatal=True)
    report(error, getattr(sys, "last_traceback", None), is_fatal=True)


def patch(module: "Any") -> None:
    def describe_exception(original: "Any", self: "Any", *args: "Any", **kwargs: "Any") -> None:
        error = args[1] if len(args) > 1 else None
        report(error, getattr(error, "__traceback__", None))
        original(self, *args, **kwargs)

    def end_thread(original: "Any", ending: "Any") -> None:
        report(ending.exc_value, ending.exc_traceback)
        original(ending)

    if module is sys:
        atexit.register(report_what_ended_the_program)
    elif module.__name__ == "threading":
        around(module, "excepthook", end_thread)
    else:
        # Loaders, pools and loggers all pass an error on through this class.
        around(module.TracebackException, "__init__", describe_exception)
