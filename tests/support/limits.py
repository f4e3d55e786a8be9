"""Real kernel limits for tests. Each is a prefix for a command, and changes nothing that already exists."""

import contextlib
import itertools
import os
import shlex
import signal
from pathlib import Path

import pytest

from support.harness import BUILD, wait_for

NUMBERS = itertools.count()


def need_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


def own_memory_group():
    entries = [entry.split(":", 2) for entry in Path("/proc/self/cgroup").read_text().splitlines()]
    for _, controllers, path in entries:
        if "memory" in controllers.split(","):
            return Path("/sys/fs/cgroup/memory" + path), "memory.limit_in_bytes"
    return Path("/sys/fs/cgroup" + entries[-1][2]), "memory.max"


class MemoryGroup:
    """A new cgroup nested inside our own, so every outer limit still holds."""

    def __init__(self, mib, parent=None):
        home, limit_file = own_memory_group()
        self.path = (parent.path if parent else home) / f"test-{os.getpid()}-{next(NUMBERS)}"
        try:
            self.path.mkdir()
            (self.path / limit_file).write_text(str((mib or 1 << 30) << 20))
        except OSError as error:
            with contextlib.suppress(OSError):
                self.path.rmdir()
            pytest.skip(f"cannot make a memory cgroup here: {error}")
        self.enter = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', str(self.path)]

    def remove(self):
        def emptied():
            for pid in (self.path / "cgroup.procs").read_text().split():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
            with contextlib.suppress(OSError):
                self.path.rmdir()
            return not self.path.exists()

        wait_for(emptied, "the cgroup to empty")


def with_mounts(*commands):
    need_root()
    return ["unshare", "--mount", "sh", "-c", " && ".join([*commands, 'cd "$PWD"', 'exec "$@"']), "sh"]


def small_tmpfs(where, mib, options=""):
    return with_mounts(f"mount -t tmpfs -o size={mib}m{options} tmpfs {shlex.quote(str(where))}")


def old_kernel(age, group, scratch):
    """Takes away what a kernel of that age lacks: "6.14", "5.2" (pidfd) or "3.10" (the oom_kill counters)."""
    refuse = [str(BUILD / "tests/old_kernel"), "no-exit-info" if age == "6.14" else "no-pidfd"]
    if age != "3.10":
        return [*group.enter, *refuse]
    (scratch / "uncounted").write_text("under_oom 0\n")
    counters = [group.path / "memory.oom_control", group.path / "memory.events", Path("/proc/vmstat")]
    covers = [f"mount --bind {scratch}/uncounted {file}" for file in counters if file.exists()]
    return [*group.enter, *with_mounts(*covers), *refuse]
