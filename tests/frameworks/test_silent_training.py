"""Training that prints nothing shows in the stacks."""

from test_frameworks import SLOW, program

LIMIT = ["--stall-after", "7s", "--on-stall", "kill"]


def test_optimiser_steps_are_progress(medic):
    result = medic.run(program("torch_silent.py", "none"), flags=LIMIT, timeout=SLOW)
    result.expect_silence()
    assert result.status == 0


def test_staying_inside_one_optimiser_step_is_not(medic):
    result = medic.run(program("torch_silent.py", "stuck"), flags=LIMIT, timeout=SLOW)
    result.expect("hang.busy-loop", "dawdle")
    assert result.status == 124
