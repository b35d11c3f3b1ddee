"""What disruptions mean on a network."""

import re
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.files import PathLike
from shockjax.core.trees import leaves
from shockjax.core.types import Array, Bool
from shockjax.lab.disruptions import RATES, Disruption
from shockjax.lab.places import Place, find, find_one, folded, place
from shockjax.lab.supply_rebuilding import with_events, with_room, without_event
from shockjax.supply import events as ev
from shockjax.supply.env import SupplyEnv
from shockjax.supply.events import Events
from shockjax.supply.impact import AVERAGE, presence
from shockjax.supply.information import threads as th
from shockjax.supply.information.forecast import weeks_ahead
from shockjax.supply.names import Names
from shockjax.supply.scenario import Scenario
from shockjax.supply.scenario_files import PRECISE, calm_scenario

NODE_KINDS = {"chokepoint": "strait", "material": "source", "osat": "plant", "sink": "market"}
SITES = "route source grid fab plant terminal"
# The kinds of place that each event can hit, in the order in which a name is looked up.
TARGETS = {
    "closed": ("strait", SITES),
    "down": (SITES, "strait"),
    "storm": ("strait",),
    "strike": ("region", "terminal source fab plant market"),
    "piracy": ("strait", "region", "route"),
    "conflict": ("region",),
    "tariff": ("region", "route"),
    "sanction": ("region", "route source fab plant terminal"),
    "demand up": ("market",),
    "demand down": ("market",),
}
TYPES = {
    "storm": ev.WEATHER,
    "strike": ev.STRIKE,
    "piracy": ev.PIRACY,
    "conflict": ev.CONFLICT,
    "tariff": ev.TARIFF,
    "sanction": ev.SANCTION,
}
LOSS_TYPES = {"strait": ev.BLOCKADE, "grid": ev.ENERGY_SHOCK, "terminal": ev.STRIKE}  # of all else, an outage
TARGET_KINDS = {"strait": ev.AT_STRAIT, "route": ev.AT_EDGE, "region": ev.AT_REGION}
CHANNELS = {ev.TARIFF: th.FORMAL, ev.SANCTION: th.SANCTION_THREAT, ev.BLOCKADE: th.BLOCKADE_THREAT}
DEMAND_SIGNS = {"demand up": 1, "demand down": -1}


