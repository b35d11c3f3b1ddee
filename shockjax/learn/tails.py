"""Training for bad episodes: a CVaR objective, and a mix of intensities. All methods and both domains share these."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from pydantic import Field, model_validator

from shockjax.core.batching import in_turn_on_cpu
from shockjax.core.devices import AXIS
from shockjax.core.errors import InputError
from shockjax.core.types import Array, Float, Key, Tree
from shockjax.learn.loop import Share, TrainingConfig
from shockjax.shop import intensities as shops
from shockjax.shop.generator import DynamicShops, RandomShops
from shockjax.supply.definition import Task
from shockjax.supply.env import SupplyEnv
from shockjax.supply.episodes import drawn_scenario
from shockjax.supply.generator import intensities as networks


class TailConfig(TrainingConfig):
    """All are None by default, which is also what a checkpoint without them has."""

    tail: Share | None = None  # the share of each update's scenarios, the costliest, whose mean is minimised
    tail_weight: Share | None = None  # of that mean, beside the mean of all; None is 1
    intensities: Annotated[tuple[Annotated[float, Field(ge=0)], ...], Field(min_length=1, max_length=64)] | None = None

    @model_validator(mode="after")
    def _has_a_tail(self) -> Self:
        if self.tail_weight is not None and self.tail is None:
            raise ValueError("tail_weight needs a tail, such as 0.25")
        if self.tail is not None and self.tail * self.scenarios < 1 - 1e-9:
            raise ValueError(f"a tail of {self.tail:g} needs at least {np.ceil(1 / self.tail):.0f} scenarios an update")
        return self


def tail_weights(config: TailConfig, returns: Float[Array, " scenarios"], mesh: Mesh | None = None) -> Array:
    """How much each scenario counts, 1 on average, so that the weighted mean cost is the objective.

    Equal returns share their ranks. In a function that runs `across` a mesh, these are ranked among all devices'.
    """
    if config.tail is None:
        return np.ones(len(returns), np.float32)
    own = jax.lax.stop_gradient(returns)
    ranked = jnp.sort(jax.lax.all_gather(own, AXIS, tiled=True) if mesh and mesh.size > 1 else own)
    worse, no_better = (jnp.searchsorted(ranked, own, side).astype(np.float32) for side in ("left", "right"))
    inside = jnp.clip((config.tail * len(ranked) - worse) / (no_better - worse), 0, 1)
    weight = config.tail_weight or 1
    return 1 - weight + weight * inside / config.tail


def _one_of(choices: Sequence[Array], key: Key) -> Array:
    """By a key that the scenario's own draw does not use."""
    place = jax.random.randint(jax.random.fold_in(key, 2**31 - 1), (), 0, len(choices), np.int32)
    return jnp.asarray(np.array(choices), np.float32)[place]


class MixedNetwork(SupplyEnv):
    """Each scenario has one of these intensities, and the starting stock of the task's own."""

    def __init__(self, task: Task, intensities: Sequence[float], **options: Any) -> None:
        super().__init__(task, **options)
        self._children = [networks.children_at(task, intensity) for intensity in intensities]
        self._generator = networks.UpTo(task, max(intensities))

    @cached_property
    def _compiled_sample(self) -> Any:
        def sample(key: Key) -> Tree:
            return drawn_scenario(self.arithmetic, self.task, self._generator.draw(_one_of(self._children, key), key))

        return jax.jit(in_turn_on_cpu(sample))


class MixedShops:
    """Each scenario has one of these intensities, and the jobs of the usual shops."""

    def __init__(self, usual: RandomShops, intensities: Sequence[float]) -> None:
        if not isinstance(usual, DynamicShops):
            raise InputError(f"{usual.name} has no events, so no intensities to mix: train on shop/dynamic")
        self._shops, self._intensities = shops.UpTo(usual, max(intensities)), intensities
        self.name, self.sizes, self.objective = usual.name, self._shops.sizes, usual.objective

    def draw(self, key: Key) -> Tree:
        return self._shops.draw_at(_one_of(self._intensities, key), key)
