"""A shop for a caller on the host. Scenario and state stay where they are, and one vector crosses each way."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from shockjax.core.middleware import State
from shockjax.core.packing import Packing
from shockjax.core.process import shared
from shockjax.core.spaces import Box, Space
from shockjax.core.trees import leaves, stack, take, tree_map
from shockjax.core.types import Array, Float, Tree
from shockjax.shop.env import ShopEnv
from shockjax.shop.scenario import Scenario

Packed = Float[Array, "... numbers"]


class Play(NamedTuple):
    """An episode under way, or a batch of them along one leading axis."""

    scenario: Scenario
    state: State
    report: Packed  # in NumPy: the observation, and the figures of the step that led to it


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

    def pack(self, tree: Tree, leading: tuple[int, ...] = (), xp: Any = np) -> Packed:
        arrays: dict[str, Array] = {}
        tree_map(arrays.__setitem__, self.names, tree)
        return self.packing.pack(arrays, leading, xp)

    def unpack(self, packed: Packed) -> Tree:
        return tree_map(self.packing.unpack(packed).__getitem__, self.names)


def _figures(step: Tree) -> dict[str, Tree]:
    return step.info | {"reward": step.reward, "terminated": step.terminated, "truncated": step.truncated}


class Stepper:
    """A batch is changed in place, so the `Play` that was passed in is used up."""

    def __init__(self, env: ShopEnv, example: Scenario) -> None:
        self.env, self._xp, self._jax = env, env.arithmetic.xp, env.arithmetic.jax
        action = zeros_in(env.action_space)

        def first_figures(scenario: Scenario) -> Tree:
            return _figures(env.step(scenario, env.reset(scenario)[0], action))

        with env.arithmetic.precision():
            figures = self._jax.eval_shape(first_figures, example) if self._jax else first_figures(example)
        self._no_figures = tree_map(lambda leaf: np.zeros(np.shape(leaf), np.result_type(leaf)), figures)
        self._action, self._obs, self._figures = map(
            TreePacking, (action, zeros_in(env.observation_space), self._no_figures)
        )
        self._start, self._replace = self._compiled(self._first), self._compiled(self._replaced, 0)
        self._one = self._compiled(self._next)
        self._many = self._compiled(self._jax.vmap(self._next), 1) if self._jax else self._in_turn

    @classmethod
    def of(cls, env: ShopEnv, example: Scenario) -> "Stepper":
        """Environments with the same sizes, options and parts share their compiled code."""
        parts = (env.named_parts[role][part] if isinstance(part, str) else part for role, part in env.choices.items())
        return shared((cls, type(env), env.sizes, *env.options.items(), *map(id, parts)), lambda: cls(env, example))

    def _compiled(self, function: Callable[..., Tree], *used_up: int) -> Callable[..., Tree]:
        """In 64 bits, which hold every entry of a report."""
        if not self._jax:
            return function
        jitted = self._jax.jit(function, donate_argnums=used_up)

        def call(*inputs: Tree) -> Tree:
            with self._jax.enable_x64(True):
                return jitted(*inputs)

        return call

    def _report(self, obs: Tree, figures: Tree) -> Packed:
        return self._xp.concatenate([self._obs.pack(obs, xp=self._xp), self._figures.pack(figures, xp=self._xp)])

    def _first(self, scenario: Scenario) -> tuple[State, Packed]:
        state, obs = self.env.reset(scenario)
        return state, self._report(obs, self._no_figures)

    def _next(self, scenario: Scenario, state: State, action: Packed) -> tuple[State, Packed]:
        step = self.env.step(scenario, state, self._action.unpack(action))
        return step.state, self._report(step.obs, _figures(step))

    def _in_turn(self, *batch: Tree) -> tuple[State, Packed]:
        return stack([self._next(*take(batch, place)) for place in range(len(batch[-1]))])

    def _replaced(self, batch: Tree, place: int, member: Tree) -> Tree:
        if self._jax:
            return tree_map(lambda rows, row: rows.at[place].set(row), batch, member)
        tree_map(lambda rows, row: rows.__setitem__(place, row), batch, member)
        return batch

    def start(self, scenario: Scenario) -> Play:
        state, report = self._start(scenario)
        return Play(scenario, state, np.asarray(report))

    def step(self, play: Play, action: Tree) -> Play:
        leading = play.report.shape[:-1]
        state, report = (self._many if leading else self._one)(*play[:2], self._action.pack(action, leading))
        return Play(play.scenario, state, np.asarray(report))

    def batch(self, members: Sequence[Play]) -> Play:
        scenario, state, report = stack(members)
        return Play(self.env.arithmetic.put(scenario), self.env.arithmetic.put(state), report)

    def replace(self, batch: Play, places: Sequence[int], members: Sequence[Play]) -> Play:
        kept, report = batch[:2], batch.report.copy()
        for place, member in zip(places, members, strict=True):
            kept, report[place] = self._replace(kept, place, member[:2]), member.report
        return Play(kept[0], kept[1], report)

    def obs(self, play: Play) -> Tree:
        return self._obs.unpack(play.report)

    def figures(self, play: Play) -> dict[str, Tree]:
        """The last step's `info`, with its `reward`, `terminated` and `truncated`."""
        return self._figures.unpack(play.report[..., self._obs.size :])
