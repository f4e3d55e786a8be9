"""The data and the faults that hf_trainer.py and lightning_trainer.py share."""

import sys
import threading
import time

import torch

FAULT = sys.argv[1]
BAD_STEP = 40
BATCH = 8
index_lock = threading.Lock()
torch.manual_seed(0)


def look_up():
    with index_lock:
        pass


class Points(torch.utils.data.Dataset):
    def __init__(self, count):
        self.points, self.served = torch.randn(count, 16), 0

    def __len__(self):
        return len(self.points)

    def __getitem__(self, index):
        self.served += 1
        if FAULT == "deadlock" and self.served > BAD_STEP * BATCH:
            look_up()
        return {"x": self.points[index], "labels": self.points[index, :4].argmax()}


def workers():
    """A worker that is forked while the lock is held never sees it released."""
    if FAULT != "deadlock":
        return 0
    index_lock.acquire()
    return 1


def loss_of(logits, labels, step):
    time.sleep(0.01)
    if FAULT == "raises" and step == BAD_STEP:
        raise ValueError("the batch has no labels")
    loss = torch.nn.functional.cross_entropy(logits, labels)
    return loss * float("nan") if FAULT == "nan" and step >= BAD_STEP else loss
