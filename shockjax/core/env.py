"""The environment: a kernel behind its middleware."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from shockjax.core.errors import BufferFullError, InputError
from shockjax.core.middleware import (
    ActionTranslator,
    Info,
    Kernel,
    ObservationFactory,
    RewardFactory,
    Rules,
    State,
    choose_part,
)
from shockjax.core.spaces import Space
from shockjax.core.trees import tree_map
from shockjax.core.types import Array, Bool, Float, Key, Tree


class Step(NamedTuple):
    state: State
    obs: Tree
    reward: Float[Array, ""]
    terminated: Bool[Array, ""]
    truncated: Bool[Array, ""]
    info: Info


class Env(ABC):
    """`reset` and `step` are pure functions of a scenario, so they work under `jax.jit`, `vmap` and `grad`.

    A domain subclasses this with its named parts and its way to get scenarios. Every scenario has an `overflow` flag.
    """

    named_parts: ClassVar[Mapping[str, Mapping[str, Callable[[Any], Any]]]]
    ends_early: ClassVar[bool] = False  # most episodes are far shorter than `horizon`
    action: ActionTranslator
    observation: ObservationFactory
    reward: RewardFactory
    rules: Rules

    def __init__(self, kernel: Kernel, **parts: Any) -> None:
        self.kernel, self.arithmetic, self.horizon = kernel, kernel.arithmetic, kernel.horizon
        self.choices: dict[str, Any] = {}
        self._install(dict.fromkeys(self.named_parts) | parts)

    def _install(self, parts: Mapping[str, Any]) -> None:
        self.choices = self.choices | dict(parts)
        for role, choice in parts.items():
            if role not in self.named_parts:
                raise InputError(f"unknown part {role!r}: the parts are {', '.join(self.named_parts)}")
            setattr(self, role, choose_part(role, choice, self.named_parts[role], self.kernel))
        self._compiled_reset = self.arithmetic.compile(self._reset)
        self._compiled_step = self.arithmetic.compile(self._step)

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """An environment holds no state, so copies share its compiled code."""
        return copy.copy(self)

    def with_parts(self, **parts: Any) -> Self:
        """The same kernel and scenarios behind other parts."""
        other = copy.copy(self)
        other._install(parts)
        return other

    @property
    def action_space(self) -> Space:
        return self.action.space

    @property
    def observation_space(self) -> Space:
        return self.observation.space

    @abstractmethod
    def sample(self, key: Key) -> Tree:
        """Draw a scenario."""

    def check(self, scenarios: Tree) -> None:
        """Raise if any scenario overflowed its buffers. Under a trace the flag cannot be read, and this passes."""
        if not self.arithmetic.is_traced(scenarios.overflow) and np.asarray(scenarios.overflow).any():
            raise BufferFullError("a scenario has more events than its buffer holds and is incomplete: draw another")

    def reset(self, scenario: Tree) -> tuple[State, Tree]:
        """The first state and observation."""
        if not hasattr(scenario, "overflow"):
            raise InputError(
                f"reset takes a scenario, as env.sample and env.load give, not a {type(scenario).__name__}"
            )
        if np.ndim(scenario.overflow):
            raise InputError("reset takes one scenario: use jax.vmap(env.reset) for a batch")
        self.check(scenario)
        return self._compiled_reset(scenario)

    def step(self, scenario: Tree, state: State, action: Tree) -> Step:
        """Play one action. A finished state stays as it is, with zero reward and zero info."""
        return self._compiled_step(scenario, state, self._narrow(action))

    def _narrow(self, action: Tree) -> Tree:
        """Keep a finite float64 from the host finite when it becomes a float32, and a huge whole number huge."""
        if isinstance(action, int | np.integer) and abs(int(action)) >= 2**31:
            return np.iinfo(np.int32).max
        if isinstance(action, Mapping):
            return {name: self._narrow(part) for name, part in action.items()}
        if isinstance(action, list) and not self.arithmetic.is_traced(action):
            action = np.asarray(action)
        if self.arithmetic.exact or not (isinstance(action, np.ndarray) and action.dtype == np.float64):
            return action
        largest = np.finfo(np.float32).max
        return np.where(np.isfinite(action), np.clip(action, -largest, largest), action).astype(np.float32)

    def _reset(self, scenario: Tree) -> tuple[State, Tree]:
        xp, world = self.arithmetic.xp, self.rules.start(self.kernel, scenario)
        state = State(world, xp.zeros((), np.int32), xp.zeros((), bool), xp.zeros((), bool))
        return state, self.observation(scenario, world)

    def _halted(self, world: Tree, over: Bool[Array, ""]) -> Tree:
        """The world as the kernel gets it. A kernel that can stand still spares `_kept` some copying."""
        return world

    def _kept(self, over: Bool[Array, ""], old: State, new: State) -> State:
        """The state stays as it was once the episode is over."""
        return tree_map(partial(self.arithmetic.xp.where, over), old, new)

    def _step(self, scenario: Tree, state: State, action: Tree) -> Step:
        xp, kernel = self.arithmetic.xp, self.kernel
        orders, over = self.action(scenario, state.world, action), state.terminated | state.truncated
        world, info = self.rules.advance(kernel, scenario, self._halted(state.world, over), orders)
        steps, terminated = state.steps + 1, self.rules.terminated(kernel, scenario, world)
        cut = self.rules.truncated(kernel, steps) | self.rules.forfeited(kernel, scenario, world)
        moved = State(world, steps, terminated, (cut | (steps >= self.horizon)) & ~terminated)
        reward = self.reward(
            scenario, state.world, world, info | {"terminated": terminated, "truncated": moved.truncated}
        )

        state = self._kept(over, state, moved)
        reward, info = tree_map(lambda value: xp.where(over, xp.zeros_like(value), value), (reward, info))
        info["overflow"] = scenario.overflow
        return Step(state, self.observation(scenario, state.world), reward, state.terminated, state.truncated, info)
