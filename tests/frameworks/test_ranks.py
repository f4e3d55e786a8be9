"""Real ranks over Gloo on one machine: which of them is to blame."""

import shutil

import pytest
from test_frameworks import SLOW, program

KILL = ["--on-stall", "kill"]


def ranks(launcher, twist):
    python, script, *arguments = program("torch_ranks.py", f"{launcher} {twist}")
    if launcher == "mpi" and not shutil.which("mpirun"):
        pytest.skip("Open MPI is not installed")
    start = {
        "torchrun": [python, "-m", "torch.distributed.run", "--nproc-per-node=3", "--local-addr=127.0.0.1"]
        + ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"],
        "mpi": [
            "mpirun",
            "--allow-run-as-root",
            "--oversubscribe",
            "--mca",
            "oob_tcp_if_include",
            "lo",
            "--host",
            "localhost:3",
            "-n",
            "3",
            python,
        ],
        "spawn": [python],
    }
    return [*start[launcher], script, *arguments]


@pytest.mark.parametrize("launcher", ["torchrun", "spawn"])
def test_the_rank_that_skipped_a_collective_is_named(medic, launcher):
    run = medic.start(ranks(launcher, "skips"))
    assert run.await_cause() == "hang.collective"
    assert "rank 1" in run.verdict()["summary"]


def test_ranks_in_a_backward_pass_wait_for_one_that_evaluates(medic):
    run = medic.start(ranks("torchrun", "evaluates"))
    assert run.await_cause() == "hang.collective"
    assert "evaluate_alone" in run.verdict()["fixes"][0]["text"]


@pytest.mark.parametrize("launcher", ["torchrun", "spawn", "mpi"])
def test_the_rank_that_raised_is_named(medic, launcher):
    medic.run(ranks(launcher, "raises"), timeout=SLOW).expect("crash.exception", "rank 1", "ferret")


def test_what_keeps_the_absent_rank_is_the_cause(medic):
    result = medic.run(ranks("torchrun", "deadlocks"), flags=["--stall-after", "8s", *KILL], timeout=SLOW)
    result.expect("hang.deadlock", "rank 1", "take_twice")
    assert "ranks 0, 2" in result.texts("consequences")


@pytest.mark.parametrize("twist", ["works", "sleeps"])
def test_ranks_may_wait_for_one_that_is_saving(medic, twist):
    medic.run(ranks("torchrun", twist), flags=KILL, timeout=SLOW).expect_silence()


def test_paddles_launcher_and_its_log_folder(medic):
    python = program("paddle_workers.py")[0]
    job = medic.file(
        "job.py", "import os, time\ntime.sleep(1)\n{'0': 1}[os.environ['PADDLE_TRAINER_ID']]\ntime.sleep(30)"
    )
    launch = [python, "-m", "paddle.distributed.launch", "--nproc_per_node=2", "--host=127.0.0.1", job]
    assert "rank 1" in medic.run(launch, timeout=SLOW).verdict["summary"]
    medic.read_files("log").expect("crash.exception", "rank 1", "KeyError")
