"""A real memory limit, in a new cgroup inside our own. Needs root."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def memory_group(limit: int | None) -> Iterator[tuple[list[str], Path]]:
    """The prefix for a command that runs in it, and the file that holds its peak."""
    entries = [entry.split(":", 2) for entry in Path("/proc/self/cgroup").read_text().splitlines()]
    old = [path for _, controllers, path in entries if "memory" in controllers.split(",")]
    group = Path("/sys/fs/cgroup" + ("/memory" + old[0] if old else entries[-1][2]), f"bench-{os.getpid()}")
    group.mkdir()
    try:
        if limit:
            (group / ("memory.limit_in_bytes" if old else "memory.max")).write_text(str(limit))
        enter = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', str(group)]
        yield enter, group / ("memory.max_usage_in_bytes" if old else "memory.peak")
    finally:
        group.rmdir()
