"""Environments by name."""

from typing import Any

from shockjax.core.files import PathLike
from shockjax.supply.definition import Task
from shockjax.supply.env import SupplyEnv


def make(
    name: PathLike,
    *,
    action: Any = None,
    observation: Any = None,
    reward: Any = None,
    rules: Any = None,
    regime: str | None = None,
    intensity: float | None = None,
    generator: PathLike | dict | None = None,
    exact: bool = False,
    backend: str = "jax",
) -> SupplyEnv:
    """Build `supply/tiny`, `supply/small`, `supply/full`, or the network in a file.

    `action`, `observation`, `reward` and `rules` choose the middleware, by name or as objects. `regime` names the
    information regime, and `generator` changes the law of scenarios. `exact` selects the scoring arithmetic, and
    `backend="numpy"` runs without JAX.
    """
    parts = {"action": action, "observation": observation, "reward": reward, "rules": rules}
    return SupplyEnv(Task.open(name, intensity, generator), regime=regime, exact=exact, backend=backend, **parts)
