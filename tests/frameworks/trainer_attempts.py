"""Runs same_training.py for each line of input, with or without what goes into a job.

Importing the trainers takes far longer than these trainings do, so each is a fork of this process.
"""

import importlib
import json
import os
import sys
import traceback

import same_training

PATCHED = {
    "hf": {"transformers.trainer": "huggingface", "transformers.training_args": "huggingface"},
    "lightning": {"lightning.pytorch.trainer.trainer": "lightning"},
}


def attempt(order):
    os.chdir(order["folder"])
    with open("log", "a") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    os.environ.update(order["environment"])
    if order["packages"]:
        sys.path.insert(0, order["packages"])
        for name, patcher in PATCHED[order["framework"]].items():
            importlib.import_module(f"_jobmedic.{patcher}").patch(sys.modules[name])
    same_training.train(order["framework"], order["config"])


for line in sys.stdin:
    order = json.loads(line)
    for name in PATCHED[order["framework"]]:
        importlib.import_module(name)
    if (child := os.fork()) == 0:
        try:
            attempt(order)
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(2)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
