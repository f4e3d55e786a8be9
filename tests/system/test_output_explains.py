"""A job that catches its error, prints it and exits is judged by those lines, as its log would be."""

import pytest

from support.harness import python

CLEAN_UP = "for part in 'loader', 'model', 'logger', 'cache', 'devices': print('closing the', part)"
TRAINING = "for step in range(12): print('step', step, 'loss', 1 / (step + 1)); time.sleep(0.05)"


def job(*lines):
    return python("\n".join(["import sys, time", *lines]))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("_pickle.UnpicklingError: pickle data was truncated", "checkpoint.corrupt"),
        (
            "ImportError: libGL.so.1: cannot open shared object file: No such file or directory",
            "env.missing-library",
        ),
    ],
)
def test_an_error_some_lines_before_a_bare_exit(medic, line, cause):
    result = medic.run(job(f"print({line!r})", CLEAN_UP, "sys.exit(1)"))
    result.expect(cause, line)
    assert result.verdict["certainty"] != "confirmed"


def test_an_error_that_training_followed_explains_no_later_exit(medic):
    error = "print('_pickle.UnpicklingError: pickle data was truncated')"
    medic.run(job(error, TRAINING, "sys.exit(3)")).expect("unknown", "status 3")


def test_an_error_in_a_job_that_succeeds_is_no_fault(medic):
    medic.run(job("print('_pickle.UnpicklingError: pickle data was truncated')", CLEAN_UP)).expect_silence()


def test_a_bar_on_the_way_out_is_no_recovery(medic):
    error = "time.sleep(0.5); print('OSError: [Errno 28] No space left on device'); time.sleep(0.5)"
    bar = "for n in range(1, 21): print(f'Uploading: {5 * n}%|##| {n}/20 [00:01<00:00]'); time.sleep(0.05)"
    medic.run(job(TRAINING, error, bar, "sys.exit(1)")).expect("host.disk-full")
