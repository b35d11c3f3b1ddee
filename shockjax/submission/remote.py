"""The scorer's side of an episode whose agent runs in a child process or a container."""

import json
import re
import time
from abc import ABC, abstractmethod
from typing import Any

from shockjax.core.errors import ShockjaxError
from shockjax.submission.channel import CLOSED, Channel
from shockjax.submission.limits import Limits
from shockjax.submission.players import Allowance, Turn, over_budget, overdue
from shockjax.submission.runner.wire import Arrays, Observations, line, unpack_action

RUNNER = "_shockjax_runner"  # the name of `runner` where the agent is
LAUNCH = f"import sys; sys.path.append(sys.argv.pop(1)); from {RUNNER}.start import main; main()"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
POLL = 0.02  # seconds between looks at the meter while we wait
PATIENCE = 3  # deadlines without a reply after which an agent counts as hung
MAX_ERROR = 600  # characters
OWN_STARTUP = 60.0  # seconds for the runner to come up, before any code of the agent's


class IsolationError(ShockjaxError):
    """The child process or the container could not be set up. This is never the agent's fault."""


class Stopped(Exception):
    """The agent's process has ended, or must. The message says why."""


def _printable(text: object) -> str:
    """An agent's words without control characters, apart from tabs and line ends, and so safe for a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "", str(text))


def _parsed(text: bytes) -> dict[str, Any]:
    """Empty if the text is not a JSON object."""
    try:
        message = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}


class Remote(ABC):
    """The server's rules: a late reply is dropped, all CPU is charged to some week, and the dead stay dead."""

    def __init__(self, channel: Channel, limits: Limits) -> None:
        self.channel, self.limits, self.observations = channel, limits, Observations()
        self.born, self.timed_out = time.monotonic(), False
        self.guards: list[str] = []
        self.ready_s: float | None = None
        self.last_turn: Turn | None = None  # once set, it is every week's

    @abstractmethod
    def meter(self) -> float:
        """The CPU seconds of all the agent's processes so far. Raises `Stopped` if they break another limit."""

    @abstractmethod
    def stop(self) -> None:
        """End all the agent's processes and close the channel. May be called again."""

    def ending(self) -> Stopped:
        self.stop()
        status = self.channel.process.returncode
        how = f"by signal {status - 128}" if 128 < status < 192 else f"with status {status}"
        return Stopped(f"the agent's process ended {how}")

    def _give_up(self, reason: Stopped, started: bool = True) -> Turn:
        self.stop()
        self.last_turn = Turn(None, None, "killed", str(reason), started)
        return self.last_turn

    def _await_import(self) -> None:
        due = time.monotonic() + self.limits.startup_s
        while time.monotonic() < due:
            text = self.channel.receive(POLL)
            if text == CLOSED:
                raise self.ending()
            self.meter()
            message = _parsed(text or b"")
            if "error" in message:
                raise Stopped(_printable(message["error"])[:MAX_ERROR])
            if "ready" in message:
                return
        raise Stopped(f"agent.py did not import within {self.limits.startup_s:g} s")

    def start(self, config: dict[str, Any], allowance: Allowance) -> None:
        self.allowance = allowance
        greeting = _parsed(self.channel.receive(OWN_STARTUP) or b"")
        if "guards" not in greeting:
            self.stop()
            raise IsolationError(f"the agent's process did not start: {self.channel.output.strip()[-MAX_ERROR:]}")
        self.guards = greeting["guards"]
        try:
            self._await_import()
            self.charged = self.meter()
        except Stopped as reason:
            self._give_up(reason, started=False)
            return
        self.ready_s, self.silence = time.monotonic() - self.born, 0.0
        self.channel.send(line(config))

    def _judge(self, text: bytes, week: int) -> Turn | None:
        """None for the late reply to an earlier week."""
        if len(text) > self.limits.max_reply_bytes:
            return Turn(None, None, "too_long", f"the reply is over {self.limits.max_reply_bytes:,} bytes long")
        reply = _parsed(text)
        try:
            if reply["week"] != week:
                return None
            if reply["action"] is None:
                return Turn(None, None, "action", _printable(reply["error"])[:MAX_ERROR], bool(reply["started"]))
            return Turn(unpack_action(reply["action"]), None)
        except (KeyError, TypeError, ValueError, OverflowError):
            return Turn(None, None, "unparsable", "something other than a reply was written to the scorer's pipe")

    def _await_turn(self, week: int) -> Turn:
        allowance, asked = self.allowance, time.monotonic()
        heard, turn = asked - self.silence, None
        while turn is None:
            text = self.channel.receive(POLL)
            if text == CLOSED:
                raise self.ending()
            now, used = time.monotonic(), max(self.meter() - self.charged, 0.0)
            if text:
                heard, turn = now, self._judge(text, week)
            if now - self.born > allowance.episode:
                self.timed_out = True
                raise Stopped(f"the episode took more than its {allowance.episode:g} s")
            if now - heard > PATIENCE * allowance.deadline:
                raise Stopped(f"the agent did not answer for {PATIENCE * allowance.deadline:g} s")
            if used > allowance.cpu:
                turn = over_budget(used, allowance)
            elif turn is None and now - asked > allowance.deadline:
                turn = overdue(used, allowance)
        self.charged, self.silence = self.charged + used, now - heard
        return turn._replace(cpu_seconds=used)

    def turn(self, week: int, observation: Arrays) -> Turn:
        if self.last_turn:
            return self.last_turn
        self.channel.send(self.observations.request(week, observation))
        try:
            return self._await_turn(week)
        except Stopped as reason:
            return self._give_up(reason)

    def facts(self) -> dict[str, Any]:
        return {"stderr": _printable(self.channel.output), "ready_s": self.ready_s}
