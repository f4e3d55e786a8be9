"""run --inspect takes the variables of an exception as it is raised."""

import pytest

from support.harness import PYTHON
from support.healing import heal

JOB = """
    import concurrent.futures, multiprocessing, pathlib, sys, threading, traceback
    class Scans:
        def __getitem__(self, index):
            path, words, api_token = pathlib.Path("scans") / f"{index}.png", "patient.smith", "a/b.cd"
            return 1 // (index != 37 and index != 5 or not sys.argv[1:])
    def read(index):
        return Scans()[index]
    if __name__ == "__main__":
        try:
            read(5)
        except ZeroDivisionError:
            traceback.format_exc()
        sys.excepthook = lambda *error: sys.__excepthook__(*error)
        if "pool" in sys.argv:
            multiprocessing.get_context("spawn").Pool(1).map(read, range(30, 40))
        if "executor" in sys.argv:
            list(concurrent.futures.ProcessPoolExecutor(1).map(read, range(30, 40)))
        print(sum(map(read, range(30, 40))))
"""


@pytest.mark.parametrize("where", ["main", "pool", "executor"])
def test_the_sample_is_named(medic, where):
    result = medic.run([PYTHON, medic.file("job.py", JOB), where], flags=["--inspect"])
    result.expect("crash.exception", "path = scans/37.png", "index = 37")
    recorded = (result.record / "events.jsonl").read_text()
    assert "patient" not in recorded
    assert "a/b.cd" not in recorded


def test_it_goes_with_healing(medic):
    heal(medic, [PYTHON, medic.file("job.py", JOB), "main"], "--inspect").expect(
        "crash.exception", "index = 37"
    )


def test_it_is_suggested_when_an_error_in_a_sample_names_no_file(medic):
    medic.run([PYTHON, medic.file("job.py", JOB), "main"]).expect("crash.exception", "--inspect")
    assert "--inspect" not in medic.run([PYTHON, "-c", "1 // 0"]).texts("fixes")


def test_a_job_behaves_as_without_it(medic):
    (medic.folder / "tmp").mkdir()
    job = [PYTHON, medic.file("job.py", JOB)]
    result = medic.run(job, flags=["--inspect"], env={"TMPDIR": str(medic.folder / "tmp")})
    result.expect_silence()
    assert (result.out, result.err, list((medic.folder / "tmp").iterdir())) == (b"10\n", b"", [])
    assert medic.run([*job, "main"], flags=["--inspect"]).err.startswith(
        medic.run([*job, "main"]).err.split(b"jobmedic:")[0]
    )


def test_a_traced_crash_has_its_variables(medic):
    code = "import ctypes\ndef decode(path):\n    ctypes.string_at(16)\ndecode('clips/7.wav')"
    medic.run([PYTHON, medic.file("job.py", code)], flags=["--trace"]).expect(
        "crash.segfault", "path = clips/7.wav"
    )
