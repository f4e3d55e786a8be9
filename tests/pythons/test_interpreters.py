"""Stacks read from outside must equal what each real interpreter says of itself."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.harness import BINARY, ROOT, stalling, wait_for
from support.limits import with_mounts

CONDA = sorted(Path(os.environ["PYTHONS"]).glob("3.*/bin/python"))
PYTHON_2 = [
    *Path(os.environ["PYTHONS"]).glob("2.7/bin/python"),
    *Path.home().glob(".pyenv/versions/2.7*/bin/python"),
]
OTHERS = [Path("/usr/bin/python3"), *Path.home().glob(".pyenv/versions/3.*/bin/python")]
OTHERS += Path.home().glob(".local/share/uv/python/cpython-3.*/bin/python3")
every_python = pytest.mark.parametrize(
    "python", CONDA + sorted(OTHERS), ids=lambda path: "-".join(path.parts[-4:-2])
)
SUBJECT = ROOT / "tests/jobs/subject.py"


def start(medic, command):
    process = medic.spawn(command)
    said = json.loads(process.stdout.readline())
    wait_for(lambda: len(os.listdir(f"/proc/{said['pid']}/task")) == 2, "the reporter to end")
    return said["pid"], sorted(said["stacks"])


def stacks_of(pid, *flags, prefix=(BINARY,)):
    found = json.loads(subprocess.check_output([*prefix, "stacks", "--json", *flags, str(pid)]))
    assert found["gaps"] == []
    return [group["frames"] for group in found["stacks"]]


def python_part(stacks):
    return sorted(
        [[f["function"], f["file"], f["line"]] for f in frames if not f["module"]] for frames in stacks
    )


@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
def test_every_supported_version_is_here():
    assert {f"3.{minor}" for minor in range(6, 16)} | {"3.13t", "3.14t"} <= {path.parts[-3] for path in CONDA}


@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
def test_the_committed_layouts_are_those_of_the_headers():
    generated = subprocess.check_output(
        ["python3", ROOT / "scripts/python_layouts.py", PYTHON_2[0], *CONDA], text=True
    )
    assert generated == (ROOT / "src/stacks/python/python_layouts.inc").read_text()


@every_python
@pytest.mark.parametrize("mode", ["plain", "fork"])
def test_functions_files_and_lines(medic, python, mode):
    pid, expected = start(medic, [python, SUBJECT, mode])
    assert python_part(stacks_of(pid, "--python")) == expected
    interleaved = stacks_of(pid)
    assert python_part(interleaved) == expected
    assert all("libc" in frames[0]["module"] for frames in interleaved)


@every_python
def test_a_running_thread(medic, python):
    pid, _ = start(medic, [python, SUBJECT, "spin"])
    for _ in range(20):
        ends = [[name for name, _, _ in frames[-4:]] for frames in python_part(stacks_of(pid, "--python"))]
        assert sorted(ends) == [["main", "<module>"], ["spin", "run", "_bootstrap_inner", "_bootstrap"]]


@every_python
def test_as_an_unprivileged_user(unprivileged, python):
    medic, options = unprivileged
    # The interpreter may lie where that user cannot go, so a namespace of its own has it elsewhere.
    home = medic.folder / "python"
    home.mkdir()
    mount = with_mounts(f"mount --bind {python.parents[1]} {home}")
    command = [*mount, *options["under"], "env", f"LD_LIBRARY_PATH={home}/lib", home / "bin" / python.name]
    pid, expected = start(medic, [*command, shutil.copy(SUBJECT, medic.folder)])
    assert python_part(stacks_of(pid, prefix=[*options["under"], options["binary"]])) == expected


@pytest.mark.parametrize("python", CONDA, ids=lambda path: path.parts[-3])
def test_stripped_and_renamed(medic, python):
    copy = medic.folder / "bin/trainer"
    copy.parent.mkdir()
    (medic.folder / "lib").symlink_to(python.parents[1] / "lib")
    subprocess.run(["strip", "--strip-all", "-o", copy, python], check=True, capture_output=True)
    pid, expected = start(medic, [copy, SUBJECT])
    assert python_part(stacks_of(pid)) == expected
    copy.unlink()  # as by an upgrade
    assert python_part(stacks_of(pid)) == expected


@every_python
def test_a_lock_inherited_over_fork(medic, python):
    result = medic.run([python, *stalling("lock_over_fork")[1:]], flags=["--on-stall", "kill"])
    result.expect("hang.deadlock", "tokenise (stalls.py:", "forked")


@pytest.mark.parametrize("python", PYTHON_2, ids=lambda path: "-".join(path.parts[-4:-2]))
def test_python_2(medic, python):
    code = (
        "import time\ndef read(wait):\n    x = 1"
        + "\n" * 200
        + "    print 'here'; wait(600)\nread(time.sleep)\n"
    )
    process = medic.spawn([python, "-u", script := medic.file("train.py", code)])
    process.stdout.readline()
    assert python_part(stacks_of(process.pid)) == [[["read", script, 203], ["<module>", script, 204]]]
