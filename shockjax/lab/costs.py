"""What a what-if costs, what the loss of each strait, route, plant or machine costs, and what each event cost."""

from functools import partial
from typing import Any, NamedTuple

from shockjax.core.errors import InputError
from shockjax.core.files import PathLike
from shockjax.core.trees import take
from shockjax.core.types import Array, Float, Tree
from shockjax.lab import estimates
from shockjax.lab.domain import Domain
from shockjax.lab.editing import editor_of, host_batch
from shockjax.lab.playing import domain_of, open_player
from shockjax.lab.sweeps import free_name, listed, named
from shockjax.lab.tables import write_csv
from shockjax.lab.trials import Trials, assets, loss_of, starting_scenarios, usual_span
from shockjax.lab.what_ifs import what_if
from shockjax.scoring.evaluation import Progress


class Cost(NamedTuple):
    """Costs are means over the episodes."""

    agent: str
    name: str
    kind: str  # "what-if", a kind of place, or a type of event
    target: str | None
    start: float | None  # a network's week, from 1, or a shop's time
    duration: float | None
    severity: float | None
    cost_without: float
    cost_with: float
    extra: float
    low: float | None  # of the 90% interval of `extra`, if there are several episodes
    high: float | None


class Costs(NamedTuple):
    env: str
    unit: str
    episodes: int  # that each row is the mean of
    rows: list[Cost]
    notes: list[str]  # such as on weeks that the naive rule played for an agent

    def as_dict(self) -> dict[str, Any]:
        return self._asdict() | {"rows": [row._asdict() for row in self.rows]}

    def write_csv(self, path: PathLike) -> None:
        write_csv(path, (*self._fields[:3], *Cost._fields), ((*self[:3], *row) for row in self.rows))


def cost_row(agent: str, without: Float[Array, " episodes"], within: Float[Array, " episodes"], **about: Any) -> Cost:
    facts = (about.get(name) for name in Cost._fields[1:7])
    extra = estimates.mean(within - without).estimate()
    return Cost._make((agent, *facts, float(without.mean()), float(within.mean()), *extra))


def _ranked(domain: Domain, trials: Trials, rows: list[Cost]) -> Costs:
    return Costs(domain.name, domain.unit, trials.count, sorted(rows, key=lambda row: -row.extra), trials.notes())


def what_if_costs(
    env: Any,
    agents: Any,
    what_ifs: Any,
    scenarios: Any = None,
    *,
    regime: str | None = None,
    progress: Progress | None = None,
) -> Costs:
    """Each agent's cost with and without each what-if. The agent None is the baseline rule.

    Here and below, `scenarios` is a scenario, a batch, a number of fresh ones, or None for the calm one.
    """
    domain = domain_of(env)
    chosen = [what_if(source).resolved(domain.env) for source in listed(what_ifs)]
    if not (chosen and (agents := named(agents))):
        raise InputError("name at least one what-if and one agent")
    cases, rows, notes = [one.disruptions for one in chosen], list[Cost](), list[str]()
    batch = starting_scenarios(domain, scenarios)
    _, batch = editor_of(domain.env).with_room(batch, [one for case in cases for one in case])
    for given, agent in agents:
        with open_player(domain, agent, regime) as player:
            trials = Trials(player, batch, progress)
            without, *costs = trials.with_each([(), *cases])
        name = free_name(given or player.name, {row.agent for row in rows})
        rows += [
            cost_row(name, without, own, name=w.name, kind="what-if") for w, own in zip(chosen, costs, strict=True)
        ]
        notes += trials.notes(name)
    return Costs(domain.name, domain.unit, len(batch.overflow), rows, notes)


def criticality(
    env: Any,
    agent: Any = None,
    scenarios: Any = None,
    *,
    start: float | None = None,
    duration: float | None = None,
    severity: float | str = 1.0,
    among: Any = None,
    regime: str | None = None,
    progress: Progress | None = None,
) -> Costs:
    """Every strait, route, source, grid, fab and plant, or every machine, ranked by what its loss alone costs.

    By default the loss starts after a quarter of an episode, and lasts as long. `among` has names such as "straits".
    """
    domain = domain_of(env)
    batch, places, editor = starting_scenarios(domain, scenarios), assets(domain, among), editor_of(domain.env)
    span = usual_span(domain, batch)
    start, duration = editor.first_moment + span if start is None else start, span if duration is None else duration
    losses = [loss_of(domain, place, start, duration, severity) for place in places]
    with open_player(domain, agent, regime) as player:
        trials = Trials(player, editor.with_room(batch, losses[:1])[1], progress)
        without, *costs = trials.with_each([(), *([loss] for loss in losses)])
    when = {"start": losses[0].start, "duration": losses[0].duration, "severity": losses[0].severity or 1.0}
    rows = [
        cost_row(player.name, without, own, name=place.title, kind=place.kind, target=place.name, **when)
        for place, own in zip(places, costs, strict=True)
    ]
    return _ranked(domain, trials, rows)


def event_costs(
    env: Any, agent: Any, scenario: Tree, *, regime: str | None = None, progress: Progress | None = None
) -> Costs:
    """The events of one scenario, ranked by what the agent saves when it plays the episode again without that one.

    An event's announcements go with it. Warnings, decoys, demand and the events that it set off stay.
    """
    domain = domain_of(env)
    batch, editor = host_batch(domain.env, scenario), editor_of(domain.env)
    if len(batch.overflow) > 1:
        raise InputError("event_costs takes one scenario, not a batch")
    events = editor.events(take(batch, 0))
    with open_player(domain, agent, regime) as player:
        trials, removals = Trials(player, batch, progress), (partial(editor.removed, row=n) for n in range(len(events)))
        within, *costs = trials.costs([lambda same: same, *removals])
    rows = [cost_row(player.name, own, within, **event) for event, own in zip(events, costs, strict=True)]
    return _ranked(domain, trials, rows)
