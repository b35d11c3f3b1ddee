"""Call an agent for one episode and catch what goes wrong. The same code does so in and out of process."""

import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TextIO

import numpy as np

ACTION_KEYS = ("flows", "override_qty", "release_mode")
AGENT_FAULTS = (Exception, SystemExit)
MAX_MESSAGE = 300  # characters
TRACEBACKS = 3  # logged in full, for each episode


def _place(error: BaseException) -> str:
    """The innermost line of the agent's own code, which is what lies in the folder of the first file called."""
    ours = Path(__file__).parent
    frames = [(Path(frame.f_code.co_filename), line) for frame, line in traceback.walk_tb(error.__traceback__)]
    entered = max((depth for depth, (file, _) in enumerate(frames) if file.parent == ours), default=0)
    called = frames[entered + 1 :]
    for file, line in reversed(called):
        folder = called[0][0].parent
        if file.is_relative_to(folder) and "site-packages" not in file.relative_to(folder).parts:
            return f" ({file.relative_to(folder).as_posix()}, line {line})"
    return ""


def describe(error: BaseException) -> str:
    try:
        message = str(error)
    except AGENT_FAULTS:
        message = "its message cannot be printed"
    return f"{type(error).__name__}: {message}"[:MAX_MESSAGE] + _place(error)


class Seat:
    """`error` is set when `Agent(config)` failed, and then for good, or when the last `act` did."""

    def __init__(self, factory: Callable[[dict], Any], config: dict, log: TextIO) -> None:
        self.log, self.faults, self.started = log, 0, False
        self.error: str | None = None
        try:
            self.agent, self.started = factory(config), True
        except AGENT_FAULTS as error:
            self._note(error)

    def _note(self, error: BaseException) -> None:
        self.error, self.faults = describe(error), self.faults + 1
        if self.faults <= TRACEBACKS and not self.log.closed:
            traceback.print_exception(error, file=self.log)

    def act(self, observation: dict[str, np.ndarray]) -> dict[str, np.ndarray] | None:
        """The action as arrays, still to be checked against the network, or None after a fault."""
        if not self.started:
            return None
        self.error = None
        try:
            action = self.agent.act(observation)
            if not isinstance(action, Mapping):
                raise TypeError(f"act must return a dict with {', '.join(ACTION_KEYS)}, not {type(action).__name__}")
            return {key: np.asarray(action[key]) for key in ACTION_KEYS if action.get(key) is not None}
        except AGENT_FAULTS as error:
            self._note(error)
            return None
