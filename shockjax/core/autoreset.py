"""Episodes back to back, from a pool of scenarios that was drawn beforehand."""

import numbers
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from shockjax.core.env import Env, Step
from shockjax.core.errors import InputError
from shockjax.core.middleware import State
from shockjax.core.trees import tree_map
from shockjax.core.types import Array, Int, Key, Tree

DRAWN_AT_ONCE = 16


def _jax_of(env: Env) -> Any:
    if not env.arithmetic.jax:
        raise InputError("a pool of scenarios needs the JAX backend")
    return env.arithmetic.jax


@lru_cache(maxsize=4)
def _drawer(env: Env) -> Any:
    return env.arithmetic.compile(_jax_of(env).vmap(env.sample))


def draw_pool(env: Env, key: Key, size: int) -> Tree:
    """A batch of fresh scenarios. They are drawn a few at a time, which bounds the memory that a draw needs."""
    if not isinstance(size, numbers.Integral) or size < 1:
        raise InputError(f"a pool holds a whole number of scenarios, at least 1, not {size!r}")
    jax = _jax_of(env)
    batches = [_drawer(env)(keys) for keys in jax.random.split(key, (-(-size // DRAWN_AT_ONCE), DRAWN_AT_ONCE))]
    with env.arithmetic.precision(key):
        pool = tree_map(lambda *rows: jax.numpy.concatenate(rows)[:size], *batches)
    env.check(pool)
    return pool


class Pool:
    """Plays the scenarios of a batch by their place in it."""

    def __init__(self, env: Env, scenarios: Tree) -> None:
        shape = np.shape(getattr(scenarios, "overflow", False))
        if len(shape) != 1 or not shape[0]:
            raise InputError("a pool is a batch of scenarios along one axis, such as `shockjax.stack` gives")
        self.env, self.jax, self.scenarios, self.size = env, _jax_of(env), scenarios, shape[0]

    def apply(self, function: Callable[..., Tree], episode: Int[Array, ""], *others: Tree) -> Tree:
        """`function(scenario, *others)` for the scenario in this place."""
        from shockjax.core.members import on_member

        return on_member(lambda scenario: function(scenario, *others), self.scenarios, episode)

    def start(self, key: Key) -> tuple[Int[Array, ""], State, Tree]:
        """A place picked at random, with its first state and observation."""
        episode = self.jax.random.randint(key, (), 0, self.size, np.int32)
        return episode, *self.apply(self.env.reset, episode)

    def step(self, episode: Int[Array, ""], state: State, action: Tree) -> Step:
        return self.apply(self.env.step, episode, state, action)


class PoolState(NamedTuple):
    episode: Int[Array, ""]  # its place in the pool
    key: Key
    state: State


class AutoReset:
    """When an episode ends, `step` returns the first observation of another, picked at random from the pool.

    The flags and the reward are the finished episode's, and `info["final_obs"]` is what it would have shown.
    The pool is a batch of scenarios; share it with `jax.vmap(auto.step, in_axes=(None, 0, 0))`.
    """

    def __init__(self, env: Env) -> None:
        self.env, self.jax = env, _jax_of(env)
        self._compiled_reset = env.arithmetic.compile(self._reset)
        self._compiled_step = env.arithmetic.compile(self._step)

    def reset(self, pool: Tree, key: Key) -> tuple[PoolState, Tree]:
        self.env.check(pool)
        return self._compiled_reset(pool, key)

    def step(self, pool: Tree, state: PoolState, action: Tree) -> Step:
        return self._compiled_step(pool, state, action)

    def _reset(self, pool: Tree, key: Key) -> tuple[PoolState, Tree]:
        key, pick = self.jax.random.split(key)
        episode, state, obs = Pool(self.env, pool).start(pick)
        return PoolState(episode, key, state), obs

    def _step(self, pool: Tree, now: PoolState, action: Tree) -> Step:
        from shockjax.core.batching import if_any

        step = Pool(self.env, pool).step(now.episode, now.state, action)
        going_on, over = (now._replace(state=step.state), step.obs), step.terminated | step.truncated
        state, obs = if_any(over, lambda _: self._reset(pool, now.key), going_on)
        return step._replace(state=state, obs=obs, info=step.info | {"final_obs": step.obs})
