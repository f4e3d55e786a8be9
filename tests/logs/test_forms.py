"""However a log reaches us, the verdict is the same; and what is no log is refused clearly."""

import gzip
import html
import json
import lzma
import os
import random
import re
import subprocess
import textwrap

import pytest

from support.harness import BINARY

LOG = """\
开始训练
epoch 1 step 10 loss 0.91
Traceback (most recent call last):
  File "train.py", line 40, in <module>
    main()
  File "train.py", line 31, in save
    raise KeyError("CUDA out of memory")
OSError: [Errno 28] 设备上没有空间: 'out/last.pt'
"""
BUG = LOG.replace("OSError: [Errno 28] 设备上没有空间: 'out/last.pt'", "KeyError: 'label'")


def prefixed(prefix):
    return lambda text: re.sub(r"(?m)^(?=.)", prefix, text).encode()


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


def coloured(text):
    return re.sub(r"(?m)^(.+)$", "\x1b[1;31m\\1\x1b[0m", text)


def docker(text, **style):
    entries = ({"log": line, "stream": "stderr"} for line in text.splitlines(keepends=True))
    return "".join(json.dumps(entry, **style) + "\n" for entry in entries).encode()


SAME_LINES = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "utf-16 of Windows without a mark": lambda text: text.encode("utf-16-le"),
    "gb18030": lambda text: text.encode("gb18030"),
    "stray bytes": lambda text: b"caf\xe9 \xff " + text.encode(),
    "a hole": lambda text: b"\0" * 300_000 + text.encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "two gzips": lambda text: gzip.compress(text[:50].encode()) + gzip.compress(text[50:].encode()),
    "zstd of utf-16": lambda text: zstd(text.encode("utf-16")),
    "colour": lambda text: coloured(text).encode(),
    "no indents": lambda text: re.sub(r"(?m)^ +", "", text).encode(),
    "curled quotes": lambda text: re.sub(r'"(.*?)"', r"“\1”", text).encode(),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "html": lambda text: html.escape(text).encode(),
    "docker json": lambda text: docker(text, ensure_ascii=False, separators=(",", ":")),
    "docker json, written again": docker,
    "docker json of a terminal": lambda text: docker(coloured(text).replace("\n", "\r\n")),
    "docker json, cut off": lambda text: docker(text)[:-6],
    "rank": prefixed("[default1]:[rank1]: "),
    "mpirun": prefixed("[1,3]<stderr>:"),
    "srun": prefixed(" 3: "),
    "ray": prefixed("\x1b[36m(Trainer pid=77, ip=192.0.2.1)\x1b[0m "),
    "kubectl": prefixed("[pod/a-0/main] 2025-01-02T03:04:05.678Z "),
    "compose": prefixed("web_1    | "),
    "logger": prefixed("ERROR 01-02 03:04:05 [core.py:50] "),
    "quoted": prefixed("> "),
}
OTHER_LINES = {
    "flattened": lambda text: " ".join(text.split()).encode(),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "markdown": lambda text: f"It fails:\n\n```text\n{text}```\nAny idea?\n".encode(),
    "escaped": lambda text: json.dumps({"level": "error", "trace": text + "\n"}, ensure_ascii=False).encode(),
}


@pytest.mark.parametrize("form", SAME_LINES | OTHER_LINES)
def test_the_form_changes_nothing(medic, form):
    dress = (SAME_LINES | OTHER_LINES)[form]
    full = medic.read(dress(LOG))
    full.expect("host.disk-full", "设备上没有空间", "save (train.py:31)")
    assert full.cited_lines()[0] == 8 or form in OTHER_LINES
    medic.read(dress(BUG)).expect("crash.exception", "KeyError: 'label'", "save (train.py:31)")
    medic.read(dress("开始训练\nepoch 1 step 10 loss 0.91\n")).expect("none")


def test_an_error_glued_to_a_bar_is_on_the_bars_line(medic):
    bars = "".join(f"\r {n}%|##  | {n}/100 [00:0{n}<01:00,  2.1it/s]" for n in range(9))
    verdict = medic.read(f"start\n{bars}Killed\n".encode())
    verdict.expect("host.oom", certainty="likely")
    assert verdict.cited_lines()[0] == 2


@pytest.mark.parametrize("width", [41, 50, 64, 80, 132])
def test_a_wrapped_message_keeps_its_figures(medic, width):
    message = (
        "2025-01-02 03:04:05 E RuntimeError: CUDA out of memory. Tried to allocate 64.00 MiB (GPU 0; "
        "23.70 GiB total capacity; 1.10 GiB already allocated; 20.00 MiB free; 1.20 GiB reserved in total by PyTorch)"
    )
    broken = "\n".join(message[at : at + width] for at in range(0, len(message), width))
    for text in (broken, textwrap.fill(message, width)):
        medic.read(text).expect("gpu.oom-other-process", "21.7 GiB")


def notebook(*outputs):
    source = ["raise RuntimeError('CUDA out of memory')"]
    return {"cells": [{"cell_type": "code", "source": source, "outputs": list(outputs)}], "nbformat": 4}


