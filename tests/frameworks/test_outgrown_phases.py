"""Advice follows the phase that ran out of memory. Each job has a small twin that fits the same limit."""

import pytest
from test_frameworks import HERE, SLOW, TORCH, WHEELS


@pytest.mark.parametrize(
    ("python", "phase", "fits", "too_large", "said", "first_fix"),
    [
        (TORCH, "torch_model", 2, 100, "while building the model", "half precision"),
        (WHEELS, "paddle_model", 2, 100, "while building the model", "half precision"),
        (TORCH, "trainer_logits", 64, 4000, "while evaluating", "preprocess_logits_for_metrics"),
        (
            WHEELS,
            "shuffled_images",
            64,
            20000,
            "ran out of memory",
            "change shuffle_buffer from 20000",
        ),
    ],
    ids=["torch_model", "paddle_model", "trainer_logits", "shuffled_images"],
)
def test_the_first_fix_is_of_the_phase(medic, memory_group, python, phase, fits, too_large, said, first_fix):
    def run(size):
        command = [python, str(HERE / "outgrown_phases.py"), phase, str(size), "--batch_size", "8"]
        return medic.run(command, under=memory_group(900).enter, timeout=SLOW)

    run(fits).expect_silence()
    result = run(too_large)
    result.expect("host.oom", said)
    assert first_fix in result.verdict["fixes"][0]["text"]
    assert "--batch_size 4" not in result.texts("fixes")
