"""Usage: tensor_leaks.py KIND. Keeps tensors, arrays or images at each step."""

import ctypes
import os
import sys
import time
from pathlib import Path

kept = []


def steps(pause=0.01):
    for step in range(1, 20_000):
        yield step
        time.sleep(pause)
        print(f"step {step}", flush=True)


def outputs():
    import torch

    for _ in steps():
        kept.append({"logits": torch.randn(500, 500)[:1]})  # a view keeps all of its storage


def graphs():
    import torch

    net, total = torch.nn.Linear(500, 500), 0
    for _ in steps():
        total += net(torch.randn(500, 500)).tanh().mean()


def arrays():
    import numpy as np

    for _ in steps():
        kept.append(np.ones((500, 500), "float32").T)


def images():
    from PIL import Image

    for _ in steps():
        kept.append(Image.new("RGB", (500, 500), "red"))


def paddle_tensors():
    import paddle

    for _ in steps():
        kept.append(paddle.ones([500, 500]))


def on_a_simulated_gpu():
    """There is no GPU, so the storages are marked as a GPU's, and the driver is told of them."""
    import torch

    gpus = Path(os.environ["SIMULATED_GPUS"])
    for step in steps(0.05):
        kept.append(torch.empty(16 << 20))
        ctypes.c_int8.from_address(kept[-1].untyped_storage()._cdata + 40).value = 1
        (gpus / "draft").write_text(f"0 {64 * step}")
        (gpus / "draft").rename(gpus / f"use.{os.getpid()}")
        if step == 125:
            print("Traceback (most recent call last):\nRuntimeError: CUDA error: out of memory", flush=True)
            os._exit(1)


globals()[sys.argv[1]]()
