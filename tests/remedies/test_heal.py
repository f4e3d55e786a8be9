"""run --heal on real failures: what it changes, how it reaches the setting, and that the job finishes."""

import json
import shlex
import socket
import time

import pytest

from support.harness import BUILD, PYTHON, line, python, stalling, trainer, wait_for
from support.healing import attempts_of, heal

PRINT_ARGUMENTS = """
    import re, sys, time
    words = " ".join(sys.argv[1:])
    print("given", words, flush=True)
    batch = int(re.search(r"(?:batch[_-]size|BATCH|-b)[ =]?(\\d+)", words)[1])
    held = [b"1" * (4 << 20) for _ in range(batch * 5) if not time.sleep(0.002)]
    print("done", words, flush=True)
    """


@pytest.fixture
def tight(memory_group):
    """Room for a batch of 6 of the jobs here, and not for one of 12."""
    return memory_group(190).enter


@pytest.mark.parametrize(
    ("given", "healed"),
    [
        ("--batch_size 12 --seed 12", "--batch_size 6 --seed 12"),
        ("--batch-size=12", "--batch-size=6"),
        ("-b 12", "-b 6"),
        ("-b12", "-b6"),
        ("lr=12 data.batch_size=12", "lr=12 data.batch_size=6"),
        (
            "-o Train.loader.batch_size=12 Eval.loader.batch_size=12",
            "-o Train.loader.batch_size=6 Eval.loader.batch_size=12",
        ),
        ("SOLVER.IMS_PER_BATCH 12", "SOLVER.IMS_PER_BATCH 6"),
    ],
)
@pytest.mark.parametrize("in_script", [False, True])
def test_the_batch_is_halved_in_the_jobs_own_spelling(medic, tight, given, healed, in_script):
    job = [PYTHON, medic.file("job.py", PRINT_ARGUMENTS), *given.split()]
    command = medic.script("set -e", line(job), "echo after") if in_script else job
    before = {path: path.read_bytes() for path in medic.folder.glob("*.*")}
    result = heal(medic, command, under=tight)
    assert (result.status, [attempt["cause"] for attempt in attempts_of(result)]) == (0, ["host.oom", "none"])
    assert f"done {healed}\n".encode() in result.out
    assert b"a smaller batch changes training" in result.err
    keep = result.err.decode().split("finished on attempt 2")[1]
    assert ("in train.sh, change" if in_script else healed) in keep
    assert {path: path.read_bytes() for path in before} == before
    assert not list(result.record.glob(".jobmedic-reach*"))


def test_a_healthy_job_is_run_once_and_untouched(medic):
    result = heal(medic, ["env"])
    result.expect_silence()
    assert sorted(result.out.splitlines()) == sorted(medic.run(["env"]).out.splitlines())
    assert attempts_of(result) == [{"changes": [], "cause": "none", "remedy": None}]


def test_a_plain_run_suggests_healing_only_where_it_has_something_to_change(medic, tight):
    assert "run --heal --" in medic.run(trainer("--batch_size 14"), under=tight).texts("fixes")
    assert "--heal" not in medic.run(trainer("--hold 300"), under=tight).texts("fixes")
    assert "--heal" not in medic.run(trainer("--batch_size 2 --fate raise")).texts("fixes")


def test_every_attempt_keeps_its_record(medic, tight):
    result = heal(medic, trainer("--batch_size 28"), under=tight)
    assert [attempt["changes"] for attempt in attempts_of(result)] == [
        [],
        ["--batch_size 28 -> 14"],
        ["--batch_size 28 -> 7"],
    ]
    for attempt in result.verdict["attempts"]:
        assert medic.explain(attempt["run"])["cause"] == attempt["cause"]


def test_a_script_that_hides_the_failure_and_another_program_with_the_same_flag(medic, tight):
    other = [
        PYTHON,
        medic.file("other.py", "import sys; print('other', *sys.argv[1:])"),
        "--batch_size",
        "14",
    ]
    result = heal(medic, medic.script(line(other), line(trainer("--batch_size 14")), "exit 0"), under=tight)
    assert (result.cause, result.out.count(b"other --batch_size 14\n")) == ("none", 2)


@pytest.mark.parametrize(
    ("given", "healed"),
    [
        ("--batch_size 12 --gradient_accumulation_steps 2", "--batch_size 6 --gradient_accumulation_steps 4"),
        ("--batch_size 11 --accum_iter=2", "--batch_size 2 --accum_iter=11"),
        ("--micro-batch-size 15 --global-batch-size 60", "--micro-batch-size 5 --global-batch-size 60"),
    ],
)
def test_accumulation_keeps_the_effective_batch(medic, tight, given, healed):
    result = heal(medic, [PYTHON, medic.file("job.py", PRINT_ARGUMENTS), *given.split()], under=tight)
    assert f"done {healed}\n".encode() in result.out
    assert b"keeps the effective batch" in result.err


