"""Words for messages and reports, and the order of names."""

import re
from collections.abc import Sequence

_DIGITS = re.compile(r"([0-9]{1,18})")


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


def natural_order(name: str) -> str:
    """A sort key that puts batch_2 before batch_10. As one string, it takes little memory."""
    pieces = _DIGITS.split(name.lower())
    pieces[1::2] = ["\1" + number.zfill(18) for number in pieces[1::2]]
    return f"{''.join(pieces)}\0{name}"
