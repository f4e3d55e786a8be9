"""Jobs that change their user, and users with a great many groups."""

import os
import pty
import re
import subprocess

import pytest

from support.harness import PYTHON, misbehaving, python, read_until, trainer, wait_for
from support.limits import need_root
from support.seen import journal_of

USER = 61234
DROP_ROOT = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
REOPEN = [*DROP_ROOT, "sh", "-c", "echo out >/dev/stdout && echo err >/dev/stderr"]


def in_groups(count):
    need_root()
    code = "import os, sys; os.setgroups(range(1 << 30, (1 << 30) + {})); os.execv(sys.argv[1], sys.argv[1:])"
    return [PYTHON, "-c", code.format(count)]


def test_a_job_that_drops_root_can_open_its_pipes_by_name(medic):
    need_root()
    result = medic.run(REOPEN)
    assert (result.status, result.out, result.err) == (0, b"out\n", b"err\n")
    assert medic.run(REOPEN, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).status == 0


def test_a_job_that_drops_root_can_open_its_users_terminal_by_name(medic):
    need_root()
    ours, theirs = pty.openpty()
    os.fchown(theirs, USER, -1)
    assert medic.run(REOPEN, stdout=theirs, stderr=theirs).status == 0
    assert read_until(ours, b"err\r\n") == b"out\r\nerr\r\n"


@pytest.mark.parametrize("mode", [0o600, 0o620])
def test_our_terminal_admits_nobody_whom_the_real_one_does_not(medic, mode):
    ours, theirs = pty.openpty()
    os.fchmod(theirs, mode)
    real = os.fstat(theirs)
    medic.run(python("import os; s = os.fstat(1); print(s.st_mode, s.st_uid, s.st_gid)"), stdout=theirs)
    assert list(map(int, read_until(ours, b"\n").split())) == [real.st_mode, real.st_uid, real.st_gid]


@pytest.mark.parametrize("groups", [500, 65536])
def test_memory_is_measured_behind_many_groups(medic, groups):
    run = medic.start(trainer("--hold 40 --steps 2000"), under=in_groups(groups))
    run.job_pid()

    def largest():
        sizes = re.findall(r'"job_memory":(\d+)', journal_of(run))
        return max(map(int, sizes), default=0)

    wait_for(lambda: largest() > 40 << 20, "a sample of its memory")


def test_signal_handlers_are_known_behind_many_groups(medic):
    """Were they not, the fault would be taken for one that a handler may survive."""
    result = medic.run(misbehaving("null"), flags=["--trace"], under=in_groups(65536))
    result.expect("crash.segfault", "model::decode_image", "null pointer")
