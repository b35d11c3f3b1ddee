"""A trained policy as a ShockBench agent."""

from __future__ import annotations

from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from . import features, perceptron, shares
from .reader import Reader

if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    from shockjax.core.types import Array, Float

FLOAT64 = SimpleNamespace(
    xp=np,
    real=lambda values: np.asarray(values, float),
    scale=np.multiply,
    total=lambda values, groups: np.bincount(groups.of, values, groups.size),
)


def read_tables(path: Path) -> SimpleNamespace:
    """The arrays of a file, nested by the dots in their names."""
    tables = SimpleNamespace()
    with np.load(path, allow_pickle=False) as file:
        for name in file.files:
            (*owners, last), owner, array = name.split("."), tables, file[name]
            for part in owners:
                owner = vars(owner).setdefault(part, SimpleNamespace())
            setattr(owner, last, array if array.ndim else array.item())
    return tables


class PolicyAgent:
    """Plays the policy whose weights and network are in this file."""

    def __init__(self, config: Mapping[str, Any], path: Path) -> None:
        self.tables = read_tables(path)
        self.reader = Reader(FLOAT64, self.tables, config)
        self.layers = [(layer.kernel, layer.bias) for layer in vars(self.tables.policy.layers).values()]
        self.parts = config["spaces"]["action"]

    def look(self, observation: Mapping[str, Array]) -> tuple[dict[str, Array], Any, Float[Array, " stocks"]]:
        """The compact observation, the outlook and the stock."""
        now, held = self.reader.outlook(observation), self.reader.holdings(observation)
        obs = features.compact(FLOAT64, self.tables.layout, now, self.reader.signals(observation), held)
        return obs, now, held["stock"]

    def act(self, observation: Mapping[str, Array]) -> dict[str, Array]:
        obs, now, stock = self.look(observation)
        share = perceptron.mean_shares(np, self.layers, perceptron.standardised(np, self.tables.policy, obs))
        idle = {name: np.zeros(part["shape"], part["dtype"]) for name, part in self.parts.items()}
        return idle | {"flows": shares.flows(FLOAT64, self.tables.routes, now, stock, share)}
