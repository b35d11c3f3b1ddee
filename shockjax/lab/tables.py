"""Tidy tables as CSV files that are safe to open in a spreadsheet."""

import csv
import io
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from shockjax.core.errors import InputError
from shockjax.core.files import PathLike, write_bytes

# A spreadsheet may also begin a cell after a semicolon, a tab or a line end.
FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def as_text(cell: Any) -> Any:
    """An apostrophe goes before text that a spreadsheet would run as a formula. Numbers stay as they are."""
    return FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell


def check_writable(path: PathLike) -> None:
    """Refuse before a long run what could not be written after it."""
    folder = next(filter(os.path.lexists, Path(os.path.realpath(path)).parents))
    if os.path.exists(path) and not os.path.isfile(path):
        raise InputError(f"cannot write {path}: it is a folder, a device or a pipe")
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)):
        raise InputError(f"cannot write {path}: {folder} is no folder that you may write in")


def write_csv(path: PathLike, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """In UTF-8. None is an empty cell."""
    table = csv.writer(text := io.StringIO())
    table.writerows(map(as_text, row) for row in (columns, *rows))
    write_bytes(path, text.getvalue().encode(errors="backslashreplace"))
