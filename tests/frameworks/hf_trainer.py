"""Usage: hf_trainer.py healthy|nan|raises|deadlock. Hugging Face's Trainer, with its default output."""

import torch
from trainer_parts import BATCH, Points, loss_of, workers
from transformers import Trainer, TrainingArguments


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(16, 4)

    def forward(self, x, labels):
        logits = self.layer(x)
        return {"loss": loss_of(logits, labels, trainer.state.global_step), "logits": logits}


arguments = TrainingArguments(
    "out",
    max_steps=100,
    per_device_train_batch_size=BATCH,
    learning_rate=0.05,
    logging_steps=10,
    eval_strategy="steps",
    eval_steps=30,
    save_strategy="no",
    report_to="none",
    use_cpu=True,
    dataloader_num_workers=workers(),
)
trainer = Trainer(Net(), arguments, train_dataset=Points(800), eval_dataset=Points(32))
trainer.train()
print("trained")
