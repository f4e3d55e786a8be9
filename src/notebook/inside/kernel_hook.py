"""Runs once in a notebook's kernel, and notes what jobmedic needs after its death: the cells' file names and
text, and which request is running. It must never disturb the kernel, so it swallows its own errors.
"""

import atexit
import contextlib
import faulthandler
import json
import os
import sys
import threading
import time
from typing import Any

# cells.h has the same limit.
MOST_NOTES = 8 << 20
LONGEST_CELL = 1 << 16


class Notes:
    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.pid = os.getpid()
        self.file = int(os.environ.pop("JOBMEDIC_KERNEL_NOTES"))
        os.set_inheritable(self.file, False)
        self.earlier_verdict = os.environ.pop("JOBMEDIC_KERNEL_VERDICT", "")
        self.depth = 0  # %%capture runs a cell within a cell
        self.cache = shell.compile.cache

    def add(self, **note: Any) -> None:
        with contextlib.suppress(Exception):
            if os.getpid() == self.pid:
                os.write(self.file, json.dumps(note, default=str).encode() + b"\n")

    def compile(self, code: str, number: int = 0, *more: Any, **named: Any) -> Any:
        name = self.cache(code, number, *more, **named)
        self.add(kind="cell", file=name, number=number, text=(named.get("raw_code") or code)[:LONGEST_CELL])
        return name

    def begin(self, *_: object) -> None:
        self.depth += 1
        with contextlib.suppress(Exception):
            if self.depth > 1:
                return
            if os.fstat(self.file).st_size > MOST_NOTES - 16 * LONGEST_CELL:
                os.ftruncate(self.file, 0)
            self.add(kind="began", request=self.shell.get_parent()["header"], time=int(time.time() * 1000))
            if self.earlier_verdict:
                sys.stderr.write(self.earlier_verdict)
                self.earlier_verdict = ""

    def end(self, *_: object) -> None:
        self.depth = max(self.depth - 1, 0)
        if self.depth == 0:
            self.add(kind="ended")


def end_with_the_server(front: str, server: str) -> None:
    """ipykernel ends when its parent does, but here the server is the parent of jobmedic."""

    def parent() -> bytes:
        with open("/proc/" + front + "/stat", "rb") as stat:
            return stat.read().rpartition(b")")[2].split()[1]

    with contextlib.suppress(OSError, IndexError):
        while parent().decode() == server:
            time.sleep(1)
        os._exit(1)


def watch(shell: Any) -> None:
    notes = Notes(shell)
    shell.compile.cache = notes.compile
    shell.events.register("pre_run_cell", notes.begin)
    shell.events.register("post_run_cell", notes.end)
    atexit.register(notes.add, kind="leaving")
    front = os.environ.pop("JOBMEDIC_KERNEL_FRONT", "")
    if front:
        pids = (front, os.environ["JPY_PARENT_PID"])
        threading.Thread(target=end_with_the_server, args=pids, name="jobmedic", daemon=True).start()
    # ipykernel has put a pipe on descriptor 2, and the thread that reads it would die with the kernel.
    faulthandler.enable(file=getattr(sys.stderr, "_original_stdstream_copy", 2), all_threads=True)


with contextlib.suppress(Exception):
    watch(sys.modules["IPython"].get_ipython())
