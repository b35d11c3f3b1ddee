"""How long the queues get under the normal plan when straits close briefly: the naive rule's safety margin."""

from collections.abc import Iterable
from itertools import islice

import jax
import jax.numpy as jnp
import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.trees import stack
from shockjax.core.types import Array, Float
from shockjax.supply import events as ev
from shockjax.supply.definition import Task
from shockjax.supply.generator.draw import Draw
from shockjax.supply.impact import AVERAGE, log_left, presence
from shockjax.supply.naive import planned_demand
from shockjax.supply.network import Network
from shockjax.supply.straits import Offer, Waiting, release, rewrite

BATCH = 50


def _service_levels(net: Network) -> Float[Array, " stocks"]:
    """Each stock's newsvendor ratio: the price of running out, over that price plus the cost of holding."""
    stocks, lines, routes = net.stocks, net.lines, net.routes
    price = np.zeros(len(stocks.names))
    price[stocks.markets] = net.markets.penalty
    price[stocks.fuel] = net.grids.shed_price[net.grids.fuels.of]

    # An input is worth as much as the dearest market of what it becomes.
    by_good = dict.fromkeys(net.graph.goods, 0.0)
    for (_, good), penalty in zip(net.markets.names, net.markets.penalty, strict=True):
        by_good[good] = max(by_good[good], penalty)
    for (_, raw), (_, made) in reversed(list(zip(stocks.names[lines.inputs], lines.names, strict=True))):
        by_good[raw] = max(by_good[raw], by_good[made])
    price[lines.inputs] = [by_good[made] for _, made in lines.names]

    # A terminal is worth as much as the dearest grid that it feeds.
    feeds: dict[str, float] = {}
    for edge in (net.graph.edges[slot.edge] for slot in routes.names[routes.slots]):
        if edge.head in net.graph.grids and net.graph.nodes[edge.tail].type == "terminal":
            feeds[edge.tail] = max(feeds.get(edge.tail, 0), net.graph.grids[edge.head].voll)
    price = np.array([feeds.get(node, own) for (node, _), own in zip(stocks.names, price, strict=True)])
    return price / np.maximum(price + stocks.holding, 1e-300)


def queue_lengths(
    task: Task, flows: Float[Array, " slots"], draws: Iterable[Draw]
) -> Float[Array, "draws weeks gates"]:
    """Each gate's queue when the plan's cargo reaches its first strait every week and only straits hold it up."""
    ar, net = Arithmetic("jax"), task.network
    routes, queues, demand = net.routes, net.queues, planned_demand(net, flows)
    planned = np.isin(np.arange(len(routes.names)), routes.path[flows > 0])
    entering = np.append(demand, 0)[np.minimum(queues.feeder, len(demand))]
    onward = (routes.onward.start, len(routes.names) - routes.onward.stop)

    def one(events: ev.Events, lasting: Array) -> Float[Array, "weeks gates"]:
        brief = ((events.type == ev.BLOCKADE) | (events.type == ev.WEATHER)) & ~lasting
        loss = presence(ar, net.weeks, events.onset, events.onset + events.duration)[AVERAGE] * events.severity * brief
        open_share = jnp.exp(log_left(ar, loss, events.target[:, None] == task.atlas.strait))

        def week(carry: tuple[Array, Array], now: tuple[Array, Array]) -> tuple[tuple[Array, Array], Array]:
            (transit, book), (cohort, strait_open) = carry, now
            passed_on = jnp.where(queues.feeder < len(demand), 0, routes.belt.due(ar, transit)[queues.feeder])
            waiting = Waiting(book, ar.real(entering) + passed_on, cohort)
            gate_room = strait_open[queues.gate_strait] * ar.real(queues.throughput)
            unlimited = ar.real(np.full(queues.exits.size, np.inf))
            sent = release(ar, queues, waiting, np.ones(len(entering), bool), unlimited, gate_room)
            book = rewrite(ar, waiting, [Offer(sent, jnp.ones_like(sent))])
            transit = routes.belt.advance(ar, transit, jnp.pad(sent, onward))
            return (transit, book), ar.total(book[:, -1], queues.queue_gate)

        start = ar.real(net.start_transit * planned[routes.belt.cells.of]), ar.real(net.start_book)
        return jax.lax.scan(week, start, (queues.first_cohort + jnp.arange(net.weeks), open_share))[1]

    simulate, remaining, lengths = jax.jit(jax.vmap(one)), iter(draws), []
    while batch := [(draw.events, draw.lasting) for draw in islice(remaining, BATCH)]:
        lengths.append(np.asarray(simulate(*stack(batch)), float))
    return np.concatenate(lengths)


def queue_quantiles(net: Network, flows: Array, lengths: Float[Array, "draws weeks gates"]) -> Float[Array, " queues"]:
    """For each queue on the plan, its gate's length at the service level of the stock that it is bound for."""
    routes, ordered = net.routes, np.sort(lengths.reshape(-1, lengths.shape[-1]), axis=0)
    level = _service_levels(net)[routes.destination.of[routes.onward]]
    rank = np.clip(np.ceil(level * len(ordered)).astype(int) - 1, 0, len(ordered) - 1)
    planned = np.isin(np.arange(routes.onward.start, routes.onward.stop), routes.path[flows > 0])
    return ordered[rank, net.queues.queue_gate.of] * planned
