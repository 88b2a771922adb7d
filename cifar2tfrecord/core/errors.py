"""The one error type: what is wrong, where, and what to do about it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NoReturn

REFETCH = "the download or copy is probably incomplete or damaged; fetch it again"


@dataclass(eq=False)
class CifarError(Exception):
    """Bad data, a bad argument or a failed operation.

    `message` says what is wrong and `hint` what to do. `file`, `record` and `offset` say where,
    counting from 0. `check` is the name to pass as `allow` if the data is meant to be so.
    """

    message: str
    hint: str | None = None
    file: str | None = None
    record: int | None = None
    offset: int | None = None
    check: str | None = None

    @property
    def finding(self) -> str:
        """The place and the message, without the hint."""
        place = [self.file] if self.file else []
        if self.record is not None:
            place.append(f"record {self.record}")
        if self.offset is not None:
            place.append(f"offset {self.offset}")
        return f"{', '.join(place)}: {self.message}" if place else self.message

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle would pass on only the arguments that were given by position."""
        return type(self), (self.message,), vars(self)

    def __str__(self) -> str:
        return f"{self.finding}\nHint: {self.hint}" if self.hint else self.finding


OnFault = Callable[[CifarError], None]
"""Is called with a fault after which the work can go on. It may raise the fault or collect it."""


def fail(fault: CifarError) -> NoReturn:
    raise fault


@contextmanager
def reporting_to(on_fault: OnFault) -> Iterator[None]:
    try:
        yield
    except CifarError as fault:
        on_fault(fault)


@contextmanager
def errors_about(file: object = None) -> Iterator[None]:
    """Turn system errors into `CifarError`, and add `file` to errors that name no file."""
    name = None if file is None else str(file)
    try:
        yield
    except CifarError as error:
        error.file = error.file or name
        raise
    except OSError as error:
        culprit = name if error.filename is None else str(error.filename)
        raise CifarError(error.strerror or str(error), file=culprit) from error
    except MemoryError as error:
        raise CifarError("memory ran out", "free some, or raise the limit", name) from error
    except RuntimeError as error:
        if "start new thread" not in str(error):  # Python has no error class for this.
            raise
        hint = "the limit on memory or on processes is probably too low; raise it"
        raise CifarError("the system would not start another thread", hint, name) from error
