"""A native environment for a caller on the host. Scenario, state and results cross as one vector each way."""

from collections.abc import Callable
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.packing import Packing
from shockjax.core.process import shared
from shockjax.core.spaces import Box, Space
from shockjax.core.trees import leaves, tree_map
from shockjax.core.types import Array, Float, Tree
from shockjax.shop.env import ShopEnv

Row = Float[Array, "... row"]


def zeros_in(space: Space) -> Tree:
    if isinstance(space, Box):
        return np.zeros(space.shape, space.dtype)
    return {name: zeros_in(part) for name, part in space.items()}


class TreePacking:
    """A `Packing` for trees like the example."""

    def __init__(self, example: Tree) -> None:
        numbers = map(str, count())
        self.names = tree_map(lambda _: next(numbers), example)
        self.packing = Packing(dict(zip(leaves(self.names), leaves(example), strict=True)))
        self.size = self.packing.size

    def pack(self, tree: Tree, leading: tuple[int, ...] = (), xp: Any = np) -> Row:
        arrays: dict[str, Array] = {}
        tree_map(arrays.__setitem__, self.names, tree)
        return self.packing.pack(arrays, leading, xp)

    def unpack(self, row: Row) -> Tree:
        return tree_map(self.packing.unpack(row).__getitem__, self.names)


class Stepper:
    """A row is a state, followed by its observation and the figures of the step that led to it.

    `step` also takes a batch along one leading axis.
    """

    def __init__(self, env: ShopEnv, example: Tree) -> None:
        self.env, self._wide = env, Arithmetic(env.arithmetic.backend, exact=True)
        self._action = zeros_in(env.action_space)

        def first_step(scenario: Tree) -> Tree:
            return env.step(scenario, env.reset(scenario)[0], self._action)

        jax = env.arithmetic.jax
        with self._wide.precision():
            step = jax.eval_shape(first_step, example) if jax else first_step(example)
        step = tree_map(lambda leaf: np.zeros(np.shape(leaf), np.result_type(leaf)), step)
        self._no_figures = self._figures(step)
        self.scenario, self.action, self.state, self.obs, self.figures = map(
            TreePacking, (example, self._action, step.state, zeros_in(env.observation_space), self._no_figures)
        )
        self.start: Callable[[Row], Row] = self._wide.compile(self._start)

    @classmethod
    def of(cls, env: ShopEnv, example: Tree) -> "Stepper":
        """Environments with the same sizes, options and parts share their compiled code."""
        parts = (env.named_parts[role][part] if isinstance(part, str) else part for role, part in env.choices.items())
        return shared((cls, type(env), env.sizes, *env.options.items(), *map(id, parts)), lambda: cls(env, example))

    @staticmethod
    def _figures(step: Tree) -> dict[str, Tree]:
        return step.info | {"reward": step.reward, "terminated": step.terminated, "truncated": step.truncated}

    def _row(self, *trees: Tree) -> Row:
        xp, packings = self._wide.xp, (self.state, self.obs, self.figures)
        return xp.concatenate([packing.pack(tree, xp=xp) for packing, tree in zip(packings, trees, strict=True)])

    def _start(self, scenario: Row) -> Row:
        return self._row(*self.env.reset(self.scenario.unpack(scenario)), self._no_figures)

    def _step(self, scenario: Row, row: Row, action: Row) -> Row:
        step = self.env.step(self.scenario.unpack(scenario), self.state.unpack(row), self.action.unpack(action))
        return self._row(step.state, step.obs, self._figures(step))

    @cached_property
    def _one(self) -> Callable[..., Row]:
        return self._wide.compile(self._step)

    @cached_property
    def _many(self) -> Callable[..., Row]:
        if jax := self._wide.jax:
            return self._wide.compile(jax.vmap(self._step))
        return lambda *batches: np.stack(list(map(self._step, *batches)))

    def step(self, scenario: Row, row: Row, action: Tree) -> Row:
        step = self._one if row.ndim == 1 else self._many
        return np.asarray(step(scenario, row, self.action.pack(action, row.shape[:-1])))

    def obs_in(self, row: Row) -> Tree:
        return self.obs.unpack(row[..., self.state.size :])

    def figures_in(self, row: Row) -> dict[str, Tree]:
        """The step's `info`, with its `reward`, `terminated` and `truncated`."""
        return self.figures.unpack(row[..., -self.figures.size :])
