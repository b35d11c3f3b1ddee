"""The errors that shockjax raises on purpose. The command line prints them without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class ShockjaxError(Exception):
    """Base of every error below."""


class InputError(ShockjaxError, ValueError):
    """A file, name or argument cannot be used. The message names the cause."""


class BufferFullError(ShockjaxError):
    """A scenario had more events than its padded buffer holds, so it is incomplete."""


class ConformanceError(ShockjaxError):
    """An environment breaks a promise. `check` names which."""

    def __init__(self, check: str, fault: str) -> None:
        super().__init__(check, fault)
        self.check, self.fault = check, fault

    def __str__(self) -> str:
        return f"{self.check}: {self.fault}"


class SolverError(ShockjaxError):
    """A linear program has no optimal solution."""


@contextmanager
def naming(origin: object) -> Iterator[None]:
    """Say in which file or place the bad input of this block lies."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None
