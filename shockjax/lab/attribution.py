"""Where an agent's cost differs from a rival's: by component, place and period."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.files import PathLike
from shockjax.core.trees import take, tree_map
from shockjax.core.types import Array, Float, Tree
from shockjax.lab.domain import Player, as_batch, slices
from shockjax.lab.estimates import Estimate, mean
from shockjax.lab.mishaps import regime_notes
from shockjax.lab.playing import domain_of, open_player
from shockjax.lab.sweeps import MOST_EPISODES, check_count, free_name, listed
from shockjax.lab.tables import write_csv
from shockjax.lab.what_ifs import what_if as what_if_of
from shockjax.scoring.evaluation import Progress

CLAIRVOYANT = "clairvoyant"
AXES = ("period", "place", "component")
COLUMNS = ("agent", "rival", *AXES, "cost", "rival_cost", "difference", "unit")


class Attribution(NamedTuple):
    """Means over the episodes. Places are nodes, machines or jobs. Periods are weeks from 1, or times of beginning."""

    env: str
    agent: str
    unit: str
    periods: list[float]
    places: list[str]
    components: list[str]
    costs: dict[str, Float[Array, "periods places components"]]  # the agent's, and then each rival's
    totals: dict[str, Float[Array, " episodes"]]  # as the simulator, or the solver, has them
    notes: list[str]  # on weeks that the naive rule played for an agent

    @property
    def rivals(self) -> list[str]:
        return list(self.costs)[1:]

    def difference(self, rival: str) -> Float[Array, "periods places components"]:
        """What the agent pays more than the rival."""
        if rival not in self.rivals:
            raise InputError(f"the rivals are {', '.join(self.rivals)}, and not {rival!r}")
        return self.costs[self.agent] - self.costs[rival]

    def by(self, axis: str, rival: str) -> dict[Any, float]:
        """The difference for each "period", "place" or "component"."""
        if axis not in AXES:
            raise InputError(f"an attribution is by {', '.join(AXES)}, and not by {axis!r}")
        sums = self.difference(rival).sum(axis=tuple(n for n, name in enumerate(AXES) if name != axis))
        return dict(zip(getattr(self, f"{axis}s"), sums.tolist(), strict=True))

    def total(self, rival: str) -> Estimate:
        """The whole difference, with its 90% interval."""
        self.difference(rival)
        return mean(self.totals[self.agent] - self.totals[rival]).estimate()

    def rows(self) -> Iterator[tuple]:
        """`COLUMNS` for each rival, period, place and component, unless neither pays anything there."""
        for rival in self.rivals:
            own, theirs = self.costs[self.agent], self.costs[rival]
            for period, place, component in np.argwhere((own != 0) | (theirs != 0)).tolist():
                cost, other = (float(costs[period, place, component]) for costs in (own, theirs))
                labels = self.periods[period], self.places[place], self.components[component]
                yield self.agent, rival, *labels, cost, other, cost - other, self.unit

    def write_csv(self, path: PathLike) -> None:
        write_csv(path, COLUMNS, self.rows())

    def as_dict(self) -> dict[str, Any]:
        own = self.totals[self.agent]
        rivals = {
            rival: {"cost": self.totals[rival].mean(), "difference": self.total(rival)._asdict()}
            | {f"by_{axis}": self.by(axis, rival) for axis in AXES}
            for rival in self.rivals
        }
        facts = {"env": self.env, "agent": self.agent, "episodes": len(own), "unit": self.unit}
        return facts | {"cost": own.mean(), "rivals": rivals, "notes": self.notes}


def attribute(
    env: Any,
    agent: Any,
    episodes: int | Tree = 10,
    *,
    against: Any = None,
    what_if: Any = (),
    regime: str | None = None,
    by_job: bool = False,
    progress: Progress | None = None,
) -> Attribution:
    """Play so many fresh episodes, or these scenarios, in exact mode, with any what-if on top.

    `against` is one rival or a list: any agent, or "clairvoyant". The default is the baseline rule and, for a network,
    the clairvoyant plan. With `by_job`, a shop's places are its jobs and not its machines.
    """
    domain, change = domain_of(env), what_if_of(what_if)
    if given := hasattr(episodes, "overflow"):
        batch = tree_map(np.asarray, as_batch(domain.env, episodes))
    count = len(batch.overflow) if given else episodes
    check_count(count, MOST_EPISODES)
    change = change.resolved(domain.env)
    with ExitStack() as stack:
        own = stack.enter_context(open_player(domain, agent, regime))
        players: dict[str, Player | None] = {own.name: own}
        for rival in domain.rivals if against is None else listed(against):
            is_plan = isinstance(rival, str) and rival == CLAIRVOYANT
            player = None if is_plan else stack.enter_context(open_player(domain, rival))
            players[free_name(player.name if player else CLAIRVOYANT, players)] = player

        sums: dict[str, Array] = dict.fromkeys(players, 0)
        totals: dict[str, list[float]] = {name: [] for name in players}
        for some in slices(count, domain.batch):
            scenarios = take(batch, some) if given else domain.draw(range(count)[some])
            if change.disruptions:
                scenarios = tree_map(np.asarray, change.apply(domain.env, scenarios).scenarios)
            for place, number in enumerate(range(count)[some]):
                scenario = take(scenarios, place)
                for name, player in players.items():
                    trace = player.trace(scenario, number) if player else domain.clairvoyant(scenario)
                    items = domain.itemised(scenario, trace, by_job)
                    sums[name] = sums[name] + items.costs
                    totals[name].append(items.total)
                if progress:
                    progress(number + 1, count)
    costs = {name: total / count for name, total in sums.items()}
    notes = [
        f"the naive rule played some weeks for {name}; first error: {player.first_error}"
        for name, player in players.items()
        if player and player.first_error
    ]
    notes += [note for name, player in players.items() if player for note in regime_notes(name, player)]
    labels, each = (items.periods, items.places, items.components), {name: np.array(x) for name, x in totals.items()}
    return Attribution(domain.name, own.name, domain.unit, *labels, costs, each, notes)
