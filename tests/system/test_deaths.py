"""Which process died first and why; and the deaths that mean nothing."""

import os
import signal
from textwrap import dedent

import pytest

from support.harness import PYTHON, line, python, trainer
from support.limits import old_kernel

FATES = [
    ("null", "crash.segfault", "SIGSEGV"),
    ("SIGABRT", "crash.abort", "SIGABRT"),
    ("SIGILL", "crash.illegal-instruction", "SIGILL"),
    ("SIGFPE", "crash.abort", "SIGFPE"),
    ("SIGKILL", "killed.signal", "SIGKILL"),
    ("SIGTERM", "killed.signal", "SIGTERM"),
    ("raise", "crash.exception", "look_up_label (trainer.py:"),
]
TRAIN = line(trainer())
PROBE = line(python("import time; time.sleep(0.2); import no_such_kernels"))

ROUTINE = {
    "closed pipe": ["yes | (sleep 0.2; head -n 1)"],
    "failed probe": [f"{PROBE} || echo plain kernels"],
    "crashing probe, then training": [line(trainer("--fate SIGILL --at 1")), TRAIN],
    "helper terminated": [
        f"{line(trainer('--steps 900'))} >/dev/null &",
        TRAIN,
        "kill $!",
        "wait $!",
        "true",
    ],
    "helper killed": ["sleep 60 &", TRAIN, "kill -9 $!", "wait $!", "true"],
    "helper killed soon": ["sleep 60 &", "sleep 0.3", "kill -9 $!", "wait $!", "true"],
    "timeout": [f"timeout -s KILL 0.4 {line(trainer('--steps 900'))} || true"],
    "false tests": ["grep -q x /dev/null; (sleep 0.2; exit 3); true"],
    "an old log": ["cat old.log"],
    "an old log among failing tools": [
        "timeout 0.2 sleep 9",
        "cat old.log",
        "sleep 0.2",
        "timeout 0.2 sleep 9",
        "true",
    ],
}
ROUTINE_IN_PYTHON = {
    "terminated pool": """
        with multiprocessing.Pool(2) as pool:
            pool.map_async(time.sleep, [9, 9])
            time.sleep(0.3)
    """,
    "killed child": "child = subprocess.Popen(['sleep', '9']); time.sleep(0.3); child.kill(); child.wait()",
    "handled crash": f"subprocess.run({trainer('--fate null --at 1')}); print('fallback')",
    "logged exception": """
        try:
            1 / 0
        except ZeroDivisionError:
            traceback.print_exc()
        for word in ("carrying", "on"):
            time.sleep(0.3)
            print(word)
    """,
    "error in a destructor": "kept = type('A', (), {'__del__': lambda _: 1 / 0})(); time.sleep(0.2)",
}
for name, code in ROUTINE_IN_PYTHON.items():
    ROUTINE[name] = [line(python("import multiprocessing, subprocess, time, traceback\n" + dedent(code)))]

OLD_LOG = """
    Traceback (most recent call last):
      File "train.py", line 3, in <module>
    OSError: [Errno 28] No space left on device
    old.sh: line 4: 99999 Segmentation fault      python train.py
    Killed
"""


@pytest.mark.parametrize(("fate", "cause", "word"), FATES)
def test_the_command_itself_dies(medic, fate, cause, word):
    result = medic.run(trainer(f"--fate {fate}"))
    result.expect(cause, word, "step 11/20", certainty="confirmed")
    assert result.status == (1 if fate == "raise" else 128 + signal.Signals[word])


@pytest.mark.parametrize(("fate", "cause", "word"), FATES)
@pytest.mark.parametrize("kernel", [None, "6.14", "5.2"])
@pytest.mark.parametrize("ending", ["echo finished", "exit $?"])
def test_a_step_of_a_script_dies(medic, memory_group, fate, cause, word, kernel, ending):
    under = old_kernel(kernel, memory_group(None), medic.folder) if kernel else []
    job = medic.script(line(trainer("--steps 3")), line(trainer(f"--stage train --fate {fate}")), ending)
    medic.run(job, under=under).expect(cause, word, "--stage train")


@pytest.mark.parametrize("name", ROUTINE)
@pytest.mark.parametrize("kernel", [None, "5.2"])
def test_routine_deaths_are_no_fault(medic, memory_group, name, kernel):
    medic.file("old.log", OLD_LOG)
    under = old_kernel(kernel, memory_group(None), medic.folder) if kernel else []
    result = medic.run(medic.script(*ROUTINE[name]), under=under, flags=["--strict"])
    result.expect("none")
    assert result.status == 0
    if "crash" not in name:
        result.expect_silence()


def test_strict_turns_a_hidden_failure_into_a_status(medic):
    job = medic.script(line(trainer("--fate raise")), "true")
    assert (medic.run(job).status, medic.run(job, flags=["--strict"]).status) == (0, 1)


def test_a_pipe_to_tee_hides_nothing(medic):
    medic.run(medic.script(f"{line(trainer('--fate null'))} 2>&1 | tee log")).expect(
        "crash.segfault", "trainer.py"
    )


def test_a_python_driver_hides_nothing(medic):
    driver = medic.file(
        "driver.py", f"import subprocess\nsubprocess.run({trainer('--fate raise')})\nprint('ok')"
    )
    medic.run([PYTHON, driver]).expect("crash.exception", "trainer.py", "KeyError")


def test_a_crash_too_quick_to_see_is_taken_from_the_shell(medic):
    medic.run(medic.script("ulimit -c 0", "sh -c 'kill -SEGV $$'", "true")).expect("crash.segfault")


