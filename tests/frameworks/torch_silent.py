"""Usage: torch_silent.py FAULT. Prints no steps, and spends nearly all of each at one line of a closure."""

import sys
import time

import torch

model = torch.nn.Linear(16, 1)
optimiser = torch.optim.SGD(model.parameters(), 0.01)


def dawdle(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def closure(seconds):
    dawdle(seconds)
    loss = model(torch.rand(4, 16)).square().mean()
    loss.backward()
    return loss


for step in range(240):
    if step < 3:
        print("step", step, flush=True)
    optimiser.step(lambda stuck=sys.argv[1] == "stuck" and step == 40: closure(600 if stuck else 0.05))
