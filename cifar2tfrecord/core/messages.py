"""Format messages and hints. A hint names flags on the command line, and keywords in Python."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


def listed(names: Sequence[str], most: int = 6) -> str:
    """Join names for a message, cutting a long list short."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest or "nothing"


def counted(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    ending = "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{ending}"


def printable(text: str) -> str:
    """Spell out control characters, so that a name in a user's file cannot drive the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class CommandLine(NamedTuple):
    """The command that the user typed."""

    name: str
    arguments: dict[str, Sequence[str]]  # The first holds the paths to read.
    options: dict[str, object]  # those that differ from their defaults
    reading: str | None = None  # the option whose paths are being read in place of those


_command_line: ContextVar[CommandLine | None] = ContextVar("command_line", default=None)


@contextmanager
def typed_as(command_line: CommandLine | None) -> Iterator[None]:
    token = _command_line.set(command_line)
    try:
        yield
    finally:
        _command_line.reset(token)


@contextmanager
def reading_option(name: str) -> Iterator[None]:
    """Inside this block, a hint that offers other paths puts them after `--name`."""
    typed = _command_line.get()
    with typed_as(typed and typed._replace(reading=name)):
        yield


def in_python() -> bool:
    return _command_line.get() is None


def option(name: str, value: object = True) -> str:
    """`--allow blank`, or `allow="blank"`."""
    if in_python():
        return f"{name}={_literal(value)}"
    return " ".join(_flags({name: value}))


def option_name(name: str) -> str:
    return f"{name}=" if in_python() else f"--{name}"


def again_with(sources: Iterable[str]) -> str:
    """Repeat the typed command with other sources. In Python, just list the sources."""
    typed, paths = _command_line.get(), list(dict.fromkeys(sources))
    if typed is None:
        return f"give {_literal(paths)}"
    arguments, options = list(typed.arguments.values()), typed.options
    if typed.reading:
        options = {**options, typed.reading: paths}
    else:
        arguments[0] = paths
    return f"run: {_shell(typed.name, arguments, options)}"


def command(name: str, *arguments: str | list[str], **options: object) -> str:
    """Write a whole command or, in Python, a call of the function of that name."""
    chosen = {key: value for key, value in options.items() if value}
    if not in_python():
        return _shell(name, [[a] if isinstance(a, str) else a for a in arguments], chosen)
    keywords = [f"{key}={_literal(value)}" for key, value in chosen.items()]
    return f"{name}({', '.join([*map(_literal, arguments), *keywords])})"


def quoted(word: str) -> str:
    """Quote a word so that the shell takes it literally, and it does not look like a flag."""
    word = f"./{word}" if word.startswith("-") else word
    if os.name == "nt":
        if re.search(r"[$`]", word):  # PowerShell would run what follows, inside double quotes.
            return "'" + word.replace("'", "''") + "'"
        return word if re.fullmatch(r"[\w./\\:=-]+", word) else f'"{word}"'
    if word.isprintable():
        return shlex.quote(word)
    # A terminal would not show these characters. Bash and zsh read them from this form.
    return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(word)) + "'"


def _shell(name: str, arguments: Iterable[Sequence[str]], options: Mapping[str, object]) -> str:
    words = [quoted(word) for argument in arguments for word in argument]
    return " ".join(["cifar2tfrecord", name, *words, *_flags(options)])


def _flags(options: Mapping[str, object]) -> Iterator[str]:
    for name, value in options.items():
        values = value if isinstance(value, list | tuple) else [value]
        for each in values:
            yield f"--{name}" if each is True else f"--{name} {quoted(str(each))}"


def _literal(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    is_plain_text = isinstance(value, str) and value.isprintable()
    return json.dumps(value, ensure_ascii=False) if is_plain_text else repr(value)
