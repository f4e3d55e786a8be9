"""Pretends to train, and makes a classic mistake: it keeps every step's output for a final metric."""

import argparse
import time

MIB = 1 << 20


def forward(batch_size: int) -> bytes:
    time.sleep(0.04)
    return b"\x01" * (batch_size * MIB)


def train(batch_size: int, steps: int) -> None:
    outputs = []
    for step in range(1, steps + 1):
        outputs.append(forward(batch_size))
        print(f"\rstep {step}/{steps}  loss {3 / step**0.3:.3f}", end="")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch_size", type=int, default=4)
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args()
    train(options.batch_size, options.steps)
