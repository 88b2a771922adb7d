"""Words for messages and reports."""

from collections.abc import Sequence


def listed(names: Sequence[str], most: int = 6) -> str:
    """Join names for a message, cutting a long list short."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest or "nothing"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def printable(text: str) -> str:
    """Spell out control characters, so that a name in a user's file cannot drive the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def quoted(path: str) -> str:
    """A path as every platform's shell takes it."""
    return path if all(c.isalnum() or c in "_./\\:-" for c in path) else f'"{path}"'
