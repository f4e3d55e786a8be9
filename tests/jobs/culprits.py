"""Usage: culprits.py SCENARIO. Hangs that only the job's objects explain, and their healthy twins."""

import asyncio
import concurrent.futures
import ctypes
import fcntl
import itertools
import mmap
import multiprocessing
import os
import pathlib
import queue
import re
import signal
import subprocess
import sys
import threading
import time
import traceback

FORK = multiprocessing.get_context("fork")
lock = threading.Lock()
WORDS = re.compile(r"(\w+\s?)+$")


def steps(count=9):
    for step in range(count):
        time.sleep(0.03)
        print("step", step, flush=True)


def beside(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


def heartbeat():
    while True:
        time.sleep(0.3)


def flush_metrics(*_):
    with lock:
        pass


def handler_takes_lock():
    signal.signal(signal.SIGUSR1, flush_metrics)
    beside(heartbeat)
    steps()
    with lock:
        os.kill(os.getpid(), signal.SIGUSR1)
        time.sleep(1)


def callback_takes_lock():
    with lock:
        flush_metrics()


def hold_for_a_while(seconds):
    with lock:
        time.sleep(seconds)


def waits_for_its_turn():
    steps()
    beside(hold_for_a_while, 9)
    time.sleep(0.2)
    (lambda _: flush_metrics())(lock)


async def grade(requests):
    while True:
        sample, reply = await requests.get()
        answer = sample["answer"]
        reply.set_result(answer)


async def ask(requests, sample):
    reply = asyncio.get_running_loop().create_future()
    await requests.put((sample, reply))
    return await reply


async def evaluate(then=None):
    requests = asyncio.Queue()
    grader = asyncio.ensure_future(grade(requests))
    steps()
    if then:
        await requests.put(({}, None))
        await then(grader)
    await ask(requests, {})


def task_dies():
    asyncio.run(evaluate())


def task_dies_and_is_heard():
    async def listen(grader):
        try:
            await grader
        except KeyError:
            print("the grader has gone", flush=True)

    asyncio.run(evaluate(listen))


def task_dies_beside_a_pause():
    async def pause(_):
        await asyncio.sleep(9)
        os._exit(0)

    asyncio.run(evaluate(pause))


def is_sentence(text):
    return WORDS.match(text)


def backtracks():
    steps()
    is_sentence("a" * 60 + "!")


def matches_many():
    steps()
    ends = time.monotonic() + 16
    all(WORDS.match("a" * (16 + n % 3) + "!") or time.monotonic() < ends for n in itertools.count())


def count_records(path, index):
    while path:
        index += 0


def loops_on_a_file():
    steps()
    count_records(pathlib.Path("shards") / "0023.txt", 23)


def everything_at_once():
    beside(callback_takes_lock)
    beside(
        loops_slowly_on, pathlib.Path("shards") / "0023.txt", 23, {"name": "scan.png", "pixels": b"x" * 300}
    )
    task_dies()


def loops_slowly_on(path, index, sample):
    time.sleep(600)


def warns_into_a_pipe():
    steps()
    subprocess.Popen(
        ["sh", "-c", "yes warning >&2; echo frame"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ).stdout.read()


def shared_mutex(holder_then):
    libc, page, attributes = ctypes.CDLL(None), mmap.mmap(-1, 4096), ctypes.create_string_buffer(16)
    mutex = ctypes.byref(ctypes.c_char.from_buffer(page))
    libc.pthread_mutexattr_init(attributes)
    libc.pthread_mutexattr_setpshared(attributes, 1)
    libc.pthread_mutex_init(mutex, attributes)

    def hold():
        libc.pthread_mutex_lock(mutex)
        holder_then()
        libc.pthread_mutex_unlock(mutex)

    holder = FORK.Process(target=hold)
    holder.start()
    steps(20)
    holder.is_alive()
    libc.pthread_mutex_lock(mutex)


def mutex_holder_ends():
    shared_mutex(lambda: os._exit(0))


def mutex_holder_is_slow():
    shared_mutex(lambda: time.sleep(9))


def polls_for_cache():
    with open("weights.lock", "w") as file:
        for attempt in itertools.count():
            pathlib.Path().mkdir(exist_ok=True)  # as filelock does
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except OSError:
                time.sleep(0.05)
            if attempt % 60 == 0:
                print(f"09:15:{attempt // 60:02},{attempt} Waiting for the cache", flush=True)


def compute(_=None):
    ctypes.CDLL("libgomp.so.1").GOMP_parallel(ctypes.CDLL(None).getpid, None, 2, 0)


def forks_after_openmp():
    compute()
    forks_before_openmp()


def forks_before_openmp():
    steps()
    with FORK.Pool(2) as pool:
        pool.map(compute, range(4))
    print("embedded", flush=True)


def parse(line):
    return float(line)


def skip_until(batches, seconds):
    ends = time.monotonic() + seconds
    while time.monotonic() < ends:
        try:
            batches.put(parse(f"{time.monotonic()},"))
        except ValueError:
            traceback.print_exc()
            time.sleep(0.05)
    batches.put(0)


def skips_every_sample(seconds=600):
    batches = FORK.Queue()
    FORK.Process(target=skip_until, args=(batches, seconds), daemon=True).start()
    batches.get()


def skips_for_a_while():
    skips_every_sample(9)


def skips_within_a_map():
    with FORK.Pool(1) as pool:
        pool.starmap(skip_until, [(FORK.Manager().Queue(), 24)])


def prefetch(batches):
    for index in range(100):
        batches.put(parse("1" if index < 9 else "x"))


def reader_dies_beside_a_heartbeat():
    batches = queue.Queue(2)
    beside(prefetch, batches)
    beside(heartbeat)
    for step in itertools.count():
        while True:
            try:
                batches.get(timeout=0.5)
                break
            except queue.Empty:
                continue
        time.sleep(0.05)
        print("step", step, flush=True)


def pool_task_dies():
    batches = queue.Queue(2)
    reading = concurrent.futures.ThreadPoolExecutor(1).submit(prefetch, batches)
    while reading:
        print("step", batches.get(), flush=True)


async def fetch(turns, index):
    await turns.acquire()
    parse("x" if index < 2 else "1")
    turns.release()


def gathered_tasks_keep_their_turns():
    async def fetch_all():
        turns = asyncio.Semaphore(2)
        await asyncio.gather(*(fetch(turns, index) for index in range(5)), return_exceptions=True)

    asyncio.run(fetch_all())


def polls_a_child_with_much_to_say():
    child = subprocess.Popen(["seq", "500000"], stdout=subprocess.PIPE)
    while child.poll() is None:
        time.sleep(0.2)


def skip_and_save(batches):
    with open("results.csv", "w", buffering=1) as results:
        for _ in range(24):
            skip_until(queue.Queue(), 1)
            results.write("0\n")
    batches.put(0)


def skips_and_saves():
    batches = FORK.Queue()
    FORK.Process(target=skip_and_save, args=(batches,), daemon=True).start()
    batches.get()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
