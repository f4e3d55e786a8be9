"""Usage: fit_held_out.py trainer|paddle|lstm CONFIG. Jobs that have no part in tuning fit."""

import importlib
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

load: Any = importlib.import_module  # the frameworks are not installed where types are checked


def trainer(batch: int, steps: int) -> None:
    torch, transformers = load("torch"), load("transformers")
    shape = transformers.BertConfig(
        hidden_size=256, num_hidden_layers=4, num_attention_heads=4, intermediate_size=1024
    )
    model = transformers.BertForSequenceClassification(shape)
    print(model.num_parameters(), "parameters", flush=True)
    texts = [{"input_ids": text, "labels": int(text[0]) % 2} for text in torch.randint(30000, (4096, 192))]
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=batch,
            max_steps=steps,
            save_strategy="no",
            report_to="none",
            use_cpu=True,
        )
        transformers.Trainer(model, arguments, train_dataset=texts).train()


def paddle(batch: int, steps: int) -> None:
    pd, numpy = load("paddle"), load("numpy")
    model = pd.vision.models.resnet18(num_classes=10)
    print(sum(int(part.size) for part in model.parameters()), "parameters", flush=True)
    image = numpy.random.default_rng(0).random((3, 128, 128), dtype="float32")
    parts = {"__len__": lambda _: batch * steps, "__getitem__": lambda _, index: (image, index % 10)}
    images = type("Images", (pd.io.Dataset,), parts)()
    optimiser = pd.optimizer.Momentum(1e-3, parameters=model.parameters())
    for step, (pixels, labels) in enumerate(pd.io.DataLoader(images, batch_size=batch), 1):
        loss = pd.nn.functional.cross_entropy(model(pixels), labels)
        loss.backward()
        optimiser.step()
        optimiser.clear_grad()
        print(f"step {step} loss {float(loss):.4f}", flush=True)


def lstm(batch: int, steps: int) -> None:
    torch = load("torch")
    parts = (
        torch.nn.Embedding(10000, 256),
        torch.nn.LSTM(256, 512, 2, batch_first=True),
        torch.nn.Linear(512, 10000),
    )
    embed, recur, predict = model = torch.nn.ModuleList(parts)
    print(sum(part.numel() for part in model.parameters()), "parameters", flush=True)
    optimiser = torch.optim.Adam(model.parameters())
    for step, words in zip(
        range(1, steps + 1),
        torch.utils.data.DataLoader(torch.randint(10000, (8192, 81)), batch),
        strict=False,
    ):
        logits = predict(recur(embed(words[:, :-1]))[0])
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), words[:, 1:].flatten())
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        print(f"step {step} loss {loss.item():.4f}", flush=True)


if __name__ == "__main__":
    config = json.loads(Path(sys.argv[2]).read_text())
    {job.__name__: job for job in (trainer, paddle, lstm)}[sys.argv[1]](config["batch_size"], config["steps"])
