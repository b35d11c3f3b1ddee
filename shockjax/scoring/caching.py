"""Where computed references are kept."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

VARIABLE = "SHOCKJAX_CACHE"


@contextmanager
def caching_in(folder: Path | None) -> Iterator[None]:
    """Use another cache folder for a while, or none. Threads and new worker processes follow."""
    before = os.environ.get(VARIABLE)
    os.environ[VARIABLE] = os.devnull if folder is None else str(folder)  # nothing can be written below the null device
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(VARIABLE, None)
        else:
            os.environ[VARIABLE] = before
