"""The commands and their options. Each is a thin layer over the function of the same name."""

from typing import Any

import click

import cifar2tfrecord as library

from ..core.arguments import CHECKS, PIXEL_ORDERS
from . import reports
from .terminal import Commands, reporting

_allow = click.option(
    "--allow",
    multiple=True,
    type=click.Choice(CHECKS),
    metavar="NAME",
    help=f"Pass data that is meant to fail this check: {', '.join(CHECKS)}.",
)
_pixels = click.option(
    "--pixels", type=click.Choice(PIXEL_ORDERS), help="The order of the source's pixel bytes."
)


def _example(*commands: str) -> str:
    return "\b\nExample:\n" + "\n".join(f"  cifar2tfrecord {command}" for command in commands)


@click.group(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=_example("convert cifar-10-binary.tar.gz out", "verify out"),
)
@click.version_option(library.__version__, message="%(prog)s %(version)s")
def cli() -> None:
    """Convert CIFAR-10 and CIFAR-100 to sharded TFRecords, and prove them right."""


@cli.command(epilog=_example("convert cifar-10-batches-bin out --validation 5000"))
@click.argument("source", nargs=-1, type=click.Path(), metavar="SOURCE...")
@click.argument("out", type=click.Path())
@click.option(
    "--shards",
    default=8,
    show_default=True,
    type=click.IntRange(min=1),
    metavar="N",
    help="Shards in each split.",
)
@click.option(
    "--validation",
    default=0,
    type=click.IntRange(min=0),
    metavar="N",
    help="Move the last N training records into a validation split.",
)
@click.option("--stratify", is_flag=True, help="Take those from each class, in proportion.")
@click.option(
    "--compression",
    default="none",
    show_default=True,
    type=click.Choice(["none", "gzip"], case_sensitive=False),
    help="Compress each shard.",
)
@click.option("--index", is_flag=True, help="Write index files for DALI and tfrecord.")
@click.option("--overwrite", is_flag=True, help="Replace a different conversion in OUT.")
@_pixels
@_allow
@reporting(reports.conversion)
def convert(**options: Any) -> object:
    """Check CIFAR data and write it as TFRecord shards.

    SOURCE is a folder, a .tar.gz, .tar or .zip, or files: CIFAR batches, .npy, .npz, parquet,
    TFRecords, or class folders of pictures. NAME=PATH says which split a path is. OUT is the
    folder for the shards.
    """
    if not options["source"]:  # click would call the one path OUT, and ask for SOURCE.
        raise click.UsageError("Give the SOURCE and then a folder for the output, such as 'out'.")
    return library.convert(**options)


@cli.command(epilog=_example("verify out --source cifar-10-batches-bin"))
@click.argument("path", nargs=-1, required=True, type=click.Path())
@click.option(
    "--source",
    multiple=True,
    type=click.Path(),
    metavar="SOURCE",
    help="Compare every image and label with the original. Repeat it for several paths.",
)
@click.option("--official", is_flag=True, help="Fail unless every split is official CIFAR.")
@_pixels
@_allow
@reporting(reports.verification)
def verify(source: tuple[str, ...], **options: Any) -> object:
    """Check every record of a set of shards.

    PATH is a folder of shards, or shard files, from any writer. Exits 1 on any fault.
    """
    return library.verify(source=source or None, **options)


@cli.command(epilog=_example("inspect out --preview sheet.png"))
@click.argument("path", nargs=-1, required=True, type=click.Path())
@click.option("--preview", type=click.Path(), metavar="PNG", help="Draw examples of each class.")
@_pixels
@reporting(reports.inspection)
def inspect(**options: Any) -> object:
    """Show splits, classes, pixel statistics and duplicates.

    PATH is anything that convert or verify takes.
    """
    return library.inspect(**options)


@cli.command(epilog=_example("download cifar10 data"))
@click.argument("name", type=click.Choice(["cifar10", "cifar100"], case_sensitive=False))
@click.argument("folder", default=".", type=click.Path(), metavar="[DIR]")
@click.option(
    "--edition",
    default="binary",
    show_default=True,
    type=click.Choice(["binary", "python"], case_sensitive=False),
    help="The binary one is on the official host, and the Python one on the mirror of Keras.",
)
@click.option("--url", metavar="URL", help="A mirror's address for the archive.")
@reporting(reports.download, unit="B")
def download(**options: Any) -> object:
    """Fetch an official archive and check its SHA-256.

    DIR is the current folder unless you name another. A good copy there is kept, and a
    transfer that stopped goes on from where it was.
    """
    return library.download(**options)
