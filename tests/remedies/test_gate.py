"""The gate before a second attempt: each refusal, and its twin that is let through."""

import os
import socket
import subprocess
from textwrap import dedent

import pytest

from support.harness import BINARY, PYTHON, line
from support.healing import attempts_of, heal

FAIL_WHILE_BIG = """
print("given", *sys.argv[1:], flush=True)
if "16" in sys.argv:
    time.sleep(0.3)
    raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
"""


def job_that(medic, code="", flags="--batch_size 16"):
    source = "import os, shutil, sys, time\n" + dedent(code) + FAIL_WHILE_BIG
    return [PYTHON, medic.file("job.py", source), *flags.split()]


def copies_in(result):
    return sorted(path.read_text() for path in result.record.glob("kept/*/attempt-*/**/*") if path.is_file())


def connected(kind):
    if kind == "pipe":
        return os.pipe()
    return [end.detach() for end in socket.socketpair()]


@pytest.mark.parametrize("kind", ["pipe", "socket"])
@pytest.mark.parametrize("inherited", [False, True])
def test_input_that_came_late_and_was_used_up(medic, kind, inherited):
    theirs, ours = connected(kind)
    job = job_that(medic, f"print('ready', flush=True); os.read({theirs if inherited else 0}, 99)")
    run = medic.start(job, flags=["--heal"], **({"pass_fds": [theirs]} if inherited else {"stdin": theirs}))
    run.read_until(b"ready\n")
    os.write(ours, b"samples")
    result = run.finish()
    assert (result.status, len(attempts_of(result))) == (1, 1)
    assert b"cannot be read a second time" in result.err


@pytest.mark.parametrize("kind", ["pipe", "socket"])
@pytest.mark.parametrize("waiting", [b"", b"unread"])
def test_input_that_nobody_has_read_allows_healing(medic, kind, waiting):
    theirs, ours = connected(kind)
    if waiting:
        os.write(ours, waiting)
    assert heal(medic, job_that(medic), stdin=theirs).status == 0


def test_a_named_pipe_on_the_command_line(medic):
    os.mkfifo(medic.folder / "samples")
    medic.spawn(["sh", "-c", "echo samples >samples"])
    result = heal(medic, job_that(medic, "open('samples').read()", "--batch_size 16 --data=samples"))
    assert (len(attempts_of(result)), b"samples is a pipe" in result.err) == (1, True)


def test_an_inherited_file_is_rewound(medic):
    with open(medic.file("input", "samples")) as samples:
        job = job_that(medic, f"print(os.read({samples.fileno()}, 99))")
        assert heal(medic, job, pass_fds=[samples.fileno()]).out.count(b"samples") == 2


SAVES = {
    "written": "open(path, 'w').write(weights)",
    "renamed into place": "open(path + '~', 'w').write(weights); os.replace(path + '~', path)",
    "appended to": "open(path, 'a').write(weights)",
    "removed first": "shutil.rmtree(folder); os.mkdir(folder); open(path, 'w').write(weights)",
    "given an old date": "open(path, 'w').write(weights); os.utime(path, (1, 1))",
    "by a shell": "os.system(f'printf %s {weights} >{path}')",
}


@pytest.mark.parametrize("way", SAVES)
@pytest.mark.parametrize("is_far", [False, True])
def test_a_copy_is_kept_of_what_was_saved_under_any_name(medic, tmp_path_factory, way, is_far):
    folder = tmp_path_factory.mktemp("far") if is_far else medic.folder / "out"
    folder.mkdir(exist_ok=True)
    code = f"folder = '{folder}'; path = folder + '/policy.zip'; weights = 'weights' + sys.argv[2]\n"
    result = heal(medic, job_that(medic, code + SAVES[way]))
    assert (result.status, copies_in(result)) == (0, ["weights16"])
    assert str(result.record / "kept").encode() in result.err.replace(b"\n", b"").replace(b" ", b"")


@pytest.mark.parametrize("is_far", [False, True])
def test_what_is_too_large_to_copy_is_not_overwritten(medic, tmp_path_factory, is_far):
    path = (tmp_path_factory.mktemp("far") if is_far else medic.folder) / "policy.zip"
    save = f"with open('{path}', 'w') as out: out.write(sys.argv[2]); out.truncate(2 << 30)"
    result = heal(medic, job_that(medic, save))
    with path.open() as saved:
        assert (saved.read(2), result.status != 0) == ("16", True)
    assert b"--restart-from-scratch" in result.err
    result = heal(medic, job_that(medic, save), "--restart-from-scratch")
    assert (result.status, copies_in(result)) == (0, [])


@pytest.mark.parametrize("path", ["train.log", "cache/features.pt", "events.out.tfevents.1"])
def test_logs_and_caches_of_any_size_do_not_block(medic, path):
    (medic.folder / "cache").mkdir()
    assert heal(medic, job_that(medic, f"open('{path}', 'w').truncate(2 << 30)")).status == 0


def test_a_script_that_handled_the_failure_is_not_run_again(medic):
    failing = line(job_that(medic))
    for ending, status in (("true", 0), ("exit 3", 3)):
        result = heal(medic, medic.script(f"{failing} || echo 16,OOM >>results.csv", ending))
        assert (result.status, len(attempts_of(result))) == (status, 1)
    assert b"dealt with the failure" in result.err


