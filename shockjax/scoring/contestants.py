"""Whatever can be scored, and the kind that plays whole batches: a policy."""

import math
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.files import PathLike
from shockjax.core.rollout import Policy, rollout
from shockjax.core.trees import stack, take, tree_map
from shockjax.scoring.episode_sets import Episodes, bytes_of
from shockjax.scoring.records import week_result, write_record
from shockjax.scoring.references import baseline
from shockjax.supply.env import SupplyEnv
from shockjax.supply.scenario import Scenario, alike

BATCH_BYTES = 128 << 20  # of scenarios


class Outcome(NamedTuple):
    """One episode. `fallbacks` has the week and the cause of each week that the naive rule played instead."""

    cost_cents: int
    invalid: int
    seconds: float
    fallbacks: tuple[tuple[int, str], ...] = ()
    first_error: str | None = None


class Contestant(ABC):
    regime: str  # that it plays in

    @abstractmethod
    def play(self, episodes: Episodes, record: PathLike | None = None) -> Iterator[Outcome]:
        """Play the episodes in order. `record` is a folder for a record of each."""


def name_of(scored: Any) -> str:
    if isinstance(scored, str | os.PathLike):
        return os.fspath(scored)
    return getattr(scored, "__qualname__", type(scored).__qualname__)


def first_error(numbers: Iterable[int], errors: Iterable[str | None]) -> str | None:
    return next((f"episode {number}, {error}" for number, error in zip(numbers, errors, strict=True) if error), None)


def _batch_size(episodes: Episodes) -> int:
    """All episodes if they fit, and otherwise an equal part, so that every batch has one shape."""
    count, (first,) = len(episodes.numbers), alike([next(episodes.scenarios())])
    return math.ceil(count / math.ceil(count * bytes_of(first) / BATCH_BYTES))


def _batch(env: SupplyEnv, scenarios: list[Scenario], size: int) -> Scenario:
    same = alike(scenarios)
    return env.arithmetic.put(stack((same * size)[:size] if env.arithmetic.jax else same))


class PolicyContestant(Contestant):
    """`"naive"`, `"max"` or a policy as `rollout` takes it. It plays in exact mode, all episodes at once."""

    def __init__(self, env: SupplyEnv, policy: Policy | str, name: str) -> None:
        if isinstance(policy, type | os.PathLike):
            raise InputError(f"{name} is not a policy: score agents and runs with shockjax.EpisodeSet")
        self.env, self.name, self.regime = env.exactly(), name, env.regime.name
        self.policy = baseline(self.env, policy) if isinstance(policy, str) else policy

    def play(self, episodes: Episodes, record: PathLike | None = None) -> Iterator[Outcome]:
        env, remaining, keep = self.env, episodes.scenarios(), None if record is None else week_result(self.env)
        paths = {} if record is None else {n: Path(record, f"episode-{n}.npz") for n in episodes.numbers}
        if taken := next(filter(Path.exists, paths.values()), None):
            raise InputError(f"{taken} exists already: choose another folder for the records")
        size = _batch_size(episodes)
        for start in range(0, len(episodes.numbers), size):
            scenarios, began = list(islice(remaining, size)), time.perf_counter()
            batch = _batch(env, scenarios, size)
            played = tree_map(np.asarray, rollout(env, self.policy, batch, keep=keep))
            if not (played.state.world.week == env.network.weeks).all():
                raise InputError("a score needs whole episodes, and these rules end them early")
            seconds = (time.perf_counter() - began) / len(scenarios)
            for place, number in enumerate(episodes.numbers[start : start + size]):
                own = take(played, place)
                if paths:
                    labels = {"policy": self.name, "source": episodes.source, "root": episodes.root, "episode": number}
                    write_record(paths[number], env, scenarios[place], own, **labels)
                yield Outcome(-int(own.info["reward_cents"].sum()), int(own.info["invalid"].sum()), seconds)
