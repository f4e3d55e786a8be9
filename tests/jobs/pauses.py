"""Usage: pauses.py SCENARIO. Healthy twins of stalls.py: each is silent for a while, and then trains on."""

import asyncio
import concurrent.futures
import contextlib
import fcntl
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

from stalls import FORK, first, fork, heartbeat, next_batch, poll_batch, start, tokenise, train

PAUSE = 7


def ticks(period=0.05):
    end = time.monotonic() + PAUSE
    while time.monotonic() < end:
        time.sleep(period)
        yield


def tick():
    for _ in ticks():
        pass


def compute():
    for _ in ticks(0):
        sum(range(20000))


def nap():
    time.sleep(PAUSE)


def compile_in_child():
    subprocess.run(["sh", "-c", f"sleep {PAUSE}; echo built"], stdout=subprocess.PIPE, check=True)


def slow_checkpoint():
    with open("checkpoint", "wb", buffering=0) as file:
        for _ in ticks():
            file.write(bytes(1000))


def hold_lock(how):
    taken = threading.Event()

    def save():
        with first:
            taken.set()
            how()

    start(save)
    taken.wait()
    tokenise()


def lock_held_by_sleeper():
    hold_lock(nap)


def lock_held_by_poller():
    hold_lock(tick)


def file_lock_held_by_child():
    with open("cache.lock", "w") as file:
        subprocess.Popen(["flock", "cache.lock", "sleep", str(PAUSE)])
        time.sleep(0.3)
        fcntl.flock(file, fcntl.LOCK_EX)


def slow_worker(how=nap, take=next_batch):
    batches = FORK.Queue()
    fork(lambda: (how(), batches.put(1)))
    take(batches)


def worker_builds_cache():
    def build():
        for index, _ in enumerate(ticks(0)):
            os.path.exists(f"cache/{index}.npy")
            os.path.exists("overrides.json")
            sum(range(5000))

    slow_worker(build, poll_batch)


def silent_validation_skips_some():
    batches = FORK.Queue(2)

    def load():
        while True:
            for index in range(30000):
                os.path.exists(f"optional/{index % 5}.json")
            batches.put(1)

    fork(load)
    for _ in ticks(0):
        poll_batch(batches)


def others_wait_for_busy_rank():
    barrier = FORK.Barrier(3)
    fork(barrier.wait)
    fork(lambda: (compute(), barrier.wait()))
    barrier.wait()


def slow_reply():
    server = socket.create_server(("127.0.0.1", 0))
    start(lambda: (nap(), server.accept()[0].send(b"x")))
    socket.create_connection(server.getsockname()).recv(1)


def fifo_written_by_child():
    os.mkfifo("shard.fifo")
    subprocess.Popen(["sh", "-c", f"sleep {PAUSE}; echo 1 >shard.fifo"])
    Path("shard.fifo").read_text()


def timer_sets_event():
    done = threading.Event()
    threading.Timer(PAUSE, done.set).start()
    done.wait()


def alarm_sets_event():
    done = queue.SimpleQueue()
    signal.signal(signal.SIGALRM, lambda *_: done.put(1))
    signal.alarm(PAUSE)
    done.get()


def event_loop_sleeps():
    asyncio.run(asyncio.sleep(PAUSE))


def idle_pools():
    with FORK.Pool(2), concurrent.futures.ThreadPoolExecutor() as threads:
        threads.submit(int)
        start(heartbeat)
        tick()


def key_listener():
    start(os.read, 0, 1)
    tick()


def stuck_child_is_timed_out():
    with first:
        child = fork(tokenise)
    child.join(PAUSE)
    child.terminate()


def pause_after_replaced_worker():
    with FORK.Pool(1) as pool:
        pool.apply_async(time.sleep, [0.3])
        pool.apply_async(os.kill, [pool._pool[0].pid, signal.SIGKILL])
        train(range(9, 40))
        tick()


def monitor_thread_raises():
    start({}.pop, "gpu").join()
    train(range(50, 70))
    tick()
    batches = queue.Queue()
    start(lambda: (tick(), batches.put(1)))
    next_batch(batches)


def helper_is_suspended():
    helper = subprocess.Popen(["sleep", "600"])
    helper.send_signal(signal.SIGSTOP)
    nap()
    helper.kill()


def reply_has_timeout():
    with contextlib.suppress(queue.Empty):
        queue.Queue().get(timeout=PAUSE)


def stuck_program_is_killed_by_timer():
    child = subprocess.Popen([sys.executable, "-c", "import queue; queue.SimpleQueue().get()"])
    threading.Timer(PAUSE, child.kill).start()
    child.wait()


def stuck_program_has_timeout():
    with contextlib.suppress(subprocess.TimeoutExpired):
        subprocess.run(
            [sys.executable, "-c", "import queue; queue.SimpleQueue().get()"], timeout=PAUSE, check=False
        )


def failed_trial_has_deadline():
    results = FORK.Queue()
    fork(lambda: (time.sleep(0.3), int("trial")))
    for _ in ticks(0):
        with contextlib.suppress(queue.Empty):
            results.get(timeout=0.5)


def larger_helper_idles():
    code = "import queue; cache = b'x' * 80_000_000; queue.Queue().get()"
    with subprocess.Popen([sys.executable, "-c", code]) as helper:
        train(range(50, 90))
        tick()
        helper.kill()


def upload_after_main():
    start(tick, daemon=False)


if __name__ == "__main__":
    train(range(1, 30))
    globals()[sys.argv[1]]()
    train(range(40, 44))