def test_whoever_held_the_memory_decides_between_batch_and_workers(medic, memory_group):
    def first_change(arguments):
        return attempts_of(heal(medic, trainer(arguments), under=memory_group(260).enter))[1]["changes"]

    assert first_change("--batch_size 2 --num_workers 4 --worker_mib 72") == ["--num_workers 4 -> 2"]
    assert first_change("--batch_size 18 --num_workers 4 --worker_mib 0") == ["--batch_size 18 -> 9"]


def test_a_lock_inherited_over_fork_goes_straight_to_no_workers(medic):
    job = """
        import multiprocessing, sys, threading, time
        lock, workers = threading.Lock(), int(sys.argv[2])
        def encode(_):
            with lock:
                return 1
        def save():
            with lock:
                time.sleep(0.5)
        print("step 1\\nstep 2", flush=True)
        threading.Thread(target=save).start()
        time.sleep(0.1)
        run = multiprocessing.get_context("fork").Pool(workers).map if workers else map
        print("encoded", sum(run(encode, range(8))))
        """
    result = heal(medic, [PYTHON, medic.file("job.py", job), "--workers", "4"])
    assert [(a["cause"], a["changes"]) for a in attempts_of(result)] == [
        ("hang.deadlock", []),
        ("none", ["--workers 4 -> 0"]),
    ]
    assert (result.status, b"encoded 8" in result.out) == (0, True)


@pytest.mark.parametrize("in_script", [False, True])
def test_the_soft_limit_on_descriptors_is_raised(medic, in_script):
    job = python(
        "files = [open('/dev/null') for _ in range(60)]\nimport time; time.sleep(0.5)\n"
        "files += [open('/dev/null') for _ in range(99)]"
    )
    if in_script:
        result = heal(medic, medic.script("ulimit -Sn 80", line(job), "exit $?"))
    else:
        result = heal(medic, job, under=["prlimit", "--nofile=80:4000"])
    assert [attempt["remedy"] for attempt in attempts_of(result)] == [None, "descriptors"]
    assert (result.status, b"to keep   ulimit -n " in result.err) == (0, True)


FRAGMENTED = """
    import os
    print(os.environ.get("PYTORCH_CUDA_ALLOC_CONF"))
    if WANTED not in os.environ.get("PYTORCH_CUDA_ALLOC_CONF", ""):
        raise RuntimeError(
            "CUDA out of memory. Tried to allocate 2.00 GiB (GPU 0; 24.00 GiB total capacity; "
            "11.00 GiB already allocated; 1.00 GiB free; 22.00 GiB reserved in total by PyTorch)")
    """


def test_allocator_settings_are_tried_in_turn_and_added_to_the_users(medic):
    job = python(FRAGMENTED.replace("WANTED", "'max_split'"))
    result = heal(medic, job, env={"PYTORCH_CUDA_ALLOC_CONF": "roundup_power2_divisions:4"})
    assert result.out.decode().split() == [
        "roundup_power2_divisions:4",
        "roundup_power2_divisions:4,expandable_segments:True",
        "roundup_power2_divisions:4,max_split_size_mb:128",
    ]
    assert result.cause == "none"


def test_a_passing_network_error_is_waited_out(medic):
    job = """
        import os, socket, struct, threading, urllib.request
        listener = socket.create_server(("127.0.0.1", 0))
        def serve():
            caller, _ = listener.accept()
            caller.recv(999)
            if os.path.exists("failed"):
                caller.send(b"HTTP/1.0 200 OK\\r\\n\\r\\nweights")
            open("failed", "w")
            caller.close()
        threading.Thread(target=serve).start()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        print(opener.open(f"http://127.0.0.1:{listener.getsockname()[1]}").read())
        """
    result = heal(medic, python(job))
    assert (result.status, attempts_of(result)[1]["remedy"], b"weights" in result.out) == (0, "restart", True)


def ask(port, request):
    try:
        with socket.create_connection(("127.0.0.1", port), timeout=5) as connection:
            connection.sendall(request)
            return connection.recv(100)
    except OSError:
        return b""


def start_server(medic):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    run = medic.start([str(BUILD / "tests/fragile_server"), str(port)], flags=["--heal"])
    wait_for(lambda: ask(port, b"8") == b"64", "the server")
    wait_for(lambda: '"listens"' in (run.record / "events.jsonl").read_text(), "the socket to be seen")
    return run, port


