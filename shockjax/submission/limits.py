"""What ShockBench's scoring server applies to every submission."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NoReturn

from shockjax.core.errors import InputError

MAX_NAME = 1024  # characters in the path of a zip's member
_MAX_BYTES, _MAX_FILES = 500 << 20, 1000


def size_in_bytes(size: str) -> int:
    """A size as Docker writes it."""
    if not re.fullmatch(r"[1-9][0-9]*[kmg]", str(size)):
        raise InputError(f"a size is written like '4g' or '256m', not {size!r}")
    return int(size[:-1]) << {"k": 10, "m": 20, "g": 30}[size[-1]]


class _Table(dict):
    """A read-only dict which, unlike a mapping proxy, can be sent to a worker process."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("the limits are read-only: make others with dataclasses.replace")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type, tuple[dict]]:
        return _Table, (dict(self),)


@dataclass(frozen=True)
class ContainerLimits:
    """`pids` counts processes and threads. `tmpfs` and `shm` are the sizes of /tmp and /dev/shm."""

    cpus: str = "1"
    memory: str = "4g"
    pids: int = 128
    tmpfs: str = "256m"
    shm: str = "64m"

    def __post_init__(self) -> None:
        for size in (self.memory, self.tmpfs, self.shm):
            size_in_bytes(size)
        if not (re.fullmatch(r"[0-9]+(\.[0-9]+)?", str(self.cpus)) and float(self.cpus)):
            raise InputError(f"cpus must be a positive decimal such as '1', not {self.cpus!r}")
        if type(self.pids) is not int or self.pids < 1:
            raise InputError(f"pids must be a whole number from 1, not {self.pids!r}")


@dataclass(frozen=True)
class SubmissionLimits:
    """The zip may be as large as its files and their headers. `max_ratio` bounds how well one file compresses."""

    max_zip_bytes: int = _MAX_BYTES + _MAX_FILES * (76 + 2 * MAX_NAME) + 22
    max_total_bytes: int = _MAX_BYTES
    max_file_bytes: int = _MAX_BYTES
    max_files: int = _MAX_FILES
    max_ratio: float = 200.0


@dataclass(frozen=True)
class Limits:
    """Seconds for a week (`deadline_s` on the clock, `cpu_budget_s` of CPU), the start-up and a whole episode."""

    deadline_s: float = 10.0
    startup_s: float = 60.0
    max_reply_bytes: int = 1 << 20
    bank_seconds: float = 0.0
    cpu_budget_s: Mapping[str, float] = field(default_factory=lambda: _Table(tiny=2.0, small=2.0, full=4.0))
    episode_timeout_s: Mapping[str, float] = field(default_factory=lambda: _Table(small=2700 / 14, full=500.0))
    phases: Mapping[str, str] = field(default_factory=lambda: _Table(development="small", final="full"))
    container: ContainerLimits = ContainerLimits()
    submission: SubmissionLimits = SubmissionLimits()

    def task(self, name: str) -> dict[str, Any]:
        """The limits on one network. The server does not host `tiny`, which so has no `episode_timeout_s`."""
        if name not in self.cpu_budget_s:
            raise KeyError(f"there are no limits for {name!r}, only for {', '.join(self.cpu_budget_s)}")
        common = {key: value for key, value in vars(self).items() if isinstance(value, int | float)}
        return common | {"cpu_budget_s": self.cpu_budget_s[name], "episode_timeout_s": self.episode_timeout_s.get(name)}

    def as_dict(self) -> dict[str, Any]:
        tables = {key: dict(value) for key, value in vars(self).items() if isinstance(value, Mapping)}
        return vars(self) | tables | {"container": asdict(self.container), "submission": asdict(self.submission)}


LIMITS = Limits()
