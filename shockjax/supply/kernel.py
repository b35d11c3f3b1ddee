"""The week: one pure function, run by JAX and by NumPy."""

from typing import NamedTuple

import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.errors import InputError
from shockjax.core.middleware import Info
from shockjax.core.trees import tree_map
from shockjax.core.types import Array, Bool, Float, Int, Tree
from shockjax.portable.paths import by_risk
from shockjax.supply.book import Book, arrive, book_of
from shockjax.supply.conditions import Conditions
from shockjax.supply.network import Network
from shockjax.supply.production import lift_supply, run_grids, serve_demand
from shockjax.supply.scenario import Scenario
from shockjax.supply.shipping import Orders, ship

COSTS = ("freight", "war_risk", "tariff", "holding", "queue_holding", "shortage", "disposal", "shed")


class World(NamedTuple):
    """The network between two weeks."""

    week: Int[Array, ""]  # weeks played
    stock: Float[Array, " stocks"]
    backlog: Float[Array, " markets"]
    transit: Float[Array, " route_cells"]
    batches: Float[Array, " line_cells"]
    book: Book


class SupplyKernel:
    """The physics of one network in one arithmetic."""

    def __init__(self, network: Network, backend: str = "jax", exact: bool = False) -> None:
        self.network, self.horizon = network, network.weeks
        self.arithmetic = Arithmetic(backend, network.grid if exact else None)
        self.play_week = self.arithmetic.for_batches(self._week)

    def start(self, scenario: Scenario) -> World:
        ar, net = self.arithmetic, self.network
        shapes = (scenario.conditions.capacity.shape, scenario.conditions.banned.shape[-1], len(scenario.start_stock))
        if shapes != ((net.weeks, len(net.edges.names)), len(net.routes.names), len(net.stocks.names)):
            raise InputError(f"this scenario belongs to another network than {net.name}")
        held = (scenario.start_stock, np.zeros_like(net.markets.mean), net.start_transit, net.start_batches)
        return World(ar.xp.zeros((), np.int32), *tree_map(ar.quantity, (*held, book_of(net.queues, net.start_book))))

    def finished(self, scenario: Scenario, world: World) -> Bool[Array, ""]:
        return world.week >= self.horizon

    def this_week(self, weekly: Tree, world: World) -> Tree:
        """The coming week's row of weekly arrays; the last week's once the episode is over."""
        row = self.arithmetic.xp.minimum(world.week, self.horizon - 1)
        if jax := self.arithmetic.jax:
            rows = tree_map(lambda table: jax.lax.dynamic_index_in_dim(table, row, 0, False), weekly)
            return self.arithmetic.stored(rows)
        return tree_map(lambda table: np.asarray(table)[row], weekly)

    def holdings(self, world: World) -> dict[str, Array]:
        """Where everything is: by stock, market, route, queue and production line."""
        ar, net = self.arithmetic, self.network
        return {
            "stock": world.stock,
            "backlog": world.backlog,
            "in_transit": ar.total(world.transit, net.routes.belt.cells),
            "queued": world.book.queued,
            "in_process": ar.total(world.batches, net.lines.belt.cells),
        }

    def worth(self, world: World) -> Array:
        """What all that is held would fetch at the end of an episode, as a bill."""
        ar, net = self.arithmetic, self.network
        return (
            ar.charge(net.stocks.salvage, world.stock)
            + ar.charge(net.queues.salvage, world.book.queued)
            + ar.charge(net.routes.salvage[net.routes.belt.cells.of], world.transit)
            + ar.charge(net.stocks.salvage[net.lines.inputs][net.lines.belt.cells.of], world.batches)
        )

    def advance(
        self, scenario: Scenario, world: World, orders: Orders, softness: Float[Array, ""] | None = None
    ) -> tuple[World, Info]:
        """Play a week. A `softness` eases the grids' priority for training, as `run_grids` says."""
        if softness is not None and self.arithmetic.exact:
            raise InputError("softened rules are for training: exact mode, and so every score, plays the true ones")
        return self.play_week(self.this_week(scenario.conditions, world), world, orders, softness)

    def _week(
        self, week: Conditions, world: World, orders: Orders, softness: Float[Array, ""] | None = None
    ) -> tuple[World, Info]:
        ar, net = self.arithmetic, self.network
        xp, stocks, routes, lines = ar.xp, net.stocks, net.routes, net.lines

        orders = ar.settled(orders)

        # Cargo reaches the straits, and cargo leaves straits and stocks.
        due = routes.belt.due(ar, world.transit)
        waiting = arrive(ar, net.queues, world.book, due[net.queues.feeder], world.week)
        sent, book, invalid = ship(ar, net, week, world.stock, waiting, orders)
        stock = ar.positive(world.stock - ar.total(sent[routes.slots], routes.slot_stock))

        # A strike on a fab spoils its youngest batches. Shipments land and finished batches come out.
        batches = ar.scale(world.batches, ar.pick(ar.real(week.fab_survival), lines.fragile_fab, 1))
        landed = xp.where(routes.belt.leads == 0, sent, due)[routes.landing]
        stock = stock + ar.total(landed, routes.landing_stock) + ar.total(lines.belt.due(ar, batches), lines.products)

        # Each node works on its own stock.
        lifted = lift_supply(ar, net, week, stock[stocks.supply])
        power = run_grids(ar, net, week, world.stock[stocks.fuel], stock[stocks.fuel], stock[stocks.wafers], softness)
        packaged = ar.fit(stock[stocks.chips], lines.plants, ar.quantity(week.plant_capacity))
        sales = serve_demand(ar, week, stock[stocks.markets], world.backlog)
        used = [-lifted, power.burnt, power.started, packaged, sales.served, xp.zeros_like(stock[stocks.rest])]
        stock = ar.positive(stock - xp.concatenate(used))
        kept = xp.minimum(stock, ar.quantity(stocks.storage))

        after = World(
            week=world.week + 1,
            stock=kept,
            backlog=xp.where(net.markets.backlogs, sales.unmet, 0),
            transit=routes.belt.advance(ar, world.transit, sent),
            batches=lines.belt.advance(ar, batches, xp.concatenate([power.started, packaged])),
            book=book,
        )
        info = {
            "sent": sent[routes.slots],
            "lifted": lifted,
            "burnt": power.burnt,
            "scrapped": (world.batches - batches).sum(),
            "served": sales.served,
            "unmet": sales.unmet,
            "shed": power.shed,
            "disposed": stock - kept,
            "invalid": invalid,
        }
        info |= {"orders": orders} if ar.exact else {}
        return after, info | self._account(week, after, sent, info, after.week >= self.horizon)

    def bills(
        self, week: Conditions, stock: Array, queued: Array, sent: Array, moved: Info
    ) -> list[tuple[Array, Array]]:
        """The prices and quantities of each of a week's `COSTS`."""
        ar, net = self.arithmetic, self.network
        stocks, routes, queues = net.stocks, net.routes, net.queues
        risk = week.war_risk[routes.strait[routes.from_strait]]
        return [
            (week.freight, ar.total(sent, routes.by_edge)),
            (by_risk(ar, routes.war_premium[:, routes.from_strait], risk), sent[routes.from_strait]),
            (week.tariff, ar.total(sent, routes.by_trade)),
            (stocks.holding, stock),
            (by_risk(ar, queues.holding, risk[: len(queued)]), queued),
            (net.markets.penalty, moved["unmet"]),
            (stocks.disposal, moved["disposed"]),
            (net.grids.shed_price, moved["shed"]),
        ]

    def _account(self, week: Conditions, after: World, sent: Array, moved: Info, last: Array) -> Info:
        """The week's costs in the order of `COSTS`, and after the last week the value of what is left."""
        ar, xp = self.arithmetic, self.arithmetic.xp
        costs = xp.stack([ar.charge(*bill) for bill in self.bills(week, after.stock, after.book.queued, sent, moved)])
        salvage = xp.where(last, self.worth(after), 0)
        net_cost = costs.sum() - salvage
        info = {"costs": ar.dollars(costs), "salvage": ar.dollars(salvage), "net_cost": ar.dollars(net_cost)}
        return info | ({"costs_cents": costs, "salvage_cents": salvage, "reward_cents": -net_cost} if ar.exact else {})