@pytest.mark.parametrize(
    ("address", "says"),
    [
        ("f'\\0cuda-uvmfd-4026531836-{os.getpid()}', family=socket.AF_UNIX", "working"),
        ("('127.0.0.1', 0)", "step"),
    ],
    ids=["the CUDA driver's socket", "a dashboard"],
)
def test_a_trainer_that_listens_is_no_server(medic, tight, address, says):
    listen = f"""
    import os, socket, time
    listener = socket.create_server({address})
    for n in range(1, 30):
        print("{says}", n if "{says}" == "step" else "", flush=True)
        time.sleep(0.1)
    """
    result = heal(medic, python(listen + PRINT_ARGUMENTS, "--batch_size", 12), under=tight)
    assert [attempt["remedy"] for attempt in attempts_of(result)] == [None, "batch"]


def test_a_server_that_aborts_on_one_rare_request_is_soon_serving_again(medic):
    run, port = start_server(medic)
    assert ask(port, b"99999") == b""
    aborted = time.monotonic()
    wait_for(lambda: ask(port, b"8") == b"64", "the server to be back")
    assert time.monotonic() - aborted < 2
    ask(port, b"0")
    result = run.finish()
    assert (result.status, [a["cause"] for a in attempts_of(result)]) == (0, ["crash.abort", "none"])


@pytest.mark.parametrize(
    ("job", "cause", "status"),
    [
        (trainer("--batch_size 2 --num_workers 2 --fate raise"), "crash.exception", 1),
        (trainer("--batch_size 2 --fate null"), "crash.segfault", 139),
        (trainer("--batch_size 2 --fate SIGKILL"), "killed.signal", 137),
        (
            python(
                "for n in range(1, 90): print('step', n, 'loss', 1 / n if n < 30 else 'nan')",
                "--batch_size",
                8,
            ),
            "loss.nan",
            0,
        ),
        (stalling("lock_cycle"), "hang.deadlock", 124),
    ],
)
def test_what_a_retry_cannot_fix_is_not_retried(medic, job, cause, status):
    result = heal(medic, job)
    assert (result.status, [attempt["cause"] for attempt in attempts_of(result)]) == (status, [cause])
    assert b"not running the job again" in result.err


def test_a_leak_is_not_met_with_a_smaller_batch(medic, tight):
    result = heal(medic, trainer("--batch_size 2 --leak 2 --steps 200"), under=tight)
    assert (len(attempts_of(result)), b"a leak would fill" in result.err) == (1, True)


@pytest.mark.parametrize(
    ("flags", "changes", "reason"),
    [
        ("", ["--batch_size 4 -> 2", "--batch_size 4 -> 1"], "giving up after 3 attempts"),
        ("--min-batch 3", ["--batch_size 4 -> 3"], "--min-batch allows no less"),
        ("--max-attempts 2", ["--batch_size 4 -> 2"], "--max-attempts allows 2"),
        ("--remedies workers,restart", [], "`batch`, which --remedies does not allow"),
    ],
)
def test_it_stops_at_its_bounds(medic, tight, flags, changes, reason):
    result = heal(medic, trainer("--hold 300 --batch_size 4"), *flags.split(), under=tight)
    assert (result.status, [a["changes"][0] for a in attempts_of(result)[1:]]) == (137, changes)
    assert reason in result.err.decode()


def test_one_node_does_not_change_the_batch_of_many(medic, tight):
    result = heal(medic, trainer("--batch_size 14"), under=tight, env={"RANK": "1", "WORLD_SIZE": "2"})
    assert (len(attempts_of(result)), b"the same on every node" in result.err) == (1, True)


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        ("--min-batch 2", "--heal"),
        ("--heal --remedies bigger", "--remedies takes some of workers,"),
        ("--heal --max-attempts 0", "--max-attempts needs a number"),
        ("--heal --resume-with '$(touch x)'", "--resume-with takes words"),
        ("--heal --resume-with ''", "--resume-with needs"),
        ("--heal --resume-with=-r --restart-from-scratch", "not both"),
    ],
)
def test_bad_options_start_nothing(medic, flags, error):
    done = medic.call("run", *shlex.split(flags), "--", "touch", "x")
    assert (done.returncode, error in done.stderr, (medic.folder / "x").exists()) == (125, True, False), (
        done.stderr
    )


def test_it_speaks_chinese(medic, tight):
    result = medic.start(trainer("--batch_size 14"), flags=["--heal", "--lang", "zh"], under=tight)
    assert "第 2 次尝试" in result.process.communicate()[1].decode()
    assert json.loads((result.record / "verdict.json").read_text())["attempts"][1]["changes"] == [
        "--batch_size 14 -> 7"
    ]
