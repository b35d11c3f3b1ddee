"""One job shop, and many that step in one compiled call."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode

from shockjax.core.errors import InputError
from shockjax.core.trees import take, tree_map
from shockjax.core.types import Array, Bool, Tree
from shockjax.gym.course import METADATA, checked_render_mode
from shockjax.gym.shop_course import ShopCourse, chosen_scenario
from shockjax.gym.stepper import Row
from shockjax.gym.vector import Batched, masked
from shockjax.shop.env import ShopEnv
from shockjax.shop.scenario import Scenario
from shockjax.shop.schedule import Schedule

Info = dict[str, Any]


class _InShop:
    """`_scenario` and `_row` are packed, with a leading axis in a vector environment."""

    _scenario: Row
    _row: Row = None

    def set_course(self, course: ShopCourse, render_mode: str | None) -> None:
        self.course, self.render_mode = course, checked_render_mode(render_mode)
        if render_mode and not course.env.kernel.record:
            raise InputError("the picture shows the schedule, so render_mode needs record=True")

    def _episode(self) -> tuple[Row, Row]:
        if self._row is None:
            raise InputError("call reset first")
        return self._scenario, self._row

    @property
    def native(self) -> ShopEnv:
        return self.course.env

    @property
    def scenario(self) -> Scenario:
        """What is being played, future included."""
        packed = self._episode()[0]
        return self.course.stepper.scenario.unpack(packed)

    def action_masks(self) -> Bool[Array, "... actions"]:
        """The legal actions, as MaskablePPO asks for them."""
        return self.course.mask(self._episode()[1])


class ShopGymEnv(_InShop, gymnasium.Env):
    """Any shop that `shockjax.make` opens. docs/gymnasium.md explains the options."""

    metadata = METADATA.copy()

    def __init__(self, instance: Any = None, render_mode: str | None = None, **options: Any) -> None:
        self.set_course(ShopCourse(instance, **options), render_mode)
        self.observation_space, self.action_space = self.course.observation_space, self.course.action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Tree, Info]:
        super().reset(seed=seed)
        self._scenario, self._row, info = self.course.start(self.np_random, seed, chosen_scenario(options))
        return self.course.observation(self._row), info

    def step(self, action: Any) -> tuple[Tree, float, bool, bool, Info]:
        self._row = self.course.step(*self._episode(), action)
        info = tree_map(lambda value: value if value.ndim else value.item(), self.course.stepper.figures_in(self._row))
        reward, terminated, truncated = map(info.pop, ("reward", "terminated", "truncated"))
        return self.course.observation(self._row), float(reward), terminated, truncated, info

    def schedule(self) -> Schedule:
        """The work and downtime so far."""
        return self.course.schedule(*self._episode())

    def render(self) -> Array:
        return self.course.picture(*self._episode()) if self.render_mode else None


class ShopVectorEnv(_InShop, Batched):
    """Members end at different steps. Each plays what it would in Gymnasium's `SyncVectorEnv`."""

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        instance: Any = None,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        if autoreset_mode not in (known := [*AutoresetMode, *(mode.value for mode in AutoresetMode)]):
            raise InputError(f"autoreset_mode is one of {', '.join(known[3:])}, not {autoreset_mode!r}")
        self.set_course(ShopCourse(instance, **options), render_mode)
        self.set_members(num_envs, max_episode_steps, self.course)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        self._steps, self._over = np.zeros(self.num_envs, int), np.zeros(self.num_envs, bool)

    def _restart(self, members: Bool[Array, " members"], seed: Any = None, chosen: Any = None) -> Info:
        seeds, chosen, places = self._seeds(seed), self._each(chosen, "scenario"), np.flatnonzero(members)
        for place in places:
            if seeds[place] is not None:
                self._streams[place] = seeding.np_random(int(seeds[place]))[0]
        starts = (self.course.start(self._streams[place], seeds[place], chosen[place]) for place in places)
        scenarios, rows, infos = zip(*starts, strict=True)
        if members.all():
            self._scenario, self._row = np.stack(scenarios), np.stack(rows)
        else:
            self._row = np.require(self._episode()[1], requirements="W")
            self._scenario[places], self._row[places] = scenarios, rows
        self._steps[places], self._over = 0, self._over & ~members
        drawn = np.full(self.num_envs, -1)
        drawn[places] = [info.get("seed", -1) for info in infos]
        return masked({"seed": drawn}, drawn >= 0)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Tree, Info]:
        """Member i plays what a single environment plays with `seed + i`. Seeds and scenarios may also be lists."""
        chosen = chosen_scenario(options, "reset_mask")
        members = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        if members.dtype != bool or members.shape != (self.num_envs,) or not members.any():
            raise InputError(f"a reset_mask holds {self.num_envs} booleans, of which at least one is true")
        info = self._restart(members, seed, chosen)
        return self.course.observation(self._row), info

    def step(self, actions: Any) -> tuple[Tree, Array, Array, Array, Info]:
        playing = ~self._over
        if self.autoreset_mode == AutoresetMode.DISABLED and not playing.all():
            raise InputError(f"member {playing.argmin()} has finished: reset it with options={{'reset_mask': ...}}")
        self._row, self._steps = self.course.step(*self._episode(), actions), self._steps + 1
        figures = self.course.stepper.figures_in(self._row)
        reward, terminated = np.where(playing, figures.pop("reward"), 0.0), playing & figures.pop("terminated")
        truncated = playing & (figures.pop("truncated") | (self._steps >= self.max_episode_steps))
        self._over, restarting, info = terminated | truncated, ~playing, {}
        if self.autoreset_mode == AutoresetMode.SAME_STEP and self._over.any():
            playing, restarting, last = ~self._over, self._over, self.course.observation(self._row)
            final = self._objects(lambda place: take(last, place) if restarting[place] else None)
            info = masked({"final_obs": final, "final_info": figures}, restarting)
        info |= masked(figures, playing) | (self._restart(restarting) if restarting.any() else {})
        return self.course.observation(self._row), reward.astype(np.float64), terminated, truncated, info

    def schedules(self) -> list[Schedule]:
        """Each member's work and downtime so far."""
        return list(map(self.course.schedule, *self._episode()))

    def render(self) -> tuple[Array, ...] | None:
        return tuple(map(self.course.picture, *self._episode())) if self.render_mode else None
