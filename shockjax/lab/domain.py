"""What the lab asks of a domain, and of an agent in it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.roots import EVALUATION_ROOT, episode_keys
from shockjax.core.trees import take, tree_map
from shockjax.core.types import Array, Float, Int, Key, Tree
from shockjax.shop.env import ShopEnv
from shockjax.shop.scenario import Scenario as ShopScenario


class Played(NamedTuple):
    """Episodes, in NumPy. The periods and components are the domain's."""

    costs: Float[Array, "episodes periods components"]
    strain: Float[Array, "episodes periods"]  # a week's cost without salvage, or the mean number of jobs in the shop
    fallbacks: Int[Array, " episodes"]  # weeks in which an agent failed, and the naive rule played for it

    @property
    def cost(self) -> Float[Array, " episodes"]:
        return self.costs.sum(axis=(-2, -1))

    @property
    def over_time(self) -> Float[Array, "episodes periods"]:
        return self.costs.sum(axis=-1)

    @property
    def by_component(self) -> Float[Array, "episodes components"]:
        return self.costs.sum(axis=-2)


class Items(NamedTuple):
    """One episode's cost, item by item."""

    costs: Float[Array, "periods places components"]
    total: float  # as the simulator, or the solver, has it
    periods: list[float]
    places: list[str]
    components: list[str]


class Variant(NamedTuple):
    """A change to the law of scenarios. None leaves it as it is."""

    intensity: float | None = None
    events: tuple[str, ...] | None = None  # the only types that happen
    new_events: bool = True  # without them, a network has only those that began before week 1


class Domain(ABC):
    """An environment as the lab sees it. Period n lasts from time `n * period`; a shop's last one has no end."""

    env: Any
    name: str
    baseline: str  # the rule that savings are measured against
    rivals: tuple[str, ...]  # that an attribution is against
    unit: str  # of cost
    time_unit: str
    period: float
    periods: int
    components: tuple[str, ...]
    batch: int  # the episodes of one compiled call
    intensity: float | None  # the environment's own; None if it draws no events
    intensities: tuple[float, ...]  # of a whole sweep
    default_intensities: tuple[float, ...]
    event_types: tuple[str, ...]
    regimes: tuple[str, ...]  # of a whole sweep
    is_fixed: bool = False  # it has only one scenario

    @abstractmethod
    def open(self, agent: Any, regime: str | None = None) -> AbstractContextManager["Player"]:
        """An agent, ready to play. For a shop, the `regime` is a lookahead."""

    @abstractmethod
    def variants(self, numbers: Sequence[int], variants: Sequence[Variant]) -> Iterator[Tree]:
        """These numbered episodes, as one batch for each variant. An episode's variants share its random numbers."""

    @abstractmethod
    def itemised(self, scenario: Tree, trace: Any, by_job: bool = False) -> Items:
        """The cost of a player's trace, by period, by node, machine or job, and by component."""

    def unshocked(self, variant: Variant) -> Variant:
        """The same episodes, if no event were to begin in them."""
        return variant if variant.events == () else variant._replace(new_events=False)

    def clairvoyant(self, scenario: Tree) -> Any:
        """The trace of the clairvoyant plan."""
        raise InputError(f"only a supply network has a clairvoyant plan, and {self.name} is none")

    def draw(self, episodes: int | Sequence[int]) -> Tree:
        """A batch of the first so many episodes, or of these numbers. Training and validation never use them."""
        numbers = range(episodes) if isinstance(episodes, int | np.integer) else episodes
        if not len(numbers):
            raise InputError(f"draw at least one episode, not {episodes!r}")
        some = (numbers[part] for part in slices(len(numbers), self.batch))
        return self._joined([next(self.variants(these, [Variant()])) for these in some])

    def _joined(self, batches: Sequence[Tree]) -> Tree:
        return joined(batches)


class Player(ABC):
    """An agent in a domain. It compiles once, for batches of any length."""

    domain: Domain
    name: str
    regime: str
    first_error: str | None = None  # that made the naive rule play for an agent
    has_odd_regime: bool = False  # a run's own, which nobody asked for and which is not a usual one
    draws_lots: bool = False  # which follow an episode's place in its batch

    @property
    def at_once(self) -> int:
        """The episodes to play between two reports of progress."""
        return self.domain.batch

    @abstractmethod
    def _play(self, scenarios: Tree, numbers: Sequence[int]) -> Played:
        """At most `domain.batch` scenarios."""

    @abstractmethod
    def trace(self, scenario: Tree, number: int = 0) -> Any:
        """One episode in exact mode and in full: a network's `Weeks`, or a shop's `Schedule`."""

    def play(self, scenarios: Tree, numbers: Sequence[int] | None = None) -> Played:
        """Play a batch; one scenario counts as a batch of one. `numbers` seed an agent that draws lots."""
        scenarios = as_batch(self.domain.env, scenarios)
        count, size = len(scenarios.overflow), self.domain.batch
        numbers = range(count) if numbers is None else numbers
        if count <= size:
            return self._play(scenarios, numbers)
        scenarios = tree_map(np.asarray, scenarios)
        return joined([self._play(take(scenarios, some), numbers[some]) for some in slices(count, size)])


def as_batch(env: Any, scenarios: Tree) -> Tree:
    if not hasattr(scenarios, "overflow") or np.ndim(scenarios.overflow) > 1 or not np.size(scenarios.overflow):
        raise InputError(f"this takes a scenario or a batch of them, as shockjax.stack makes, not {scenarios!r:.60}")
    if isinstance(scenarios, ShopScenario) != isinstance(env, ShopEnv):
        raise InputError("a shop's scenario plays only in a shop, and a network's only in a network")
    return scenarios if np.ndim(scenarios.overflow) else tree_map(lambda leaf: np.asarray(leaf)[None], scenarios)


def round_step(span: float, most: int) -> float:
    """The least of 1, 2 or 5 times a power of ten, of which so many steps cover the span."""
    decade = 10.0 ** math.floor(math.log10(max(span, 1e-6) / most))
    return next(factor * decade for factor in (1, 2, 5, 10, 20) if factor * decade * most >= span)


def slices(count: int, size: int) -> Iterator[slice]:
    return (slice(first, min(first + size, count)) for first in range(0, count, size))


def joined(batches: Sequence[Tree]) -> Tree:
    """One batch, in NumPy, from several."""
    return tree_map(lambda *parts: np.concatenate(parts), *batches)


def filled(batch: Tree, size: int) -> Tree:
    """The batch with members repeated up to this size, so that what plays it need not compile again."""
    count = len(batch.overflow)
    return batch if count == size else take(tree_map(np.asarray, batch), np.arange(size) % count)


def shortened(batch: Tree, count: int) -> Tree:
    return batch if len(batch.overflow) == count else tree_map(lambda rows: np.asarray(rows)[:count], batch)


def keys_of(numbers: Sequence[int], size: int) -> Key:
    """The keys of these episodes, repeated up to a multiple of this size."""
    return episode_keys(EVALUATION_ROOT, np.resize(numbers, len(numbers) + -len(numbers) % size).tolist())
