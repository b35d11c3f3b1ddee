"""The clairvoyant plan, which scores 1: the cheapest way through an episode for a planner who knows all of it.

It is a relaxation. The planner also chooses what fabs start, whom grids serve and what leaves a strait, so no agent
can cost less, and its plan cannot be replayed.
"""

import numpy as np

from shockjax.core.types import Array, Float
from shockjax.supply.conditions import Conditions
from shockjax.supply.network import Network
from shockjax.supply.plan import Held, Plan
from shockjax.supply.sites import grouped, ints, numbered

METHODS = ("simplex", "ipm")


class Places:
    """Where a plan can keep cargo: the stocks, then the queues. Each route has a `tail` and a `head` among them."""

    def __init__(self, net: Network) -> None:
        routes, lines = net.routes, net.lines

        # Overrides let tanker cargo change lanes at a strait, so its lanes share one place there.
        def place(node: str, good: str, lane: str | None) -> tuple[str | None, ...]:
            if node not in net.graph.straits:
                return node, good
            return node, good, None if net.graph.goods[good].override else lane

        queued = [place(*queue) for queue in net.queues.names]
        places = numbered([*net.stocks.names, *queued])
        self.size, self.of_queue = len(places), grouped(queued, places).of
        ways = [(net.graph.edges[route.edge], route.good, route.lane) for route in routes.names]
        self.tail = ints(places.get(place(edge.tail, good, lane), -1) for edge, good, lane in ways)
        self.head = ints(places[place(edge.head, good, lane)] for edge, good, lane in ways)

        # One of the routes that do the same.
        usable = np.union1d(np.arange(routes.onward.stop), net.overrides.route.of)
        usable = usable[self.tail[usable] >= 0]
        alike = np.stack([routes.trade, self.tail, self.head], axis=1)[usable]
        self.used = np.sort(usable[np.unique(alike, axis=0, return_index=True)[1]])

        # The fewest weeks from each line's product to a market. Cargo leaves a stock the week after it came.
        weeks = np.full(self.size, net.weeks)
        weeks[net.stocks.markets] = 0
        tail, head = self.tail[self.used], self.head[self.used]
        for _ in range(self.size):
            np.minimum.at(weeks, tail, weeks[head] + routes.belt.leads[self.used] + (tail < len(net.stocks.names)))
            np.minimum(weeks[lines.inputs], weeks[lines.products.of] + lines.belt.leads, out=weeks[lines.inputs])
        self.to_market = weeks[lines.products.of]


def clairvoyant_plan(net: Network, conditions: Conditions, start_stock: Float[Array, " stocks"]) -> Plan:
    """The linear program of one episode, from its conditions in NumPy float64."""
    held = Held(start_stock, 0 * net.markets.mean, net.start_transit, net.start_batches, net.start_book[:, -1])
    return Plan(net, Places(net), conditions, held, net.weeks)


def clairvoyant_cents(net: Network, conditions: Conditions, start_stock: Float[Array, " stocks"]) -> int:
    """The least cost of one episode."""
    plan = clairvoyant_plan(net, conditions, start_stock)
    return round(100 * (plan.program.solve("the clairvoyant plan", METHODS).cost - plan.credit))
