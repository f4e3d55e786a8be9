"""`jobmedic stacks` beside py-spy, on one live PyTorch training process."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from overhead import report, timed

ROUNDS = 21

# Beside the training thread, one waits in epoll_wait. Any stop, however brief, makes that call fail.
JOB = """
import ctypes, select, threading, torch
def witness():
    poller, event = select.epoll(), ctypes.create_string_buffer(16)
    while True:
        ctypes.CDLL(None).epoll_wait(poller.fileno(), event, 1, -1)
        with open("stops", "a") as stops:
            stops.write("x")
threading.Thread(target=witness, daemon=True).start()
model = torch.nn.Sequential(torch.nn.Linear(256, 512), torch.nn.ReLU(), torch.nn.Linear(512, 10))
optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
def train():
    for step in range(10**9):
        optimiser.zero_grad()
        model(torch.rand(64, 256)).square().mean().backward()
        optimiser.step()
        if step == 20:
            print("training", flush=True)
torch.set_num_threads(1)
threading.Thread(target=lambda: torch.futures.Future().wait(), daemon=True).start()
train()
"""


def timed_peer(command: list[str]) -> float:
    """py-spy's unwinder now and then fails on a running thread, and such a run is not counted."""
    for _ in range(5):
        started = time.perf_counter()
        if subprocess.run(command, capture_output=True, check=False).returncode == 0:
            return time.perf_counter() - started
    sys.exit(f"failed: {command}")


def compare(what: str, ours: list[str], theirs: list[str], most: float, stops: Path) -> bool:
    times: dict[bool, list[float]] = {True: [], False: []}
    stopped = {True: 0, False: 0}
    for _ in range(ROUNDS):
        for is_ours in (True, False):
            before = stops.stat().st_size
            times[is_ours].append(timed(ours) if is_ours else timed_peer(theirs))
            timed(["sleep", "0.05"])
            stopped[is_ours] += stops.stat().st_size > before
    mine, peer = (1000 * statistics.median(times[is_ours]) for is_ours in (True, False))
    beside = f"{mine / peer:.2f} x py-spy's {peer:.0f} ms"
    fast = report(what, f"{mine:.1f} ms", beside, f"at most {most} x", mine <= most * peer)
    figure, peers = (f"{stopped[is_ours]} of {ROUNDS}" for is_ours in (True, False))
    return (
        report("  runs that stopped a thread", figure, f"py-spy: {peers}", "none", stopped[True] == 0)
        and fast
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("binary", "py_spy", "python"):
        parser.add_argument(name, type=os.path.abspath)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        stops = Path(folder, "stops")
        stops.touch()
        job = subprocess.Popen([options.python, "-c", JOB], stdout=subprocess.PIPE, cwd=folder)
        try:
            if job.stdout is None or not job.stdout.readline():
                sys.exit("the training job did not start")
            ours = [options.binary, "stacks", str(job.pid)]
            theirs = [options.py_spy, "dump", "--pid", str(job.pid)]
            shown = subprocess.check_output(ours, text=True)
            if "train (" not in shown or "libtorch" not in shown:
                sys.exit(f"the stacks are not whole:\n{shown}")
            results = [
                compare("Python stacks", [*ours, "--python"], theirs, 0.5, stops),
                compare("native stacks", ours, [*theirs, "--native"], 1.0, stops),
            ]
        finally:
            job.kill()
            job.wait()
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
