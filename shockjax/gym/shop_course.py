"""What the single and the vector shop share: their options, their spaces, and the way into and out of an episode."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from shockjax import registry
from shockjax.core import spaces as own
from shockjax.core.errors import InputError
from shockjax.core.files import PathLike
from shockjax.core.process import check_not_forked
from shockjax.core.types import Array, Bool, Tree
from shockjax.gym.stepper import Row, Stepper
from shockjax.scoring.caching import keep_compiled_code
from shockjax.shop.chart import gantt
from shockjax.shop.env import Instances, ShopEnv
from shockjax.shop.instance import Instance
from shockjax.shop.scenario import Scenario
from shockjax.shop.schedule import Schedule

SEEDS = 2**31


def _observation_space(space: own.Space, name: str = "") -> spaces.Space:
    """Learners cannot take scalars, and `Discrete.sample` takes only a mask of int8."""
    if isinstance(space, own.Dict):
        return spaces.Dict({name: _observation_space(part, name) for name, part in space.items()})
    dtype = np.int8 if name == "action_mask" else space.dtype.type
    return spaces.Box(*(np.atleast_1d(bound).astype(dtype) for bound in (space.low, space.high)), dtype=dtype)


def _action_space(space: own.Space) -> spaces.Space:
    if isinstance(space, own.Dict):
        return spaces.Dict({name: _action_space(part) for name, part in space.items()})
    if space.shape == () and space.dtype.kind == "i":
        return spaces.Discrete(int(space.high) - int(space.low) + 1, start=int(space.low))
    return spaces.Box(space.low.copy(), space.high.copy(), space.shape, space.dtype.type)


def _shown(space: Any, obs: Tree, leading: tuple[int, ...]) -> Tree:
    if isinstance(obs, dict):
        return {name: _shown(part, obs[name], leading) for name, part in space.spaces.items()}
    return obs.astype(space.dtype, copy=False).reshape(leading + space.shape)


def _checked(space: own.Space, action: Tree, leading: tuple[int, ...]) -> Tree:
    """What is not a whole number, where one is wanted, becomes a number below the space: an illegal action."""
    if isinstance(space, own.Dict):
        if not isinstance(action, Mapping) or set(action) != set(space):
            raise InputError(f"an action is a dict of {', '.join(space)}, not {action!r:.60}")
        return {name: _checked(part, action[name], leading) for name, part in space.items()}
    values, shape = np.asarray(action), leading + space.shape
    if values.dtype.kind not in "biuf" or values.size != space.low.size * (leading[0] if leading else 1):
        raise InputError(f"an action needs numbers of shape {shape}, not {action!r:.60}")
    values = values.reshape(shape).astype(np.float64)
    if space.dtype.kind != "i":
        return values
    return np.where((values == np.floor(values)) & (abs(values) < SEEDS), values, space.low - 1)


class ShopCourse:
    """docs/gymnasium.md explains the options."""

    def __init__(self, instance: Any = None, config: PathLike | None = None, **options: Any) -> None:
        if isinstance(instance, ShopEnv):
            if options or config is not None:
                raise InputError("the environment is built already, so it takes no other options")
            env = instance
        elif instance is not None and config is not None:
            raise InputError("give an instance or a config, not both: a config names its own instance")
        else:
            name = next(name for name in (instance, config, "shop/dynamic") if name is not None)
            env = registry.make(name, **{"record": True} | options)
        if not isinstance(env, ShopEnv):
            raise InputError(f"{instance or config} is not a shop: open a supply network with shockjax.gym.make_env")
        self.env, self.instances = env, env.source.instances if isinstance(env.source, Instances) else []
        self.observation_space = _observation_space(env.observation_space)
        self.action_space = _action_space(env.action_space)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "stepper"}

    @cached_property
    def stepper(self) -> Stepper:
        """Built on first use, so that making an environment does not start JAX before a fork."""
        if self.env.arithmetic.jax or len(self.instances) != 1:
            check_not_forked()
            keep_compiled_code()
        return Stepper.of(self.env, self.env.sample(0))

    def _start(self, scenario: Scenario) -> tuple[Row, Row]:
        packed = self.stepper.scenario.pack(scenario)
        return packed, np.asarray(self.stepper.start(packed))

    @cached_property
    def _only_start(self) -> tuple[Row, Row]:
        return self._start(self.env.sample(0))

    def start(self, random: np.random.Generator, seed: int | None, chosen: Any) -> tuple[Row, Row, dict[str, int]]:
        """The packed scenario, its first row, and the `info` of the reset."""
        stepper = self.stepper  # it refuses a forked process, in which a draw would hang
        drawn = int(random.integers(SEEDS))
        if chosen is not None:
            given = isinstance(chosen, Scenario | Instance)
            if isinstance(chosen, Scenario) and np.ndim(chosen.overflow):
                raise InputError("an episode takes one scenario, not a batch")
            scenario = self.env.adopt(chosen) if given else self.env.load(chosen)
            stepper.env.check(scenario)
            return *self._start(scenario), {}
        seed = int(seed) if seed is not None and seed < SEEDS else drawn
        return *(self._only_start if len(self.instances) == 1 else self._start(self.env.sample(seed))), {"seed": seed}

    def step(self, scenario: Row, row: Row, action: Tree) -> Row:
        return self.stepper.step(scenario, row, _checked(self.env.action_space, action, row.shape[:-1]))

    def observation(self, row: Row) -> Tree:
        return _shown(self.observation_space, self.stepper.obs_in(row), row.shape[:-1])

    def mask(self, row: Row) -> Bool[Array, "... actions"]:
        """Every action is legal for a translator that has no mask."""
        if not isinstance(self.action_space, spaces.Discrete):
            raise InputError("only a discrete action has a mask")
        if hasattr(self.env.action, "mask"):
            return self.stepper.obs_in(row)["action_mask"]
        return np.ones((*row.shape[:-1], self.action_space.n), bool)

    def schedule(self, scenario: Row, row: Row) -> Schedule:
        return self.env.schedule(self.stepper.scenario.unpack(scenario), self.stepper.state.unpack(row))

    def picture(self, scenario: Row, row: Row) -> Array:
        from shockjax.gym.render import pixels

        only = self.instances[0] if len(self.instances) == 1 else None
        named = only and np.array_equal(scenario, self._only_start[0])
        names = (only.machine_ids, only.job_ids) if only and named else (self.env.sizes.machines, None)
        return pixels(gantt(self.schedule(scenario, row), *names, panels=1))


def chosen_scenario(options: Mapping[str, Any] | None, *others: str) -> Any:
    if unknown := set(options or ()) - {"scenario", *others}:
        raise InputError(f"reset has no option {min(unknown)!r}: it takes {' and '.join(('scenario', *others))}")
    return (options or {}).get("scenario")
