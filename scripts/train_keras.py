"""Train a small convolutional network on CIFAR, with the standard crop and flip."""

import argparse

import keras

from cifar2tfrecord import inspect, load_dataset


def network(classes):
    layers = [keras.Input((32, 32, 3))]
    for filters in (32, 64, 128):
        layers += [
            keras.layers.Conv2D(filters, 3, padding="same", activation="relu"),
            keras.layers.MaxPooling2D(),
        ]
    layers += [keras.layers.Flatten(), keras.layers.Dense(classes)]
    return keras.Sequential(layers)


def main(folder, epochs=25, seed=0, augment=True):
    keras.utils.set_random_seed(seed)
    changes = {"crop": 4, "flip": True} if augment else {}
    train = load_dataset(folder, batch_size=128, shuffle=True, normalize=True, **changes)
    test = load_dataset(folder, "test", batch_size=512, normalize=True)

    model = network(classes=len(inspect(folder).class_names["label"]))
    rate = keras.optimizers.schedules.CosineDecay(2e-3, decay_steps=epochs * len(train))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(rate), loss, metrics=["accuracy"])
    model.fit(train.repeat(), epochs=epochs, steps_per_epoch=len(train), shuffle=False, verbose=2)
    _, accuracy = model.evaluate(test, verbose=0)
    print(f"Test accuracy: {accuracy:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="the shards, or anything that convert takes")
    parser.add_argument("--epochs", type=int, default=25)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-augment", dest="augment", action="store_false")
    main(**vars(parser.parse_args()))
