"""An agent in a child process: a new interpreter that is told nothing but the config and the observations."""

import json
import os
import re
import signal
import site
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shockjax.core.files import cache_folder, data_folder
from shockjax.submission.channel import Channel
from shockjax.submission.limits import Limits, size_in_bytes
from shockjax.submission.packing import scratch_folder
from shockjax.submission.players import Player
from shockjax.submission.remote import LAUNCH, ONE_THREAD, IsolationError, Remote, Stopped
from shockjax.submission.runner import linux

if TYPE_CHECKING:
    import psutil

UNIX = os.name == "posix"  # elsewhere there is no warden and no confinement
PYTHON = (sys.executable, "-I", "-S", "-B")  # no environment, no site-packages, no bytecode written
INHERITED = ("PATH", "LD_LIBRARY_PATH", "SYSTEMROOT")  # without the last two, Python may not start
WARDEN_SECONDS = 1.0  # to clear up in, before we do it ourselves


def _cpu_seconds(process: "psutil.Process") -> float:
    """Its own and those of the children that it has waited for."""
    times = process.cpu_times()
    own = times.user + times.system
    if sys.platform == "linux":
        own = time.clock_gettime(~process.pid << 3 | 2)  # the process's CPU clock; the above moves in steps of 10 ms
    return own + times.children_user + times.children_system


def _resident(process: "psutil.Process") -> float:
    return process.memory_info().rss


def _own_share(process: "psutil.Process") -> float:
    """Resident bytes, with pages that forked processes share divided between them. Slow, and only Linux knows."""
    import psutil

    with suppress(psutil.AccessDenied, AttributeError):
        return process.memory_full_info().pss
    return _resident(process)


def _total(processes: list["psutil.Process"], measure: Callable[["psutil.Process"], float]) -> float:
    import psutil

    total = 0.0
    for process in processes:
        with suppress(psutil.Error, OSError):  # it has just ended
            total += measure(process)
    return total


class Child(Remote):
    """The channel's process is the warden, and leads a session that holds all the agent's processes."""

    def __init__(self, channel: Channel, limits: Limits) -> None:
        super().__init__(channel, limits)
        self._known: dict[int, psutil.Process] = {}

    def _processes(self, detached_too: bool = False) -> list["psutil.Process"]:
        import psutil

        leader, pids = self.channel.process.pid, set()
        if UNIX:
            for pid in psutil.pids():
                try:
                    if os.getsid(pid) == leader:
                        pids.add(pid)
                except OSError:
                    continue
        if (detached_too or not UNIX) and self.channel.process.poll() is None:
            with suppress(psutil.Error):
                pids |= {leader, *(child.pid for child in psutil.Process(leader).children(recursive=True))}
        self._known = {pid: process for pid, process in self._known.items() if pid in pids}
        for pid in pids - self._known.keys():
            with suppress(psutil.Error):
                self._known[pid] = psutil.Process(pid)
        return list(self._known.values())

    def meter(self) -> float:
        caps, everyone = self.limits.container, self._processes()
        agents = [process for process in everyone if not UNIX or process.pid != self.channel.process.pid]
        if _total(agents, lambda process: process.num_threads()) > caps.pids:
            raise Stopped(f"the agent ran more than {caps.pids} processes and threads")
        if all(_total(agents, measure) > size_in_bytes(caps.memory) for measure in (_resident, _own_share)):
            raise Stopped(f"the agent used more than its {caps.memory} of memory")
        return _total(everyone, _cpu_seconds)

    def stop(self) -> None:
        import psutil

        warden = self.channel.process
        if warden.returncode is None:
            if UNIX:
                with suppress(OSError):
                    os.killpg(warden.pid, signal.SIGTERM)
                due = time.monotonic() + WARDEN_SECONDS
                while warden.poll() is None and time.monotonic() < due:
                    time.sleep(0.001)
            for process in self._processes(detached_too=True):
                with suppress(psutil.Error):
                    process.kill()
        self.channel.close()

    def facts(self) -> dict[str, Any]:
        return super().facts() | {"guards": self.guards}


def _hidden() -> list[str]:
    """What the agent may not read, even if it lies in a folder of programs: other packages, episodes, references."""
    packages = map(Path, site.getsitepackages([sys.prefix, sys.base_prefix]))
    return [str(place.resolve()) for place in (*packages, Path(__file__).parents[1], data_folder(), cache_folder())]


def _shared_libraries() -> list[str]:
    """Those that this process found outside site-packages, and so those that NumPy needs on an unusual system."""
    with suppress(OSError):
        loaded = re.findall(r" (/.*\.so[.\d]*)$", os.fsdecode(Path("/proc/self/maps").read_bytes()), re.MULTILINE)
        return sorted({path for path in loaded if "site-packages" not in path})
    return []


def _close_our_memory() -> None:
    """Landlock does that from the agent's side. Without it, a process is open to all others of the same user."""
    if sys.platform == "linux" and not linux.landlock_version():
        linux.prctl(linux.SET_DUMPABLE, 0)


@dataclass(frozen=True)
class Sandbox:
    """How to start the agent in `folder`. `library` is all its import path, and holds links to the `packages`."""

    folder: Path
    library: Path
    packages: Sequence[Path]
    limits: Limits
    python: Sequence[str] = PYTHON
    variables: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _close_our_memory()  # we hold the scenarios, even if a worker process starts the agent

    def _command(self) -> list[str]:
        caps = self.limits.container
        sandbox = {
            "packages": [*map(str, self.packages), *_shared_libraries()],
            "hidden": _hidden(),
            "landlock": linux.landlock_version(),
            "max_data": 2 * size_in_bytes(caps.memory) + (1 << 30),  # only a backstop: it counts untouched pages too
            "max_file": size_in_bytes(caps.tmpfs),
        }
        settings = json.dumps({"folder": str(self.folder), "sandbox": sandbox if UNIX else None})
        return [*self.python, "-u", "-c", LAUNCH, str(self.library), settings]

    @contextmanager
    def __call__(self) -> Iterator[Player]:
        """A fresh process with a fresh, empty home, for one episode."""
        _close_our_memory()
        with scratch_folder() as home:
            variables = {name: os.environ[name] for name in INHERITED if name in os.environ} | ONE_THREAD
            variables |= {"HOME": str(home), "TMPDIR": str(home), "PYTHONPATH": str(self.library), **self.variables}
            try:
                channel = Channel(
                    self._command(), self.limits.max_reply_bytes, env=variables, cwd=home, start_new_session=True
                )
            except OSError as error:
                raise IsolationError(f"cannot run {self.python[0]}: {error.strerror}") from error
            child = Child(channel, self.limits)
            try:
                yield child
            finally:
                child.stop()
