"""Stress tests: agents play the same episodes at each point of a few sweeps."""

import numbers
import os
import tempfile
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import ExitStack
from itertools import count, product
from typing import IO, Any, NamedTuple

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.types import Array, Float
from shockjax.lab.domain import Domain, Played, Player, Variant, joined, slices
from shockjax.lab.mishaps import Mishaps
from shockjax.lab.playing import domain_of
from shockjax.lab.recovery import recovery
from shockjax.lab.stress_results import USUAL, Outcomes, Row, Stress, measures
from shockjax.lab.what_ifs import WhatIf, what_if
from shockjax.scoring.episode_sets import is_whole
from shockjax.scoring.evaluation import Progress

EPISODES, MOST_EPISODES = 1000, 10_000_000
RECOVERY_EPISODES = 1000  # the first so many are also played without their shocks


class Point(NamedTuple):
    """How the episodes differ from the usual ones. A point changes one thing."""

    variant: Variant = Variant()
    regime: str | None = None
    what_if: WhatIf | None = None


Case = tuple[Player, Point]  # who plays, and on which scenarios


def listed(given: Any, everything: Iterable[Any] | None = None) -> list[Any]:
    """One value or several as a list, in which "all" may stand for everything."""
    several = isinstance(given, Iterable) and not (isinstance(given, str | Mapping) or hasattr(given, "_fields"))
    values = list(given) if several else [given]
    return (
        values if everything is None else [x for value in values for x in (everything if value == "all" else [value])]
    )


def _points(domain: Domain, intensities: Any, events: Any, regimes: Any, what_ifs: Any) -> dict[tuple[str, str], Point]:
    """By sweep and level."""
    points = {(USUAL, USUAL): Point()}
    for level in listed(domain.default_intensities if intensities is None else intensities, domain.intensities):
        if isinstance(level, bool) or not isinstance(level, numbers.Real):
            raise InputError(f"an intensity is a number, not {level!r:.60}")
        points["intensity", f"{level:g}"] = Point(Variant(None if level == domain.intensity else float(level)))
    for name in listed(events, types := ("none", *domain.event_types)):
        if name not in types:
            raise InputError(f"unknown type of event {name!r:.60}: choose from {', '.join(types)}")
        points["events", name] = Point(Variant(events=() if name == "none" else (name,)))
    for regime in map(str, listed(regimes, domain.regimes)):
        points["regime", regime] = Point(regime=regime)
    for source in listed(what_ifs):
        chosen = what_if(source).resolved(domain.env)
        if points.setdefault(("what-if", chosen.name), Point(what_if=chosen)).what_if != chosen:
            raise InputError(f"two what-ifs are named {chosen.name!r}")
    return points


class _Store:
    """Costs wait in a temporary file, from which those of one player and point are read at a time."""

    def __init__(self, file: IO[bytes], episodes: int) -> None:
        self.file, self.episodes = file, episodes
        self.places: dict[Case, int] = {}

    def write(self, case: Case, first: int, costs: Float[Array, " episodes"]) -> None:
        try:
            self.file.seek(8 * (self.places.setdefault(case, len(self.places)) * self.episodes + first))
            self.file.write(costs.astype(np.float64).tobytes())
            self.file.flush()
        except OSError as error:
            raise InputError(f"cannot write in {tempfile.gettempdir()}: {error.strerror}") from error

    def read(self, case: Case) -> Float[Array, " episodes"]:
        self.file.seek(8 * self.places[case] * self.episodes)
        return np.frombuffer(self.file.read(8 * self.episodes), np.float64)


def _same(one: Any, other: Any) -> bool:
    return one is other or (isinstance(one, str | os.PathLike) and isinstance(other, type(one)) and one == other)


def free_name(name: str, taken: Container[str]) -> str:
    """Two runs may have folders of one name."""
    return next(free for n in count(1) if (free := f"{name} ({n})" if n > 1 else name) not in taken)


def named(agents: Any) -> list[tuple[str | None, Any]]:
    """One agent, a list, or a dict of them by name, as pairs. An agent without a name goes by its own."""
    if isinstance(agents, Mapping):
        return [(str(name), agent) for name, agent in agents.items()]
    return [(None, agent) for agent in listed(agents)]


def never_vary(players: Iterable[Player]) -> bool:
    """Whether all their episodes are the same, so that one is enough."""
    return all(player.domain.is_fixed and not player.draws_lots for player in players)


