"""Usage: same_training.py hf|lightning|pytorch_lightning CONFIG [FLAGS]. Writes what it did to trace.jsonl.

From step `heavy_from` on, a sample of the phase `heavy_in` needs `mib` of memory. Without `mib`, a batch
of more than `room` raises.
"""

import argparse
import importlib
import json
import os
import sys
import time

import torch
from torch.utils.data import DataLoader

torch.set_num_threads(1)
DEFAULTS = {"samples": 200, "batch": 32, "heavy_from": 11, "heavy_in": "train", "trainer": {}, "loader": {}}


def trace(**facts):
    with open("trace.jsonl", "a") as file:
        file.write(json.dumps(facts) + "\n")


class Net(torch.nn.Module):
    def __init__(self, config, step):
        super().__init__()
        self.layer, self.needs, self.step = torch.nn.Linear(16, 4), config, step

    def forward(self, x, labels, index):
        phase = "train" if self.training else "eval"
        if phase == self.needs["heavy_in"] and self.step() >= self.needs["heavy_from"]:
            if len(x) > self.needs.get("room", len(x)):
                raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
            held = [b"1" * (self.needs.get("mib", 0) << 20) for _ in x if not time.sleep(0.002)]
            del held
        trace(phase=phase, step=self.step(), samples=index.tolist())
        logits = self.layer(x)
        return {"loss": torch.nn.functional.cross_entropy(logits, labels), "logits": logits}


class Stream(torch.utils.data.IterableDataset):
    def __init__(self, samples):
        self.samples = samples

    def __iter__(self):
        return iter(self.samples)


def points(config):
    torch.manual_seed(config.get("seed", 0))
    data = [
        {"x": x, "labels": x[:4].argmax(), "index": i}
        for i, x in enumerate(torch.randn(config["samples"], 16))
    ]
    return Stream(data) if config.get("stream") else data, data[:64]


def with_hf(config):
    from transformers import Trainer, TrainingArguments

    class OwnBatches(Trainer):
        def get_train_dataloader(self):
            return DataLoader(self.train_dataset, batch_size=config["batch"])

    training, held_out = points(config)
    usual = {
        "output_dir": "out",
        "num_train_epochs": 3,
        "save_steps": 5,
        "learning_rate": 0.5,
        "optim": "sgd",
    }
    quiet = {"report_to": "none", "use_cpu": True, "disable_tqdm": True, "logging_steps": 1}
    chosen = usual | quiet | config["trainer"]
    chosen["output_dir"] = chosen["output_dir"].format(now=time.time_ns())
    arguments = TrainingArguments(
        per_device_train_batch_size=config["batch"], per_device_eval_batch_size=32, warmup_steps=3, **chosen
    )
    net = Net(config, lambda: trainer.state.global_step)
    trainer = (OwnBatches if config.get("own_batches") else Trainer)(
        net, arguments, train_dataset=training, eval_dataset=held_out
    )
    trainer.train()
    if config.get("evaluates_last"):
        trainer.evaluate()
    return net, trainer.state.global_step


def with_lightning(package, config):
    pl = importlib.import_module(package)

    class Module(pl.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = Net(config, lambda: self.global_step)
            self.automatic_optimization = not config.get("manual")

        def training_step(self, batch):
            loss = self.net(**batch)["loss"]
            if config.get("manual"):
                self.manual_backward(loss)
                self.optimizers().step()
            return loss

        def validation_step(self, batch):
            self.log("val_loss", self.net(**batch)["loss"], batch_size=len(batch["x"]))

        def configure_optimizers(self):
            optimiser = torch.optim.SGD(self.parameters(), lr=0.5, momentum=0.9)
            steps = self.trainer.estimated_stepping_batches
            schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.1, steps)
            return [optimiser], [{"scheduler": schedule, "interval": "step"} | config.get("schedule", {})]

    training, held_out = points(config)
    options = {"shuffle": not config.get("stream")} | config["loader"]
    if config.get("own_generator"):
        options["generator"] = torch.Generator().manual_seed(7)
    loader = DataLoader(training, batch_size=config["batch"], **options)
    saver = pl.callbacks.ModelCheckpoint(**config.get("saver", {}))
    usual = {
        "max_epochs": 3,
        "accelerator": "cpu",
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    trainer = pl.Trainer(callbacks=[saver], logger=pl.loggers.CSVLogger("."), **usual | config["trainer"])
    module = Module()
    trainer.fit(module, loader, None if config.get("no_validation") else DataLoader(held_out, batch_size=32))
    return module.net, trainer.global_step


def train(framework, config):
    config = DEFAULTS | config
    if framework == "hf":
        net, step = with_hf(config)
    else:
        net, step = with_lightning("lightning.pytorch" if framework == "lightning" else framework, config)
    trace(end=step, weights=torch.cat([part.flatten() for part in net.parameters()]).tolist())


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--per_device_train_batch_size", "--batch_size", dest="batch", type=int)
    flags = {name: value for name, value in vars(parser.parse_args(sys.argv[3:])).items() if value}
    train(sys.argv[1], json.loads(sys.argv[2]) | json.loads(os.environ.get("NEEDS", "{}")) | flags)