def test_the_first_failure_is_blamed_not_the_last(medic):
    second = medic.file("second.py", "import time; time.sleep(0.3); open('tokens.bin')")
    result = medic.run(medic.script(line(trainer("--fate raise")), f"{PYTHON} {second}"))
    result.expect("crash.exception", "KeyError")
    assert "FileNotFoundError" in result.texts("consequences")


def test_a_failed_probe_is_not_blamed_for_a_later_failure(medic):
    medic.run(medic.script(f"{PROBE} || true", line(trainer("--fate raise --at 1")))).expect(
        "crash.exception", "KeyError"
    )


def test_an_optional_step_is_not_blamed_for_a_later_programs_end(medic):
    optional = line(trainer("--fate raise --at 1"))
    medic.run(medic.script(optional, line(trainer("--fate null --at 1 --pause 0.3")))).expect(
        "crash.segfault"
    )
    job = medic.script("timeout 0.2 sleep 9", line(trainer("--fate raise --at 1")))
    medic.run(job).expect("crash.exception")


def test_an_error_logged_long_before_is_not_blamed_for_an_exit_code(medic):
    steps = "\nfor step in range(20): print('step', step); time.sleep(0.04)\nraise SystemExit(3)"
    job = python("import time, traceback\n" + dedent(ROUTINE_IN_PYTHON["logged exception"]) + steps)
    medic.run(job).expect("unknown", "status 3")


@pytest.mark.parametrize(("arguments", "cause"), [("", "none"), ("--fate raise", "crash.exception")])
def test_a_script_that_cleans_up_with_kill_0(medic, arguments, cause):
    result = medic.run(medic.script("trap 'kill 0' EXIT", "sleep 60 &", line(trainer(arguments))))
    result.expect(cause)
    assert result.status == 143


def test_a_child_error_that_the_parent_handled_is_not_blamed(medic):
    parent = medic.file(
        "parent.py", f"import subprocess\nsubprocess.run({trainer('--fate raise --at 1')})\nint('x')"
    )
    medic.run([PYTHON, parent]).expect("crash.exception", "parent.py", "ValueError")


@pytest.mark.parametrize(
    ("fate", "cause"), [("raise", "crash.exception"), ("null", "crash.segfault"), ("3", "unknown")]
)
def test_a_child_error_that_the_parent_passes_on_is_blamed(medic, fate, cause):
    parent = medic.file(
        "parent.py", f"import subprocess\nsubprocess.run({trainer(f'--fate {fate}')}, check=True)"
    )
    result = medic.run([PYTHON, parent])
    result.expect(cause)
    assert result.verdict["summary"].startswith("trainer.py")


@pytest.mark.parametrize(
    ("death", "cause"),
    [
        ("os.abort()", "crash.abort"),
        ("os._exit(9)", "data.worker-died"),
        ("os.kill(os.getpid(), 9)", "killed.signal"),
    ],
)
def test_a_pool_worker_dies(medic, death, cause):
    job = medic.file(
        "pool.py",
        f"""
        import concurrent.futures, os, time
        def load(index):
            time.sleep(0.3)
            index == 2 and {death}
        if __name__ == "__main__":
            list(concurrent.futures.ProcessPoolExecutor(2).map(load, range(9)))
        """,
    )
    medic.run([PYTHON, job]).expect(cause, "a worker")


def test_an_error_in_a_reader_thread_is_blamed_for_the_empty_queue(medic):
    job = python("""
        import queue, threading
        def read_samples():
            int("corrupt")
        threading.Thread(target=read_samples).start()
        queue.Queue().get(timeout=0.3)
    """)
    medic.run(job).expect("crash.exception", "ValueError", "read_samples")


def test_buffered_steps_that_appear_after_a_death_are_no_recovery(medic):
    job = medic.file(
        "job.py",
        """
        import multiprocessing, os, sys, time
        worker = multiprocessing.get_context("fork").Process(target=lambda: (time.sleep(0.3), os.abort()))
        worker.start()
        for step in range(50):
            print("step", step)
        worker.join()
        time.sleep(0.3)
        sys.exit(1)
        """,
    )
    medic.run([PYTHON, job], env={"PYTHONUNBUFFERED": ""}).expect("crash.abort")


def test_a_syntax_error_and_a_missing_module(medic):
    medic.run([PYTHON, medic.file("bad.py", "x = (1,\n")]).expect(
        "crash.exception", "SyntaxError", "bad.py:1"
    )
    medic.run(python("import no_such_thing")).expect("env.missing-library", "no_such_thing")


def test_a_quoted_line_is_where_the_verdict_says(medic):
    result = medic.run(trainer("--fate raise"))
    quote = next(item for item in result.verdict["evidence"] if "source" in item)
    assert (result.record / quote["source"]).read_text().split("\n")[
        quote["line"] - 1
    ] == "KeyError: 'ferret'"


def test_a_bare_exit_code_is_honestly_unknown(medic):
    result = medic.run(python("import sys; sys.exit('config not found')"))
    result.expect("unknown", "status 1", "config not found", certainty="possible")


def test_a_signal_to_jobmedic_names_its_sender(medic):
    run = medic.start(trainer("--steps 900"))
    run.read_until(b"step 3/")
    run.process.terminate()
    run.finish().expect("killed.signal", "SIGTERM", f"pid {os.getpid()}")


def test_a_hangup_under_nohup_is_not_blamed_for_a_later_error(medic):
    run = medic.start(trainer("--pause 1 --fate raise --at 1"), under=["nohup"])
    run.job_pid()
    os.killpg(run.pid, signal.SIGHUP)
    run.finish().expect("crash.exception", "KeyError")


def test_timeout_is_a_time_limit(medic):
    medic.run(["timeout", "0.5", *trainer("--steps 900")]).expect("killed.time-limit", "trainer.py")
