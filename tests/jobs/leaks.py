"""Usage: leaks.py KIND [STEPS]. Each step keeps about 1 MiB. It runs on Python 3.6 and later."""

import collections
import ctypes
import functools
import itertools
import logging
import logging.handlers
import multiprocessing
import queue
import sys
import time

MIB = 1 << 20
history = []
scores = []
results = queue.Queue()
simple = getattr(queue, "SimpleQueue", queue.Queue)()
recent = collections.deque(maxlen=150)
text = b""


def fresh(size=MIB):
    return bytes(bytearray(b"private") * (size // 7))


class Gallery:
    seen = {}  # noqa: RUF012

    def __init__(self):
        self.by_step = {}


class Trainer:
    __slots__ = ("callbacks",)

    def __init__(self):
        self.callbacks = [Gallery(), Gallery()]


trainer = Trainer()


@functools.lru_cache(maxsize=1 << 20)
def load(index):
    return fresh()


def make_recorder():
    kept = collections.deque()
    return lambda item: kept.append(item)  # noqa: PLW0108


record = make_recorder()


def attribute(step):
    trainer.callbacks[1].by_step[step] = fresh()


def three_ways(step):
    trainer.callbacks[1].by_step[step] = fresh(MIB // 2)
    record({"sample": fresh(MIB // 3)})
    load(step)


def global_list(step):
    history.append((step, fresh()))


def small_objects(step):
    history.extend({"id": step * 10_000 + n, "score": n / 3} for n in range(4000))


def class_attribute(step):
    Gallery.seen[f"patient {step}"] = fresh()


def cache(step):
    load(step)


def unread_queue(step):
    results.put(fresh())


def simple_queue(step):
    simple.put(fresh())


def rebuilt(step):
    global text  # noqa: PLW0603
    text += fresh(MIB // 2)


def in_a_library(step):
    if step == 0:
        logging.getLogger("batches").addHandler(logging.handlers.BufferingHandler(10**9))
    logging.getLogger("batches").warning("%.1s", fresh())


def native(step):
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    ctypes.memset(libc.malloc(MIB), 1, MIB)


def bounded(step):
    recent.append(fresh())


def train(keep, steps, pause=0.02):
    for step in range(steps):
        keep(step)
        scores.append(step / 2)
        time.sleep(pause)
        print("step", step, flush=True)


def cycle(steps):
    for step, _ in zip(range(steps), itertools.cycle(fresh() for _ in itertools.count())):  # noqa: B905
        time.sleep(0.02)
        print("step", step, flush=True)


class Index:
    def __init__(self):
        self.samples = [{"id": n + 1000, "score": n / 3} for n in range(250_000)]

    def read_all(self):
        for at, sample in enumerate(self.samples):
            if sample["id"] + sample["score"] and at % 2500 == 0:
                time.sleep(0.04)
                print("step", at // 2500, flush=True)
        time.sleep(2)


def copying_workers(_):
    index = Index()
    time.sleep(1)
    workers = [
        multiprocessing.get_context("fork").Process(target=index.read_all, daemon=True) for _ in range(4)
    ]
    for worker in workers:
        worker.start()
    while all(worker.is_alive() for worker in workers):
        time.sleep(0.1)
    sys.exit(1)


kind, count = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 5000
if kind in ("cycle", "copying_workers"):
    globals()[kind](count)
else:
    train(globals()[kind], count, 0.05 if kind == "three_ways" else 0.02)
