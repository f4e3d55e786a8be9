"""What is in the wheel, and that installing it puts nothing between the user and the job."""

import json
import os
import re
import signal
import sys
import zipfile

import pytest
from installs import NO_MODULE, TOOLCHAIN, VERSION, call, expect_working, make_venv, output_of

from support.harness import ROOT

LICENCES = f"jobmedic-{VERSION}.dist-info/licenses"


def rows_of(markdown):
    return [line.strip("| ").split(" | ") for line in markdown.splitlines() if line.startswith("|")][2:]


def listed_packages(unpacked):
    rows = rows_of((unpacked / LICENCES / "THIRD-PARTY.md").read_text())
    return {name: (licence, files.split(", ")) for name, _, licence, files in rows}


def test_auditwheel_agrees_with_its_name(wheel):
    assert wheel.name == f"jobmedic-{VERSION}-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl"
    report = json.loads(output_of(TOOLCHAIN / "bin/auditwheel", "show", "--json", wheel))
    assert (report["overall_tag"], report["external_libs"]) == ("manylinux_2_17_x86_64", {})


def test_it_holds_no_python_and_no_test_program(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if "/licenses/" not in name and not name.endswith("/")]
    assert [name for name in names if name.endswith((".py", ".pth", "entry_points.txt"))] == []
    assert {name.split("/")[-1] for name in names if "/scripts/" in name} == {"jobmedic", "jobmedic-data"}


def test_pip_installs_and_removes_it(wheel, tmp_path):
    venv = make_venv(tmp_path / "a venv")
    output_of(venv / "bin/pip", "install", "--no-index", wheel)
    expect_working(venv, tmp_path)
    output_of(venv / "bin/pip", "uninstall", "--yes", "jobmedic")
    assert [path for path in venv.rglob("*") if "jobmedic" in str(path.relative_to(venv))] == []


def test_it_works_through_a_link_as_pipx_makes(unpacked, tmp_path):
    (tmp_path / "jobmedic").symlink_to(unpacked / "bin/jobmedic")
    assert "--format" in output_of(tmp_path / "jobmedic", "check", "data", "--help")


@pytest.mark.parametrize("name", ["jobmedic", "jobmedic-data"])
def test_only_glibc_comes_from_the_system(unpacked, tmp_path, name):
    for library in (unpacked / "libexec/jobmedic").iterdir():
        (tmp_path / library.name).write_text("another version, on the job's LD_LIBRARY_PATH")
    listing = output_of("ldd", unpacked / "bin" / name, env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)})
    found = re.findall(r"(\S+)\.so\S* => (.*)", listing)
    outside = {library for library, path in found if str(unpacked) not in path}
    assert {"libc"} <= outside <= {"libc", "libdl", "libm", "libpthread", "librt", "libutil"}


def test_the_embedded_library_needs_only_glibc_2_17(unpacked):
    preload = ROOT / "build-wheel/libpreload.so"
    assert preload.read_bytes() in (unpacked / "bin/jobmedic").read_bytes()
    headers = output_of("objdump", "-p", preload)
    needs = set(re.findall(r"(NEEDED|RPATH|RUNPATH) +(\S+)", headers))
    assert needs - {("NEEDED", "libdl.so.2")} == {("NEEDED", "libc.so.6")}
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers))) <= 17


@pytest.mark.parametrize("ignored", [[], [signal.SIGPIPE, signal.SIGHUP]])
@pytest.mark.parametrize("job", ["grep ^Sig[IB] /proc/self/status", "env", "ls /proc/self/fd"])
def test_the_job_inherits_what_it_would_without_jobmedic(unpacked, tmp_path, job, ignored):
    def inherited(*under):
        with open(os.devnull) as extra:
            return output_of(
                *under,
                *job.split(),
                env={"PATH": os.defpath, "LANG": "C", "XDG_STATE_HOME": str(tmp_path)},
                pass_fds=[extra.fileno()],
                preexec_fn=lambda: [signal.signal(number, signal.SIG_IGN) for number in ignored],
            )

    assert inherited(unpacked / "bin/jobmedic", "run", "--no-capture", "--") == inherited()


def test_a_preloaded_libstdcxx_does_not_disturb_it(unpacked):
    env = os.environ | {"LD_PRELOAD": "libstdc++.so.6"}
    done = call(unpacked / "bin/jobmedic", "explain", "-", input=NO_MODULE, env=env)
    assert (done.returncode, done.stderr, "torch" in done.stdout) == (1, "", True)
    refused = call(unpacked / "bin/jobmedic", "explain", "--no-such-flag", env=env)
    assert (refused.returncode, refused.stderr.startswith("jobmedic: ")) == (2, True)


def test_every_library_comes_with_its_licence(unpacked):
    packages = listed_packages(unpacked)
    listed = {file for _, files in packages.values() for file in files} - {"compiled in"}
    assert listed == {path.name for path in (unpacked / "libexec/jobmedic").iterdir()}
    for name, (licence, files) in packages.items():
        folder = unpacked / LICENCES / name
        texts = " ".join(path.read_text(errors="replace") for path in folder.iterdir() if path.is_file())
        assert re.search("warrant(y|ies)", texts, re.IGNORECASE), name
        if "LGPL" in licence:
            assert files != ["compiled in"]
            assert any("sha256" in path.read_text() for path in folder.glob("recipe/*.yaml")), name


def test_the_manual_lists_the_same_licences(unpacked):
    rows = rows_of((ROOT / "docs/install.md").read_text().split("## Licences")[1])
    documented = {name: licence for licence, names, _ in rows for name in names.split(", ")}
    assert documented == {name: licence for name, (licence, _) in listed_packages(unpacked).items()}


@pytest.mark.parametrize("suite", ["logs", "data"])
def test_its_other_versions_of_libraries_pass_the_suite(unpacked, tmp_path, suite):
    """RE2, iconv, the parsers and the codecs all differ from the system's."""
    env = os.environ | {"JOBMEDIC_BUILD": str(unpacked / "bin")}
    words = ["-m", "pytest", "-p", "no:cacheprovider", "--basetemp", tmp_path / "suite", f"tests/{suite}"]
    assert " passed" in output_of(sys.executable, *words, env=env, cwd=ROOT)
