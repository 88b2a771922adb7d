"""The manual stays true: its examples run, and it names everything."""

import ast
import doctest
import importlib.util
import inspect
import re
import runpy
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

import cifar2tfrecord
import readers
import samples
from cifar2tfrecord.cli.commands import cli
from samples import ROOT

PAGES = {
    path.name: path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)


def run_commands(page, compare):
    for block in blocks(page, "console"):
        for command, shown in re.findall(
            r"^\$ cifar2tfrecord (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE
        ):
            result = CliRunner().invoke(cli, shlex.split(command))
            assert result.exit_code == 0, result.output
            if compare:
                assert doctest.OutputChecker().check_output(
                    shown, result.output, doctest.ELLIPSIS
                ), result.output


def run_python(page):
    readers.offline_tfds()
    for code in blocks(page, "python"):
        imported = set(re.findall(r"^(?:from|import) (\w+)", code, re.MULTILINE))
        if "nvidia" in imported and not importlib.util.find_spec("nvidia"):
            continue
        if "tfrecord" not in imported:
            exec(code, {})
        elif "torch" not in imported or importlib.util.find_spec("torch"):
            samples.run_python(code)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_examples_run_on_a_sample(serve):
    serve(samples.packed(samples.cifar10_files(per_batch=30), "tar.gz"))
    run_commands("README.md", compare=False)
    run_python("README.md")
    cifar2tfrecord.convert(".", "out", index=True, overwrite=True)
    run_python("python.md")
    run_python("format.md")


@pytest.mark.parametrize("page", ["README.md", "commands.md"])
def test_the_commands_print_what_is_shown_on_the_real_cifar(serve, real, page):
    serve(samples.packed(samples.contents(real / "cifar-10-batches-bin"), "tar"))
    run_commands(page, compare=True)


@pytest.mark.parametrize("name", cli.commands)
def test_every_command_and_option_is_documented(name):
    common, *sections = PAGES["commands.md"].split("\n## ")
    [section] = [text for text in sections if text.startswith(f"{name}\n")]
    for option in (flag for parameter in cli.commands[name].params for flag in parameter.opts):
        assert not option.startswith("-") or f"`{option}" in common + section


@pytest.mark.parametrize("name", cifar2tfrecord.__all__)
def test_every_public_name_and_argument_is_documented(name):
    for word in name, *inspect.signature(getattr(cifar2tfrecord, name)).parameters:
        assert re.search(rf"\b{word}\b", PAGES["python.md"])


def test_every_link_leads_somewhere():
    for page, text in PAGES.items():
        for target in re.findall(r"\]\(([^#)]+)", text):
            assert (ROOT / ("." if page == "README.md" else "docs") / target).exists()


def test_modules_import_only_from_the_layers_above_them():
    rows = re.findall(
        r"^\| (`.*?) \|", PAGES["contributing.md"].split("## Layout")[1], re.MULTILINE
    )
    layers = {name: depth for depth, row in enumerate(rows) for name in re.findall(r"\w+", row)}
    package = ROOT / "cifar2tfrecord"
    for path in set(package.rglob("*.py")) - set(package.glob("__*")):
        parts = path.relative_to(package).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                for name in [node.module] if node.module else [alias.name for alias in node.names]:
                    assert layers.get(name.split(".")[0], 0) <= layers[parts[0]], (path, name)


def test_the_demo_sample_and_the_training_example_run(capsys):
    def script(name):
        return runpy.run_path(str(ROOT / "scripts" / name))["main"]

    script("draw_sample.py")(Path("sample"))
    cifar2tfrecord.convert("sample", "out")
    script("train_keras.py")("out", epochs=2)
    assert float(re.search(r"Test accuracy: ([\d.]+)%", capsys.readouterr().out)[1]) > 50
