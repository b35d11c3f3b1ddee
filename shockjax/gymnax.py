"""Every environment as a gymnax environment. Importing this module registers the built-in ones with gymnax."""

import copy
import numbers
from functools import partial
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax.flatten_util import ravel_pytree

from shockjax import registry
from shockjax.core import spaces as own
from shockjax.core.autoreset import Pool, draw_pool
from shockjax.core.batching import if_any
from shockjax.core.env import Env
from shockjax.core.errors import InputError
from shockjax.core.files import PathLike
from shockjax.core.middleware import Info, State
from shockjax.core.types import Array, Bool, Float, Int, Key, Tree
from shockjax.shop.env import Instances
from shockjax.supply.definition import built_in_names

try:
    import gymnax
    from gymnax.environments import environment, spaces
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"{error}: install the extra `shockjax[gymnax]`", name=error.name) from error

POOL_SIZE = 128
Transition = tuple[Tree, "EnvState", Float[Array, ""], Bool[Array, ""], Bool[Array, ""], Info]


@struct.dataclass
class EnvState(environment.EnvState):
    episode: Int[Array, ""]  # its place in the pool
    state: State


@struct.dataclass
class EnvParams(environment.EnvParams):
    pool: Tree = None  # a batch of scenarios, which all environments share


class Box(spaces.Box):
    """gymnax's Box with our sampler, which stays finite without an upper bound and reaches an integer one."""

    def __init__(self, box: own.Box) -> None:
        self.box = box
        dtype = jax.dtypes.canonicalize_dtype(box.dtype)
        super().__init__(box.low.astype(dtype), box.high.astype(dtype), box.shape, dtype)

    def sample(self, key: Key) -> Array:
        return self.box.sample(key)


def _space(space: own.Space) -> spaces.Space:
    if isinstance(space, own.Dict):
        return spaces.Dict({name: _space(part) for name, part in space.items()})
    is_choice = space.shape == () and space.dtype.kind == "i" and space.low == 0
    return spaces.Discrete(int(space.high) + 1) if is_choice else Box(space)


def _any_like(tree: Tree) -> spaces.Space:
    """The space of all values with these shapes and dtypes."""
    if hasattr(tree, "shape"):
        return spaces.Box(-np.inf, np.inf, tree.shape, tree.dtype)
    if isinstance(tree, dict):
        return spaces.Dict({name: _any_like(part) for name, part in tree.items()})
    return spaces.Tuple([_any_like(part) for part in tree])


def _flat(obs: Tree) -> Float[Array, " features"]:
    return ravel_pytree(jax.tree.map(lambda field: jnp.asarray(field, np.float32), obs))[0]