class _Cast:
    """The agents by name, each with a player for every regime that it is swept through. The baseline keeps its own."""

    def __init__(self, stack: ExitStack, domain: Domain, agents: Any, baseline: Any, regimes: list[str]) -> None:
        if not (given := named(agents)):
            raise InputError("a stress test needs at least one agent")
        swept = len(given)
        given += [] if any(_same(agent, baseline) for _, agent in given) else [(None, baseline)]
        self.players: dict[str, dict[str | None, Player]] = {}
        for place, (name, agent) in enumerate(given):
            own = stack.enter_context(domain.open(agent))
            players: dict[str | None, Player] = {None: own}
            for regime in regimes:
                stays = place >= swept or regime == own.regime
                players[regime] = own if stays else stack.enter_context(domain.open(agent, regime))
            name = free_name(name or own.name, self.players)
            self.players[name] = players
            if _same(agent, baseline):
                self.baseline = name

    def case(self, name: str, point: Point) -> Case:
        """Points that come to the same case are played once."""
        return self.players[name][point.regime], point._replace(regime=None)


def _played(domain: Domain, episodes: Sequence[int], cases: Sequence[Case]) -> dict[Case, Played]:
    """One batch of episodes. The variants of one intensity come together, as they share a draw."""
    variants = sorted(dict.fromkeys(point.variant for _, point in cases), key=lambda one: one.intensity or -1)
    played = {}
    for variant, drawn in zip(variants, domain.variants(episodes, variants), strict=True):
        for point in dict.fromkeys(point for _, point in cases if point.variant == variant):
            scenarios = drawn if point.what_if is None else point.what_if.apply(domain.env, drawn).scenarios
            for player in dict.fromkeys(player for player, where in cases if where == point):
                played[player, point] = player.play(scenarios, episodes)
    return played


def _unshocked(domain: Domain, point: Point) -> Point:
    """What recovery is measured against."""
    return Point() if point.what_if else Point(domain.unshocked(point.variant))


def check_count(episodes: Any, most: int) -> None:
    if not (is_whole(episodes, 1) and episodes <= most):
        raise InputError(f"episodes must be a whole number from 1 to {most:,}, not {episodes!r:.60}")


def stress(
    env: Any,
    agents: Any,
    episodes: int | None = None,
    *,
    intensities: Iterable[float] | str | None = None,
    events: Iterable[str] | str = (),
    regimes: Iterable[Any] | str = (),
    what_ifs: Any = (),
    baseline: Any = None,
    tail: float = 0.05,
    progress: Progress | None = None,
) -> Stress:
    """Play one agent, a list, or a dict of them by name, on so many fresh episodes at each point of each sweep.

    A sweep takes its levels, or "all". Savings are over `baseline`, by default the domain's rule, and `tail` is the
    share of episodes that CVaR is the mean of. `episodes` is by default 1,000, or 1 if they would all be the same.
    `progress` gets the episodes done and their total.
    """
    if episodes is not None:
        check_count(episodes, MOST_EPISODES)
    if not (isinstance(tail, int | float) and 0 < tail <= 1):
        raise InputError(f"the tail is a share above 0 and up to 1, such as 0.05, not {tail!r:.60}")
    domain = domain_of(env)
    points, mishaps = _points(domain, intensities, events, regimes, what_ifs), Mishaps()
    with ExitStack() as stack:
        swept = [point.regime for point in points.values() if point.regime is not None]
        cast = _Cast(stack, domain, agents, domain.baseline if baseline is None else baseline, swept)
        cases = dict.fromkeys(cast.case(name, point) for point in points.values() for name in cast.players)
        episodes = int(episodes or (1 if never_vary(player for player, _ in cases) else EPISODES))
        store = _Store(stack.enter_context(tempfile.TemporaryFile()), episodes)
        twins = {(player, point): (player, _unshocked(domain, point)) for player, point in cases}
        recoveries: dict[Case, list[tuple[Array, Array]]] = {case: [] for case in cases}
        for some in slices(episodes, min(player.at_once for player, _ in cases)):
            timed = slice(max(RECOVERY_EPISODES - some.start, 0))
            played = _played(domain, range(episodes)[some], [*cases, *(twins.values() if timed.stop else ())])
            for case in cases:
                mishaps.count(case[0], played[case])
                store.write(case, some.start, played[case].cost)
                if timed.stop:
                    recoveries[case].append(recovery(played[case].strain[timed], played[twins[case]].strain[timed]))
            if progress:
                progress(some.stop, episodes)

        rows = []
        for ((sweep, level), point), name in product(points.items(), cast.players):
            case, rival = cast.case(name, point), cast.case(cast.baseline, point._replace(regime=None))
            costs = map(store.read, (case, cast.case(name, Point()), rival))
            figures = measures(domain, Outcomes(*costs, *joined(recoveries[case])), tail)
            rows += [Row(name, sweep, level, measure, *found, unit, n) for measure, found, unit, n in figures]
    notes = [note for name, players in cast.players.items() for note in mishaps.notes(name, players.values())]
    return Stress(domain.name, episodes, tail, cast.baseline, list(cast.players), rows, notes)
