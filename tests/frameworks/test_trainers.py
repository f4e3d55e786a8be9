"""Hugging Face's Trainer and Lightning with their own output, on a terminal and in a file, with no flags."""

import contextlib
import fcntl
import os
import signal
import struct
import termios
import threading
from dataclasses import replace

import pytest
from test_frameworks import HERE, SLOW, TORCH

HF = ("hf_trainer.py",)
RICH = ("lightning_trainer.py", "rich")
TQDM = ("lightning_trainer.py", "tqdm")


def named(value):
    return {HF: "hf", RICH: "rich", TQDM: "tqdm"}.get(value, value)


class Job:
    """One run, with both of its streams in `screen`."""

    def __init__(self, medic, trainer, fault, output):
        self.screen, self.copier = medic.folder / "screen", None
        if output == "file":
            writer = os.open(self.screen, os.O_WRONLY | os.O_CREAT)
        else:
            reader, writer = os.openpty()
            fcntl.ioctl(writer, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
            self.copier = threading.Thread(target=self.copy, args=[reader], daemon=True)
            self.copier.start()
        command = [TORCH, str(HERE / trainer[0]), fault, *trainer[1:]]
        self.run = medic.start(command, env={"TERM": "xterm"}, stdout=writer, stderr=writer)
        os.close(writer)

    def copy(self, reader):
        with self.screen.open("wb") as screen, contextlib.suppress(OSError):
            while data := os.read(reader, 65536):
                screen.write(data)
        os.close(reader)

    def finish(self):
        result = self.run.finish(timeout=SLOW)
        if self.copier:
            self.copier.join(SLOW)
        return replace(result, out=self.screen.read_bytes(), err=self.screen.read_bytes())


RUNS = [(HF, "terminal"), (HF, "file"), (RICH, "terminal"), (RICH, "file"), (TQDM, "file")]


@pytest.mark.parametrize(("trainer", "output"), RUNS, ids=named)
def test_healthy_training(medic, trainer, output):
    result = Job(medic, trainer, "healthy", output).finish()
    result.expect_silence()
    assert b"trained" in result.out
    losses = {curve["name"]: curve["count"] for curve in result.events("loss")}
    # Into a file, rich draws its bar once, at the end.
    least = 1 if (trainer, output) == (RICH, "file") else 10
    assert losses["loss" if trainer == HF else "train_loss"] >= least
    assert result.events("progress")[-1]["steps"] >= least
    medic.read_files("screen").expect_silence()


@pytest.mark.parametrize(("trainer", "output"), RUNS, ids=named)
def test_nan_stays_to_the_end(medic, trainer, output):
    result = Job(medic, trainer, "nan", output).finish()
    result.expect("loss.nan")
    assert (result.status, b"trained" in result.out, b"recovered" in result.out) == (0, True, False)
    (medic.folder / "own.log").write_bytes((result.record / "output.log").read_bytes())
    medic.read_files("own.log").expect("loss.nan")


@pytest.mark.parametrize(("trainer", "output"), [(HF, "terminal"), (RICH, "file")], ids=named)
def test_an_exception_in_a_step(medic, trainer, output):
    Job(medic, trainer, "raises", output).finish().expect(
        "crash.exception", "the batch has no labels", "loss_of (trainer_parts.py:"
    )


@pytest.mark.parametrize(("trainer", "output"), [(HF, "file"), (RICH, "terminal")], ids=named)
def test_a_loader_worker_that_deadlocks(medic, trainer, output):
    job = Job(medic, trainer, "deadlock", output)
    assert job.run.await_cause() == "hang.deadlock"
    assert "look_up (trainer_parts.py:" in str(job.run.verdict())
    os.killpg(job.run.pid, signal.SIGKILL)


@pytest.mark.parametrize("logger", ["TensorBoardLogger", "CSVLogger"])
@pytest.mark.parametrize("nan_from", [100, 999])
def test_a_loss_that_lightning_writes_only_to_a_file(medic, logger, nan_from):
    job = f"""
        import lightning, torch
        class Module(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.net = torch.nn.Linear(16, 4)
            def training_step(self, x):
                loss = torch.nn.functional.cross_entropy(self.net(x), x[:, :4].argmax(1))
                self.log("train_loss", loss if self.global_step < {nan_from} else torch.nan)
                return loss
            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), 0.1)
        logger = lightning.pytorch.loggers.{logger}("logs")
        trainer = lightning.Trainer(max_epochs=2, accelerator="cpu", logger=logger, log_every_n_steps=5)
        trainer.fit(Module(), torch.utils.data.DataLoader(torch.randn(1600, 16), batch_size=8))
        """
    result = medic.run([TORCH, medic.file("job.py", job)], timeout=SLOW)
    cause = "loss.nan" if nan_from == 100 else "none"
    result.expect(cause)
    assert (result.verdict["warnings"], list(result.verdict["progress"]["losses"])) == ([], ["train_loss"])
    medic.read_files("logs").expect(cause)
