"""A trained policy as a ShockBench agent."""

from __future__ import annotations

from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from . import features, graph_features, messages, perceptron, pulses, shares
from .reader import Reader, describes

if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    from shockjax.core.types import Array, Float

FLOAT64 = SimpleNamespace(
    xp=np,
    real=lambda values: np.asarray(values, float),
    scale=np.multiply,
    stored=lambda values: values,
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
    """Plays a trained policy. Each file has its weights and one network; `config` says which is played."""

    def __init__(self, config: Mapping[str, Any], *paths: Path) -> None:
        known = [read_tables(path) for path in paths]
        self.tables = next((tables for tables in known if describes(tables, config)), known[0])
        self.reader = Reader(FLOAT64, self.tables, config)
        self.is_graph = hasattr(self.tables.policy, "weights")
        self.parts = config["spaces"]["action"]

    def look(self, observation: Mapping[str, Array]) -> tuple[dict[str, Array], Any, dict[str, Array]]:
        """The policy's own observation, the outlook and the holdings."""
        now, held = self.reader.outlook(observation), self.reader.holdings(observation)
        view = graph_features.graph if self.is_graph else features.compact
        return view(FLOAT64, self.tables.layout, now, self.reader.signals(observation), held), now, held

    def flows(self, observation: Mapping[str, Array]) -> Float[Array, " slots"]:
        (obs, now, held), policy, layout = self.look(observation), self.tables.policy, self.tables.layout
        if self.is_graph:
            weights, centre, spread = map(vars, (policy.weights, policy.centre, policy.spread))
            leanings = messages.leanings(np, weights, centre, spread, layout.links, obs)
            return pulses.flows(FLOAT64, layout, now, held, messages.decided(np, layout.links, leanings))
        layers = [(layer.kernel, layer.bias) for layer in vars(policy.layers).values()]
        share = perceptron.mean_shares(np, layers, perceptron.standardised(np, policy, obs))
        return shares.flows(FLOAT64, self.tables.routes, now, held["stock"], share)

    def act(self, observation: Mapping[str, Array]) -> dict[str, Array]:
        idle = {name: np.zeros(part["shape"], part["dtype"]) for name, part in self.parts.items()}
        return idle | {"flows": self.flows(observation)}
