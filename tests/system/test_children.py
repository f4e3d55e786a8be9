"""Every subprocess begins as a fork. Only one that stays so is a worker."""

import pytest

from support.harness import python
from support.seen import with_waiters

START_MANY = """
    import os, subprocess, sys, time
    def by_hand(name):
        if os.fork() == 0:
            try:
                os.execvp(name, [name])
            finally:
                os._exit(127)
        os.wait()
    start = {
        "vfork": lambda name: subprocess.run([name]),
        "fork": lambda name: subprocess.run([name], preexec_fn=os.getpid),
        "posix_spawn": lambda name: os.waitpid(os.posix_spawnp(name, [name], os.environ), 0),
        "by hand": by_hand,
    }[sys.argv[1]]
    for name in ["no-such-program", "false"] * 150:
        try:
            start(name)
        except FileNotFoundError:
            pass
"""


def roles_of_children(result):
    latest = {event["id"]: event["role"] for event in result.events("process")}
    return [role for number, role in latest.items() if number != 1]


@pytest.mark.parametrize("way", ["vfork", "fork", "posix_spawn", "by hand"])
def test_children_that_fail_at_once_are_no_workers(medic, way):
    result = medic.run(python(START_MANY, way))
    result.expect_silence()
    assert "worker" not in roles_of_children(result)


def test_a_failed_exec_that_was_seen_as_a_fork_is_not_blamed(medic):
    job = """
    import subprocess, sys
    try:
        subprocess.run(["no-such-program"], preexec_fn=lambda: until_recorded('"worker"'))
    except FileNotFoundError:
        sys.exit(255)
    """
    result = medic.run(python(with_waiters(job)))
    assert (result.cause, roles_of_children(result)) == ("unknown", ["helper"])


@pytest.mark.parametrize("work", ["time.sleep(0.7)", "while time.process_time() < 0.7: pass"])
def test_a_fork_that_sleeps_or_computes_before_it_fails_is_a_worker(medic, work):
    job = f"""
    import os, time
    if os.fork() == 0:
        until_seen()
        {work}
        os._exit(3)
    os.wait()
    """
    assert roles_of_children(medic.run(python(with_waiters(job)))) == ["worker"]


def test_a_worker_that_fails_at_once_and_is_left_unreaped_is_still_a_worker(medic):
    job = """
    import multiprocessing, os
    multiprocessing.get_context("fork").Process(target=os._exit, args=(3,)).start()
    until_recorded('"exit"')
    """
    assert roles_of_children(medic.run(python(with_waiters(job)))) == ["worker"]
