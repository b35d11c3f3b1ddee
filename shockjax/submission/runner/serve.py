"""The agent's side of an episode: import it, then answer each request."""

import json
import os
import sys
import traceback
from contextlib import suppress
from typing import IO, Any

import numpy.random  # noqa: F401  (the server loads it before week 1, too)

from .loading import load_agent_class
from .seat import AGENT_FAULTS, Seat, describe
from .wire import Observations, line, pack_action


def _take_standard_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Keep them for the scorer. The agent reads an empty input, and what it prints joins its standard error."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return requests, replies


def _use_one_torch_thread() -> None:
    """No environment variable sets this pool, and torch refuses once it has started."""
    with suppress(KeyError, AttributeError, RuntimeError):
        sys.modules["torch"].set_num_interop_threads(1)


def serve(folder: str, guards: list[str]) -> None:
    requests, replies = _take_standard_streams()

    def reply(**message: Any) -> None:
        replies.write(line(message))
        replies.flush()

    reply(guards=guards)  # the last word that the agent cannot have written
    os.chdir(folder)
    try:
        factory = load_agent_class(folder)
    except AGENT_FAULTS as error:
        traceback.print_exc()
        reply(error=describe(error))
        return
    _use_one_torch_thread()
    reply(ready=True)
    seat, observations = Seat(factory, json.loads(requests.readline()), sys.stderr), Observations()
    for header in map(json.loads, requests):
        action = seat.act(observations.read(header, requests))
        packed = None if action is None else pack_action(action)
        reply(week=header["week"], action=packed, error=seat.error, started=seat.started)
