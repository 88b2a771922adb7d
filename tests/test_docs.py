"""The manual stays true: its examples run, and it names everything. See also test_recipes.py."""

import ast
import dataclasses
import doctest
import gzip
import importlib.util
import inspect
import re
import runpy
import shlex
from glob import glob
from pathlib import Path

import pytest
from click.testing import CliRunner

import cifar2tfrecord
import samples
from cifar2tfrecord.cli.commands import cli
from cifar2tfrecord.core.arguments import CHECKS
from manual import PAGES, blocks, sections
from samples import ROOT

PACKAGE = ROOT / "cifar2tfrecord"
PUBLIC = {name: getattr(cifar2tfrecord, name) for name in cifar2tfrecord.__all__}
FUNCTIONS = [name for name, value in PUBLIC.items() if inspect.isfunction(value)] + ["CifarDataSet"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_commands(page):
    """Yield what each command is shown to print, and what it printed."""
    for block in blocks(PAGES[page], "console"):
        for command, shown in re.findall(r"\$ cifar2tfrecord (.*)\n((?:(?!\$ ).*\n)*)", block):
            words = shlex.split(command)
            words = [name for word in words for name in (sorted(glob(word)) or [word])]
            result = CliRunner().invoke(cli, words)
            assert result.exit_code == 0, result.output
            yield shown, result.output


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(PAGES[page], "console")])
def test_the_commands_print_what_is_shown_on_the_real_cifar(serve, cifar10, page):
    serve(gzip.compress(samples.packed(samples.contents(cifar10), "tar"), 0))
    Path("cifar-10-batches-bin").symlink_to(cifar10)
    for shown, printed in run_commands(page):
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed


@pytest.mark.parametrize(
    "page", sorted(p for p in PAGES.keys() - {"recipes.md"} if blocks(PAGES[p], "python"))
)
def test_the_python_examples_run_on_a_sample(serve, page):
    files = samples.cifar10_files(per_batch=30)
    serve(samples.packed(files, "tar.gz"))
    cifar2tfrecord.convert(samples.write(Path("source"), files), "out", validation=20)
    for code in blocks(PAGES[page], "python"):
        exec(code, {})


@pytest.mark.parametrize("name", cli.commands)
def test_every_command_and_option_is_documented(name):
    text = PAGES["commands.md"].split("\n## ")[0] + sections("commands.md", 2)[name]
    for option in (flag for parameter in cli.commands[name].params for flag in parameter.opts):
        assert not option.startswith("-") or f"`{option}" in text


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function_has_its_signature_in_the_manual_and_its_arguments_in_help(name):
    parameters = inspect.signature(PUBLIC[name]).parameters
    bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters.values()])
    [shown] = blocks(sections("python.md", 2)[name], "text")
    assert " ".join(shown.split()) == f"{name}{bare}"
    described = PUBLIC["load_dataset" if name == "load_batches" else name].__doc__
    for option in (key for key, p in parameters.items() if p.kind == p.KEYWORD_ONLY):
        assert re.search(rf"\b{option}\b", described)


def test_every_result_and_check_is_documented():
    for name, value in PUBLIC.items():
        fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else []
        for word in name, *(field.name for field in fields):
            assert f"`{word}`" in PAGES["python.md"]
    assert re.findall(r"^\| `(\w+)` \|", PAGES["checks.md"], re.MULTILINE) == list(CHECKS)


def test_every_link_leads_somewhere():
    for page, text in PAGES.items():
        folder = ROOT if (ROOT / page).exists() else ROOT / "docs"
        for target, anchor in re.findall(r"\]\(([^#)]*)#?([^)]*)\)", text):
            assert (folder / target).exists()
            if anchor:
                headings = re.findall(r"^#+ (.*)", PAGES[Path(target).name or page], re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", h).replace(" ", "-").lower() for h in headings
                ]


def upward_imports(module, code):
    rows = re.findall(r"^\| `(\w+)` \|", sections("contributing.md", 2)["Layout"], re.MULTILINE)
    assert set(rows) == {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    imported = []
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            relative = "." * node.level + (node.module or "")
            base = importlib.util.resolve_name(relative, module.rpartition(".")[0])
            imported += [f"{base}.{alias.name}" for alias in node.names]
    below = rows[rows.index(module.split(".")[1]) + 1 :]
    return [
        name for name in imported if name.startswith(tuple(f"cifar2tfrecord.{f}" for f in below))
    ]


def test_folders_import_only_from_those_above_them():
    assert sorted(path.name for path in PACKAGE.glob("*.py")) == ["__init__.py", "__main__.py"]
    for path in PACKAGE.glob("*/**/*.py"):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        assert upward_imports(module, path.read_bytes()) == []


@pytest.mark.parametrize(
    "code",
    ["import cifar2tfrecord.jobs", "from cifar2tfrecord.jobs import x", "from .. import jobs"],
)
def test_an_upward_import_would_be_seen(code):
    assert upward_imports("cifar2tfrecord.core.messages", code)


def test_the_demo_sample_and_the_training_example_run(capsys):
    def script(name):
        return runpy.run_path(str(ROOT / "scripts" / name))["main"]

    script("draw_sample.py")(Path("sample"))
    cifar2tfrecord.convert("sample", "out")
    script("train_keras.py")("out", epochs=3)
    assert float(re.search(r"Test accuracy: ([\d.]+)%", capsys.readouterr().out)[1]) > 50
