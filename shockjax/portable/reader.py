"""From ShockBench's observation to the outlook, signals and holdings that the features are made of."""

from __future__ import annotations

from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from .paths import path_outlook

if TYPE_CHECKING:
    from collections.abc import Mapping

    from shockjax.core.types import Array, Bool, Float, Int

    Observation = Mapping[str, Array]

NONE = -1


def _numbered(keys: Array) -> dict[tuple[int, ...], int]:
    return {tuple(key): place for place, key in enumerate(np.asarray(keys).tolist())}


def _find(numbered: Mapping[tuple[int, ...], int], *columns: Int[Array, " rows"]) -> Int[Array, " rows"]:
    return np.array([numbered[key] for key in zip(*(column.tolist() for column in columns), strict=True)], int)


def _listed(seen: Observation, block: str, *columns: str) -> list[Array]:
    """A padded list without its padding, which the first column tells. What is missing in the others is -1."""
    live = seen[f"{block}.{columns[0]}.observed"] > 0
    return [np.where(seen[f"{block}.{name}.observed"][live], seen[f"{block}.{name}"][live], NONE) for name in columns]


def _totals(places: Int[Array, " rows"], quantity: Float[Array, " rows"], size: int) -> Float[Array, " places"]:
    return np.bincount(places, quantity, size).astype(float)


def describes(tables: Any, config: Mapping[str, Any]) -> bool:
    """Whether these are the tables of the network that is to be played."""
    same = [config["static"][table]["id"] == names.tolist() for table, names in vars(tables.names).items()]
    return all(same) and config["T"] == tables.weeks


class Reader:
    """`keys` says where each thing of the trained network is in ShockBench's numbering, and `news` reads messages."""

    def __init__(self, ar: Any, tables: Any, config: Mapping[str, Any]) -> None:
        self.ar, self.routes, self.keys = ar, tables.routes, tables.keys
        self.news: Any = getattr(tables, "news", None)
        static, layout = config["static"], config["layout"]
        if not describes(tables, config):
            raise ValueError(f"this policy was trained on {tables.network}, and cannot play {static['instance_id']}")
        if self.news and [static["dyads"]["a"], static["dyads"]["b"]] != self.news.dyads.T.tolist():
            raise ValueError("this policy was trained with warnings about other pairs of regions")
        self.stocks = _find(_numbered(layout["stock_slots"]), *self.keys.stocks.T)
        self.route_of, self.queue_of, self.line_of = map(
            _numbered, (self.keys.routes, self.keys.queues, self.keys.lines)
        )
        self.lot_keys = np.array(layout["lot_keys"], int).reshape(-1, 4).T[:3] if "lot_keys" in layout else None

    def holdings(self, seen: Observation) -> dict[str, Array]:
        week = seen["week"][0]
        cargo, arrival, *route = _listed(seen, "pipeline", "qty", "arrival_week", "edge", "k", "lane")
        cells = self.routes.belt.first[_find(self.route_of, *route)] + arrival - week
        if self.lot_keys is None:
            lots, *queue = _listed(seen, "queue_lots", "qty", "chokepoint", "k", "lane")
        else:
            lots, queue = seen["queue_lots.qty"].sum(axis=1), list(self.lot_keys)
        batches, *line = _listed(seen, "wip", "qty", "node", "k")
        return {
            "weeks": week - 1,
            "stock": seen["stock.qty"][self.stocks],
            "backlog": seen["backlog.qty"],
            "transit": _totals(cells, cargo, self.routes.belt.size),
            "queued": _totals(_find(self.queue_of, *queue), lots, len(self.keys.queues)),
            "in_process": _totals(_find(self.line_of, *line), batches, len(self.keys.lines)),
        }

    def outlook(self, seen: Observation) -> SimpleNamespace:
        edges, trades = self.keys.edges, tuple(self.keys.trades.T)
        if not (seen["graph_now.u.observed"][edges].all() and seen["graph_now.open.observed"].all()):
            raise ValueError("part of the network is hidden this week, and this policy was trained to see it all")
        week = SimpleNamespace(
            freight=seen["graph_now.c"][edges],
            tariff=seen["graph_now.tariff"][trades] * self.keys.trade_value,
            banned=seen["graph_now.prohibited"][trades][self.routes.trade] > 0,
            war_risk=seen["graph_now.war_risk"],
        )
        capacity, strait_open = seen["graph_now.u"][edges], seen["graph_now.open"]
        return SimpleNamespace(
            capacity=capacity,
            strait_open=strait_open,
            war_risk=week.war_risk,
            supply=seen["graph_now.supply.avail"],
            generation=seen["graph_now.grid.G_bar"],
            fab_capacity=seen["graph_now.fab.cap_eff"],
            **path_outlook(self.ar, self.routes, week, capacity, strait_open),
        )

    def signals(self, seen: Observation) -> dict[str, Array]:
        forecast = {"forecast": seen["demand_forecast.qty"]}
        if not self.news:
            return forecast
        if not seen["warning.score.observed"].all():
            raise ValueError("there are no warnings this week, and this policy was trained with them")
        return forecast | {"warning": seen["warning.score"]} | self._announced(seen)

    def _announced(self, seen: Observation) -> dict[str, Int[Array, " things"]]:
        news, week = self.news, seen["week"][0]

        def least(weeks: Int[Array, " rows"], hit: Bool[Array, "rows things"]) -> Int[Array, " things"]:
            fewest = np.min(np.where(hit, weeks[:, None], news.most_weeks), axis=0, initial=news.most_weeks)
            return fewest * hit.any(axis=0)

        effective, edge, banned = _listed(seen, "pending_prohibitions", "effective_week", "edge", "k")
        thread, channel, region, kind, target, good, sent, stated = _listed(
            seen,
            "messages",
            *("msg_id", "channel", "region", "target_kind", "target", "k", "announced_week", "stated_effective_week"),
        )
        aim = kind, np.where(kind == news.at_region, region, target)
        of_good = (good[:, None] == NONE) | (good[:, None] == news.slot_good)
        dated_tariff = np.isin(channel, news.tariff_channels) & (stated > week)
        unpublished = (channel == news.sanction_threat) & ~np.isin(thread, thread[channel == news.publication])
        blockade, age = channel == news.blockade_threat, week + 1 - sent
        return {
            "ban_in": least(effective - week, news.on_path[edge] & (banned[:, None] == news.slot_good)),
            "tariff_in": least(stated - week, dated_tariff[:, None] & news.taxed[aim] & of_good),
            "ban_threat_age": least(age, unpublished[:, None] & news.sanctioned[aim] & of_good),
            "closure_threat_age": least(age, blockade[:, None] & (target[:, None] == news.straits)),
        }
