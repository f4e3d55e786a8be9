"""Reads made-up samples through Paddle's DataLoader. Usage: paddle_loader.py FLOATS_A_SAMPLE BAD_INDEX"""

import sys

import numpy as np
from paddle.io import DataLoader, Dataset

FLOATS, BAD_INDEX = map(int, sys.argv[1:])


class Samples(Dataset):
    def __len__(self):
        return 80

    def __getitem__(self, index):
        if index == BAD_INDEX:
            raise ValueError(f"sample {index} has no label")
        return np.zeros(FLOATS, "float32")


if __name__ == "__main__":
    for step, batch in enumerate(DataLoader(Samples(), batch_size=4, num_workers=2)):
        print("step", step, batch.shape, flush=True)
