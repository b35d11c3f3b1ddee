"""The contract between a domain's kernel, which knows the physics, and the four parts that face the agent.

Every method is a pure function of arrays. Parts receive the whole scenario, future included: it is their duty to
show the agent only what it may know.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.errors import InputError
from shockjax.core.spaces import Space
from shockjax.core.types import Array, Bool, Float, Int, Tree

Info = dict[str, Tree]


class State(NamedTuple):
    """An environment's state: the kernel's, and how far the episode has come."""

    world: Tree
    steps: Int[Array, ""]
    terminated: Bool[Array, ""]
    truncated: Bool[Array, ""]


class Kernel(Protocol):
    """A state machine driven by orders in the domain's own terms."""

    arithmetic: Arithmetic
    horizon: int  # no episode has more steps

    def start(self, scenario: Tree) -> Tree: ...

    def advance(self, scenario: Tree, world: Tree, orders: Tree) -> tuple[Tree, Info]: ...

    def finished(self, scenario: Tree, world: Tree) -> Bool[Array, ""]: ...


class ActionTranslator(Protocol):
    """Turns the agent's action into the kernel's orders."""

    space: Space

    def __call__(self, scenario: Tree, world: Tree, action: Tree) -> Tree: ...


class ObservationFactory(Protocol):
    """Builds what the agent sees."""

    space: Space

    def __call__(self, scenario: Tree, world: Tree) -> Tree: ...


class RewardFactory(Protocol):
    """Values one step. `info` is the rules', with the flags `terminated` and `truncated`."""

    def __call__(self, scenario: Tree, before: Tree, after: Tree, info: Info) -> Float[Array, ""]: ...


@dataclass(frozen=True)
class Rules:
    """Time and termination: one kernel step per action, until the kernel finishes or `max_steps` cuts the episode.

    Subclass it to let time run on between decisions, or to end episodes on other grounds.
    """

    max_steps: int | None = None

    def __post_init__(self) -> None:
        if self.max_steps is not None and self.max_steps < 1:
            raise InputError(f"max_steps must be at least 1, not {self.max_steps}")

    def start(self, kernel: Kernel, scenario: Tree) -> Tree:
        """The world at the first decision."""
        return kernel.start(scenario)

    def advance(self, kernel: Kernel, scenario: Tree, world: Tree, orders: Tree) -> tuple[Tree, Info]:
        """Run the kernel to the next decision."""
        return kernel.advance(scenario, world, orders)

    def terminated(self, kernel: Kernel, scenario: Tree, world: Tree) -> Bool[Array, ""]:
        return kernel.finished(scenario, world)

    def truncated(self, kernel: Kernel, steps: Int[Array, ""]) -> Bool[Array, ""]:
        return steps >= (self.max_steps or kernel.horizon)

    def forfeited(self, kernel: Kernel, scenario: Tree, world: Tree) -> Bool[Array, ""] | bool:
        """Whether the episode is truncated for what has happened in it."""
        return False


def choose_part(role: str, choice: Any, known: Mapping[str, Callable[[Any], Any]], kernel: Kernel) -> Any:
    """A part from its name, from its class or a `partial` of that, or as given. None is the first known one.

    A class takes the kernel, unless it is one of rules.
    """
    build: Any
    if choice is None:
        choice = next(iter(known))
    if isinstance(choice, str):
        if choice not in known:
            raise InputError(f"unknown {role} {choice!r}: choose from {', '.join(known)}, or pass an object")
        build = known[choice]
    elif isinstance(choice.func if isinstance(choice, partial) else choice, type):
        build = choice
    else:
        return choice
    built = build.func if isinstance(build, partial) else build
    return build() if isinstance(built, type) and issubclass(built, Rules) else build(kernel)
