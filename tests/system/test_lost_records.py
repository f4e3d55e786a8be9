"""A record that the job deletes, or that a limit on file sizes forbids."""

import os
import signal
import subprocess

import pytest

from support.harness import line, python, stalling, wait_for

FAIL = line(python("1 / 0"))


def start(medic, *lines, record="out/record", **options):
    """The job prints a line, and goes on once that has been recorded."""
    job = medic.script("set -e", "echo before", "read -r", *lines)
    run = medic.start(job, record=medic.folder / record, stdin=subprocess.PIPE, **options)
    wait_for(lambda: "before" in text_of(run.record / "output.log"), "the first line")
    go_on(run)
    return run


def go_on(run):
    run.process.stdin.write(b"\n")
    run.process.stdin.flush()


def text_of(path):
    try:
        return path.read_text()
    except FileNotFoundError:
        return ""


def shelter_of(medic):
    def find():
        entries = (medic.folder / "state").glob("jobmedic/*")
        return [entry for entry in entries if not entry.is_symlink() and (entry / "verdict.json").exists()]

    return wait_for(find, "the shelter")[0]


def expect_whole(result):
    result.expect("crash.exception", "ZeroDivisionError")
    assert b"cannot write" not in result.err
    lines = (result.record / "output.log").read_text().splitlines()
    assert lines[0] == "before"
    assert any("ZeroDivisionError" in lines[number - 1] for number in result.cited_lines())
    assert (result.record / ".jobmedic-lock").exists()


@pytest.mark.parametrize(
    "removal",
    [
        "rm -r out",
        "rm -r out; mkdir out",
        "rm -r out/record",
        "rm out/record/*",
        "rm out/record/events.jsonl",
        "rm out/record/output.log",
        "mv out old; mkdir out",
        "for n in $(seq 200); do rm -r out; mkdir out; echo round; done",
    ],
)
def test_a_deleted_record_is_whole_at_the_end(medic, removal):
    expect_whole(start(medic, removal, FAIL).finish())


@pytest.mark.parametrize(
    ("record", "removal", "later"),
    [
        ("out/record", "rm -r out", "mkdir out"),
        ("out", "rm -r out", "mkdir out"),
        ("out/record", "rm -r out; mkdir out", "rmdir out"),
        ("out", "find out -type f -delete", "rmdir out"),
    ],
)
def test_the_record_stays_out_of_the_jobs_way(medic, record, removal, later):
    run = start(medic, removal, "read -r", later, FAIL, record=record)
    shelter = shelter_of(medic)
    assert medic.explain()["run"]["state"] == "running"
    go_on(run)
    expect_whole(run.finish())
    assert shelter.resolve() == run.record


@pytest.mark.parametrize("removal", ["rm -r out; mkdir out; touch out/model", "rm out/record/verdict.json"])
def test_it_returns_while_the_job_runs_and_is_locked_again(medic, removal):
    run = start(medic, removal, "echo gone", "read -r", removal, FAIL)
    run.read_until(b"gone")
    wait_for((run.record / "verdict.json").exists, "the record to return")
    assert medic.explain(run.record)["run"]["state"] == "running"
    assert "another run is recording" in medic.call("run", "--record", run.record, "true").stderr
    go_on(run)
    expect_whole(run.finish())


def test_a_hang_brings_it_back(medic):
    run = start(medic, "rm -r out", "echo gone", line(stalling("lock_cycle")))
    run.read_until(b"gone")
    assert run.await_cause() == "hang.deadlock"
    assert medic.explain(run.record)["cause"] == "hang.deadlock"


def test_the_evidence_survives_our_own_death(medic):
    run = start(medic, "rm -r out", "read -r")
    shelter = shelter_of(medic)
    os.killpg(run.pid, signal.SIGKILL)
    run.process.communicate()
    assert medic.explain()["run"]["state"] == "cut-off"
    assert text_of(shelter / "output.log") == "before\n"


def test_the_jobs_own_files_are_not_replaced(medic):
    run = start(medic, "rm -r out", "mkdir out", "echo mine >out/output.log", FAIL, record="out")
    _, err = run.process.communicate()
    assert [(file.name, file.read_text()) for file in run.record.iterdir()] == [("output.log", "mine\n")]
    assert shelter_of(medic).name.encode() in err
    assert medic.explain()["cause"] == "crash.exception"


@pytest.mark.parametrize("blocks", [0, 1, 4])
def test_a_limit_on_file_sizes_costs_only_the_record(medic, blocks):
    run = medic.start(
        ["sh", "-c", f"seq 3000; exec {FAIL}"],
        flags=["--metrics", "job.prom"],
        under=["sh", "-c", f'ulimit -f {blocks}; exec "$@"', "sh"],
    )
    out, err = run.process.communicate()
    assert (run.process.returncode, out.count(b"\n")) == (1, 3000)
    assert (b"crash.exception" in err, err.count(b"cannot write the record")) == (True, 1)
    assert '"none"' not in text_of(run.record / "verdict.json")


@pytest.mark.parametrize("trap", ["", "trap '' XFSZ;"])
def test_the_job_keeps_its_own_limit_and_signal(medic, trap):
    under = ["sh", "-c", f'{trap} ulimit -c 0; ulimit -f 0; exec "$@"', "sh"]
    job = ["sh", "-c", "ulimit -f; grep -E 'Sig(Blk|Ign)' /proc/self/status; exec head -c 9 /dev/zero >big"]
    alone = subprocess.run([*under, *job], capture_output=True, cwd=medic.folder, check=False)
    watched = medic.start(job, under=under).process
    assert watched.communicate()[0] == alone.stdout
    assert watched.returncode == (1 if trap else 128 + signal.SIGXFSZ)
