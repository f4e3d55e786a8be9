"""No writer lets a secret through. All of them here are made up; tests/unit has the many forms."""

import json
import subprocess

from support.harness import PYTHON, python, wait_for

SECRET = "Zq7kv93mWx41pt"
# Put together by the job, so that its command does not give it away.
HIDDEN = f"secret = {SECRET[::-1]!r}[::-1]\n"


def job_file(medic, code):
    return [PYTHON, "-u", medic.file("job.py", HIDDEN + code)]


def stored(*folders):
    files = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
    return "".join(file.read_text(errors="replace") for file in files)


def test_no_writer_holds_a_value_from_a_failed_subprocess(medic):
    job = job_file(
        medic, "import subprocess\nsubprocess.run(['sh', '-c', 'exit 1', '--api-key', secret], check=True)"
    )
    out = medic.folder / "out"
    out.mkdir()
    (out / "termination").touch()
    result = medic.run(
        [*job, "--run-name", "ferret"],
        flags=["--notify", "(cat; env) >out/notified", "--metrics", "out/job.prom"],
        env={"JOBMEDIC_TERMINATION_LOG": str(out / "termination")},
    )
    # Whether the child or its parent is blamed depends on whether so brief a child was seen.
    assert "'--api-key', '***'" in result.verdict["summary"] + result.texts("evidence")
    markdown = medic.call("report", result.record, "--html", "out/page.html", "--markdown").stdout
    assert SECRET.encode() in result.err
    for name in ("termination", "notified", "page.html"):
        assert "CalledProcessError" in (out / name).read_text()
    assert SECRET not in stored(result.record, out) + markdown
    assert [word for word in ("ferret", "job.py") if word in (out / "job.prom").read_text()] == []


def test_what_was_written_before_a_value_was_named_is_masked_afterwards(medic):
    job = job_file(medic, "print('sending', secret)\ninput()\nprint('API_TOKEN=' + secret)\ninput()")
    run = medic.start([*job, SECRET], stdin=subprocess.PIPE)
    log = run.record / "output.log"
    wait_for(lambda: log.exists() and SECRET in log.read_text(), "the first line")
    run.process.stdin.write(b"\n")
    run.process.stdin.flush()
    wait_for(lambda: log.read_text() == "sending ***\nAPI_TOKEN=***\n", "the log to be masked")
    result = run.finish(b"\n")
    result.expect_silence()
    assert SECRET not in stored(result.record)


def test_a_report_masks_what_an_older_record_holds(medic):
    record = medic.run(python("print('first'); print('second'); 1 / 0")).record
    log = record / "output.log"
    log.write_text(log.read_text().replace("first", SECRET).replace("second", f"+ mysql -p{SECRET} db"))
    page = medic.call("report", record, "--html", "-").stdout
    assert ("mysql -p***" in page, SECRET in page) == (True, False)


def test_explain_masks_the_secrets_of_its_own_environment(medic):
    medic.file("a.log", f'Traceback (most recent call last):\n  File "a.py", line 1\nValueError: {SECRET}\n')
    said = medic.call("explain", "a.log", env={"MY_API_KEY": SECRET}).stdout
    assert ("ValueError: ***" in said, SECRET in said) == (True, False)


def test_stacks_masks_commands_and_paths(medic):
    code = "import os\nprint(flush=True)\nexec(compile('input()', os.environ['A_TOKEN'], 'exec'))"
    medic.env["A_TOKEN"] = SECRET
    job = medic.spawn([PYTHON, "-c", code, "-u", "bob:other9Secret"], stdin=subprocess.PIPE)
    del medic.env["A_TOKEN"]

    def listing():
        said = medic.call("stacks", "--json", job.pid).stdout
        files = [frame["file"] for stack in json.loads(said)["stacks"] for frame in stack["frames"]]
        return said if {"***", SECRET} & set(files) else None

    said = wait_for(listing, "the frame")
    assert (SECRET in said, "other9Secret" in said, "bob:***" in said) == (False, False, True)


def test_a_failed_notification_does_not_print_its_webhook(medic):
    hook = f"https://chat.invalid/send?access_token={SECRET}"
    result = medic.run(["true"], flags=["--notify", 'echo "no route to $HOOK"; exit 7'], env={"HOOK": hook})
    assert b"access_token=***" in result.err
