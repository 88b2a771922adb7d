"""Train a small convolutional network on converted shards: train_keras.py FOLDER [EPOCHS]"""

import sys

import keras

from cifar2tfrecord import inspect, load_dataset


def network(classes):
    layers = [keras.Input((32, 32, 3))]
    for filters in (32, 64, 128):
        layers += [
            keras.layers.Conv2D(filters, 3, padding="same", activation="relu"),
            keras.layers.MaxPooling2D(),
        ]
    layers += [keras.layers.Flatten(), keras.layers.Dropout(0.3), keras.layers.Dense(classes)]
    return keras.Sequential(layers)


def main(folder, epochs="10"):
    keras.utils.set_random_seed(0)
    train = load_dataset(folder, "train", batch_size=128, shuffle=True)
    test = load_dataset(folder, "test", batch_size=512)

    model = network(classes=len(inspect(folder).class_names["label"]))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile("adam", loss, metrics=["accuracy"])
    model.fit(train, epochs=int(epochs), shuffle=False, verbose=2)
    _, accuracy = model.evaluate(test, verbose=0)
    print(f"Test accuracy: {accuracy:.1%}")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
