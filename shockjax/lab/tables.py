"""Tidy tables as CSV files that are safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

from shockjax.core.files import PathLike, write_bytes

# A spreadsheet may also begin a cell after a semicolon, a tab or a line end.
FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def as_text(cell: Any) -> Any:
    """An apostrophe goes before text that a spreadsheet would run as a formula. Numbers stay as they are."""
    return FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell


def write_csv(path: PathLike, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """In UTF-8. None is an empty cell."""
    table = csv.writer(text := io.StringIO())
    table.writerows(map(as_text, row) for row in (columns, *rows))
    write_bytes(path, text.getvalue().encode(errors="backslashreplace"))
