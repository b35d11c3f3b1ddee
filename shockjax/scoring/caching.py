"""Where computed references and compiled code are kept."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shockjax.core.files import cache_folder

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


def keep_compiled_code() -> None:
    """Let the next process skip compilation, unless the user has set up JAX's cache or ours is read-only."""
    import jax

    folder = cache_folder() / "compiled"
    nearest = next(path for path in folder.absolute().parents if path.exists())
    if not jax.config.values["jax_compilation_cache_dir"] and nearest.is_dir() and os.access(nearest, os.W_OK):
        jax.config.update("jax_compilation_cache_dir", str(folder))
