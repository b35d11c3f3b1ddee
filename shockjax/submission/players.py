"""What the scorer asks of whoever plays an episode, and the player that runs in this process."""

import io
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from shockjax.core.errors import InputError
from shockjax.submission.runner.loading import load_agent_class, unload_agent
from shockjax.submission.runner.seat import AGENT_FAULTS, Seat, describe
from shockjax.submission.runner.wire import Arrays


class Allowance(NamedTuple):
    """Seconds for a week, on the clock and of CPU, and for the episode. Each may be infinite."""

    deadline: float
    cpu: float
    episode: float


class Turn(NamedTuple):
    """One week's answer: an action, or else the server's name for the `cause` and the `error` in words."""

    action: Arrays | None
    cpu_seconds: float | None
    cause: str | None = None
    error: str | None = None
    started: bool = True  # false if the error came before the first week


class Player(Protocol):
    def start(self, config: dict[str, Any], allowance: Allowance) -> None: ...

    def turn(self, week: int, observation: Arrays) -> Turn: ...

    def facts(self) -> dict[str, Any]:
        """What there is to tell once the episode is over; `stderr` at least."""


def over_budget(used: float, allowance: Allowance) -> Turn:
    return Turn(None, used, "cpu", f"the week took more than its {allowance.cpu:g} s of CPU")


def overdue(used: float | None, allowance: Allowance) -> Turn:
    return Turn(None, used, "timeout", f"no action came within {allowance.deadline:g} s")


class InProcess:
    """Nothing can interrupt this agent, so a week is judged when it ends, and only if there is a CPU budget.

    CPU beyond the budget is charged to the next week, as on the server, where the late `act` would still be running.
    """

    def __init__(self, factory: Callable[[dict], Any]) -> None:
        self.factory, self.log = factory, io.StringIO()

    def start(self, config: dict[str, Any], allowance: Allowance) -> None:
        cpu, clock = time.process_time(), time.monotonic()
        self.seat, self.allowance = Seat(self.factory, config, self.log), allowance
        self.cpu_owed, self.time_owed = time.process_time() - cpu, time.monotonic() - clock

    def turn(self, week: int, observation: Arrays) -> Turn:
        cpu, clock = time.process_time() - self.cpu_owed, time.monotonic() - self.time_owed
        action = self.seat.act(observation)
        used, waited = time.process_time() - cpu, time.monotonic() - clock
        self.cpu_owed, self.time_owed = max(used - self.allowance.cpu, 0.0), 0.0
        if used > self.allowance.cpu:
            return over_budget(used, self.allowance)
        if waited > self.allowance.deadline and self.allowance.cpu < float("inf"):
            return overdue(used, self.allowance)
        return Turn(action, used, "action" if action is None else None, self.seat.error, self.seat.started)

    def facts(self) -> dict[str, Any]:
        return {"stderr": self.log.getvalue()}


@contextmanager
def from_factory(factory: Callable[[dict], Any]) -> Iterator[Player]:
    yield InProcess(factory)


@contextmanager
def from_file(file: Path) -> Iterator[Player]:
    """The file is imported afresh, so that no episode inherits another's globals."""
    try:
        factory = load_agent_class(file)
    except AGENT_FAULTS as error:
        raise InputError(f"cannot import {file.name}: {describe(error)}") from error
    try:
        yield InProcess(factory)
    finally:
        unload_agent()
