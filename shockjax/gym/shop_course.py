"""What the single and the vector shop share: their options, their spaces, and the way into and out of an episode."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from shockjax import registry
from shockjax.core import spaces as own
from shockjax.core.compile_cache import keep_compiled_code
from shockjax.core.errors import InputError
from shockjax.core.files import PathLike
from shockjax.core.process import check_not_forked
from shockjax.core.trees import leaves, tree_map
from shockjax.core.types import Array, Bool, Tree
from shockjax.gym.stepper import Play, Stepper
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
    low, high = (np.atleast_1d(bound).astype(dtype) for bound in (space.low, space.high))
    return spaces.Box(low, high, dtype=dtype)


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

    def __init__(
        self, instance: Any = None, config: PathLike | None = None, record: bool = True, **options: Any
    ) -> None:
        if isinstance(instance, ShopEnv):
            if options or config is not None or not record:
                raise InputError("the environment is built already, so it takes no other options")
            env = instance
        elif instance is None:
            env = registry.make(config or "shop/dynamic", record=record, **options)
        else:
            env = registry.make(instance, config=config, record=record, **options)
        self.env, self.instances = env, env.source.instances if isinstance(env.source, Instances) else []
        self.observation_space = _observation_space(env.observation_space)
        self.action_space = _action_space(env.action_space)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("stepper", "_only_start")}

    @cached_property
    def stepper(self) -> Stepper:
        """Built on first use, so that making an environment does not start JAX before a fork."""
        if self.env.arithmetic.jax or len(self.instances) != 1:
            check_not_forked()
            keep_compiled_code()
        return Stepper.of(self.env, self.env.sample(0))

    @cached_property
    def _only_start(self) -> Play:
        return self.stepper.start(self.env.sample(0))

    def start(self, random: np.random.Generator, seed: int | None, chosen: Any) -> tuple[Play, dict[str, int]]:
        """A new episode, and the `info` of its reset."""
        stepper, drawn = self.stepper, int(random.integers(SEEDS))
        if chosen is None:
            seed = int(seed) if seed is not None and seed < SEEDS else drawn
            return self._only_start if len(self.instances) == 1 else stepper.start(self.env.sample(seed)), {
                "seed": seed
            }
        if isinstance(chosen, Scenario) and np.ndim(chosen.overflow):
            raise InputError("an episode takes one scenario, not a batch")
        scenario = self.env.adopt(chosen) if isinstance(chosen, Scenario | Instance) else self.env.load(chosen)
        self.env.check(scenario)
        return stepper.start(scenario), {}

    def step(self, play: Play, action: Tree) -> Play:
        return self.stepper.step(play, _checked(self.env.action_space, action, play.report.shape[:-1]))

    def observation(self, play: Play) -> Tree:
        return _shown(self.observation_space, self.stepper.obs(play), play.report.shape[:-1])

    def mask(self, play: Play) -> Bool[Array, "... actions"]:
        """Every action is legal for a translator that has no mask."""
        if not isinstance(self.action_space, spaces.Discrete):
            raise InputError("only a discrete action has a mask")
        if hasattr(self.env.action, "mask"):
            return self.stepper.obs(play)["action_mask"]
        return np.ones((*play.report.shape[:-1], self.action_space.n), bool)

    def schedule(self, play: Play) -> Schedule:
        return self.env.schedule(play.scenario, play.state)

    def picture(self, play: Play) -> Array:
        from shockjax.gym.render import pixels

        names: tuple[Any, ...] = (self.env.sizes.machines,)
        if len(self.instances) == 1 and all(leaves(tree_map(np.array_equal, play.scenario, self._only_start.scenario))):
            names = self.instances[0].machine_ids, self.instances[0].job_ids
        return pixels(gantt(self.schedule(play), *names, panels=1))


def chosen_scenario(options: Mapping[str, Any] | None, *others: str) -> Any:
    if unknown := set(options or ()) - {"scenario", *others}:
        raise InputError(f"reset has no option {min(unknown)!r}: it takes {' and '.join(('scenario', *others))}")
    return (options or {}).get("scenario")