@pytest.mark.parametrize("indent", [1, None])
def test_of_a_notebook_only_the_output_counts(medic, indent):
    printed = {"output_type": "stream", "text": ["step 1 loss 0.5\n"]}
    picture = {"output_type": "display_data", "data": {"image/png": "QUJD" * 300_000}}
    error = {
        "output_type": "error",
        "traceback": [
            "\x1b[31mKeyError\x1b[0m        Traceback (most recent call last)",
            "Cell \x1b[32mIn[4], line 2\x1b[0m\n      1 import a\n----> 2 a.fit()",
            "File ~/a.py:7, in fit()\n      6 # no space left on device\n----> 7 row['x']",
            "\x1b[31mKeyError\x1b[0m: 'x'",
        ],
    }
    medic.read(json.dumps(notebook(printed, picture), indent=indent), name="a.ipynb").expect("none")
    text = json.dumps(notebook(printed, picture, error), indent=indent)
    verdict = medic.read(text, name="a.ipynb")
    verdict.expect("crash.exception", "fit (a.py:7)")
    assert "'x'" in text.split("\n")[verdict.cited_lines()[0] - 1]


def test_an_error_amid_an_endless_line_is_found_in_bounded_memory(medic, plain_build):
    (medic.folder / "a.log").write_bytes(b"x1 " * 10**7 + b"OSError: Too many open files " + b"y" * 10**7)
    capped = ["prlimit", f"--data={40 << 20}", BINARY, "explain", medic.folder / "a.log"]
    done = subprocess.run(capped, capture_output=True, text=True, check=False)
    assert (done.returncode, "host.fd-limit" in done.stdout, "Too many open" in done.stdout) == (
        1,
        True,
        True,
    )


def test_standard_input_and_a_named_pipe(medic):
    assert "host.disk-full" in medic.call("explain", "-", input=LOG).stdout
    os.mkfifo(medic.folder / "pipe")
    with subprocess.Popen(["sh", "-c", 'printf %s "$1" >pipe', "sh", LOG], cwd=medic.folder):
        assert medic.explain("pipe")["cause"] == "host.disk-full"


PEER = "RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [192.0.2.1]:4021\n"


@pytest.mark.parametrize("name", ["log/workerlog.{}", "log/id_x/attempt_0/{}/stderr.log", "log/rank{}.out"])
def test_a_folder_of_ranks_names_the_one_that_failed_by_itself(medic, name):
    for rank, text in {0: PEER, 1: "", 2: BUG, 10: PEER}.items():
        path = medic.folder / name.format(rank)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    (medic.folder / "log/vocab.txt").write_text("Segmentation fault\n")
    (medic.folder / "log/loop").symlink_to(".")
    os.mkfifo(medic.folder / "log/stuck.log")
    verdict = medic.read_files("log")
    verdict.expect("crash.exception", "rank 2")
    assert verdict.verdict["evidence"][0]["source"] == name.format(2)
    assert ("rank 0" in verdict.texts("consequences"), verdict.verdict["gaps"]) == (True, [])
    assert f"({name.format(2)}:8)" in medic.call("explain", "log").stdout


def test_what_can_be_read_of_a_damaged_set_is_used(medic):
    noise = "".join(f"file {random.Random(n).random()}\n" for n in range(50_000))
    for pack in (gzip.compress, zstd):
        cut = medic.read(pack(("OSError: Too many open files\n" + noise).encode())[:-9000], name="a.gz")
        assert "cut short" in cut.texts("gaps")
    (medic.folder / "b.log").write_bytes(random.Random(1).randbytes(9000))
    both = medic.read(LOG, "b.log")
    assert (both.cause, both.texts("gaps")) == ("host.disk-full", "a log: b.log is a binary file, not a log")


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "a.log is empty"),
        (b" \n\n", "a.log is empty"),
        (gzip.compress(b""), "a.log is empty"),
        (b"\x1f\x8b\x08" + b"\xff" * 40, "cannot read a.log"),
        (random.Random(2).randbytes(5000), "a.log is a binary file"),
        (lzma.compress(LOG.encode()), "unpack it first"),
        (json.dumps(notebook()).encode(), "a notebook without output"),
        (b'{"cells": [' + b"[" * 10**6, "not valid JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_log_is_refused(medic, content, complaint):
    (medic.folder / "a.log").write_bytes(content)
    done = medic.call("explain", "a.log")
    assert (done.returncode, done.stdout, complaint in done.stderr) == (2, "", True), done.stderr


def test_a_missing_or_forbidden_file_is_named(medic, unprivileged):
    assert "cannot read nothing.log: No such file" in medic.call("explain", "nothing.log").stderr
    harness, how = unprivileged
    path = harness.file("a.log", LOG)
    os.chmod(path, 0)
    done = subprocess.run(
        [*how["under"], how["binary"], "explain", path], capture_output=True, text=True, check=False
    )
    assert (done.returncode, "Permission denied" in done.stderr) == (2, True)


def test_quotes_hide_secrets_and_cannot_drive_a_terminal(medic):
    token = "hf_" + "a1B2" * 8
    medic.file("a.log", f"a.sh: line 3: 41 Killed python a.py --token {token} \x1b]0;x\a\x9b2J\n")
    said = medic.call("explain", "a.log").stdout
    assert ("host.oom" in said, token in said, "\x1b" in said, "\x9b" in said) == (True, False, False, False)


def test_mangled_logs_never_crash_it(medic):
    chance = random.Random(7)
    pieces = [dress(LOG) for dress in (SAME_LINES | OTHER_LINES).values() if len(dress(LOG)) < 2000]
    pieces += [
        b"loss: nan ",
        b"loss=1e999 step 99999999999999999999/2",
        b"\n#0 0x1 in f () from x\n",
        b"| 9MiB / 0MiB |",
    ]
    for number in range(200):
        parts = (
            piece[chance.randrange(len(piece)) :][: chance.randrange(300)]
            for piece in chance.choices(pieces, k=40)
        )
        (medic.folder / f"{number}.log").write_bytes(b"start\n" * 2000 + b"".join(parts))
    assert len(medic.explain(".")["sources"]) == 200