class SupplyEditor:
    first_moment = 1.0

    def __init__(self, env: SupplyEnv) -> None:
        self.env, self.atlas, self.file, self.weeks = env, env.task.atlas, env.network.file, env.network.weeks
        file, names = self.file, Names(self.file)
        self.names, regions = names, {code: f"{code} {name}" for code, name in names.regions.items()}
        self.places = [
            *(
                place(NODE_KINDS.get(node.type, node.type), node.id, number, names.nodes[node.id], regions[node.region])
                for number, node in enumerate(file.nodes)
            ),
            *(
                place(kind, name, number, title)
                for kind, titles in (("route", names.edges), ("region", names.regions), ("good", names.goods))
                for number, (name, title) in enumerate(titles.items())
                if kind != "route" or name in env.network.graph.edges
            ),
        ]
        self._found: dict[tuple[str, tuple[str, ...]], list[Place]] = {}

    def calm(self) -> Scenario:
        """Every regime can play it: its warnings are zero, and it has no blackout."""
        calm = calm_scenario(self.env.task)
        return self.env.arithmetic.put(calm._replace(information=calm.information._replace(complete=np.True_)))

    def load(self, path: PathLike) -> Scenario:
        return self.env.load(path)

    def assets(self, name: str | None = None) -> list[Place]:
        if name is not None:
            return self.find(name, *TARGETS["down"])
        return [one for one in self.places if one.kind in ("strait", "route", "source", "grid", "fab", "plant")]

    def last_moment(self, scenarios: Scenario) -> float:
        return self.weeks

    def find(self, name: str, *choices: str) -> list[Place]:
        """Routes also go by their ends, as in "Hormuz to Suez"."""
        if (name, choices) not in self._found:
            ends = re.split(r"(?i) to | ?-> ?", re.sub(r"(?i)^(the )?(routes? )?(from )?", "", name))
            by_ends = len(ends) == 2 and "route" in " ".join(choices)
            by_ends = by_ends and not any(folded(name) in map(folded, one.spellings) for one in self.places)
            self._found[name, choices] = self._routes(*ends) if by_ends else find(name, self.places, *choices)
        return self._found[name, choices]

    def _routes(self, *ends: str) -> list[Place]:
        nodes = "source grid fab plant terminal market"
        tails, heads = ([one.number for one in find(end, self.places, "strait", nodes)] for end in ends)
        leaving = [one for one in self.places if one.kind == "route" and self.atlas.ends[one.number, 0] in tails]
        if found := [one for one in leaving if self.atlas.ends[one.number, 1] in heads]:
            return found
        reached = dict.fromkeys(self.file.edges[one.number].head for one in leaving)
        raise InputError(f"no route goes from {ends[0]!r} to {ends[1]!r}, but to {', '.join(reached) or 'nowhere'}")

    def resolved(self, given: Disruption) -> list[Disruption]:
        if given.event not in TARGETS:
            raise InputError(f"{given.event!r} happens in a shop; a network has {', '.join(TARGETS)}")
        start = self.first_moment if given.start is None else given.start
        if not 1 <= start < self.weeks + 1:
            raise InputError(f"the weeks of {self.env.task.name} run from 1 to {self.weeks}, so none is {start:g}")
        if given.end is not None and given.end < start:
            raise InputError("it ends before it starts")
        duration = given.duration or (given.end or self.weeks) + 1 - start
        changes: dict[str, Any] = {"start": start, "duration": duration, "end": None}
        changes["severity"] = None if given.severity == 1 and given.event not in RATES else given.severity
        for key, kind in (("good", "good"), ("against", "region")):
            changes[key] = getattr(given, key) and find_one(getattr(given, key), self.places, kind).name
        found = self.find(given.target or "", *TARGETS[given.event])
        exact = [given.model_copy(update=changes | {"target": self._spelt(one, given.event)}) for one in found]
        for one, target in zip(exact, found, strict=True):
            self._check_clauses(one, target)
        if not (exact := list(filter(self._reaches_anything, exact))):
            raise InputError(f"{self.env.task.name} has nothing that this would hit")
        return exact

    def _spelt(self, target: Place, event: str) -> str:
        """Its id, unless a place of another kind has that too and comes first."""
        return target.name if self.find(target.name, *TARGETS[event]) == [target] else f"{target.kind} {target.name}"

    def _check_clauses(self, one: Disruption, target: Place) -> None:
        if one.good and one.event == "down" and target.kind != "source":
            raise InputError(f"only a source can be down for one good, and {target.name} is a {target.kind}")
        if one.against and (target.kind == "route" or (target.kind, target.name) == ("region", one.against)):
            raise InputError(f"it cannot be against {one.against} as well as at {target.name}")
        if one.notice is not None and one.event == "closed" and target.kind != "strait":
            raise InputError(f"only a strait's closure is announced, and {target.name} is a {target.kind}")
        if one.notice is not None and one.event == "sanction" and one.against:
            raise InputError("no announcement can name the region that a sanction is against: leave out one of them")

    def _reaches_anything(self, one: Disruption) -> bool:
        if one.event in DEMAND_SIGNS:
            return bool(self._markets(one).any())
        row = Events(*(np.array([value]) for value in self._event(one)))
        reach = self.atlas.reach(PRECISE, row)
        return any(hit.any() for hit in ([reach.trades] if one.event in ("tariff", "sanction") else leaves(reach)))

    def _markets(self, one: Disruption) -> Bool[Array, " markets"]:
        return np.array([node == one.target and one.good in (None, k) for node, k in self.env.network.markets.names])

    def _event(self, one: Disruption) -> tuple:
        """The row of the event table. Week 1 starts at time 0."""
        (target,), severity = self.find(one.target or "", *TARGETS[one.event]), one.severity or 1.0
        kind = TYPES.get(one.event, LOSS_TYPES.get(target.kind, ev.OUTAGE))
        node = self.atlas.ends[target.number, int(kind == ev.TARIFF)] if target.kind == "route" else target.number
        region = target.number if target.kind == "region" else self.atlas.node_region[node]
        other, good = (
            self.find(name, what)[0].number if name else ev.NONE
            for name, what in ((one.against, "region"), (one.good, "good"))
        )
        where = kind, region, other, TARGET_KINDS.get(target.kind, ev.AT_NODE), target.number, good
        force = 1.0 if kind == ev.TARIFF else severity, severity * (kind in (ev.TARIFF, ev.PIRACY))
        return *where, (one.start or 1) - 1, one.duration, *force, (one.duration or 0) * (kind == ev.CONFLICT), 0.0

    def _thread(self, one: Disruption) -> tuple:
        event, notice = self._event(one), one.notice or 0
        return *event[:8], CHANNELS[event[0]], notice, notice * (event[0] != ev.BLOCKADE), False

    def with_room(self, scenarios: Scenario, disruptions: Sequence[Disruption]) -> tuple[SupplyEnv, Scenario]:
        threads = with_room(scenarios.information.threads, sum(one.notice is not None for one in disruptions))
        information = scenarios.information._replace(threads=threads)
        return self.env, scenarios._replace(
            events=with_room(scenarios.events, len(disruptions)), information=information
        )

    def added(self, scenario: Scenario, disruptions: Sequence[Disruption]) -> Scenario:
        scenario = reduce(self._with_demand, [one for one in disruptions if one.event in DEMAND_SIGNS], scenario)
        events = [self._event(one) for one in disruptions if one.event not in DEMAND_SIGNS]
        threads = [self._thread(one) for one in disruptions if one.notice is not None]
        return with_events(self.env.task, scenario, events, threads) if events else scenario

    def _with_demand(self, scenario: Scenario, one: Disruption) -> Scenario:
        """Forecasts take in a change of demand once it has begun."""
        onset, demand, forecast = (one.start or 1) - 1, scenario.conditions.demand, scenario.information.forecast
        opens = np.arange(self.weeks)
        during = presence(PRECISE, self.weeks, onset, onset + (one.duration or 0))[AVERAGE]
        change = during * self._markets(one) * DEMAND_SIGNS[one.event] * one.severity
        foreseen = weeks_ahead(PRECISE, change, opens) * (opens >= onset)[:, None, None]
        return scenario._replace(
            conditions=scenario.conditions._replace(demand=(demand * (1 + change)).astype(demand.dtype)),
            information=scenario.information._replace(forecast=(forecast * (1 + foreseen)).astype(forecast.dtype)),
        )

    def events(self, scenario: Scenario) -> list[dict[str, Any]]:
        file, rows = self.file, []
        ids = {ev.AT_EDGE: [edge.id for edge in file.edges], ev.AT_REGION: file.regions}
        for event in map(Events._make, zip(*(column.tolist() for column in ev.unpadded(scenario.events)), strict=True)):
            rows.append(
                {
                    "name": self.names.event(event),
                    "kind": ev.EVENT_TYPES[event.type],
                    "target": ids.get(event.target_kind, [node.id for node in file.nodes])[event.target],
                    "start": event.onset + 1,
                    "duration": event.duration,
                    "severity": event.rate if event.type == ev.TARIFF else event.severity,
                }
            )
        return rows

    def removed(self, scenario: Scenario, row: int) -> Scenario:
        return without_event(self.env.task, scenario, row)
