"""attach and stacks, on jobs that jobmedic did not start."""

import json
import os
import subprocess
import time

import pytest

from support.harness import (
    BUILD,
    PYTHON,
    ROOT,
    descendants,
    line,
    misbehaving,
    proc,
    python,
    read_until,
    stalling,
    state_of,
    trainer,
    wait_for,
)
from support.limits import need_root


def start_logged(medic, command, until="step 8"):
    log = medic.folder / "train.log"
    with log.open("w") as output:
        process = medic.spawn(command, stdout=output, stderr=output, stdin=subprocess.PIPE)
    wait_for(lambda: until in log.read_text(), until)
    return process


def attach(medic, *arguments):
    done = medic.call("attach", "--json", *arguments)
    verdict = json.loads(done.stdout)
    assert done.returncode == (verdict["cause"] != "none")
    assert medic.explain() == verdict
    return verdict["cause"], json.dumps(verdict, ensure_ascii=False)


def turns(pid):
    return {task: proc(pid, f"task/{task}/schedstat") for task in os.listdir(f"/proc/{pid}/task")}


def turns_at_rest(pid):
    before = turns(pid)
    time.sleep(1)
    return before if turns(pid) == before and state_of(pid) == "S" else None


@pytest.mark.parametrize(
    ("scenario", "cause", "word"),
    [
        ("lock_over_fork", "hang.deadlock", "tokenise"),
        ("undrained_pipe", "hang.deadlock", "full pipe"),
        ("debugger", "hang.input", "(Pdb)"),
        ("fifo", "hang.io", "shard.fifo"),
        ("reader_thread_raises", "crash.exception", "read_labels"),
    ],
)
def test_the_same_verdict_as_run_and_no_thread_is_woken(medic, scenario, cause, word):
    job = start_logged(medic, stalling(scenario))
    before = wait_for(lambda: turns_at_rest(job.pid), "the job to settle")
    found, text = attach(medic, job.pid)
    assert (found, word in text, "step 8" in text) == (cause, True, True)
    assert turns(job.pid) == before


def test_threads_are_sampled_only_on_request(medic):
    job = start_logged(medic, stalling("workers_skip_everything"))
    cause, text = attach(medic, "--for", "4s", job.pid)
    assert (cause, "add --sample" in text, "generate" in text) == ("none", True, True)
    cause, text = attach(medic, "--sample", job.pid)
    assert (cause, "labels/gt_" in text) == ("data.bad-sample", True)


def test_the_age_of_the_log_says_how_long_it_has_been_stuck(medic):
    job = start_logged(medic, stalling("stale_lock"))
    assert attach(medic, "--for", "4s", job.pid)[0] == "none"
    os.utime(medic.folder / "train.log", (0, time.time() - 3600))
    assert attach(medic, job.pid)[0] == "hang.deadlock"


def test_a_job_that_makes_progress(medic):
    cause, text = attach(medic, start_logged(medic, trainer("--steps 1000")).pid)
    assert (cause, "making progress" in text) == ("none", True)


def test_a_busy_job_whose_output_cannot_be_read(medic):
    job = medic.spawn(stalling("busy_loop"), stderr=subprocess.STDOUT)
    read_until(job.stdout.fileno(), b"step 8")
    cause, text = attach(medic, "--for", "2s", job.pid)
    assert (cause, "crop" in text, "--log" in text) == ("none", True, True)


def test_the_log_that_tee_writes_is_found(medic):
    job = medic.spawn(medic.script(line(stalling("lock_cycle")) + " | tee out.log"))
    read_until(job.stdout.fileno(), b"step 8")
    assert "step 8" in attach(medic, job.pid)[1]


WORKER_HOLDS_TOO_MUCH = """
    import multiprocessing, os, sys
    def produce():
        os.kill(os.getpid(), 9) if sys.argv[1] == "killed" else b"x" * (400 << 20)
    batches = multiprocessing.get_context("fork").Queue()
    multiprocessing.get_context("fork").Process(target=produce).start()
    print("step 8", flush=True)
    batches.get()
"""


