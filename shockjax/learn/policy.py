"""The neural policy: a small network from the compact observation to a share for each slot."""

from collections.abc import Mapping
from itertools import pairwise
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from shockjax.core.errors import InputError
from shockjax.core.types import Array, Float, Key, Tree
from shockjax.portable import perceptron


class Dense(nn.Module):
    """One layer's kernel and bias."""

    kernel_init: nn.initializers.Initializer

    @nn.compact
    def __call__(self, inputs: int, outputs: int) -> "perceptron.Layer":
        kernel = self.param("kernel", self.kernel_init, (inputs, outputs), np.float32)
        return kernel, self.param("bias", nn.initializers.zeros, (outputs,), np.float32)


class Perceptron(nn.Module):
    hidden: tuple[int, ...]
    outputs: int

    @nn.compact
    def layers(self, inputs: int) -> "list[perceptron.Layer]":
        starts = [*(nn.initializers.lecun_normal() for _ in self.hidden), nn.initializers.zeros]
        shapes = pairwise((inputs, *self.hidden, self.outputs))
        return [Dense(start)(*shape) for start, shape in zip(starts, shapes, strict=True)]

    def __call__(self, features: Float[Array, "... features"]) -> Float[Array, "... outputs"]:
        return perceptron.forward(jnp, self.layers(features.shape[-1]), features)


@struct.dataclass
class NeuralPolicy:
    """A pytree of its weights, so `rollout` compiles once for all of training. Untrained, it sends half everywhere."""

    weights: Tree
    centre: Float[Array, " features"]
    spread: Float[Array, " features"]
    actor: Perceptron = struct.field(pytree_node=False)
    fields: tuple[str, ...] = struct.field(pytree_node=False)  # of the observation; it ignores any others
    parts: ClassVar[dict[str, str]] = {"action": "shares", "observation": "compact"}

    @classmethod
    def create(
        cls, key: Key, seen: Mapping[str, Float[Array, "samples entries"]], hidden: tuple[int, ...], slots: int
    ) -> "NeuralPolicy":
        """A new policy whose inputs are standardised on these observations."""
        actor, rows = Perceptron(hidden, slots), perceptron.flatten(np, seen, seen)
        centre, spread = rows.mean(axis=0), np.maximum(rows.std(axis=0), 0.1)
        return cls(jax.jit(actor.init)(key, centre), centre, spread, actor, tuple(sorted(seen)))

    @property
    def layers(self) -> "list[perceptron.Layer]":
        return self.actor.apply(self.weights, self.centre.shape[-1], method="layers")  # type: ignore[return-value]

    def features(self, obs: Mapping[str, Array]) -> Float[Array, "... features"]:
        if missing := [name for name in self.fields if name not in obs]:
            raise InputError(f"this policy was trained in another regime, and needs the fields {', '.join(missing)}")
        return perceptron.standardised(jnp, self, obs)

    def mean(self, features: Float[Array, "... features"]) -> Float[Array, "... slots"]:
        return perceptron.mean_shares(jnp, self.layers, features)

    def __call__(self, obs: Mapping[str, Array]) -> Float[Array, "... slots"]:
        return jnp.clip(self.mean(self.features(obs)), 0, 1)
