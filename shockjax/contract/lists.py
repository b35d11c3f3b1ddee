"""The contract's observation as nested lists without padding: the form that shockbench-flow's planners read."""

from collections import UserDict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from shockjax.contract.arrays import LISTS
from shockjax.contract.feeds import CHANNELS, MESSAGE_KINDS, NULL, TARGET_KINDS
from shockjax.contract.holdings import Rows
from shockjax.contract.view import News, Viewer
from shockjax.core.types import Array, Float
from shockjax.supply.kernel import COSTS

WAR_RISKS = ("none", "red_sea", "hormuz_2026")
WORDS = {"channel": CHANNELS, "kind": MESSAGE_KINDS, "target_kind": TARGET_KINDS}


class Lazy(UserDict):
    """A mapping that is built when it is first read. It pickles as a plain dict."""

    def __init__(self, build: Callable[[], dict[str, Any]]) -> None:
        self._build = build

    @cached_property
    def data(self) -> dict[str, Any]:  # type: ignore[override]
        return self._build()

    def copy(self) -> dict[str, Any]:  # type: ignore[override]
        return dict(self.data)

    def __or__(self, other: Any) -> Any:
        return self.data | dict(other)

    def __ror__(self, other: Any) -> Any:
        return dict(other) | self.data

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.data,)


def _listed(values: Float[Array, " items"], kind: Callable[[float], Any] = float) -> list[Any]:
    return [kind(value) if value == value else None for value in values.tolist()]


def _columns(name: str, rows: Rows | None) -> dict[str, list[Any]] | None:
    if rows is None:
        return None
    whole = iter(rows.whole.tolist())

    def column(field: str) -> list[Any]:
        if field == "qty":
            return rows.qty.tolist()  # type: ignore[union-attr]
        return [None if n == NULL else WORDS[field][n] if field in WORDS else n for n in next(whole)]

    return {field: column(field) for field in LISTS[name]}


def _by_stock(stocks: Sequence[tuple[int, int]], rows: Any = slice(None), **columns: Array) -> dict[str, list[Any]]:
    node, good = np.array(stocks, int).reshape(-1, 2).T
    return {name: column[rows].tolist() for name, column in ({"node": node, "k": good} | columns).items()}


def _graph(viewer: Viewer, shown: dict[str, Array]) -> dict[str, Any]:
    layout, now = viewer.layout, {key.removeprefix("graph_now."): values for key, values in shown.items()}
    (banned, banned_good), (taxed, taxed_good) = now["prohibited"].nonzero(), now["tariff"].nonzero()

    def by_node(kind: str, nodes: Sequence[int]) -> dict[str, list[Any]]:
        return {"node": list(nodes)} | {k.split(".")[1]: _listed(v) for k, v in now.items() if k.startswith(f"{kind}.")}

    return {
        "u": _listed(now["u"]),
        "c": _listed(now["c"]),
        "tau": _listed(now["tau"], int),
        "prohibited": {"edge": banned.tolist(), "k": banned_good.tolist()},
        "tariff": {"edge": taxed.tolist(), "k": taxed_good.tolist(), "rate": now["tariff"][taxed, taxed_good].tolist()},
        "open": _listed(now["open"]),
        "kappa": {pool: _listed(now[f"kappa.{pool}"]) for pool in ("tb", "ct")},
        "war_risk": _listed(now["war_risk"], lambda risk: WAR_RISKS[int(risk)]),
        "supply": _by_stock(layout.supply_slots, avail=now["supply.avail"]),
        "fab": by_node("fab", layout.fabs),
        "grid": by_node("grid", layout.grids),
        "osat": by_node("osat", layout.osats),
    }


def _last_week(viewer: Viewer, shown: dict[str, Array]) -> dict[str, Any]:
    (slots,) = np.isfinite(shown["last_week.clip.requested"]).nonzero()
    clip = {name: shown[f"last_week.clip.{name}"][slots].tolist() for name in ("requested", "executed")}
    sales = {name: shown[f"last_week.sinks.{name}"] for name in ("demand", "served", "lost")}
    return {
        "clip": {"slot": slots.tolist()} | clip,
        "cost_components": dict(zip(COSTS, shown["last_week.cost_components"].tolist(), strict=True)),
        "sinks": _by_stock(viewer.layout.demands, **sales),
        "shed": {"node": list(viewer.layout.grids), "qty": shown["last_week.shed.qty"].tolist()},
    }


def as_lists(viewer: Viewer, report: Float[Array, " report"], news: News, week: int) -> dict[str, Any]:
    layout, figures, lit = viewer.layout, viewer.numbers(report, news, week), not news.dark[week - 1]
    shown = {key: viewer.figures.view(figures, key) for key in viewer.figures.places}
    lists = {name: _columns(name, viewer.rows(name, report, news, week, ever=name == "messages")) for name in LISTS}
    stock, backlog, forecast = shown["stock.qty"], shown["backlog.qty"], shown["demand_forecast.qty"]
    market, ahead = np.isfinite(forecast).nonzero()
    markets = [layout.demands[number] for number in market]
    warning = None
    if lit and news.feeds.warning is not None:
        kinds, units = map(list, zip(*layout.tables()["warning_units"], strict=True))
        warning = {"unit_kind": kinds, "unit": units, "score": shown["warning.score"].tolist()}
    return {
        "week": week,
        "stock": _by_stock(layout.stock_slots, stock > 0, qty=stock),
        "backlog": _by_stock(layout.demands, backlog > 0, qty=backlog),
        **{name: lists.pop(name) for name in ("pipeline", "queue_lots", "wip")},
        "graph_now": _graph(viewer, shown) if lit else None,
        "slot_mask": _listed(shown["slot_mask"], bool) if lit else None,
        "last_week": _last_week(viewer, shown) if week > 1 else None,
        "demand_forecast": _by_stock(markets, h=ahead, qty=forecast[market, ahead]) if markets else None,
        "warning": warning,
        **lists,
    }
