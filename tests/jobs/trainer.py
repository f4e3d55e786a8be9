"""A stand-in for training whose use of memory, and whose end, the tests choose."""

import argparse
import ctypes
import multiprocessing
import os
import resource
import signal
import time

MIB = 1 << 20


def allocate(mib):
    """In pieces, as layers do."""
    pieces = []
    for _ in range(mib // 4):
        pieces.append(b"\x01" * (4 * MIB))
        time.sleep(0.002)
    return pieces


def look_up_label(name):
    return {"cat": 0}[name]


def meet_fate(fate):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if fate == "raise":
        look_up_label("ferret")
    elif fate == "null":
        ctypes.string_at(0)
    elif fate == "spike":
        allocate(2000)
    elif fate == "hang":
        time.sleep(600)
    elif fate.startswith("SIG"):
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.kill(os.getpid(), signal.Signals[fate])
    else:
        os._exit(int(fate))


def work(mib):
    kept = allocate(mib)
    time.sleep(600)
    return kept


def train(options):
    workers = [
        multiprocessing.get_context("fork").Process(target=work, args=(options.worker_mib,), daemon=True)
        for _ in range(options.num_workers)
    ]
    for worker in workers:
        worker.start()
    kept = allocate(options.hold + 16 * options.batch_size)
    print("pid", os.getpid(), flush=True)
    for step in range(1, options.steps + 1):
        time.sleep(options.pause)
        kept.append(b"\x01" * (options.leak * MIB))
        if step == options.at:
            meet_fate(options.fate)
        if any(not worker.is_alive() for worker in workers):
            raise RuntimeError("a worker has died")
        print(f"step {step}/{options.steps} loss {1 / step:.4f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--pause", type=float, default=0.03)
    parser.add_argument("--hold", type=int, default=0, help="MiB from the start")
    parser.add_argument("--batch_size", type=int, default=0, help="16 MiB each")
    parser.add_argument("--leak", type=int, default=0, help="MiB a step")
    parser.add_argument("--num_workers", type=int, default=0)
    parser.add_argument("--worker_mib", type=int, default=0)
    parser.add_argument("--fate", help="raise, null, spike, hang, a signal's name or an exit code")
    parser.add_argument("--at", type=int, default=12, help="the step of its fate")
    options, _ = parser.parse_known_args()
    if not options.fate:
        options.at = 0
    train(options)
