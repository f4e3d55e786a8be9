"""Usage: torch_archive.py shared|own|damaged WORKERS. Reads one archive through a DataLoader."""

import sys
from pathlib import Path

import numpy as np
import torch


class Scenes(torch.utils.data.Dataset):
    def __init__(self):
        self.archive = np.load("scenes.npz") if sys.argv[1] == "shared" else None

    def __len__(self):
        return 2000

    def __getitem__(self, index):
        if self.archive is None:
            self.archive = np.load("scenes.npz")
        return self.archive[f"arr_{index % 40}"].mean()


if not Path("scenes.npz").exists():
    np.savez("scenes.npz", *np.random.rand(40, 200, 200))
if sys.argv[1] == "damaged":
    with open("scenes.npz", "r+b") as file:
        file.seek(3_000_000)
        file.write(b"damage")
for step, _ in enumerate(torch.utils.data.DataLoader(Scenes(), 40, num_workers=int(sys.argv[2]))):
    print(f"step {step}", flush=True)
