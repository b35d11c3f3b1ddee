"""The agent's own goods as the contract lists them: shipments, lots at straits and batches in process."""

from typing import NamedTuple

import numpy as np

from shockjax.contract.feeds import NULL
from shockjax.contract.layout import Layout
from shockjax.contract.static import Positions
from shockjax.core.types import Array, Float, Int
from shockjax.supply.network import Network

FIELDS = {
    "pipeline": ("edge", "k", "lane", "qty", "arrival_week"),
    "queue_lots": (
        *("lot_id", "chokepoint", "k", "qty", "lane", "next_edge"),
        *("arrival_week", "dispatch_week", "entry_edge"),
    ),
    "wip": ("node", "k", "qty", "out_week"),
}


class Rows(NamedTuple):
    """A list: its whole-number fields in the contract's order, and its `qty` if it has one."""

    whole: Int[Array, "fields rows"]
    qty: Float[Array, " rows"] | None = None


def _columns(rows: list[tuple[int | None, ...]], fields: int) -> Int[Array, "fields rows"]:
    return np.array([[NULL if n is None else n for n in row] for row in rows], np.int64).reshape(-1, fields).T


class Holdings:
    """Cargo that shares a route and a week of arrival is one row."""

    def __init__(self, net: Network, layout: Layout) -> None:
        at, routes, lines, queues = Positions(net), net.routes, net.lines, net.queues
        self.dust = net.dust
        self.stock_order = np.array(sorted(net.stocks.index.values(), key=lambda s: at.of_stock(net.stocks.names[s])))
        ways = _columns([at.of_route(route) for route in routes.names], 3)
        self.shipments = np.vstack([ways[:, routes.belt.cells.of], routes.belt.wait])

        node, good = _columns([at.of_stock(name) for name in lines.names], 2)[:, lines.belt.cells.of]
        self.batch_order = np.lexsort((good, lines.belt.wait, node, lines.belt.cells.of >= len(lines.fab_names)))
        self.batches = np.vstack([node, good, lines.belt.wait])[:, self.batch_order]

        order = np.array(sorted(range(len(queues.names)), key=layout.queue_keys.__getitem__), int)
        weeks = np.array([*queues.early_weeks, *range(1, net.weeks + 1)])
        self.lot_cells = order[:, None] * queues.cohorts + np.arange(len(weeks))
        queue = np.tile(order, len(weeks))
        arrived, feeder = np.repeat(weeks, len(queues.names)), queues.feeder[queue]
        keys = _columns(list(layout.queue_keys), 4)[:, queue]
        self.lots = np.vstack(
            [np.arange(len(queue)), keys, arrived, arrived - routes.belt.leads[feeder], ways[0, feeder]]
        )

    def pipeline(self, transit: Float[Array, " route_cells"], week: int) -> Rows:
        (cells,) = (transit > self.dust).nonzero()
        whole = self.shipments.take(cells, axis=1)
        whole[-1] += week
        return Rows(whole, transit.take(cells))

    def wip(self, batches: Float[Array, " line_cells"], week: int) -> Rows:
        whole = self.batches.copy()
        whole[-1] += week
        return Rows(whole, batches.take(self.batch_order))

    def lot_table(self, book: Float[Array, "... queues cohorts"]) -> Float[Array, "... queues weeks"]:
        """What is left of each week's arrivals."""
        cells = book.reshape(*book.shape[:-2], -1)
        lots = (cells[..., 1:] - cells[..., :-1]).take(self.lot_cells, axis=-1)
        np.putmask(lots, lots <= self.dust, 0)
        return lots

    def queue_lots(self, book: Float[Array, "queues cohorts"], week: int) -> Rows:
        """The oldest first."""
        qty = self.lot_table(book).T.ravel()
        (lots,) = qty.nonzero()
        return Rows(self.lots.take(lots, axis=1), qty.take(lots))
