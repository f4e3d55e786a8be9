"""run --trace, printed backtraces, last known lines and core files."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.harness import BUILD, PYTHON, line, misbehaving, proc, python, state_of, trainer, wait_for
from support.seen import until_recorded

TRACE = ["--trace"]
SEGFAULT = """
    import ctypes, sys
    def unpack(address):
        ctypes.string_at(address)
    def train():
        sys.stdin.read()
        unpack(8)
    train()
"""


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        (
            "null",
            [
                "model::store_pixel (misbehave.cc:",
                "model::decode_image (misbehave.cc:",
                "null pointer (address 0x10)",
            ],
        ),
        ("null_in_thread", ["model::decode_image", "null pointer"]),
        ("unmapped", ["0x10000000000, where nothing is mapped"]),
        ("malformed", ["model::decode_image", "it is no null pointer"]),
        ("null_call", ["null pointer (address 0x0)", "main (misbehave.cc:"]),
        ("overflow", ["model::descend", "stack overflowed", "ulimit -s"]),
        ("overflow_in_thread", ["model::descend", "stack overflowed"]),
        ("beyond_file", ["SIGBUS", "shard.bin", "model::decode_image"]),
        ("handler_raises", ["model::decode_image", "null pointer"]),
        ("handler_returns", ["model::decode_image", "null pointer"]),
        ("handler_aborts", ["model::decode_image", "null pointer"]),
        ("handler_exits", ["model::decode_image", "null pointer"]),
    ],
)
def test_a_fault_is_caught_before_any_handler(medic, scenario, words, level):
    result = medic.run(misbehaving(scenario, level), flags=TRACE)
    result.expect("crash.segfault", *words, certainty="confirmed")
    assert "--trace" not in result.texts("fixes")
    bare = subprocess.run(
        misbehaving(scenario, level), cwd=medic.folder, capture_output=True, check=False
    ).returncode
    assert result.status == (bare if bare > 0 else 128 - bare)


def test_a_deliberate_trap_is_not_blamed_on_the_processor(medic):
    result = medic.run(misbehaving("trap"), flags=TRACE)
    result.expect("crash.illegal-instruction", "UD2")
    assert "avx" not in result.texts("fixes")


def test_every_thread_is_kept_even_a_running_one(medic):
    result = medic.run(misbehaving("null_in_thread"), flags=TRACE)
    listing = medic.call("stacks", result.record).stdout
    assert (
        listing.index("crashed with SIGSEGV")
        < listing.index("decode_image")
        < listing.index("model::converge")
    )
    assert "waiting for a thread to end" in listing


def test_faults_that_are_survived_are_not_kept(medic):
    medic.run(misbehaving("survives"), flags=TRACE).expect_silence()
    failed = medic.run(misbehaving("survives_then_fails"), flags=TRACE)
    assert (failed.cause, failed.events("crash")) == ("unknown", [])
    aborted = medic.run(misbehaving("survives_then_aborts"), flags=TRACE)
    aborted.expect("crash.abort")
    assert "decode_image" not in str(aborted.verdict)


@pytest.mark.skipif(not shutil.which("java"), reason="needs a JVM")
def test_a_jvm_lives_on_its_faults(medic):
    source = """
        public class Nulls {
          static int caught;
          static int size(int[] a) {
            try { return a.length; } catch (NullPointerException e) { return caught++; }
          }
          public static void main(String[] none) {
            for (int i = 0; i < 3000000; i++) size(i % 100000 == 0 ? null : new int[1]);
            System.out.println(caught);
          }
        }
    """
    result = medic.run(["java", medic.file("Nulls.java", source)], flags=TRACE)
    result.expect_silence()
    assert (result.out, result.events("crash")) == (b"30\n", [])


def test_python_and_native_frames_of_a_brief_grandchild(medic):
    job = medic.script(line([PYTHON, medic.file("job.py", SEGFAULT)]), "exit 1")
    medic.run(job, flags=TRACE).expect(
        "crash.segfault", "unpack (job.py:3), from train (job.py:6)", "null pointer"
    )


def test_a_crash_too_brief_to_be_seen_otherwise(medic):
    source = medic.file("brief.c", "int main(void) { return *(volatile int*)0; }\n")
    subprocess.run(["cc", "-g", "-o", "brief", source], cwd=medic.folder, check=True)
    job = medic.script("exec 2>/dev/null", "./brief", "exit $?")
    medic.run(job, flags=TRACE).expect("crash.segfault", "main (brief.c:1)")


def test_an_abort_in_an_allocator_under_a_cap_is_lack_of_memory(medic):
    job = medic.script("ulimit -v 2000000", "exec " + line(misbehaving("allocator_aborts")))
    medic.run(job, flags=TRACE).expect(
        "host.oom", "model::allocate_workspace", "ulimit -v", certainty="likely"
    )


def test_a_signal_that_was_sent_is_not_called_a_fault(medic):
    run = medic.start(trainer("--steps 1000"), flags=TRACE)
    os.kill(run.job_pid(), signal.SIGSEGV)
    run.finish().expect("crash.segfault", f"pid {os.getpid()} sent the signal")


def test_tracing_leaves_signals_stops_and_statuses_as_they_are(medic):
    job = python("""
        import os, signal, subprocess, sys, threading
        signal.signal(signal.SIGUSR1, lambda *_: print("got it"))
        threads = [threading.Thread(target=subprocess.run, args=(["true"],)) for _ in range(30)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        child = subprocess.Popen(["sleep", "600"])
        for sent, wanted in (signal.SIGSTOP, os.WUNTRACED), (signal.SIGCONT, os.WCONTINUED), (15, 0):
            os.kill(child.pid, sent)
            print(os.waitpid(child.pid, wanted)[1])
        print("pid", os.getpid())
        sys.exit(int(input()))
    """)
    run = medic.start(job, flags=TRACE, stdin=subprocess.PIPE)
    assert run.read_until(b"15\n") == b"4991\n65535\n15\n"
    pid = run.job_pid()
    # Python would not notice a signal that came just before its read.
    wait_for(lambda: state_of(pid) == "S", "the read")
    run.process.send_signal(signal.SIGUSR1)
    run.read_until(b"got it")
    os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: state_of(pid) == "t", "the stop")
    os.kill(pid, signal.SIGCONT)
    assert run.finish(b"7\n").status == 7


def test_the_job_outlives_its_tracer_untraced_and_unfiltered(medic):
    run = medic.start(
        medic.script("echo pid $$", "read", line(trainer("--steps 40"))), flags=TRACE, stdin=subprocess.PIPE
    )
    pid = run.job_pid()
    [keeper] = run.helpers("jm-keeper")
    assert f"TracerPid:\t{keeper}" in proc(pid, "status")
    filters = [row for row in proc(os.getpid(), "status").splitlines() if row.startswith("Seccomp")]
    assert all(row in proc(pid, "status") for row in filters)
    os.kill(keeper, signal.SIGKILL)
    result = run.finish(b"\n")
    assert (result.status, b"step 40/40" in result.out) == (0, True)


def test_where_tracing_is_refused_the_job_runs_and_the_verdict_says_so(medic):
    result = medic.run(misbehaving("null"), flags=TRACE, under=[str(BUILD / "tests/old_kernel"), "no-ptrace"])
    result.expect("crash.segfault")
    assert "--cap-add=SYS_PTRACE" in result.texts("gaps")


def test_without_trace_the_last_known_line_is_given_and_the_flag_suggested(medic):
    job = [PYTHON, medic.file("job.py", SEGFAULT)]
    run = medic.start(job, stdin=subprocess.PIPE)
    until_recorded(run, '"train"')
    run.finish().expect("crash.segfault", "last seen", "train (job.py:5)", "--trace")


def test_without_trace_a_printed_backtrace_is_used(medic):
    job = [PYTHON, "-X", "faulthandler", medic.file("job.py", SEGFAULT)]
    medic.run(job).expect("crash.segfault", "that it printed", "unpack (job.py:3)", "--trace")


def test_a_process_killed_for_memory_has_a_last_known_line(medic, memory_group):
    job = """
        import sys, time
        def cache_everything(kept):
            sys.stdin.read()
            while True:
                kept.append(b"x" * (4 << 20))
                time.sleep(0.01)
        cache_everything([])
    """
    run = medic.start(
        [PYTHON, medic.file("job.py", job)], under=memory_group(200).enter, stdin=subprocess.PIPE
    )
    until_recorded(run, '"cache_everything"')
    run.finish().expect("host.oom", "earlier in cache_everything (job.py:")


@pytest.fixture
def dump(medic):
    if "/" in (pattern := Path("/proc/sys/kernel/core_pattern").read_text()) or not pattern.startswith(
        "core"
    ):
        pytest.skip("the kernel does not write cores to the working folder")

    def crash(command):
        subprocess.run(
            ["sh", "-c", 'ulimit -c unlimited && exec "$@"', "sh", *command],
            cwd=medic.folder,
            stdin=subprocess.DEVNULL,
            check=False,
        )
        return next(medic.folder.glob("core*"))

    return crash


def said(verdict):
    return " ".join([verdict["summary"], *(item["text"] for item in verdict["evidence"] + verdict["gaps"])])


def test_a_core_file(medic, dump):
    verdict = medic.explain(dump(misbehaving("null_in_thread", 2)))
    assert verdict["cause"] == "crash.segfault"
    assert "model::decode_image (misbehave.cc:" in said(verdict)
    assert "null pointer (address 0x10)" in said(verdict)


@pytest.mark.parametrize("options", [[], ["-X", "faulthandler"]])
def test_a_core_file_of_python(medic, dump, options):
    core = dump([PYTHON, *options, medic.file("job.py", SEGFAULT)])
    assert "unpack (job.py:3), from train (job.py:6)" in said(medic.explain(core))
    frames = json.loads(medic.call("stacks", "--json", core).stdout)["stacks"][0]["frames"]
    names = [frame["function"] for frame in frames]
    assert names.index("ffi_call") < names.index("unpack")
    assert "raise" not in names


def test_a_core_whose_program_was_rebuilt_gives_no_wrong_names(medic, dump):
    program = shutil.copy(misbehaving("null")[0], medic.folder / "server")
    core = dump([program, "null"])
    shutil.copy(misbehaving("null", 2)[0], program)
    text = said(medic.explain(core))
    assert "is not the one that was running" in text
    assert "model::" not in text


def test_damaged_cores_and_other_files(medic, dump):
    whole = dump(misbehaving("null")).read_bytes()
    cut = medic.folder / "cut"
    cut.write_bytes(whole[: len(whole) // 2])
    assert "cut short" in said(medic.explain(cut))
    for length in (20, 200, 2000):
        cut.write_bytes(whole[:length])
        done = medic.call("explain", cut)
        assert (done.returncode, "cut short" in done.stderr) == (2, True)
    assert "not a core file" in medic.call("explain", PYTHON).stderr
    assert "is compressed" in medic.call("explain", medic.file("core.python.zst", "x")).stderr
