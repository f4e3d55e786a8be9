"""Usage: stalls.py SCENARIO [ARGUMENT]. Each scenario follows a few steps of training, and never ends."""

import contextlib
import ctypes
import fcntl
import multiprocessing
import os
import pdb
import queue
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

FORK = multiprocessing.get_context("fork")
first, second = threading.Lock(), threading.Lock()


def train(steps=range(1, 9)):
    for step in steps:
        time.sleep(0.03)
        print(f"step {step} loss {1 / step:.3f}", flush=True)


def start(function, *arguments, daemon=True):
    thread = threading.Thread(target=function, args=arguments, daemon=daemon)
    thread.start()
    return thread


def fork(function, *arguments):
    process = FORK.Process(target=function, args=arguments, daemon=True)
    process.start()
    return process


def heartbeat():
    while True:
        time.sleep(0.3)
        print(f"still here at {time.time():.1f}", flush=True)


def take_both(one, other, barrier):
    with one:
        barrier.wait()
        with other:
            pass


def next_batch(batches):
    return batches.get()


def poll_batch(batches):
    while batches.empty():
        time.sleep(0.01)
    return batches.get()


def tokenise(_=None):
    with first:
        pass


def lock_cycle():
    barrier = threading.Barrier(2)
    start(take_both, second, first, barrier)
    take_both(first, second, barrier)


def lock_cycle_with_heartbeat():
    start(heartbeat)
    lock_cycle()


def lock_taken_twice():
    with first:
        tokenise()


def lock_over_fork():
    start(first.acquire).join()
    pool = FORK.Pool(2)
    first.release()
    pool.map(tokenise, range(4))


def take_own_lock_twice(_=None):
    mine = threading.Lock()
    with mine, mine:
        pass


def worker_takes_lock_twice():
    FORK.Pool(1).map(take_own_lock_twice, [1])


def late_sample_meets_inherited_lock():
    with first:
        pool = FORK.Pool(1)
    pool.map(abs, [1])
    pool.map(tokenise, [1])


def process_lock_cycle():
    one, other, barrier = FORK.Lock(), FORK.Lock(), FORK.Barrier(2)
    fork(take_both, other, one, barrier)
    take_both(one, other, barrier)


def lock_files(one, other, barrier):
    with open(one, "w") as mine, open(other, "w") as theirs:
        fcntl.flock(mine, fcntl.LOCK_EX)
        barrier.wait()
        fcntl.flock(theirs, fcntl.LOCK_EX)


def file_lock_cycle():
    barrier = FORK.Barrier(2)
    fork(lock_files, "b.lock", "a.lock", barrier)
    lock_files("a.lock", "b.lock", barrier)


def gil_cycle():
    mutex, taken = ctypes.create_string_buffer(64), threading.Event()

    def hold_mutex():
        ctypes.CDLL(None).pthread_mutex_lock(mutex)
        taken.set()
        time.sleep(0.3)

    start(hold_mutex)
    taken.wait()
    ctypes.PyDLL(None).pthread_mutex_lock(mutex)


def undrained_pipe():
    subprocess.Popen(["seq", "1000000"], stdout=subprocess.PIPE).wait()


def join_before_get():
    results = FORK.Queue()
    fork(results.put, bytes(1 << 20)).join()


def both_receive():
    ours, theirs = FORK.Pipe()
    fork(theirs.recv)
    ours.recv()


def no_sentinel():
    batches = queue.Queue()
    start(batches.put, 1)
    while True:
        next_batch(batches)


def read_labels(batches):
    batches.put({}["label"])


def reader_thread_raises():
    batches = queue.Queue()
    start(read_labels, batches)
    next_batch(batches)


def die(how):
    time.sleep(1.2)  # long enough to be sampled
    os._exit(3) if how == "exit" else os.kill(os.getpid(), getattr(signal, how))


def pool_worker_dies(how):
    FORK.Pool(2).map(die, [how])


def log_metrics(metrics):
    while True:
        metrics.get()


def thread_outlives_main():
    start(log_metrics, queue.Queue(), daemon=False)


def flushes_when_told_to_end(status):
    def flush(*_):
        train([9])
        time.sleep(1)
        os._exit(int(status))

    signal.signal(signal.SIGTERM, flush)
    lock_cycle()


def saves_when_told_to_end():
    def save(*_):
        with open("last.pt", "w") as checkpoint:
            time.sleep(8)
            checkpoint.write("whole")
        os._exit(0)

    signal.signal(signal.SIGTERM, save)
    print("ready", flush=True)
    long_sleep()


def deadlock_beside_busy_monitor():
    subprocess.Popen(["sh", "-c", "while sleep 1; do date >>monitor.log; done"])
    lock_cycle()


def monitor_outlives_main():
    start(heartbeat, daemon=False)


def child_outlives_main():
    FORK.Process(target=log_metrics, args=(FORK.Queue(),)).start()


def debugger():
    pdb.set_trace()
    return 0


def prompt():
    input("Overwrite the checkpoint? [y/N] ")


def fifo():
    os.mkfifo("shard.fifo")
    Path("shard.fifo").read_text()


def stopped_worker():
    batches = FORK.Queue()
    os.kill(fork(time.sleep, 600).pid, signal.SIGSTOP)
    next_batch(batches)


def stops_itself():
    os.kill(os.getpid(), signal.SIGSTOP)


def generate(_batches):
    while True:
        for index in range(12):
            if not os.path.exists(f"labels/gt_{index}.txt"):
                continue


def workers_skip_everything():
    batches = FORK.Queue()
    for _ in range(2):
        fork(generate, batches)
    poll_batch(batches)


def read_large_set():
    time.sleep(2)
    for index in range(10**12):
        with contextlib.suppress(OSError):
            Path(f"labels/gt_{index}.txt").read_text()


def many_workers_skip_a_large_set():
    batches = FORK.Queue()
    for _ in range(10):
        fork(lambda: (os.nice(10), read_large_set()))
    train(range(9, 70))
    next_batch(batches)


def trainer_skips_everything():
    generate(None)


def crop(_batches=None):
    while True:
        sum(range(100))


def busy_loop():
    start(heartbeat)
    crop()


def busy_worker():
    batches = FORK.Queue()
    fork(crop, batches)
    next_batch(batches)


def retry(_batches):
    while True:
        time.sleep(0.1)


def retrying_thread():
    batches = queue.Queue()
    start(retry, batches)
    next_batch(batches)


def download(port):
    socket.create_connection(("127.0.0.1", int(port))).recv(1)


def stale_lock():
    Path("build.lock").touch()
    while os.path.exists("build.lock"):
        time.sleep(0.1)


def await_file():
    while not os.path.exists("ready.flag"):
        time.sleep(0.5)


def lock_held_outside(path):
    with open(path) as file:
        fcntl.flock(file, fcntl.LOCK_EX)


def read_file(path):
    Path(path).read_text()


def long_sleep():
    time.sleep(600)


if __name__ == "__main__":
    print("pid", os.getpid(), flush=True)
    train()
    globals()[sys.argv[1]](*sys.argv[2:])
