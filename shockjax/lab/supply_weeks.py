"""A network's episode in full: what was held, moved and paid at each node in each week."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from shockjax.core.middleware import Info
from shockjax.core.trees import stack, take
from shockjax.core.types import Array, Float
from shockjax.supply.clairvoyant import METHODS, clairvoyant_plan
from shockjax.supply.conditions import Conditions
from shockjax.supply.kernel import COSTS, SupplyKernel, World
from shockjax.supply.network import Network
from shockjax.supply.scenario import Scenario
from shockjax.supply.scenario_files import PRECISE
from shockjax.supply.shipping import Orders
from shockjax.supply.sites import grouped

COMPONENTS = (*COSTS, "salvage")


class Weeks(NamedTuple):
    """Holdings are those at the end of each week. The columns follow the `names` of the network's tables."""

    costs: Float[Array, "weeks nodes components"]  # the nodes of `network.graph.nodes`; salvage is negative
    stock: Float[Array, "weeks stocks"]
    queued: Float[Array, "weeks queues"]
    in_transit: Float[Array, "weeks routes"]
    in_process: Float[Array, "weeks lines"]
    sent: Float[Array, "weeks routes"]
    unmet: Float[Array, "weeks markets"]
    shed: Float[Array, "weeks grids"]
    disposed: Float[Array, "weeks stocks"]
    total: float  # the episode's cost as the simulator has it, which rounds each item to a cent


class Ledger(SupplyKernel):
    """The exact kernel in NumPy, which also books each cost to a node.

    The sender pays freight and war risk, and the receiver the tariff. Cargo under way belongs to its next node.
    """

    def __init__(self, net: Network) -> None:
        super().__init__(net, "numpy", exact=True)
        edges, routes = net.graph.edges, net.routes

        def at(nodes: Iterable[str]) -> Array:
            return grouped(nodes, net.graph.nodes)

        stocks, queues, markets, lines = (
            at(name[0] for name in table.names) for table in (net.stocks, net.queues, net.markets, net.lines)
        )
        senders = at(edge.tail for edge in edges.values())
        straits = at(edges[route.edge].tail for route in routes.names[routes.from_strait])
        importers = at(edges[edge].head for edge, _ in net.edges.trades)
        self.payers = senders, straits, importers, stocks, queues, markets, stocks, at(net.grids.names)
        self.salvage = {
            "stock": (net.stocks.salvage, stocks),
            "queued": (net.queues.salvage, queues),
            "in_transit": (routes.salvage, at(edges[route.edge].head for route in routes.names)),
            "in_process": (net.stocks.salvage[net.lines.inputs], lines),
        }

    def _account(self, week: Conditions, after: World, sent: Array, moved: Info, last: Array) -> Info:
        return super()._account(week, after, sent, moved, last) | {"sent": sent}

    def _booked(self, conditions: Conditions, weekly: Mapping[str, Array], cost: float) -> Weeks:
        total, costs = self.arithmetic.total, np.zeros((self.horizon, len(self.network.graph.nodes), len(COMPONENTS)))
        for week in range(self.horizon):
            now = take(dict(weekly), week)
            bills = self.bills(take(conditions, week), now["stock"], now["queued"], now["sent"], now)
            for component, ((price, quantity), payers) in enumerate(zip(bills, self.payers, strict=True)):
                costs[week, :, component] = total(price * quantity, payers)
        costs[-1, :, -1] -= sum(total(price * weekly[held][-1], at) for held, (price, at) in self.salvage.items())
        return Weeks(costs, total=cost, **{name: weekly[name] for name in Weeks._fields[1:-1]})

    def steps(self, scenario: Scenario, orders: Sequence[Orders]) -> dict[str, Array]:
        """Each week's `info` and holdings under these orders."""
        scenario = PRECISE.put(scenario)
        world, rows = self.start(scenario), []
        for week in orders:
            world, info = self.advance(scenario, world, week)
            rows.append({name: value for name, value in info.items() if name != "orders"} | self.holdings(world))
        return stack(rows)

    def replayed(self, scenario: Scenario, orders: Sequence[Orders]) -> Weeks:
        weekly = self.steps(scenario, orders)
        return self._booked(PRECISE.put(scenario.conditions), weekly, -int(weekly["reward_cents"].sum()) / 100)

    def clairvoyant(self, scenario: Scenario) -> Weeks:
        """The clairvoyant plan. Of what is under way it gives only what the last week leaves."""
        net, (conditions, start_stock) = self.network, PRECISE.put((scenario.conditions, scenario.start_stock))
        plan, routes, lines, stocks = clairvoyant_plan(net, conditions, start_stock), net.routes, net.lines, net.stocks
        cost, values = plan.program.solve("the clairvoyant plan", METHODS)
        tables: dict[str, Any] = {
            "queued": net.queues,
            "in_transit": routes,
            "in_process": lines,
            "sent": routes,
            "disposed": stocks,
        }
        weekly = {name: np.zeros((net.weeks, len(table.names))) for name, table in tables.items()}
        level = values[plan.level]
        weekly |= {"stock": level[:, : plan.stocks], "unmet": values[plan.unmet], "shed": values[plan.shed]}
        places, queues = np.unique(plan.places.of_queue, return_index=True)
        weekly["queued"][:, queues] = level[:, places]
        weekly["sent"][:, plan.places.used] = values[plan.sent]
        weekly["disposed"][:, stocks.supply.stop :] = values[plan.disposed]

        def left_of(start: Array, belt: Array) -> Array:
            return self.arithmetic.total(start * (belt.wait >= net.weeks), belt.cells)

        late = plan.time + routes.belt.leads >= net.weeks
        weekly["in_transit"][-1] = (weekly["sent"] * late).sum(axis=0) + left_of(net.start_transit, routes.belt)
        fetches = -(plan.program.cost[plan.started] * values[plan.started]).sum(axis=0)
        unfinished = self.arithmetic.divide(fetches, stocks.salvage[lines.inputs])
        weekly["in_process"][-1] = unfinished + left_of(net.start_batches, lines.belt)
        return self._booked(conditions, weekly, float(cost - plan.credit))