class Environment(environment.Environment):
    """A shockjax environment, or the one that `shockjax.make(env, **options)` builds, behind gymnax's interface.

    Episodes come from `params.pool`, by default `pool`: a batch of scenarios, or how many to draw from `seed`. Given
    shops are their own pool. With `flat`, the observation is one float32 vector of the fields in alphabetical order,
    as most gymnax code expects.
    """

    env: Env
    flat: bool
    _name: str
    _params: EnvParams
    _supports_transition_gradients = True

    def __init__(
        self, env: Env | PathLike, *, pool: int | Tree = None, seed: int = 0, flat: bool = True, **options: Any
    ) -> None:
        if isinstance(env, Env) and options:
            raise InputError(f"the environment is built already, so it takes no options: {', '.join(options)}")
        if not isinstance(seed, numbers.Integral):
            raise InputError(f"the seed must be a whole number, not {seed!r}")
        self.env = env if isinstance(env, Env) else registry.make(env, **options)
        self.flat, self._name = flat, type(env).__name__ if isinstance(env, Env) else str(env)
        if pool is None:
            source = getattr(self.env, "source", None)
            pool = source.scenarios if isinstance(source, Instances) else POOL_SIZE
        pool = self.draw_pool(jax.random.key(seed), pool) if isinstance(pool, int | np.integer) else pool
        self._params = EnvParams(self.env.horizon, self.env.arithmetic.put(Pool(self.env, pool).scenarios))

    def draw_pool(self, key: Key, size: int = POOL_SIZE) -> Tree:
        """Fresh scenarios for `params.replace(pool=...)`. Reset after the change: a state points into its pool."""
        return draw_pool(self.env, key, size)

    @property
    def default_params(self) -> EnvParams:
        return self._params

    # gymnax's own `reset` and `step` would compile the default pool into the code, and build a reset on every step.
    def reset(self, key: Key, params: EnvParams | None = None) -> tuple[Tree, EnvState]:
        params = self._params if params is None else params
        self.env.check(Pool(self.env, params.pool).scenarios)
        with self.env.arithmetic.precision(key):
            return super().reset(key, params)

    def step(self, key: Key, state: EnvState, action: Tree, params: EnvParams | None = None) -> Transition:
        with self.env.arithmetic.precision(key, action):
            return self._step(key, state, action, self._params if params is None else params)

    @partial(jax.jit, static_argnames="self")
    def _step(self, key: Key, state: EnvState, action: Tree, params: EnvParams) -> Transition:
        last, state, reward, terminated, info = self.step_env(key, state, action, params)
        truncated = self.is_truncated(state, params)
        obs, state = if_any(
            terminated | truncated, lambda _: self.reset_env(jax.random.split(key)[1], params), (last, state)
        )
        ending = {"terminated": terminated, "truncated": truncated, "final_observation": last}
        return obs, state, reward, terminated, truncated, info | ending

    def reset_env(self, key: Key, params: EnvParams) -> tuple[Tree, EnvState]:
        episode, state, obs = Pool(self.env, params.pool).start(key)
        return self._shown(obs), EnvState(state.steps, episode, state)

    def step_env(
        self, key: Key, state: EnvState, action: Tree, params: EnvParams
    ) -> tuple[Tree, EnvState, Float[Array, ""], Bool[Array, ""], Info]:
        step = Pool(self.env, params.pool).step(state.episode, state.state, action)
        after = EnvState(step.state.steps, state.episode, step.state)
        obs, after = self._apply_transition_gradient_policy(self._shown(step.obs), after)
        return obs, after, step.reward, step.terminated, step.info | {"discount": self.discount(after, params)}

    def get_obs(self, state: EnvState, params: EnvParams | None = None, key: Key = None) -> Tree:
        pool = Pool(self.env, (self._params if params is None else params).pool)
        return self._shown(pool.apply(self.env.observation, state.episode, state.state.world))

    def _shown(self, obs: Tree) -> Tree:
        return _flat(obs) if self.flat else obs

    def is_terminated(self, state: EnvState, params: EnvParams) -> Bool[Array, ""]:
        return state.state.terminated

    def is_truncated(self, state: EnvState, params: EnvParams) -> Bool[Array, ""]:
        return (state.state.truncated | super().is_truncated(state, params)) & ~state.state.terminated

    @property
    def name(self) -> str:
        return self._name

    @property
    def num_actions(self) -> int:
        space = self.action_space()
        return space.n if isinstance(space, spaces.Discrete) else self._bounds(self.env.action_space)[0].size

    @staticmethod
    def _bounds(space: own.Space) -> list[Float[Array, " features"]]:
        def bound(space: own.Space, side: str) -> Tree:
            if isinstance(space, own.Box):
                return getattr(space, side)
            return {name: bound(part, side) for name, part in space.items()}

        with jax.ensure_compile_time_eval():
            return [np.asarray(_flat(bound(space, side))) for side in ("low", "high")]

    def action_space(self, params: EnvParams | None = None) -> spaces.Space:
        return _space(self.env.action_space)

    def observation_space(self, params: EnvParams | None = None) -> spaces.Space:
        if not self.flat:
            return _space(self.env.observation_space)
        low, high = self._bounds(self.env.observation_space)
        return Box(own.Box(low, high, low.shape))

    def state_space(self, params: EnvParams | None = None) -> spaces.Space:
        with self.env.arithmetic.precision():
            return _any_like(vars(jax.eval_shape(self.reset, jax.random.key(0), params)[1]))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """gymnax's Gymnasium wrappers copy their environment. Nothing in this one changes, so copies share it all."""
        return copy.copy(self)


gymnax.register("shockjax", Environment)
for _name in (*built_in_names(), *registry.shop_names()):
    gymnax.register(_name, partial(Environment, _name))
