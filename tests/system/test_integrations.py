"""--notify, --metrics, completions and the manual page, each with the program that would use it."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

from support.harness import BINARY, BUILD, PYTHON, python, stalling, trainer, wait_for

HOSTILE = '$(touch owned) `touch owned` "; touch owned; \\ \' \x1b]0;title\x07 {a="b"}'
KEEP = (
    'cat >"$JOBMEDIC_EVENT.new"; echo "$JOBMEDIC_CAUSE $JOBMEDIC_RECORD $JOBMEDIC_SUMMARY" >>said; '
    'mv "$JOBMEDIC_EVENT.new" "$JOBMEDIC_EVENT"'
)


def tool(name):
    return shutil.which(name, path=f"{BUILD}/tools:{os.environ['PATH']}") or pytest.skip(f"needs {name}")


def test_notify_gets_the_verdict_at_a_stall_and_at_the_end(medic):
    run = medic.start(stalling("lock_cycle"), flags=["--notify", KEEP])
    wait_for((medic.folder / "fault").exists, "the notification")
    assert json.loads((medic.folder / "fault").read_text())["run"]["state"] == "running"
    run.process.terminate()
    result = run.finish()
    assert json.loads((medic.folder / "end").read_text()) == result.verdict
    assert (medic.folder / "said").read_text().count(f"hang.deadlock {run.record} ") == 2
    assert not any("JOBMEDIC_EVENT" in " ".join(event["command"]) for event in result.events("process"))


def test_under_heal_only_the_last_end_is_notified(medic, memory_group):
    medic.run(trainer("--batch_size 14"), flags=["--heal", "--notify", KEEP], under=memory_group(190).enter)
    assert [said.split()[0] for said in (medic.folder / "said").read_text().splitlines()] == ["none"]


def test_a_failing_notifier_is_reported_and_changes_nothing(medic):
    result = medic.run(
        ["sh", "-c", "echo out; exit 3"], flags=["--notify", "echo noise; echo no route >&2; exit 7"]
    )
    assert (result.status, result.out) == (3, b"out\n")
    assert b"--notify command exited with status 7: no route" in result.err


def metrics_of(path):
    with open(path) as file:
        subprocess.run([tool("promtool"), "check", "metrics"], stdin=file, check=True)
    rows = re.findall(r"(?m)^jobmedic_(\w+)\{run=\"[\d-]+\",?(.*)\} (\S+)$", path.read_text())
    return {name: (labels, float(value)) for name, labels, value in rows}


def test_metrics_follow_the_job(medic, memory_group):
    file = medic.folder / "job-0.prom"
    run = medic.start(
        stalling("lock_cycle"), flags=["--metrics", "job-%r.prom"], under=memory_group(300).enter
    )
    run.await_cause()
    wait_for(lambda: "hang.deadlock" in file.read_text(), "the metrics")
    live = metrics_of(file)
    assert [live[name][1] for name in ("running", "fault", "steps_total", "memory_limit_bytes")] == [
        1,
        1,
        8,
        300 << 20,
    ]
    assert "exit_status" not in live
    run.process.terminate()
    run.finish()
    assert [metrics_of(file)[name][1] for name in ("running", "exit_status")] == [0, 143]
    assert file.stat().st_mode & 0o777 == 0o644


@pytest.mark.parametrize("target", ["missing/job.prom", "/dev/null", "train.py", "."])
def test_metrics_replace_nothing_else(medic, target):
    medic.file("train.py", "work")
    done = medic.call("run", "--metrics", target, "--", "touch", "ran")
    assert (done.returncode, "cannot write the metrics" in done.stderr) == (125, True)
    assert ((medic.folder / "train.py").read_text(), (medic.folder / "ran").exists()) == ("work", False)


def test_job_text_stays_text_in_notifications_metrics_and_the_terminal(medic):
    job = [PYTHON, medic.file("job.py", "import sys; raise ValueError(sys.argv[1])"), HOSTILE + "\nx 1"]
    result = medic.run(job, flags=["--notify", KEEP, "--metrics", "job.prom"], stderr=subprocess.STDOUT)
    assert "$(touch owned)" in (medic.folder / "said").read_text()
    assert f'command="{os.path.basename(PYTHON)}"' in metrics_of(medic.folder / "job.prom")["run_info"][0]
    assert b"\x1b" not in result.out[result.out.index(b"jobmedic:") :]
    assert not (medic.folder / "owned").exists()


def test_suggested_commands_can_be_pasted(medic, memory_group):
    name = "a $(touch owned)'"
    medic.file("j.py", "import sys; x = b'1' * (int(sys.argv[2]) << 24)")
    job = [PYTHON, "j.py", "-b", "16", name]
    fix = medic.run(job, under=memory_group(200).enter).verdict["fixes"][-1]["text"]
    assert shlex.split(fix.partition("run --heal -- ")[2]) == job
    healed = medic.run(job, flags=["--heal"], under=memory_group(200).enter).err.decode()
    assert shlex.split(re.findall("to keep (.*)", healed)[0]) == [*job[:3], "8", name]
    failing = python(
        "raise OSError('image file is truncated (3 bytes not processed)')", f"--data_dir=sets/{name}"
    )
    assert shlex.split(medic.run(failing).texts("fixes").partition("check data ")[2]) == [f"sets/{name}"]


def test_data_verdicts_suggest_checking_the_data(medic):
    flat = python(
        "for n in range(1, 400): print('step', n, 'loss 2.3026')",
        "--eval_file",
        "dev.jsonl",
        "--train_file",
        "train.jsonl",
    )
    medic.run(flat).expect("loss.flat", "jobmedic check data train.jsonl")
    medic.read("ValueError: num_samples should be a positive integer value, but got num_samples=0").expect(
        "data.empty", "check data PATH"
    )
    assert "check data" not in medic.run(trainer("--data_dir sets --fate raise")).texts("fixes")


CASES = [
    ("ex", "explain"),
    ("check d", "data"),
    ("run --he", "--heal"),
    ("run --on-stall k", "kill"),
    ("causes gpu.bad", "gpu.bad-index"),
]


@pytest.mark.parametrize(("typed", "offered"), CASES)
def test_bash_completes(typed, offered):
    script = f"""
        source <({BINARY} completions bash)
        COMP_WORDS=(jobmedic {typed}); COMP_CWORD={len(typed.split())}
        _jobmedic; echo "${{COMPREPLY[@]}}"
        """
    assert offered in subprocess.check_output(["bash", "-c", script], text=True).split()


@pytest.mark.parametrize(("typed", "offered"), CASES)
def test_fish_completes(medic, typed, offered):
    script = f"{BINARY} completions fish | source; complete -C 'jobmedic {typed}'"
    said = subprocess.check_output(
        [tool("fish"), "-N", "-c", script], text=True, env=medic.env | {"HOME": str(medic.folder)}
    )
    assert offered in said.split()


@pytest.mark.parametrize(
    ("typed", "offered"), [(typed + ("a" if typed.endswith("--he") else ""), word) for typed, word in CASES]
)
def test_zsh_completes(medic, typed, offered):
    (medic.folder / "_jobmedic").write_text(medic.call("completions", "zsh").stdout)
    script = f"""
        zmodload zsh/zpty && zpty shell {tool("zsh")} -fi
        zpty -w shell 'fpath=($PWD $fpath); autoload compinit; compinit -uD'
        zpty -w shell 'jobmedic() {{ print -r "GOT" "$@" "END" }}'
        zpty -w shell $'jobmedic {typed}\\t'
        zpty -r shell said '*GOT *END*' && print -r -- $said
        """
    said = subprocess.run(
        [tool("zsh"), "-fc", script], cwd=medic.folder, capture_output=True, text=True, timeout=30, check=True
    )
    assert f"{offered} END" in said.stdout


def test_the_manual_page_is_valid_and_has_every_option(medic):
    page = medic.call("man").stdout
    shown = subprocess.run(
        [tool("groff"), "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n"],
        input=page,
        capture_output=True,
        text=True,
        check=True,
    )
    assert shown.stderr == ""
    for command in (
        "run",
        "fit",
        "attach",
        "status",
        "wait",
        "kernel install",
        "stacks",
        "explain",
        "report",
        "list",
        "causes",
        "check host",
        "check data",
    ):
        usage = medic.call(*command.split(), "--help").stdout
        assert "Example" in usage
        assert [flag for flag in re.findall(r"--[a-z-]+", usage) if flag not in shown.stdout] == ["--help"], (
            command
        )