@pytest.mark.parametrize(("fate", "cause"), [("killed", "data.worker-died"), ("grows", "host.oom")])
def test_a_worker_that_died_before_we_came(medic, memory_group, fate, cause):
    job = start_logged(
        medic, [*memory_group(100).enter, PYTHON, medic.file("job.py", WORKER_HOLDS_TOO_MUCH), fate]
    )
    wait_for(lambda: "was killed by SIGKILL" in medic.call("stacks", job.pid).stdout, "the zombie")
    found, text = attach(medic, job.pid)
    assert (found, "before jobmedic attached" in text) == (cause, True)


def test_stacks_labels_ranks_and_workers_and_merges_what_is_alike(medic):
    rank = line([PYTHON, str(ROOT / "tests/jobs/stalls.py"), "lock_over_fork"])
    job = medic.spawn(medic.script(f"RANK=0 {rank} &", f"RANK=1 {rank} &", "wait"))

    def workers():
        listing = json.loads(medic.call("stacks", "--json", job.pid).stdout)
        return [
            group for group in listing["stacks"] if group["wait"] == "lock" and group["count"] == 4
        ] and listing

    listing = wait_for(workers, "four workers with one stack")
    assert sorted((process["role"], process["rank"]) for process in listing["processes"][1:]) == [
        ("rank", 0),
        ("rank", 1),
        ("worker", 0),
        ("worker", 0),
        ("worker", 1),
        ("worker", 1),
    ]
    text = medic.call("stacks", job.pid).stdout
    assert (text.count("    tokenise ("), text.count("a worker of rank 1")) == (1, 4)


def test_native_and_python_frames_alternate_as_they_were_called(medic):
    job = medic.spawn(
        python("""
        import ctypes, time
        def compare(a, b):
            print("inside")
            time.sleep(600)
        def sort():
            callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
            ctypes.CDLL(None).qsort(ctypes.create_string_buffer(2), 2, 1, callback)
        sort()
    """)
    )
    job.stdout.readline()
    wait_for(lambda: "sleeping" in medic.call("stacks", job.pid).stdout, "the sleep")
    names = [
        frame["function"]
        for frame in json.loads(medic.call("stacks", "--json", job.pid).stdout)["stacks"][0]["frames"]
    ]
    wanted = ["compare", "qsort_r", "ffi_call", "sort", "<module>"]
    assert [name for name in names if name in wanted] == wanted


def test_frames_that_need_the_frame_pointer_are_found(medic):
    job = medic.spawn(misbehaving("owner_ends"))
    text = wait_for(lambda: "mutex" in (out := medic.call("stacks", job.pid).stdout) and out, "the wait")
    assert (
        text.index("model::read_weights")
        < text.index("model::owner_ends")
        < text.index("main (misbehave.cc:")
    )


def test_a_denial_names_its_remedy_and_proc_still_speaks(unprivileged):
    need_root()
    medic, options = unprivileged
    theirs = medic.spawn(["sleep", "600"])
    shy = medic.spawn(
        [
            *options["under"],
            "/usr/bin/python3",
            "-uc",
            "import ctypes, time; ctypes.CDLL(None).prctl(4, 0); print(); time.sleep(600)",
        ]
    )
    shy.stdout.readline()
    for job, remedy in (theirs, "belongs to another user"), (shy, "not dumpable"):
        done = subprocess.run(
            [*options["under"], options["binary"], "stacks", str(job.pid)],
            capture_output=True,
            text=True,
            check=True,
        )
        assert (remedy in done.stdout, f"(pid {job.pid}): waiting" in done.stdout) == (True, True)


def test_a_container_that_refuses_ptrace_calls_still_gives_stacks(medic):
    under = [str(BUILD / "tests/old_kernel"), "no-ptrace"]
    medic.run(stalling("lock_over_fork"), flags=["--on-stall", "kill"], under=under).expect(
        "hang.deadlock", "tokenise"
    )


@pytest.mark.parametrize("command", ["attach", "stacks"])
def test_bad_targets(medic, command):
    job = medic.spawn(stalling("lock_cycle"))
    [thread] = wait_for(lambda: set(os.listdir(f"/proc/{job.pid}/task")) - {str(job.pid)}, "a thread")
    for target, words in (
        (4194305, "no process 4194305"),
        (thread, f"its process is {job.pid}"),
        ("train.py", "train.py"),
    ):
        done = medic.call(command, target)
        assert (done.returncode, words in done.stderr, done.stdout) == (2, True, "")
    assert descendants(job.pid) == []
