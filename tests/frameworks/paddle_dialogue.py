"""A transformer language model in Paddle: one stage saves its parameters, the next loads them and trains."""

import argparse
import json

import paddle
from paddle import nn

VOCABULARY, WIDTH, LENGTH = 8000, 256, 384


class Dialogue(nn.Layer):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(WIDTH, 16, 4 * WIDTH), 4)
        self.head = nn.Linear(WIDTH, VOCABULARY)

    def forward(self, tokens):
        return self.head(self.encoder(self.embedding(tokens)))


def train(model, options):
    print(json.dumps(vars(options), indent=2))
    print(f"Loading parameters from {options.init_checkpoint}")
    model.set_state_dict(paddle.load(options.init_checkpoint))
    print(f"Loaded parameters from {options.init_checkpoint}")
    optimiser = paddle.optimizer.Adam(1e-4, parameters=model.parameters())
    for step in range(1, 6):
        tokens = paddle.randint(0, 50, [options.batch_size, LENGTH])
        loss = nn.functional.cross_entropy(model(tokens), tokens)
        loss.backward()
        optimiser.step()
        optimiser.clear_grad()
        print(f"[Train][1][{step}/5] LOSS-{loss.item():.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--do_train", action="store_true")
    parser.add_argument("--batch_size", type=int)
    parser.add_argument("--init_checkpoint")
    arguments = parser.parse_args()
    if arguments.do_train:
        train(Dialogue(), arguments)
    else:
        paddle.save(Dialogue().state_dict(), arguments.init_checkpoint)
