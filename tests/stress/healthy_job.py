"""Usage: healthy_job.py JSON. Trains, waits in one of many ways until something ends the wait, and trains on.

Each wait is a function that returns (block, release): block(timeout) says whether the wait is over.
"""

import contextlib
import ctypes
import fcntl
import json
import multiprocessing
import os
import queue
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

FORK = multiprocessing.get_context("fork")
STEPS = 20
TAKES_LOCK_TWICE = "import threading; lock = threading.Lock(); lock.acquire(); lock.acquire()"


def start(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def fork(function, *arguments):
    process = FORK.Process(target=function, args=arguments, daemon=True)
    process.start()
    return process


def unless(error, wait):
    def block(timeout):
        with contextlib.suppress(error):
            wait(timeout)
            return True
        return False

    return block


def on_event(event):
    return event.wait, event.set


def on_queue(items):
    return unless(queue.Empty, lambda timeout: items.get(timeout=timeout)), lambda: items.put(1)


def on_lock(lock, forever):
    lock.acquire()
    return lambda timeout: lock.acquire(True, timeout or forever), lock.release


def on_descriptors(reading, writing):
    return lambda timeout: bool(select.select([reading], [], [], timeout)[0]), lambda: os.write(writing, b"x")


def on_member(member, release):
    return lambda timeout: member.join(timeout) or not member.is_alive(), release


def on_program(*command, **streams):
    child = subprocess.Popen(command, **streams)
    return unless(subprocess.TimeoutExpired, child.wait), child.kill


def on_thread():
    done = threading.Event()
    return on_member(start(done.wait), done.set)


def on_fork(function):
    child = fork(function)
    return on_member(child, child.kill)


def take_lock_twice():
    lock = threading.Lock()
    with lock, lock:
        pass


def take_locks_crosswise():
    one, other, barrier = threading.Lock(), threading.Lock(), threading.Barrier(2)
    start(lambda: (one.acquire(), barrier.wait(), other.acquire()))
    other.acquire(), barrier.wait(), one.acquire()


def on_dead_trial(die):
    results = FORK.Queue()
    fork(lambda: (time.sleep(0.4), die()))
    return on_queue(results)


def on_event_loop():
    import asyncio

    loop = asyncio.new_event_loop()
    done = loop.create_future()
    return (
        lambda timeout: bool(loop.run_until_complete(asyncio.wait([done], timeout=timeout))[0]),
        lambda: loop.call_soon_threadsafe(done.set_result, 1),
    )


WAITS = {
    "event": lambda: on_event(threading.Event()),
    "queue": lambda: on_queue(queue.Queue()),
    "simple_queue": lambda: on_queue(queue.SimpleQueue()),
    "lock": lambda: on_lock(threading.Lock(), -1),
    "thread": on_thread,
    "event_loop": on_event_loop,
    "pipe": lambda: on_descriptors(*os.pipe()),
    "socket": lambda: on_descriptors(*(end.detach() for end in socket.socketpair())),
    "process_event": lambda: (lambda gate: (lambda t: gate.acquire(True, t), gate.release))(
        FORK.Semaphore(0)
    ),
    "process_queue": lambda: on_queue(FORK.Queue()),
    "process_lock": lambda: on_lock(FORK.Lock(), None),
    "deadlocked_program": lambda: on_program(sys.executable, "-c", TAKES_LOCK_TWICE),
    "flooding_program": lambda: on_program("seq", "1000000", stdout=subprocess.PIPE),
    "deadlocked_fork": lambda: on_fork(take_lock_twice),
    "fork_in_lock_cycle": lambda: on_fork(take_locks_crosswise),
    "stopped_fork": lambda: on_fork(lambda: os.kill(os.getpid(), signal.SIGSTOP)),
    "trial_raises": lambda: on_dead_trial(lambda: int("bad trial")),
    "trial_exits": lambda: on_dead_trial(lambda: os._exit(3)),
}


def own_timeout(block, _release, pause):
    block(pause)


def polled_deadline(period):
    def wait(block, _release, pause):
        deadline = time.monotonic() + pause
        while time.monotonic() < deadline and not block(period):
            pass

    return wait


def pass_time(pause, period, chore=lambda: None):
    deadline = time.monotonic() + pause
    while time.monotonic() < deadline:
        time.sleep(period)
        chore()


def note(name):
    with open(name, "a") as log:
        print("one more", file=log)


def by_thread(spend):
    def wait(block, release, pause):
        start(lambda: (spend(pause), release()))
        block(None)

    return wait


def by_timer(block, release, pause):
    threading.Timer(pause, release).start()
    block(None)


class Woken(Exception):
    pass


def by_signal(number, arrange):
    def wake(*_):
        raise Woken

    def wait(block, _release, pause):
        signal.signal(number, wake)
        with contextlib.suppress(Woken):
            arrange(pause)
            block(None)

    return wait


def ask_outsider(_pause):
    Path("asking").write_text(str(os.getpid()))
    Path("asking").rename("asked")


def send_later(spend):
    def arrange(pause):
        pid = os.getpid()
        fork(lambda: (spend(pause), os.kill(pid, signal.SIGUSR2)))

    return arrange


ENDS = {
    "own_timeout": own_timeout,
    "quick_polling": polled_deadline(0.05),
    "slow_polling": polled_deadline(3),
    "timer": by_timer,
    "sleeping_thread": by_thread(time.sleep),
    "polling_thread": by_thread(lambda pause: pass_time(pause, 0.2)),
    "thread_with_own_file": by_thread(lambda pause: pass_time(pause, 0.7, lambda: note("work.out"))),
    "alarm": by_signal(signal.SIGALRM, lambda pause: signal.setitimer(signal.ITIMER_REAL, pause)),
    "signal_from_sleeper": by_signal(signal.SIGUSR2, send_later(time.sleep)),
    "signal_from_poller": by_signal(signal.SIGUSR2, send_later(lambda pause: pass_time(pause, 0.5))),
    "signal_from_shell": by_signal(
        signal.SIGHUP, lambda pause: subprocess.Popen(["sh", "-c", f"sleep {pause}; kill -HUP {os.getpid()}"])
    ),
    "SIGTERM": by_signal(signal.SIGTERM, ask_outsider),
    "SIGUSR1": by_signal(signal.SIGUSR1, ask_outsider),
}


def await_semaphore(name):
    libc = ctypes.CDLL(None)
    libc.sem_open.restype = ctypes.c_void_p
    semaphore = ctypes.c_void_p(libc.sem_open(name.encode(), os.O_CREAT, 0o600, 0))
    ask_outsider(0)
    libc.sem_wait(semaphore)


def await_lock_file(_name):
    with open("shared.lock") as file:
        ask_outsider(0)
        fcntl.flock(file, fcntl.LOCK_EX)


def poll_lock_file(_name):
    ask_outsider(0)
    while os.path.exists("shared.lock"):
        time.sleep(0.1)


def await_fifo(_name):
    os.mkfifo("fifo")
    ask_outsider(0)
    Path("fifo").read_text()


def await_ctrl_c(_name):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        ask_outsider(0)
        threading.Event().wait()


# Only someone outside the job can end these.
OUTSIDE_WAITS = {
    "named_semaphore": await_semaphore,
    "lock_file": await_lock_file,
    "polled_lock_file": poll_lock_file,
    "fifo": await_fifo,
    "SIGINT": await_ctrl_c,
}


def idle_program(code):
    return subprocess.Popen([sys.executable, "-c", "cache = b'x' * 30_000_000; " + code]).kill


HELPERS = {
    "none": lambda: None,
    "large_idle_program": lambda: idle_program("import threading; threading.Event().wait()"),
    "large_program_on_queue": lambda: idle_program("import queue; queue.SimpleQueue().get()"),
    "idle_pool": lambda: FORK.Pool(2).terminate,
    "idle_thread": lambda: start(queue.Queue().get) and None,
    "heartbeat": lambda: start(pass_time, 600, 0.8, lambda: os.write(2, b"alive\n")) and None,
    "logging_worker": lambda: fork(pass_time, 600, 1, lambda: note("monitor.out")).kill,
}

PRINTERS = {
    "total": lambda step: print(f"step {step}/{STEPS} loss {2 / step:.3f}", flush=True),
    "no_total": lambda step: print(f"iter {step}", flush=True),
    "bar": lambda step: os.write(2, f"\r{step * 5}%|###| {step}/{STEPS} [00:01<00:01]".encode()),
    "buffered": lambda step: print(f"step {step}/{STEPS}"),
    "words": lambda _: print("working", flush=True),
    "own_file": lambda _: note("train.out"),
    "nothing": lambda _: None,
}


def pause(job):
    if job["wait"] in OUTSIDE_WAITS:
        OUTSIDE_WAITS[job["wait"]](job["name"])
        return
    block, release = WAITS[job["wait"]]()
    ENDS[job["end"]](block, release, job["pause"])
    # Whatever is still stuck must not outlive the job.
    if job["end"] not in ("timer", "sleeping_thread", "polling_thread", "thread_with_own_file"):
        release()


def work(job):
    dismiss_helper = HELPERS[job["helper"]]()
    for step in range(STEPS + 1):
        if step > 0:
            time.sleep(0.04)
            PRINTERS[job["printing"]](step)
        if step == job["at"]:
            pause(job)
    if dismiss_helper:
        dismiss_helper()
    note("finished")


def in_child(job):
    child = FORK.Process(target=work, args=(job,))
    child.start()
    child.join()


PLACES = {
    "main": work,
    "child": in_child,
    "joined_thread": lambda job: start(work, job).join(),
    "thread_after_main": lambda job: threading.Thread(target=work, args=(job,)).start(),
}

if __name__ == "__main__":
    asked = json.loads(sys.argv[1])
    PLACES[asked["place"]](asked)
