"""A small CNN on made-up images, in TensorFlow."""

import argparse

import tensorflow as tf


def main(batch_size):
    layers = tf.keras.layers
    convolutions = [layers.Conv2D(32, 3, activation="relu") for _ in range(3)]
    model = tf.keras.Sequential([*convolutions, layers.GlobalAveragePooling2D(), layers.Dense(2)])
    model.compile("sgd", tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    samples = tf.data.Dataset.range(12 * batch_size)
    samples = samples.map(lambda n: (tf.random.uniform([96, 96, 3]) + tf.cast(n % 2, tf.float32), n % 2))
    model.fit(samples.batch(batch_size), epochs=2)
    print("trained")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--batch_size", type=int, default=4)
    main(parser.parse_args().batch_size)
