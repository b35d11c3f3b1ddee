"""A network's tables as an exported agent carries them: an archive of plain arrays."""

import io
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from shockjax.contract.static import Positions
from shockjax.core.arithmetic import Groups
from shockjax.core.types import Array
from shockjax.supply import events as ev
from shockjax.supply.network import Network


def _keys(net: Network) -> dict[str, Array]:
    """Our things in ShockBench's numbering, where a route without a lane has -1."""
    at = Positions(net)

    def table(rows: list[tuple[int | None, ...]], columns: int) -> Array:
        return np.array([[ev.NONE if n is None else n for n in row] for row in rows], int).reshape(-1, columns)

    return {
        "edges": np.array([at.edge[name] for name in net.edges.names]),
        "trades": table([(at.edge[edge], at.good[good]) for edge, good in net.edges.trades], 2),
        "trade_value": net.edges.trade_value,
        "stocks": table([at.of_stock(name) for name in net.stocks.names], 2),
        "lines": table([at.of_stock(name) for name in net.lines.names], 2),
        "routes": table([at.of_route(route) for route in net.routes.names], 3),
        "queues": table([(*at.of_stock((strait, good)), at.lane[lane]) for strait, good, lane in net.queues.names], 3),
    }


def _dotted(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    if isinstance(value, Groups | SimpleNamespace):
        value = value._asdict() if isinstance(value, Groups) else vars(value)
    if isinstance(value, Mapping):
        for part, inner in value.items():
            yield from _dotted(f"{name}.{part}".lstrip("."), inner)
    else:
        yield name, np.asarray(value)


def packed_tables(net: Network, tables: Mapping[str, Any]) -> bytes:
    """These nested tables, after those that every agent needs to read ShockBench's observation."""
    listed = ("nodes", "edges", "commodities", "lanes")
    names = {table: np.array([item.id for item in getattr(net.file, table)], str) for table in listed}
    common = {"network": net.name, "weeks": net.weeks, "names": names, "keys": _keys(net)}
    np.savez_compressed(packed := io.BytesIO(), **dict(_dotted("", common | dict(tables))))
    return packed.getvalue()
