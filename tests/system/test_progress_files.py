"""Steps and losses that a job writes only to files."""

import os
import shutil
import signal

import pytest

from support.harness import PYTHON, ROOT, line, python, wait_for

EVENTS = "events.out.tfevents.1700000000.{host}.{pid}.0"
FILES = ["metrics.csv", "runs/a/b/log.jsonl", "out/train.log", f"runs/first/{EVENTS}"]
NEVER = 10**6


def writing(name, steps=60, nan_from=NEVER, *more):
    return [PYTHON, str(ROOT / "tests/jobs/log_writers.py"), name, str(steps), str(nan_from), *more]


def losses_of(result):
    return list(result.verdict["progress"]["losses"].values())


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_is_open_only_for_a_moment(medic, name):
    healthy = medic.run(writing("first/" + name))
    healthy.expect_silence()
    assert (healthy.verdict["progress"]["step"], losses_of(healthy)) == (60, [pytest.approx(0.5856)])
    result = medic.run(writing("second/" + name, 60, 30))
    result.expect("loss.nan", "step 30", "second/" + name.partition("{")[0])


def test_a_nan_is_told_while_the_job_runs(medic):
    run = medic.start(writing("metrics.csv", NEVER, 30))
    assert run.await_cause() == "loss.nan"
    os.killpg(run.pid, signal.SIGKILL)


def test_an_event_file_in_a_temporary_folder_is_known_by_its_name(medic, tmp_path_factory):
    temporary = tmp_path_factory.mktemp("temporary")
    job = python(f"import os; os.execv({PYTHON!r}, {writing(f'{temporary}/made/{EVENTS}', 60, 30)})")
    medic.run(job, env={"TMPDIR": str(temporary)}).expect("loss.nan", "step 30")


def test_a_file_that_is_held_open_anywhere(medic, tmp_path_factory):
    name = tmp_path_factory.mktemp("elsewhere") / "train.log"
    medic.run(writing(str(name), 200, 150, "held")).expect("loss.nan", "step 150")


@pytest.mark.parametrize("name", ["metrics.csv", "log.jsonl", "train.log"])
def test_what_an_earlier_run_wrote_is_not_this_ones(medic, name):
    medic.spawn(writing(name, 40, 5)).wait()
    result = medic.run(writing(name))
    result.expect_silence()
    assert losses_of(result) == [pytest.approx(0.5856)]


@pytest.mark.parametrize("name", ["other/metrics.csv", "other.log", f"other/{EVENTS}"])
def test_another_jobs_file_in_the_same_folder_is_not_read(medic, name):
    medic.spawn(writing(name, NEVER, 5))
    result = medic.run(python("import time; time.sleep(3)"))
    result.expect_silence()
    assert losses_of(result) == []


def test_a_copy_of_an_old_log_is_not_read(medic, tmp_path_factory):
    old = tmp_path_factory.mktemp("old") / "metrics.csv"
    medic.spawn(writing(str(old), 40, 5)).wait()
    run = medic.start(python("import time; time.sleep(3)"))
    wait_for((run.record / "verdict.json").exists, "the record")
    medic.spawn(["sh", "-c", f"sleep 0.5; {line([shutil.which('cp'), str(old), '.'])}; sleep 9"])
    run.finish().expect_silence()


@pytest.mark.parametrize("copy", ["copy", "copy2"])
def test_the_jobs_own_copy_of_an_old_log_is_not_read(medic, copy):
    medic.spawn(writing("metrics.csv", 40, 5)).wait()
    job = f"import os, shutil, time; time.sleep(0.5); os.mkdir('old'); shutil.{copy}('metrics.csv', 'old')"
    medic.run(python(job)).expect_silence()


def test_a_table_of_samples_is_no_progress(medic):
    job = """
    import time
    for index in range(60):
        with open("results.csv", "a") as file:
            file.write("sample_id,label,loss\\n" * (index == 0))
            file.write(f"{index},cat,{'nan' if index > 9 else 1}\\n")
        time.sleep(0.02)
    """
    medic.run(python(job)).expect_silence()


def test_a_table_that_is_written_anew_each_time(medic):
    job = """
    import time
    for last in range(1, 120):
        extra = ",val_loss" if last > 70 else ""
        rows = [f"{step},{2 / step:.4f}{extra[:1]}" for step in range(1, last + 1)]
        with open("history.csv", "w") as file:
            file.write("\\n".join(["step,loss" + extra, *rows, ""]))
        time.sleep(0.02)
    """
    result = medic.run(python(job))
    result.expect_silence()
    assert (result.verdict["progress"]["step"], result.events("loss")[-1]["count"]) == (119, 119)
