"""Usage: lightning_trainer.py healthy|nan|raises|deadlock rich|tqdm. Two epochs, with either bar."""

import sys

import lightning
import torch
from lightning.pytorch.callbacks import RichProgressBar, TQDMProgressBar
from torch.utils.data import DataLoader
from trainer_parts import BATCH, Points, loss_of, workers


class Net(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(16, 4)

    def training_step(self, batch):
        loss = loss_of(self.layer(batch["x"]), batch["labels"], self.global_step)
        self.log("train_loss", loss, prog_bar=True)
        return loss

    def validation_step(self, batch):
        loss = torch.nn.functional.cross_entropy(self.layer(batch["x"]), batch["labels"])
        self.log("val_loss", loss, prog_bar=True)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.05)


bar = {"rich": RichProgressBar, "tqdm": TQDMProgressBar}[sys.argv[2]]()
trainer = lightning.Trainer(
    max_epochs=2, accelerator="cpu", callbacks=[bar], logger=False, enable_checkpointing=False
)
training = DataLoader(Points(480), batch_size=BATCH, num_workers=workers())
trainer.fit(Net(), training, DataLoader(Points(32), batch_size=BATCH))
print("trained")
