"""Naming the holder of a leak, beside the bare job and memray. It needs root, for a real memory limit."""

import argparse
import contextlib
import ctypes
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cgroup import memory_group
from overhead import report

ROUNDS = 5
SET_CHILD_SUBREAPER = 36
MILLION = 1_000_000
LIMIT = 1100 << 20  # which the job comes near, and memray stays under

# It takes its own time, so that neither tool's start nor its last words count.
JOB = """
import sys, time, torch
torch.set_num_threads(1)
index = [{"id": n} for n in range(int(sys.argv[1]))]
net = torch.nn.Sequential(torch.nn.Linear(256, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 2000))
optimiser, history = torch.optim.SGD(net.parameters(), 0.01), []
started = time.perf_counter()
for step in range(1, int(sys.argv[2])):
    logits = net(torch.randn(64, 256))
    optimiser.zero_grad()
    logits.square().mean().backward()
    optimiser.step()
    history.append(logits.detach())
    if step % 10 == 0:
        print("step", step, flush=True)
print(time.perf_counter() - started)
"""
SMALL_JOB = """
import sys, time
index, history = [{"id": n} for n in range(int(sys.argv[1]))], []
while True:
    history.append(b"x" * (1 << 20))
    print("step", len(history), flush=True)
    time.sleep(0.05)
"""


def own_memory(front: int) -> int:
    """Of jobmedic's processes, without the job's."""
    total, waiting = 0, [front]
    while waiting:
        pid = waiting.pop()
        with contextlib.suppress(OSError, IndexError):
            if pid == front or Path(f"/proc/{pid}/comm").read_text().startswith("jm-"):
                total += int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
                for listing in Path(f"/proc/{pid}/task").glob("*/children"):
                    waiting += map(int, listing.read_text().split())
    return total << 10


def run(command: list[str], watch_memory: bool = False) -> tuple[float, int]:
    """The job's own time, and the most that jobmedic held."""
    peak = 0
    with memory_group(LIMIT) as (enter, _), tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen([*enter, *command], stdout=output, stderr=subprocess.DEVNULL)
        while watch_memory and process.poll() is None:
            peak = max(peak, own_memory(process.pid))
            time.sleep(0.002)
        if process.wait() != 0:
            sys.exit(f"failed: {command}")
        output.seek(0)
        return next(float(line) for line in output if line[0].isdigit()), peak


def walk_time(binary: str, python: str, objects: int, folder: Path) -> float:
    """The CPU time of `attach` and its helpers, over five walks."""
    ctypes.CDLL(None).prctl(SET_CHILD_SUBREAPER, 1)
    log = folder / f"{objects}.log"
    with log.open("w") as output:
        job = subprocess.Popen([python, "-c", SMALL_JOB, str(objects)], stdout=output)
    try:
        while "step 5" not in log.read_text():
            time.sleep(0.1)
        attach = [binary, "attach", "--record", str(folder / str(objects)), str(job.pid)]
        process = subprocess.Popen(attach, stdout=subprocess.PIPE, text=True)
        if process.stdout is None or "`history`" not in process.stdout.read():
            sys.exit(f"no holder was named among {objects} objects")
        usages = [os.wait4(process.pid, 0)[2]]
        while (orphan := os.wait4(-1, os.WNOHANG))[0]:
            usages.append(orphan[2])
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)
    finally:
        job.kill()
        job.wait()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("binary", "python"):
        parser.add_argument(name, type=os.path.abspath)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "job.py").write_text(JOB)
        job = [str(folder / "job.py"), str(MILLION), "900"]
        record = folder / "record"
        commands = {
            "bare": [options.python, *job],
            "ours": [options.binary, "run", "--record", str(record), "--", options.python, *job],
            "memray": [
                options.python,
                "-m",
                "memray",
                "run",
                "--quiet",
                "--force",
                "-o",
                f"{name}/m.bin",
                *job,
            ],
        }
        times: dict[str, list[float]] = {key: [] for key in commands}
        for _ in range(ROUNDS):
            for key, command in commands.items():
                times[key].append(run(command)[0])
        _, peak = run(commands["ours"], watch_memory=True)
        warnings = json.loads((record / "verdict.json").read_text())["warnings"]
        named = any("`history`" in warning["text"] for warning in warnings)
        small, large = (walk_time(options.binary, options.python, n * MILLION, folder) for n in (1, 10))
    bare, ours, peer = (statistics.median(times[key]) for key in commands)
    beside = f"{ours / bare:.3f} x bare; memray {peer / bare:.2f} x"
    results = [
        report("the holder of a leak", "named" if named else "not named", "", "named", named),
        report("a leaking PyTorch job", f"{ours:.2f} s", beside, "at most 1.02 x", ours <= 1.02 * bare),
        report(
            "  our memory at its peak", f"{peak / (1 << 20):.1f} MiB", "", "at most 32 MiB", peak <= 32 << 20
        ),
        report(
            "walks of 10 million objects",
            f"{large * 1000:.0f} ms",
            f"{large / small:.1f} x a tenth",
            "at most 12 x",
            large <= 12 * small,
        ),
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
