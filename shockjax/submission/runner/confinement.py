"""What an agent's process may still do on a Unix system, outside a container."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from . import linux
from .linux import CREATE, EVERYTHING, EXECUTE, LIST, READ, REMOVE, TRUNCATE, WRITE

PROGRAMS = ("/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/nix/store")
SYSTEM_FACTS = (
    *("/etc/ld.so.cache", "/etc/localtime", "/etc/passwd", "/usr/share/zoneinfo", "/dev/random", "/dev/urandom"),
    *("/proc/self", "/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/sys/devices/system"),
)


def apart_from(path: Path, hidden: list[Path]) -> Iterator[tuple[str, int]]:
    """Rules to read all of a path but what is hidden. Landlock can only allow, so a hidden folder's siblings are."""
    if path in hidden:
        return
    if not any(secret.is_relative_to(path) for secret in hidden):
        yield str(path), READ | LIST | EXECUTE
        return
    yield str(path), LIST
    with suppress(OSError):
        for inner in path.iterdir():
            if not inner.is_symlink():
                yield from apart_from(inner, hidden)


def _rules(folder: str, packages: list[str], hidden: list[str]) -> Iterator[tuple[str, int]]:
    imports = {Path(entry).resolve() for entry in sys.path if entry}
    secrets = [path for path in map(Path, hidden) if path not in imports and path.exists()]
    python = (sys.executable, Path(sys.executable).parents[1] / "pyvenv.cfg", Path(sys.base_prefix, sys.platlibdir))
    libraries = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    readable: list[str | Path] = [folder, *packages, *libraries, *python, *PROGRAMS, *SYSTEM_FACTS]
    for path in imports | {Path(place).resolve() for place in readable}:
        yield from apart_from(path, secrets)
    yield os.environ["TMPDIR"], EVERYTHING
    yield from ((device, READ | WRITE | TRUNCATE) for device in ("/dev/null", "/dev/zero"))
    yield "/dev/shm", READ | WRITE | TRUNCATE | CREATE | REMOVE  # for multiprocessing; others' files are not listed


def _lower(name: str, limit: int) -> None:
    import resource

    with suppress(ValueError, OSError):  # it is lower already, or this system lacks it
        resource.setrlimit(getattr(resource, name), (limit, limit))


def confine(
    folder: str, packages: list[str], hidden: list[str], landlock: int, max_data: int, max_file: int
) -> list[str]:
    """Give up what the system lets us, and name the guards that now hold. `landlock` is its version here, or 0."""
    for name, limit in (("RLIMIT_CORE", 0), ("RLIMIT_DATA", max_data), ("RLIMIT_FSIZE", max_file)):
        _lower(name, limit)
    if sys.platform != "linux":
        return []
    linux.drop_privileges()
    if landlock:
        linux.restrict_files(list(_rules(folder, packages, hidden)), landlock)
    holds = {
        "memory": True,
        "files": landlock > 0,
        "signals": landlock >= linux.SIGNALS_SINCE,
        "network": linux.restrict_system_calls(),
    }
    return [guard for guard, held in holds.items() if held]
