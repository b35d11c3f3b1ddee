"""Dispatching rules. Each starts the ready job that it ranks first, never waits, and gives ties to the first job."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.types import Array, Float, Int, Key

Observation = Mapping[str, Array]
ATC_LOOKAHEAD = 2.0  # in mean durations of the ready operations
TINY = 1e-12


def _slack(obs: Observation) -> Float[Array, " jobs"]:
    return obs["due_in"] - obs["work_left"]


def _tardiness_cost(xp: Any, obs: Observation) -> Float[Array, " jobs"]:
    """Minus the logarithm of the apparent tardiness cost of Vepsalainen and Morton (1987), with equal weights."""
    duration = xp.maximum(obs["duration"], TINY)
    count = obs["ready"].sum(axis=-1, keepdims=True, dtype=duration.dtype)
    mean = xp.where(obs["ready"], duration, 0).sum(axis=-1, keepdims=True) / xp.maximum(count, 1)
    return xp.log(duration) + xp.maximum(_slack(obs), 0) / (ATC_LOOKAHEAD * xp.maximum(mean, TINY))


RANKS: dict[str, Callable[[Any, Observation], Array]] = {
    "spt": lambda xp, obs: obs["duration"],
    "lpt": lambda xp, obs: -obs["duration"],
    "fifo": lambda xp, obs: obs["free_in"],
    "mor": lambda xp, obs: -obs["operations_left"],
    "mwkr": lambda xp, obs: -obs["work_left"],
    "edd": lambda xp, obs: obs["due_in"],
    "slack": lambda xp, obs: _slack(obs),
    "cr": lambda xp, obs: obs["due_in"] / xp.maximum(obs["work_left"], TINY),
    "atc": _tardiness_cost,
}
RULES = (*RANKS, "random")


@dataclass(frozen=True)
class Rule:
    """A policy for one observation or a batch, on either backend. Only `random` needs a key."""

    name: str
    parts: ClassVar[dict[str, str]] = {"action": "job", "observation": "durations"}

    def __call__(self, obs: Observation, key: Key = None) -> Int[Array, " *batch"]:
        if "ready" not in obs:
            raise InputError(f"the rule {self.name} reads the observation 'durations', and this is another")
        ready = obs["ready"]
        xp, jobs = ready.__array_namespace__(), ready.shape[-1]
        rank = _lots(key, ready.shape) if self.name == "random" else RANKS[self.name](xp, obs)
        rank = xp.where(ready, xp.asarray(rank), np.inf)
        best = ready & (rank == rank.min(axis=-1, keepdims=True))
        return xp.where(best, np.arange(jobs, dtype=np.int32), jobs).min(axis=-1)


def _lots(key: Key, shape: tuple[int, ...]) -> Float[Array, "*batch jobs"]:
    import jax

    if key is None:
        raise InputError("the random rule needs a key: pass key= to rollout")
    return jax.random.uniform(key, shape, np.float32)


def rule(name: str) -> Rule:
    """The dispatching rule of this name, in any case."""
    plain = name.lower().replace("-", "_")
    if (plain := {"critical_ratio": "cr"}.get(plain, plain)) not in RULES:
        raise InputError(f"unknown rule {name!r}: choose from {', '.join(RULES)}")
    return Rule(plain)
