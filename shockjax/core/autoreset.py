"""Episodes back to back, from a pool of scenarios that was drawn beforehand."""

from typing import NamedTuple

import numpy as np

from shockjax.core.env import Env, Step
from shockjax.core.errors import InputError
from shockjax.core.middleware import State
from shockjax.core.trees import take, tree_map
from shockjax.core.types import Array, Int, Key, Tree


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
        if not env.arithmetic.jax:
            raise InputError("AutoReset needs the JAX backend")
        self.env, self.jax = env, env.arithmetic.jax
        self._compiled_reset = env.arithmetic.compile(self._reset)
        self._compiled_step = env.arithmetic.compile(self._step)

    def reset(self, pool: Tree, key: Key) -> tuple[PoolState, Tree]:
        self.env.check(pool)
        return self._compiled_reset(pool, key)

    def step(self, pool: Tree, state: PoolState, action: Tree) -> Step:
        return self._compiled_step(pool, state, action)

    def _reset(self, pool: Tree, key: Key) -> tuple[PoolState, Tree]:
        key, pick = self.jax.random.split(key)
        episode = self.jax.random.randint(pick, (), 0, len(pool.overflow), np.int32)
        state, obs = self.env.reset(take(pool, episode))
        return PoolState(episode, key, state), obs

    def _step(self, pool: Tree, now: PoolState, action: Tree) -> Step:
        step = self.env.step(take(pool, now.episode), now.state, action)
        going_on, over = (now._replace(state=step.state), step.obs), step.terminated | step.truncated
        state, obs = tree_map(
            lambda new, old: self.jax.lax.select(over, new, old), self._reset(pool, now.key), going_on
        )
        return step._replace(state=state, obs=obs, info=step.info | {"final_obs": step.obs})
