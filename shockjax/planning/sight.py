"""From ShockBench's observation to what a plan starts from."""

from __future__ import annotations

from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..portable.reader import Reader, _find, _listed, _numbered, _totals
from ..supply.plan import Held

if TYPE_CHECKING:
    from collections.abc import Mapping

    from shockjax.core.types import Array, Bool

    Observation = Mapping[str, Array]


class Sight(Reader):
    """Reads the observation for a network's tables."""

    def __init__(self, net: Any, config: Mapping[str, Any]) -> None:
        super().__init__(None, net, config)
        self.net, self.trade_of = net, _numbered(net.keys.trades)

    def held(self, seen: Observation) -> Held:
        belt, known = self.net.lines.belt, self.holdings(seen)
        batches, due, *line = _listed(seen, "wip", "qty", "out_week", "node", "k")
        cells = belt.first[_find(self.line_of, *line)] + due - seen["week"][0]
        return Held(
            known["stock"], known["backlog"], known["transit"], _totals(cells, batches, belt.size), known["queued"]
        )

    def present(self, seen: Observation) -> SimpleNamespace:
        """The conditions as the week opens."""
        edges, trades, lines = self.keys.edges, tuple(self.keys.trades.T), self.net.lines
        if not (seen["graph_now.u.observed"][edges].all() and seen["graph_now.open.observed"].all()):
            raise ValueError("part of the network is hidden this week, and a planner needs to see it all")
        return SimpleNamespace(
            capacity=seen["graph_now.u"][edges],
            strait_open=seen["graph_now.open"],
            supply=seen["graph_now.supply.avail"],
            generation=seen["graph_now.grid.G_bar"],
            fab_capacity=seen["graph_now.fab.cap_eff"],
            fab_power=seen["graph_now.fab.alpha_bar"] * lines.fab_capacity * lines.fab_energy,
            fab_survival=np.ones(len(lines.fab_capacity)),
            plant_capacity=seen["graph_now.osat.thr_eff"],
            health=np.append(seen["graph_now.fab.R"], seen["graph_now.osat.R"]),
            freight=seen["graph_now.c"][edges],
            tariff=seen["graph_now.tariff"][trades] * self.keys.trade_value,
            banned=seen["graph_now.prohibited"][trades][self.routes.trade] > 0,
            war_risk=seen["graph_now.war_risk"],
        )

    def coming_bans(self, seen: Observation, weeks: int) -> Bool[Array, "weeks routes"]:
        """The routes that published sanctions will have banned, from this week on."""
        effective, *trade = _listed(seen, "pending_prohibitions", "effective_week", "edge", "k")
        wait = np.full(len(self.trade_of), np.inf)
        np.minimum.at(wait, _find(self.trade_of, *trade), effective - seen["week"][0])
        return np.arange(weeks)[:, None] >= wait[self.routes.trade]
