"""Usage: outgrown_phases.py PHASE SIZE. Its memory goes to something other than a training batch."""

import sys

PHASE, SIZE = sys.argv[1], int(sys.argv[2])


def torch_model():
    import torch

    torch.nn.Sequential(*(torch.nn.Linear(2048, 2048) for _ in range(SIZE)))


def paddle_model():
    import paddle

    paddle.nn.Sequential(*(paddle.nn.Linear(2048, 2048) for _ in range(SIZE)))


def trainer_logits():
    import torch
    from transformers import Trainer, TrainingArguments

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(8, 60_000)

        def forward(self, x, labels):
            logits = self.layer(x)
            return {"loss": torch.nn.functional.cross_entropy(logits, labels), "logits": logits}

    points = [{"x": x, "labels": x.argmax()} for x in torch.randn(SIZE, 8)]
    arguments = TrainingArguments(
        "out",
        per_device_eval_batch_size=32,
        max_steps=20,
        eval_strategy="steps",
        eval_steps=15,
        save_strategy="no",
        report_to="none",
        use_cpu=True,
    )
    Trainer(Net(), arguments, train_dataset=points, eval_dataset=points, compute_metrics=lambda _: {}).train()


def shuffled_images():
    import tensorflow as tf

    images = tf.data.Dataset.range(SIZE).map(lambda _: tf.random.uniform([224, 224, 3]))
    images = images.shuffle(20000).batch(8)
    for step, _ in enumerate(images):
        print(f"step {step}", flush=True)


globals()[PHASE]()
print("done")
