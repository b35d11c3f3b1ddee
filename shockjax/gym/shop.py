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
from shockjax.gym.stepper import Play
from shockjax.gym.vector import Batched, masked
from shockjax.shop.env import ShopEnv
from shockjax.shop.scenario import Scenario
from shockjax.shop.schedule import Schedule

Info = dict[str, Any]


class _InShop:
    _play: Play | None = None

    def __getstate__(self) -> dict[str, Any]:
        """In NumPy, because JAX would load the arrays of exact mode as float32."""
        return vars(self) | {"_play": tree_map(np.array, self._play)}

    def set_course(self, course: ShopCourse, render_mode: str | None) -> None:
        self.course, self.render_mode = course, checked_render_mode(render_mode)
        if render_mode and not course.env.kernel.record:
            raise InputError("the picture shows the schedule, so render_mode needs record=True")

    @property
    def play(self) -> Play:
        if self._play is None:
            raise InputError("call reset first")
        return self._play

    @property
    def native(self) -> ShopEnv:
        return self.course.env

    @property
    def scenario(self) -> Scenario:
        """What is being played, future included."""
        return tree_map(np.array, self.play.scenario)

    def action_masks(self) -> Bool[Array, "... actions"]:
        """The legal actions, as MaskablePPO asks for them."""
        return self.course.mask(self.play)


class ShopGymEnv(_InShop, gymnasium.Env):
    """Any shop that `shockjax.make` opens. docs/gymnasium.md explains the options."""

    metadata = METADATA.copy()

    def __init__(self, instance: Any = None, render_mode: str | None = None, **options: Any) -> None:
        self.set_course(ShopCourse(instance, **options), render_mode)
        self.observation_space, self.action_space = self.course.observation_space, self.course.action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Tree, Info]:
        super().reset(seed=seed)
        self._play, info = self.course.start(self.np_random, seed, chosen_scenario(options))
        return self.course.observation(self.play), info

    def step(self, action: Any) -> tuple[Tree, float, bool, bool, Info]:
        self._play = self.course.step(self.play, action)
        info = tree_map(lambda value: value if value.ndim else value.item(), self.course.stepper.figures(self._play))
        reward, terminated, truncated = map(info.pop, ("reward", "terminated", "truncated"))
        return self.course.observation(self.play), float(reward), terminated, truncated, info

    def schedule(self) -> Schedule:
        """The work and downtime so far."""
        return self.course.schedule(self.play)

    def render(self) -> Array:
        return self.course.picture(self.play) if self.render_mode else None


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
            if (own := seeds[place]) is not None:
                self._streams[place] = seeding.np_random(int(own))[0]
        starts = (self.course.start(self._streams[place], seeds[place], chosen[place]) for place in places)
        (plays, infos), stepper = zip(*starts, strict=True), self.course.stepper
        self._play = stepper.batch(plays) if members.all() else stepper.replace(self.play, places.tolist(), plays)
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
        return self.course.observation(self.play), info

    def step(self, actions: Any) -> tuple[Tree, Array, Array, Array, Info]:
        playing = ~self._over
        if self.autoreset_mode == AutoresetMode.DISABLED and not playing.all():
            raise InputError(f"member {playing.argmin()} has finished: reset it with options={{'reset_mask': ...}}")
        self._play, self._steps = self.course.step(self.play, actions), self._steps + 1
        figures = self.course.stepper.figures(self._play)
        reward, terminated = np.where(playing, figures.pop("reward"), 0.0), playing & figures.pop("terminated")
        truncated = playing & (figures.pop("truncated") | (self._steps >= self.max_episode_steps))
        self._over, restarting, info = terminated | truncated, ~playing, {}
        if self.autoreset_mode == AutoresetMode.SAME_STEP and self._over.any():
            playing, restarting, last = ~self._over, self._over, self.course.observation(self.play)
            final = self._objects(lambda place: take(last, place) if restarting[place] else None)
            info = masked({"final_obs": final, "final_info": figures}, restarting)
        info |= masked(figures, playing) | (self._restart(restarting) if restarting.any() else {})
        return self.course.observation(self.play), reward.astype(np.float64), terminated, truncated, info

    def _members(self) -> list[Play]:
        play = tree_map(np.array, self.play)
        return [take(play, place) for place in range(self.num_envs)]

    def schedules(self) -> list[Schedule]:
        """Each member's work and downtime so far."""
        return list(map(self.course.schedule, self._members()))

    def render(self) -> tuple[Array, ...] | None:
        return tuple(map(self.course.picture, self._members())) if self.render_mode else None