@pytest.mark.parametrize("ending", ["|| exit 1", "|| { echo failed; exit 2; }", "| tee log", "; echo done"])
def test_a_script_that_passes_the_failure_on_or_hides_it_is_healed(medic, ending):
    result = heal(medic, medic.script(f"{line(job_that(medic))} {ending}"))
    assert (result.status, [attempt["cause"] for attempt in attempts_of(result)]) == (0, ["gpu.oom", "none"])


def test_only_the_devices_batch_is_changed(medic):
    others = "--train_batch_size 128 --micro_rollout_batch_size 32 --grad_accum_dtype 32 --num_batches 9"
    result = heal(medic, job_that(medic, flags=f"--micro_train_batch_size 16 {others}"))
    assert f"given --micro_train_batch_size 8 {others}\n".encode() in result.out


def test_an_ambiguous_batch_is_named_and_left(medic):
    result = heal(medic, job_that(medic, flags="--source_batch_size 16 --target_batch_size 4"))
    assert len(attempts_of(result)) == 1
    assert b"`--source_batch_size 16`, `--target_batch_size 4`" in b" ".join(result.err.split())


@pytest.mark.parametrize(
    ("given", "healed"),
    [
        ("--persistent_workers --num_workers 1 --prefetch_factor 4 --seed 4", "--num_workers 0 --seed 4"),
        ("--num_workers=1 --persistent-workers 1 --prefetch-factor=2", "--num_workers=0"),
        (
            "data.workers=1 data.persistent_workers=True data.prefetch_factor=2",
            "data.workers=0 data.persistent_workers=False data.prefetch_factor=null",
        ),
    ],
)
@pytest.mark.parametrize("in_script", [False, True])
def test_what_needs_workers_goes_with_them(medic, given, healed, in_script):
    code = """
        if not any(word.endswith("0") for word in sys.argv[1:]):
            time.sleep(0.3)
            raise RuntimeError("Cannot re-initialize CUDA in forked subprocess")
        """
    job = job_that(medic, code, given)
    result = heal(medic, medic.script(line(job), "exit $?") if in_script else job)
    assert (result.status, result.out) == (0, f"given {healed}\n".encode())


@pytest.mark.parametrize(
    ("request_mib", "attempts", "reason"),
    [("512", 2, b"did not move"), ("{int(sys.argv[2]) * 64}", 5, b"already 1")],
)
def test_a_change_is_repeated_only_while_it_moves_the_memory(medic, request_mib, attempts, reason):
    code = f"""
        time.sleep(0.3)
        raise RuntimeError(
            f"CUDA out of memory. Tried to allocate {request_mib}.00 MiB (GPU 0; 24.00 GiB total capacity; "
            "23.00 GiB already allocated; 10.00 MiB free; 23.10 GiB reserved in total by PyTorch)")
        """
    result = heal(medic, medic.script(line(job_that(medic, code)), "echo done"))
    assert (result.status, len(attempts_of(result)), reason in result.err) == (1, attempts, True)


def test_a_refusal_is_no_success_either(medic):
    job = job_that(medic, "open('last.pt', 'w').write('weights')")
    assert heal(medic, medic.script(line(job), "echo done")).status == 1


def test_process_substitution_is_input_too(medic):
    job = line([BINARY, "run", "--heal", "--", *job_that(medic, "open(sys.argv[3]).read()")])
    done = subprocess.run(
        ["bash", "-c", f"{job} <(echo samples)"],
        env=medic.env,
        cwd=medic.folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    assert (done.returncode, done.stdout.count(b"given"), b"/dev/fd/" in done.stderr) == (1, 1, True)


def under_a_trainer(medic, module):
    path = medic.folder / (module.replace(".", "/") + ".py")
    path.parent.mkdir(parents=True)
    path.write_text("def train(step):\n    step()\n")
    return f"""
        from {module} import train
        def step():
            time.sleep(0.3)
            raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
        train(step)
        """


def test_a_trainer_that_does_not_answer_is_not_tried_again(medic):
    result = heal(medic, job_that(medic, under_a_trainer(medic, "transformers.trainer"), flags=""))
    assert (len(attempts_of(result)), b"did not reach Hugging Face's Trainer" in result.err) == (2, True)
    assert b"halve per_device_train_batch_size where the job sets it" in result.err


def test_the_loader_of_a_trainer_that_counts_batches_is_left_alone(medic):
    code = under_a_trainer(medic, "paddlenlp.trainer.trainer")
    result = heal(medic, job_that(medic, code, flags=""))
    assert (len(attempts_of(result)), b"per_device_train_batch_size" in result.err) == (1, True)


def test_no_batch_is_halved_for_a_model_that_is_being_built(medic):
    code = """
        def build_model():
            raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
        build_model()
        """
    result = heal(medic, job_that(medic, code))
    assert (len(attempts_of(result)), b"while building the model, where no batch" in result.err) == (1, True)


@pytest.mark.parametrize(
    ("limit", "crashes_from", "causes"),
    [
        ("4000000", 16, ["crash.segfault", "none"]),
        ("4000000", 1, ["crash.segfault"] * 2),
        ("unlimited", 16, ["crash.segfault"]),
    ],
)
def test_a_segfault_under_ulimit_is_worth_one_attempt(medic, limit, crashes_from, causes):
    code = f"import ctypes; time.sleep(0.3); int(sys.argv[2]) >= {crashes_from} and ctypes.string_at(0)"
    result = heal(medic, medic.script(f"ulimit -c 0 -v {limit}", "exec " + line(job_that(medic, code))))
    assert [attempt["cause"] for attempt in attempts_of(result)] == causes
