"""Three ranks over Gloo. The arguments say how they are started, and what rank 1 does at step 20."""

import os
import sys
import threading
import time

import torch
import torch.distributed as dist


def validate(skipped):
    if not skipped:
        dist.all_reduce(torch.ones(1))


def evaluate_alone():
    dist.all_gather([torch.ones(1) for _ in range(3)], torch.ones(1))


def save_alone(seconds):
    started = time.monotonic()
    while time.monotonic() - started < seconds:
        torch.rand(200, 200).sum()


def take_twice():
    lock = threading.Lock()
    with lock, lock:
        pass


def train(rank, twist, store=None):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group(
        "gloo", **({"init_method": store, "rank": rank, "world_size": 3} if store else {})
    )
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2))
    for step in range(40):
        time.sleep(0.03)
        odd = (rank, step) == (1, 20) and twist
        if odd == "raises":
            raise KeyError("ferret")
        if odd == "deadlocks":
            take_twice()
        if odd == "works":
            save_alone(10)
        if odd == "sleeps":
            time.sleep(10)
        if odd == "evaluates":
            evaluate_alone()
        model(torch.ones(2)).sum().backward()
        validate(odd == "skips")
        dist.barrier()
        if rank == 0:
            print(f"step {step}", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    if sys.argv[1] == "spawn":
        torch.multiprocessing.spawn(train, (sys.argv[2], f"file://{os.getcwd()}/store"), nprocs=3)
    elif sys.argv[1] == "mpi":
        train(int(os.environ["OMPI_COMM_WORLD_RANK"]), sys.argv[2], f"file://{os.getcwd()}/store")
    else:
        train(int(os.environ["RANK"]), sys.argv[2])
