"""How every command behaves: progress, results, errors and exit codes."""

import dataclasses
import functools
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click
from click.core import ParameterSource

from ..core.errors import CifarError
from ..core.messages import CommandLine, counted, printable, typed_as

MAX_FAULTS_SHOWN = 100

Command = Callable[..., Any]


class Commands(click.Group):
    """With --json, a usage error is printed as a JSON document too."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["json"] = "--json" in args
        with _usage_as_json(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _usage_as_json(ctx):
            return super().invoke(ctx)


@contextmanager
def _usage_as_json(context: click.Context) -> Iterator[None]:
    try:
        yield
    except click.UsageError as error:
        if context.meta["json"]:
            click.echo(_document(None, [CifarError(error.format_message())]))
        raise


def reporting(
    report: Callable[[Any], Iterable[str]], unit: str = " records"
) -> Callable[[Command], Command]:
    """Give a command --quiet, --json and a progress bar, and show the result that it returns."""

    def decorate(command: Command) -> Command:
        @click.option("-q", "--quiet", is_flag=True, help="Print only errors.")
        @click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
        @functools.wraps(command)
        def run(quiet: bool, as_json: bool, **options: Any) -> None:
            result = None
            try:
                _import_numpy()
                bar = _progress_bar(not quiet and sys.stderr.isatty(), unit)
                with typed_as(_command_line()), bar as progress:
                    result = command(progress=progress, **options)
                faults = getattr(result, "faults", [])
            except CifarError as error:
                faults = [error]
            except MemoryError:
                faults = [CifarError("memory ran out")]
            except KeyboardInterrupt:
                if as_json:
                    click.echo(_document(None, [CifarError("interrupted")]))
                sys.exit(130)
            _show_faults(faults)
            if as_json:
                click.echo(_document(result, faults))
            elif result is not None and not quiet:
                click.echo("\n".join(map(printable, report(result))))
            sys.exit(1 if faults else 0)

        return run

    return decorate


def _import_numpy() -> None:
    """Every command needs it. From deep inside our own imports, it can take 10 ms longer.

    At some depths, CPython allocates and frees a chunk of its frame stack on every call.
    """
    import numpy  # noqa: F401


def _command_line() -> CommandLine:
    context = click.get_current_context()
    typed = CommandLine(str(context.command.name), {}, {})
    for parameter in context.command.params:
        name = str(parameter.name)
        value = context.params[name]
        if isinstance(parameter, click.Argument):
            typed.arguments[name] = [value] if isinstance(value, str) else value
        elif context.get_parameter_source(name) == ParameterSource.COMMANDLINE:
            typed.options[parameter.opts[-1].removeprefix("--")] = value
    return typed


def _document(result: Any, faults: list[CifarError]) -> str:
    fields = {} if result is None else dataclasses.asdict(result)
    faults_as_data = [dataclasses.asdict(fault) for fault in faults]
    return json.dumps({"ok": not faults, **fields, "faults": faults_as_data}, indent=2)


def _show_faults(faults: list[CifarError]) -> None:
    lines = [f"Error: {fault.finding}" for fault in faults[:MAX_FAULTS_SHOWN]]
    if len(faults) > MAX_FAULTS_SHOWN:
        lines.append(f"{counted(len(faults) - MAX_FAULTS_SHOWN, 'more fault')}; --json lists all")
    for hint in dict.fromkeys(fault.hint for fault in faults if fault.hint):
        lines += f"Hint: {hint}".split("\n")
    with suppress(OSError):  # If stderr is closed, the result should still be printed.
        for line in lines:
            click.echo(printable(line), err=True)


@contextmanager
def _progress_bar(wanted: bool, unit: str) -> Iterator[Callable[[int, int | None], None] | None]:
    if not wanted:
        yield None
        return
    from tqdm import tqdm

    with tqdm(unit=unit, unit_scale=True, leave=False) as bar:

        def show(done: int, total: int | None) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield show
