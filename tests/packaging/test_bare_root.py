"""The wheel in a minimal Debian, and on nothing but the real glibc 2.17."""

import json
import os
import shutil

import numpy as np
import pytest
import soundfile
from installs import NO_MODULE, TOOLCHAIN, Root
from PIL import Image

# zlib and zstd stay, for Debian's own tools; test_wheel.py shows that the wheel does not use them.
BUILD_LIBRARIES = [
    "dw",
    "elf",
    "re2",
    "fmt",
    "jpeg",
    "png",
    "webp",
    "sndfile",
    "pugixml",
    "yaml-cpp",
    "utf8proc",
]
GLIBC = ["ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1"]


@pytest.fixture(scope="module")
def debian(new_debian, unpacked):
    root = new_debian()
    assert [path for name in BUILD_LIBRARIES for path in root.folder.glob(f"usr/lib/*/lib{name}*")] == []
    assert root.shell("command -v python3").returncode != 0
    root.install_wheel(unpacked)
    return root


@pytest.fixture(scope="module")
def old_glibc(unpacked, tmp_path_factory):
    if os.geteuid() != 0:
        pytest.skip("chroot needs root")
    root = Root(tmp_path_factory.mktemp("glibc"))
    for name in "proc", "dev", "tmp", "root", "lib64":
        (root.folder / name).mkdir()
    for name in GLIBC:
        shutil.copy(TOOLCHAIN / "x86_64-conda-linux-gnu/sysroot/lib64" / name, root.folder / "lib64")
    assert "version 2.17" in root.call("/lib64/libc.so.6").stdout
    root.install_wheel(unpacked)
    return root


@pytest.fixture(params=["debian", "old_glibc"])
def root(request):
    return request.getfixturevalue(request.param)


def test_run_passes_on_output_and_status(root):
    done = root.call("jobmedic", "run", "--", "jobmedic", "causes", "host.oom")
    assert (done.returncode, done.stderr, "host.oom" in done.stdout) == (0, "", True)
    assert root.call("jobmedic", "run", "--", "jobmedic", "causes", "no.such").returncode == 2


def test_run_names_a_crash(debian):
    done = debian.call("jobmedic", "run", "--trace", "--", "sh", "-c", "kill -SEGV $$")
    assert (done.returncode, "SIGSEGV" in done.stderr) == (139, True), done.stderr
    assert "SIGSEGV" in debian.call("jobmedic", "explain").stdout


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gb18030"])
def test_explain_reads_a_log(root, encoding):
    (root.folder / "tmp/job.log").write_text("开始训练\nOSError: 打开的文件过多\n", encoding=encoding)
    done = root.call("jobmedic", "explain", "--json", "/tmp/job.log")
    assert json.loads(done.stdout)["cause"] == "host.fd-limit"


def test_explain_reads_a_packed_log(debian):
    (debian.folder / "tmp/packed.log").write_text(NO_MODULE)
    done = debian.shell("gzip /tmp/packed.log && jobmedic explain /tmp/packed.log.gz")
    assert (done.returncode, "torch" in done.stdout) == (1, True)


def test_stacks_unwinds_native_frames(debian):
    done = debian.shell(
        "sleep 60 & until grep -q '(sleep) S' /proc/$!/stat; do sleep 0.01; done; jobmedic stacks --json $!"
    )
    assert done.returncode == 0, done.stderr
    assert "nanosleep" in done.stdout
    assert "__libc_start_main" in done.stdout


@pytest.mark.parametrize("kind", ["jpg", "png", "webp"])
def test_check_data_decodes_images(root, kind):
    folder = root.folder / "tmp" / kind
    for seed, name in enumerate(["kite/a", "kite/b", "boat/c", "boat/torn"]):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng(seed).integers(0, 256, (48, 80, 3), np.uint8)
        Image.fromarray(pixels).save(folder / f"{name}.{kind}")
    assert root.call("jobmedic", "check", "data", f"/tmp/{kind}").returncode == 0
    os.truncate(folder / f"boat/torn.{kind}", 1000)
    done = root.call("jobmedic", "check", "data", f"/tmp/{kind}")
    assert (done.returncode, f"torn.{kind}" in done.stdout) == (1, True)


@pytest.mark.parametrize("kind", ["wav", "flac", "ogg", "mp3"])
def test_check_data_decodes_sound(root, kind):
    folder = root.folder / "tmp" / kind
    folder.mkdir()
    for seed, name in enumerate(["a", "torn"]):
        noise = np.random.default_rng(seed).uniform(-0.5, 0.5, 16000)
        soundfile.write(folder / f"{name}.{kind}", noise, 16000)
    (folder / "train.txt").write_text(f"a.{kind}\tleft\ntorn.{kind}\tright\n")
    assert root.call("jobmedic", "check", "data", f"/tmp/{kind}").returncode == 0
    os.truncate(folder / f"torn.{kind}", 20)
    done = root.call("jobmedic", "check", "data", f"/tmp/{kind}")
    assert (done.returncode, f"torn.{kind}" in done.stdout) == (1, True)


def test_heal_reaches_a_flag_inside_a_shell_script(debian):
    (debian.folder / "tmp/train.pl").write_text(
        "select undef, undef, undef, 0.5;\n"
        'die "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB (GPU 0; 8.00 GiB total capacity; "'
        '. "7.00 GiB already allocated; 0.50 GiB free; 7.10 GiB reserved in total by PyTorch)\\n"'
        " if $ARGV[1] > 6;\n"
        'print "done @ARGV\\n";\n'
    )
    (debian.folder / "tmp/train.sh").write_text("set -e\nperl train.pl --batch_size 12\necho after\n")
    done = debian.shell("cd /tmp && jobmedic run --heal -- sh train.sh")
    assert (done.returncode, done.stdout) == (0, "done --batch_size 6\nafter\n"), done.stderr
