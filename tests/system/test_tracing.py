"""Our own ptrace stops: each ends on time, and none is taken for a suspension."""

import contextlib
import ctypes
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.harness import misbehaving, python, state_of, wait_for
from support.limits import need_root
from support.seen import journal_of

TRACE = ["--trace"]
LIMIT = ["--stall-after", "1s"]
UNSUPPORTED = 77

START_A_THREAD = """
    import os, threading
    print("pid", os.getpid())
    input()
    threading.Thread().start()
"""

# Covers the interpreter's files with a file system that answers nothing, and survives a fault.
LOSE_THE_MOUNT = """
    import ctypes, os, signal, sys
    libc = ctypes.CDLL(None)
    signal.signal(signal.SIGSEGV, lambda *_: None)
    options = f"fd={os.open('/dev/fuse', os.O_RDWR)},rootmode=40000,user_id=0,group_id=0".encode()
    if libc.mount(b"dead", os.path.dirname(sys.executable).encode(), b"fuse", 0, options) != 0:
        sys.exit(77)
    signal.raise_signal(signal.SIGSEGV)
    print("survived")
"""


def unless_unsupported(result):
    return pytest.skip("the kernel does not allow it") if result.status == UNSUPPORTED else result


@contextlib.contextmanager
def held(tid):
    """Keeps one thread from running, as a crowded machine may."""
    seize, interrupt, detach = 0x4206, 0x4207, 17
    ptrace = ctypes.CDLL(None).ptrace
    if ptrace(seize, tid, None, None) != 0:
        pytest.skip("may not trace")
    try:
        ptrace(interrupt, tid, None, None)
        os.waitpid(tid, 0)
        yield
    finally:
        ptrace(detach, tid, None, None)


def test_a_job_that_waits_for_our_tracer_is_not_suspended(medic):
    run = medic.start(python(START_A_THREAD), flags=[*TRACE, *LIMIT], stdin=subprocess.PIPE)
    job = run.job_pid()
    with held(run.helpers("jm-keeper")[0]):
        os.write(run.process.stdin.fileno(), b"\n")
        wait_for(lambda: state_of(job) == "t", "the stop at the new thread")
        samples = journal_of(run).count('"sample"')
        wait_for(lambda: journal_of(run).count('"sample"') > samples + 2, "samples")
    result = run.finish()
    assert (result.status, b"suspended" in result.err) == (0, False)
    assert {sample.get("last_suspended", 0) for sample in result.events("sample")} == {0}


def test_a_traced_job_that_somebody_stops_is_suspended(medic):
    run = medic.start(python(START_A_THREAD), flags=TRACE, stdin=subprocess.PIPE)
    job = run.job_pid()
    os.kill(job, signal.SIGSTOP)
    run.await_cause()
    assert "is suspended" in run.verdict()["summary"]
    os.kill(job, signal.SIGCONT)
    result = run.finish(b"\n")
    assert (result.status, result.events("sample")[-1]["last_suspended"] > 0) == (0, True)


def test_a_crash_whose_memory_never_answers_is_let_go_and_named(medic):
    result = unless_unsupported(medic.run(misbehaving("unreadable_null"), flags=TRACE))
    result.expect("crash.segfault", "null pointer (address 0x10)", certainty="confirmed")
    assert (result.status, "did not answer in time" in result.texts("gaps")) == (139, True)


def test_a_fault_is_survived_though_its_memory_never_answers(medic):
    result = unless_unsupported(medic.run(misbehaving("unreadable_survives"), flags=TRACE))
    result.expect_silence()
    assert (result.status, result.verdict["gaps"]) == (0, [])


def test_a_fault_is_survived_though_the_programs_mount_is_dead(medic):
    need_root()
    if not Path("/dev/fuse").exists():
        pytest.skip("needs FUSE")
    result = unless_unsupported(medic.run(["unshare", "--mount", *python(LOSE_THE_MOUNT)], flags=TRACE))
    assert (result.status, result.out) == (0, b"survived\n")


@pytest.mark.parametrize("flags", [[], TRACE])
def test_a_sampled_thread_whose_memory_never_answers_is_let_go(medic, flags):
    run = medic.start(misbehaving("unreadable_spin"), flags=[*flags, *LIMIT])
    wait_for(lambda: run.process.poll() is not None or '"calls"' in journal_of(run), "a sample of its calls")
    (medic.folder / "go").touch()
    assert unless_unsupported(run.finish()).status == 0
