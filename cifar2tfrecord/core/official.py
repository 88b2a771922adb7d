"""Published facts about the official CIFAR data: addresses and SHA-256 digests."""

from typing import NamedTuple

from .schema import COARSE_LABEL, LABEL

HOME = "https://www.cs.toronto.edu/~kriz/"


class Archive(NamedTuple):
    file: str
    size: int
    sha256: str


class Split(NamedTuple):
    """Digests of uint8 arrays in source order."""

    title: str
    records: int
    images: str  # (N, 32, 32, 3)
    planes: str  # (N, 3, 32, 32)
    labels: dict[str, str]  # (N,)


ARCHIVES = {
    "cifar10": Archive(
        "cifar-10-binary.tar.gz",
        170_052_171,
        "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
    ),
    "cifar100": Archive(
        "cifar-100-binary.tar.gz",
        168_513_733,
        "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec",
    ),
}

SPLITS = (
    Split(
        "CIFAR-10 train",
        50_000,
        images="47af8b02cfcfb6cdf3dbbd1969ad7f1b70f4413f6f80f437b020ee4e5bc8304a",
        planes="9d5c2eddadb0deff02c14c350c0385aab7b1d5ff1edfeb4997c8dc8644960111",
        labels={LABEL: "2b7cd2f24487317614016b72ffd53071c3062f592f0eb300c18a770d41ae1253"},
    ),
    Split(
        "CIFAR-10 test",
        10_000,
        images="f9b1e2130bab680db56eb06d886f7f1ad0f1183907ceff4659d1735c890f5b04",
        planes="177777c33ba79825320efa646ad04a94bdc3c80e4ebe3bd21724f8cdfd4b9d56",
        labels={LABEL: "cec8a24a1e92aa2ecaa0bbd3dbfa86bf6cd8759fbd209a832824c8cf0afca9d5"},
    ),
    Split(
        "CIFAR-100 train",
        50_000,
        images="4e457917601a66aed021f5fa37957b56c6319557c0a8ed5484de3c390af45430",
        planes="de64658905c6b161606e3649ddafce7cf86c7634a0cf9116d518e64ef46a33c5",
        labels={
            LABEL: "9f11b9f97aad759ba6df0a33e3218b01d8deaf4ed3a14aa1185d69b9ad7ebcb3",
            COARSE_LABEL: "1804078d4e89b6b90bd5da6ffead1404596f6eecba15ceb8d95b6a09dfbba4c0",
        },
    ),
    Split(
        "CIFAR-100 test",
        10_000,
        images="4cb8e5d9309da489bf6b19cc10cd96c3ae6f8daf225380b605aaee4c0d6aee19",
        planes="83c56492b2c11211ad1bb2dbd4f2eef4170a0441e41a41f3039c3144b1f5a511",
        labels={
            LABEL: "4dad7d09c7c97d33f6cb928d705cf4196221316fd6e31bdd978a08ed9103ee0b",
            COARSE_LABEL: "48df17fb3bf299f43dd7e131db11ca0ea8b07d750be8b6dcf7ad6ff1b4cc721d",
        },
    ),
)
