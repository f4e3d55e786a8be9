"""A failure that the job's own script deals with is a warning; one that it hides is the verdict."""

import pytest

from support.harness import PYTHON, line, trainer

RAISES = trainer("--fate raise")
FAILS = line(RAISES)


@pytest.mark.parametrize(
    "script",
    [
        f"{FAILS} || echo failed",
        f"if ! {line(trainer('--fate null'))}; then echo failed; fi",
        f"{FAILS}\nif [ $? -ne 0 ]; then echo failed; fi",
        f"(cd /; {FAILS} && true) >log || true",
        f"cd /\ntimeout 50 {FAILS} || echo failed",
        "bash inner.sh || echo failed",
    ],
)
@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_a_script_handles_it(medic, script, shell):
    medic.file("inner.sh", f"set -e\n{FAILS}\necho trained\n")
    result = medic.run(medic.script(script, "echo done", shell=shell), flags=["--strict"])
    result.expect("none")
    assert (result.status, "trainer.py" in result.texts("warnings")) == (0, True)


@pytest.mark.parametrize(
    "script",
    [
        f"mkdir out || true\n{FAILS}\necho $?",
        f"{FAILS} | tee log || echo failed",
        f"{line(trainer('--steps 3'))} || echo failed\n{FAILS}",
        "bash inner.sh",
    ],
)
def test_a_script_hides_it(medic, script):
    medic.file("inner.sh", f"{FAILS} || exit 1\n")
    medic.run(medic.script(script, "echo done")).expect("crash.exception", "KeyError")


@pytest.mark.parametrize(
    "code",
    [
        f"try:\n    subprocess.run({RAISES}, check=True)\nexcept Exception:\n    print('failed')",
        f"command = {RAISES}\ndone = subprocess.run(command)\nprint('failed' if done.returncode else 'ok')",
    ],
)
def test_a_driver_handles_it(medic, code):
    result = medic.run([PYTHON, medic.file("driver.py", "import subprocess\n" + code)])
    result.expect("none")
    assert "KeyError" in result.texts("warnings")


def test_the_fallback_is_blamed_when_it_fails_too(medic):
    script = medic.script(
        f"{line(trainer('--fate null'))} || {line(trainer('--fate raise --at 1 --pause 0.3'))}"
    )
    medic.run(script).expect("crash.exception", "KeyError")
