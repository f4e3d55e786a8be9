"""The kernel, on a real Jupyter server."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from notebooks.jupyter import Notebook, Server, jupyter_env
from support.harness import state_of, wait_for

CRASH = """import ctypes, resource
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
def peek():
    ctypes.string_at(0)"""
SLEEP = "import time\nprint('busy', flush=True)\ntime.sleep(600)"
PID = "import os; print(os.getpid())"


def install(medic, *flags):
    return medic.call("kernel", "install", "--python", sys.executable, *flags, env=jupyter_env(medic))


@pytest.fixture
def server(medic):
    assert install(medic).returncode == 0
    return Server(medic)


def groups(medic):
    return json.loads(medic.call("list", "--json").stdout)["groups"]


def test_a_crash_is_shown_under_its_cell_with_the_line(medic, server):
    notebook = Notebook(server)
    notebook.run(CRASH)
    # An earlier interrupt is not what ended it, and a forked child must not keep the verdict away.
    assert "KeyboardInterrupt" in notebook.interrupt(notebook.begin_long(SLEEP))
    notebook.run(
        "import multiprocessing as m\nm.get_context('fork').Process(target=time.sleep, args=(600,)).start()"
    )
    shown = notebook.die_of("\nx = 1\npeek()  # HF_TOKEN=abcdef0123456789")
    for words in ("cell In[4], line 3", "peek()", "In[1]:4", "ctypes.string_at(0)", "[crash.segfault"):
        assert words in shown
    assert [words for words in ("abcdef0123456789", "jobmedic run") if words in shown] == []

    (record,) = [group["runs"][0]["record"] for group in groups(medic) if group["cause"] == "crash.segfault"]
    verdict = medic.explain(record)
    assert verdict == json.loads((Path(record) / "verdict.json").read_text())
    assert "peek (In[1]:4)" in json.dumps(verdict)
    notebook.reconnect()
    assert notebook.run("print(6 * 7)") == "42\n"


@pytest.mark.parametrize("magic", ["%%time", "%%capture"])
def test_a_line_below_a_magic_is_found(server, magic):
    notebook = Notebook(server)
    notebook.run(CRASH)
    assert "cell In[2], line 3" in notebook.die_of(f"{magic}\nx = 1\npeek()\ny = 2")


def test_trace_adds_the_fault_address(medic, server):
    install(medic, "--trace", "--name", "traced")
    notebook = Notebook(server, "traced")
    notebook.run(CRASH)
    shown = notebook.die_of("peek()")
    assert ("cell In[2], line 1" in shown, "0x0" in shown) == (True, True), shown


def test_a_kill_for_memory_is_shown_under_its_cell(medic, server, memory_group):
    group = memory_group(300)
    spec = medic.folder / "jupyter_data_dir/kernels/jobmedic/kernel.json"
    kernel = json.loads(spec.read_text())
    spec.write_text(json.dumps(kernel | {"argv": group.enter + kernel["argv"]}))
    notebook = Notebook(server)
    notebook.run("import time")
    shown = notebook.die_of("kept = []\nwhile True: kept.append(b'1' * (4 << 20)); time.sleep(0.02)")
    for words in ("cell In[2]", "line 2", "kept.append", "[host.oom", "300 MiB"):
        assert words in shown
    assert "--heal" not in shown


def test_a_death_between_cells_is_shown_under_the_next(server):
    notebook = Notebook(server)
    os.kill(int(notebook.run(PID)), signal.SIGKILL)
    notebook.await_state("restarting")
    notebook.reconnect()
    shown = notebook.run("print('next')")
    assert ("no cell was running" in shown, "SIGKILL" in shown, "next" in shown) == (True, True, True), shown
    assert notebook.run("print('later')") == "later\n"


def test_ordinary_use_brings_no_verdict(medic, server):
    notebook = Notebook(server)
    assert notebook.run("{}['best']") == "KeyError"
    assert (
        notebook.run("import os; print([name for name in os.environ if 'JOBMEDIC_KERNEL' in name])") == "[]\n"
    )
    notebook.run(
        "import subprocess, sys\nsubprocess.run([sys.executable, '-c', 'import time; time.sleep(1); 1 / 0'])"
    )
    assert "KeyboardInterrupt" in notebook.interrupt(notebook.begin_long(SLEEP))
    child = notebook.begin_long("import os\nprint(os.system('echo busy; exec sleep 600'))")
    assert notebook.interrupt(child).split() == ["busy", str(signal.SIGINT.value)]
    assert medic.call("wait", "--timeout", "10s").returncode == 124

    notebook.begin_long(SLEEP)
    server.call("POST", notebook.path + "/restart")
    notebook.reconnect()
    pid = int(notebook.run(PID))
    server.call("DELETE", notebook.path)
    assert state_of(pid) == ""
    assert [(group["cause"], group["count"]) for group in groups(medic)] == [("none", 2)]
    assert "jobmedic:" not in server.log.read_text() + json.dumps(notebook.received)


def test_a_restart_by_force_brings_no_verdict(server):
    notebook = Notebook(server)
    notebook.begin_long("import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n" + SLEEP)
    server.call("POST", notebook.path + "/restart")
    notebook.reconnect()
    assert notebook.run("print('fresh')") == "fresh\n"
    assert "jobmedic:" not in server.log.read_text() + json.dumps(notebook.received)


def test_the_kernel_ends_with_its_server(server):
    pid = int(Notebook(server).run(PID))
    server.process.kill()
    wait_for(lambda: state_of(pid) == "", "the kernel to end")
    assert "jobmedic:" not in server.log.read_text()


def test_without_a_place_for_its_record_the_kernel_still_runs(medic):
    install(medic)
    medic.file("state", "a file where the folder should be")
    server = Server(medic)
    assert Notebook(server).run("print(6 * 7)") == "42\n"
    assert "runs unwatched" in server.log.read_text()


def test_installing_again_replaces_only_our_own_kernel(medic):
    folder = Path(json.loads(install(medic, "--json", "--prefix", "env").stdout)["folder"])
    assert folder == medic.folder / "env/share/jupyter/kernels/jobmedic"
    assert install(medic, "--prefix", "env", "--display-name", "训练").returncode == 0
    assert json.loads((folder / "kernel.json").read_text())["display_name"] == "训练"
    (folder / "kernel.json").write_text("{}")
    done = install(medic, "--prefix", "env")
    assert (done.returncode, "another --name" in done.stderr) == (2, True)
    assert (folder / "kernel.json").read_text() == "{}"


@pytest.mark.parametrize(
    ("words", "error"),
    [
        (["install", "--name", "../up"], "--name takes"),
        (["install", "--python", "no-such-python"], "not found"),
        (["install", "--python", "true"], "a Python 3 that runs"),
        (["install", "--python", "bare/bin/python"], "pip install ipykernel"),
        (["start", "--", "true"], "Jupyter runs this"),
    ],
)
def test_bad_input_is_an_error(medic, words, error):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", medic.folder / "bare"], check=True)
    done = medic.call("kernel", *words, env=jupyter_env(medic))
    assert (done.returncode, error in done.stderr) == (2, True), done.stderr
