"""Seeded healthy jobs that look stuck. --heal may end none of them, nor be sure of a fault in any.

HEALTHY_JOBS says how many to run, and HEALTHY_FIRST the first seed.
"""

import collections
import ctypes
import fcntl
import json
import os
import pty
import random
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import healthy_job as kinds

from support.harness import PYTHON, Harness, line, wait_for

COUNT = int(os.environ.get("HEALTHY_JOBS", "2000"))
FIRST = int(os.environ.get("HEALTHY_FIRST", "0"))
AT_ONCE = 20 * len(os.sched_getaffinity(0))
# A job is ended some 4 s into a closed wait, or 13 s if it polls; a verdict may come at 3 s or at 8 s.
PAUSES = [6, 6, 10, 15]
SHELLS = {
    "none": None,
    "script": "{job}; status=$?; exit $status",
    "tee": "set -o pipefail; {job} 2>&1 | tee copy.log",
    "background_helper": "tail -f /dev/null >/dev/null 2>&1 & {job}; status=$?; kill $!; exit $status",
}


def invent(seed):
    dice = random.Random(seed)
    wait = dice.choice([*kinds.WAITS, *kinds.OUTSIDE_WAITS])
    end = wait if wait in kinds.OUTSIDE_WAITS else dice.choice(list(kinds.ENDS))
    needs_main_thread = end.startswith(("SIG", "signal", "alarm"))
    # Python forbids new threads and forks once main has returned.
    places = ["main", "main", "child", *([] if needs_main_thread else ["joined_thread"])]
    helper = dice.choice(list(kinds.HELPERS))
    needs_nothing_new = end.endswith("polling") or end in ("own_timeout", "fifo", "lock_file")
    if needs_nothing_new and helper == "none" and wait in ("event", "queue", "lock", "pipe", end):
        places = ["thread_after_main"]
    return {
        "name": f"/jobmedic-test-{os.getpid()}-{seed}",
        "wait": wait,
        "end": end,
        "pause": dice.choice(PAUSES),
        "at": dice.choice([0, 1, 10, 10, 10, kinds.STEPS]),
        "helper": helper,
        "printing": dice.choice(list(kinds.PRINTERS)),
        "place": dice.choice(places),
        "shell": dice.choice(list(SHELLS)),
        "output": dice.choice(["pipe", "file", "terminal"]),
    }


def post_semaphore(name):
    libc = ctypes.CDLL(None)
    libc.sem_open.restype = ctypes.c_void_p
    semaphore = ctypes.c_void_p(libc.sem_open(name.encode(), 0))
    libc.sem_post(semaphore)
    libc.sem_close(semaphore)
    libc.sem_unlink(name.encode())


def act_from_outside(job, folder, lock):
    end = job["end"]
    if not end.startswith("SIG") and end not in kinds.OUTSIDE_WAITS:
        return
    wait_for((folder / "asked").exists, "the job to wait")
    # Unlike a pid, this cannot come to mean another process if the job is wrongly ended meanwhile.
    asker = os.pidfd_open(int((folder / "asked").read_text()))
    try:
        time.sleep(job["pause"])
        if end.startswith("SIG"):
            signal.pidfd_send_signal(asker, getattr(signal, end))
        elif end == "named_semaphore":
            post_semaphore(job["name"])
        elif end == "fifo":
            os.close(os.open(folder / "fifo", os.O_WRONLY | os.O_NONBLOCK))
        else:
            fcntl.flock(lock, fcntl.LOCK_UN)
            (folder / "shared.lock").unlink()
    finally:
        os.close(asker)


def run(job, folder):
    """Returns the exit status and everything that was printed."""
    command = [PYTHON, kinds.__file__, json.dumps(job)]
    if script := SHELLS[job["shell"]]:
        command = ["bash", "-c", script.format(job=line(command))]
    harness = Harness(folder)
    with open(folder / "shared.lock", "w") as lock, open(folder / "console", "wb") as console:
        fcntl.flock(lock, fcntl.LOCK_EX)
        reading, writing = pty.openpty() if job["output"] == "terminal" else os.pipe()
        output = console if job["output"] == "file" else writing
        with subprocess.Popen(["cat"], stdin=reading, stdout=console, stderr=subprocess.DEVNULL):
            os.close(reading)
            watched = harness.start(
                command, flags=["--heal"], stdout=output, stderr=output, env={"PYTHONUNBUFFERED": ""}
            )
            os.close(writing)
            try:
                act_from_outside(job, folder, lock)
                watched.process.wait(120)
            finally:
                harness.end_leftovers()
    return watched, (folder / "console").read_text(errors="replace")


def judge(seed, home):
    """Returns what went wrong or None, and whether the job drew any word at all."""
    job, folder = invent(seed), home / str(seed)
    folder.mkdir()
    try:
        watched, console = run(job, folder)
    except (OSError, AssertionError, subprocess.TimeoutExpired) as error:
        return f"seed {seed}: {job}: {error!r}", True
    verdict = watched.verdict()
    finished = (folder / "finished").exists() and watched.process.returncode == 0
    is_sure = re.search(r", (likely|confirmed)\]", console) or verdict["cause"] != "none"
    if is_sure or not finished or len(verdict["attempts"]) != 1:
        said = console[max(console.find("jobmedic:"), 0) :][:600]
        return f"seed {seed}: {job}: exit {watched.process.returncode}\n{said}", True
    return None, "jobmedic:" in console


def test_the_seeds_cover_every_kind():
    jobs = [invent(seed) for seed in range(2000)]
    pairs = collections.Counter((job["wait"], job["end"]) for job in jobs)
    assert len(pairs) >= 0.98 * len(kinds.WAITS) * len(kinds.ENDS)
    assert {job["place"] for job in jobs} == set(kinds.PLACES)


def test_no_healthy_job_is_ended_or_accused(tmp_path, capsys):
    with ThreadPoolExecutor(AT_ONCE) as pool:
        results = list(pool.map(lambda seed: judge(seed, tmp_path), range(FIRST, FIRST + COUNT)))
    wrong = [text for text, _ in results if text]
    with capsys.disabled():
        spoken = sum(spoke for text, spoke in results if not text)
        print(
            f"\n{COUNT} healthy jobs: {len(wrong)} ended or accused, {spoken} drew a `possible` or a warning"
        )
    assert not wrong, "\n".join(wrong)
