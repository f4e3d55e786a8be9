"""Healthy jobs that go quiet. Each pause is longer than it takes to report the stall that it resembles."""

import os
import signal
import subprocess
import time

import pytest

from support.harness import PYTHON, ROOT, python

KILL = ["--on-stall", "kill"]
SCENARIOS = """
    compute nap tick compile_in_child slow_checkpoint lock_held_by_sleeper lock_held_by_poller
    file_lock_held_by_child slow_worker worker_builds_cache silent_validation_skips_some
    others_wait_for_busy_rank slow_reply fifo_written_by_child timer_sets_event alarm_sets_event
    event_loop_sleeps idle_pools key_listener stuck_child_is_timed_out pause_after_replaced_worker
    monitor_thread_raises helper_is_suspended reply_has_timeout upload_after_main
    stuck_program_is_killed_by_timer stuck_program_has_timeout failed_trial_has_deadline larger_helper_idles
"""


@pytest.mark.parametrize("scenario", SCENARIOS.split())
def test_a_pause_is_no_stall(medic, scenario):
    run = medic.start(
        [PYTHON, str(ROOT / "tests/jobs/pauses.py"), scenario], flags=KILL, stdin=subprocess.PIPE
    )
    run.process.wait(60)
    result = run.finish()
    result.expect_silence()
    assert (result.status, b"step 43" in result.out) == (0, True)


def test_a_slow_source_on_standard_input_is_no_prompt(medic):
    with subprocess.Popen(["sh", "-c", "seq 5; sleep 7; seq 6 9"], stdout=subprocess.PIPE) as source:
        job = python("import sys\nfor line in sys.stdin: print('step', line.strip())")
        medic.run(job, flags=KILL, stdin=source.stdout).expect_silence()


def test_a_server_without_callers_is_no_stall(medic):
    job = python("""
        import http.server, os, threading
        server = http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler)
        threading.Thread(target=server.serve_forever).start()
        timer = threading.Timer(11, os._exit, [0])
        timer.daemon = True
        timer.start()
    """)
    medic.run(job, flags=KILL).expect_silence()


def test_a_thread_may_train_after_main_has_returned(medic):
    job = python("""
        import threading, time
        def work():
            for step in range(40):
                print("step", step)
                for _ in range(60 if step == 30 else 1):
                    time.sleep(0.1)
        threading.Thread(target=work).start()
    """)
    run = medic.start(job, flags=["--stall-after", "4s"])
    assert run.await_cause() == "hang.unknown"  # a pause like any other, and no failure to exit
    run.finish().expect("none")


def test_a_job_may_wait_for_the_signal_that_it_handles(medic):
    job = python("""
        import os, queue, signal
        orders = queue.SimpleQueue()
        signal.signal(signal.SIGTERM, lambda *_: orders.put("stop"))
        print("pid", os.getpid())
        orders.get()
    """)
    run = medic.start(job, flags=KILL)
    pid = run.job_pid()
    time.sleep(7)
    os.kill(pid, signal.SIGTERM)
    run.finish().expect_silence()


def test_a_program_may_wait_for_ever_while_its_children_work(medic):
    job = python("""
        import os, signal, subprocess, threading
        signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
        subprocess.Popen(["sh", "-c", "sleep 7; kill $PPID"])
        threading.Event().wait()
    """)
    medic.run(job, flags=KILL).expect_silence()


@pytest.mark.parametrize(("seconds", "cause"), [([1] * 8, "none"), ([1, 600], "hang.unknown")])
def test_imports_are_progress_while_they_move(medic, seconds, cause):
    (medic.folder / "site-packages").mkdir()
    for index, length in enumerate(seconds):
        medic.file(f"site-packages/part{index}.py", f"import time\ntime.sleep({length})\n")
    medic.file(
        "site-packages/framework.py", "".join(f"import part{index}\n" for index in range(len(seconds)))
    )
    job = python("import framework")
    medic.run(job, flags=["--stall-after", "5s", *KILL], env={"PYTHONPATH": "site-packages"}).expect(cause)
