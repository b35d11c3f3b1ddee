"""The neural policy: a small network from the compact observation to a share for each slot."""

from collections.abc import Mapping
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from shockjax.core.types import Array, Float, Key, Tree


def flatten(obs: Mapping[str, Array]) -> Float[Array, "... features"]:
    """One vector, in the alphabetical order of the fields."""
    return jnp.concatenate([obs[name] for name in sorted(obs)], axis=-1)


class Perceptron(nn.Module):
    hidden: tuple[int, ...]
    outputs: int

    @nn.compact
    def __call__(self, features: Float[Array, "... features"]) -> Float[Array, "... outputs"]:
        for width in self.hidden:
            features = nn.relu(nn.Dense(width)(features))
        return nn.Dense(self.outputs, kernel_init=nn.initializers.zeros)(features)


@struct.dataclass
class NeuralPolicy:
    """A pytree of its weights, so `rollout` compiles once for all of training. Untrained, it sends half everywhere."""

    weights: Tree
    centre: Float[Array, " features"]
    spread: Float[Array, " features"]
    actor: Perceptron = struct.field(pytree_node=False)
    parts: ClassVar[dict[str, str]] = {"action": "shares", "observation": "compact"}

    @classmethod
    def create(
        cls, key: Key, seen: Float[Array, "samples features"], hidden: tuple[int, ...], slots: int
    ) -> "NeuralPolicy":
        """A new policy whose inputs are standardised on these observations."""
        actor = Perceptron(hidden, slots)
        return cls(jax.jit(actor.init)(key, seen[0]), seen.mean(axis=0), np.maximum(seen.std(axis=0), 0.1), actor)

    def features(self, obs: Mapping[str, Array]) -> Float[Array, "... features"]:
        return (flatten(obs) - self.centre) / self.spread

    def mean(self, features: Float[Array, "... features"]) -> Float[Array, "... slots"]:
        return 0.5 + self.actor.apply(self.weights, features)  # type: ignore[operator]

    def __call__(self, obs: Mapping[str, Array]) -> Float[Array, "... slots"]:
        return jnp.clip(self.mean(self.features(obs)), 0, 1)
