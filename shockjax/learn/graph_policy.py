"""The graph policy: one small network shared by all stocks and slots, so that its weights run on any supply network."""

from collections.abc import Mapping
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from shockjax.core.types import Array, Float, Key
from shockjax.portable import messages
from shockjax.supply.graph_layout import ROLES, GraphLayout

START_AT_ZERO = ("share", "gate")  # with the biases; so an untrained policy is the same for every seed


@struct.dataclass
class GraphPolicy:
    """A pytree of its weights and input scales. `layout` is the network that it plays, and `on` gives it another."""

    weights: dict[str, Array]
    centre: dict[str, Float[Array, " columns"]]
    spread: dict[str, Float[Array, " columns"]]
    layout: GraphLayout = struct.field(pytree_node=False)
    parts: ClassVar[dict[str, str]] = {"action": "pulses", "observation": "graph"}

    @staticmethod
    def shapes(layout: GraphLayout, width: int, rounds: int) -> dict[str, tuple[int, ...]]:
        return messages.shapes(layout.shapes["stocks"][1], layout.shapes["slots"][1], width, rounds, len(ROLES))

    @classmethod
    def create(
        cls,
        key: Key,
        seen: Mapping[str, Float[Array, "samples rows columns"]],
        layout: GraphLayout,
        width: int,
        rounds: int,
    ) -> "GraphPolicy":
        """A new policy whose inputs are standardised on these observations."""
        random = np.random.default_rng(np.asarray(jax.random.key_data(key)))
        tables = {name: seen[name] for name in messages.TABLES}

        def first(name: str, shape: tuple[int, ...]) -> Array:
            if name in START_AT_ZERO or name.endswith("bias"):
                return np.zeros(shape, np.float32)
            return random.normal(0, (2 * shape[-2]) ** -0.5, shape).astype(np.float32)

        return cls(
            {name: first(name, shape) for name, shape in cls.shapes(layout, width, rounds).items()},
            {name: rows.mean(axis=(0, 1), dtype=float).astype(np.float32) for name, rows in tables.items()},
            {name: rows.std(axis=(0, 1), dtype=float).clip(0.1).astype(np.float32) for name, rows in tables.items()},
            layout,
        )

    def on(self, layout: GraphLayout) -> "GraphPolicy":
        return GraphPolicy(self.weights, self.centre, self.spread, layout)

    def leanings(self, obs: Mapping[str, Array]) -> Float[Array, " actions"]:
        """The action before it is squeezed into [0, 1]."""
        return messages.leanings(jnp, self.weights, self.centre, self.spread, self.layout.links, obs)

    def __call__(self, obs: Mapping[str, Array]) -> Float[Array, " actions"]:
        return messages.decided(jnp, self.layout.links, self.leanings(obs))
