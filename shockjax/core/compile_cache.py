"""Compiled code, kept on disk for the next process.

JAX's own store writes in place, so a kill or a second process can leave half an entry, which it never replaces.
"""

import hashlib
import os
import platform
from contextlib import suppress
from functools import cache
from pathlib import Path

from shockjax.core.errors import InputError
from shockjax.core.files import cache_folder, write_bytes

MOST_BYTES = 512 << 20
LEAST_SECONDS = 0.02  # of compiling, for an entry to be worth keeping


@cache
def _processor() -> str:
    """The instructions that code compiled here may use."""
    with suppress(OSError), open("/proc/cpuinfo") as lines:
        return next((line for line in lines if line.startswith(("flags", "Features"))), platform.machine())
    return f"{platform.machine()} {platform.processor()}"


class Store:
    """Entries are whole or absent, and belong to one kind of processor. Those longest unused make room."""

    def __init__(self, folder: Path, most_bytes: int = MOST_BYTES) -> None:
        self._path, self.most_bytes = folder, most_bytes  # JAX reads `_path`

    def _file(self, key: str) -> Path:
        return self._path / f"{hashlib.sha256(f'{_processor()}{key}'.encode()).hexdigest()}.entry"

    @staticmethod
    def _checksum(file: Path, value: bytes) -> bytes:
        return hashlib.sha256(file.name.encode() + value).digest()

    def get(self, key: str) -> bytes | None:
        file = self._file(key)
        try:
            content = file.read_bytes()
        except OSError:
            return None
        with suppress(OSError):
            os.utime(file)
        checksum, value = content[:32], content[32:]
        return value if checksum == self._checksum(file, value) else None

    def put(self, key: str, value: bytes) -> None:
        """A full disk or a read-only folder only costs time."""
        file = self._file(key)
        with suppress(InputError, OSError):
            self._path.mkdir(0o700, parents=True, exist_ok=True)  # whoever can write here can run code as this user
            write_bytes(file, self._checksum(file, value) + value)
            self._make_room()

    def _make_room(self) -> None:
        entries, used = [], 0
        for file in self._path.iterdir():
            with suppress(OSError):  # another process may be at the same work
                entries.append((file.stat(), file))
        for facts, file in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            used += facts.st_size
            if used > self.most_bytes:
                with suppress(OSError):
                    file.unlink()


def keep_compiled_code() -> None:
    """Let the next process skip compilation, unless the user has set up JAX's cache or ours is read-only."""
    import jax
    from jax._src import compilation_cache

    settings, folder = jax.config.values, cache_folder().absolute() / "compiled"
    if settings["jax_compilation_cache_dir"] or not settings["jax_enable_compilation_cache"]:
        return
    nearest = next(path for path in folder.parents if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return
    compilation_cache._cache = Store(folder)  # type: ignore[assignment]  # JAX has no public way to choose a store
    jax.config.update("jax_compilation_cache_dir", str(folder))
    least = "jax_persistent_cache_min_compile_time_secs"
    if settings[least] == 1 and least.upper() not in os.environ:
        jax.config.update(least, LEAST_SECONDS)
