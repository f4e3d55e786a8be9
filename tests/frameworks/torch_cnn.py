"""A small CNN on made-up images, fed by a DataLoader."""

import argparse

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm


class Images(Dataset):
    def __init__(self, count):
        self.count = count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return torch.rand(3, 96, 96) + index % 2, index % 2


def main(options):
    torch.set_num_threads(1)
    layers = [nn.Conv2d(3, 32, 3), nn.ReLU(), nn.Conv2d(32, 32, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1)]
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(32, 2))
    optimiser = torch.optim.SGD(model.parameters(), lr=0.05)
    loader = DataLoader(
        Images(options.steps * options.batch_size), options.batch_size, num_workers=options.num_workers
    )
    kept = []
    for epoch in range(2):
        for images, labels in (bar := tqdm(loader, desc=f"epoch {epoch}")):
            loss = nn.functional.cross_entropy(model(images), labels)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            bar.set_postfix(loss=loss.item())
            if options.keep_batches:
                kept.append(labels)
    if options.save:
        torch.save([model.state_dict(), torch.rand(1 << 20)], options.save)
    print("trained")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--batch_size", type=int, default=4)
    parser.add_argument("--num_workers", type=int, default=2)
    parser.add_argument("--steps", type=int, default=15)
    parser.add_argument("--keep_batches", action="store_true")
    parser.add_argument("--save")
    main(parser.parse_args())
