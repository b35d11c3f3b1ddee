"""How long the queues get under the normal plan when straits close briefly: the naive rule's safety margin."""

from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.trees import take
from shockjax.core.types import Array, Float
from shockjax.supply import events as ev
from shockjax.supply.book import Book, Offer, arrive, book_of, depart
from shockjax.supply.definition import Task
from shockjax.supply.generator.draw import Draw
from shockjax.supply.impact import AVERAGE, log_left, presence
from shockjax.supply.naive import planned_demand
from shockjax.supply.network import Network
from shockjax.supply.scenario_files import PRECISE
from shockjax.supply.straits import release

BATCH = 50


def service_levels(net: Network) -> Float[Array, " stocks"]:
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


def open_shares(task: Task, draws: Iterable[Draw]) -> Float[Array, "draws weeks straits"]:
    """How open each strait is, counting only the closures that do not last."""
    shares = []
    for events, lasting, *_ in draws:
        brief = take(events, np.isin(events.type, (ev.BLOCKADE, ev.WEATHER)) & ~lasting)
        loss = (
            presence(PRECISE, task.network.weeks, brief.onset, brief.onset + brief.duration)[AVERAGE] * brief.severity
        )
        shares.append(np.exp(log_left(PRECISE, loss, brief.target[:, None] == task.atlas.strait)))
    return np.array(shares)


def queue_lengths(
    net: Network, flows: Float[Array, " slots"], open_share: Float[Array, "draws weeks straits"]
) -> Float[Array, "draws weeks gates"]:
    """Each gate's queue when the plan's cargo reaches its first strait every week and only straits hold it up."""
    ar, routes, queues, demand = Arithmetic("jax"), net.routes, net.queues, planned_demand(net, flows)
    planned = np.isin(np.arange(len(routes.names)), routes.path[flows > 0])
    entering = np.append(demand, 0)[np.minimum(queues.feeder, len(demand))]
    onward = (routes.onward.start, len(routes.names) - routes.onward.stop)

    def week(carry: tuple[Array, Book], now: tuple[Array, Array]) -> tuple[tuple[Array, Book], Array]:
        (transit, book), (played, strait_open) = carry, now
        passed_on = jnp.where(queues.feeder < len(demand), 0, routes.belt.due(ar, transit)[queues.feeder])
        waiting = arrive(ar, queues, book, ar.real(entering) + passed_on, played)
        gate_room = strait_open[queues.gate_strait] * ar.real(queues.throughput)
        unlimited = ar.real(np.full(queues.exits.size, np.inf))
        sent = release(ar, queues, waiting, np.ones(len(entering), bool), unlimited, gate_room)
        book = depart(ar, queues, waiting, [Offer(sent, jnp.ones_like(sent))])
        return (routes.belt.advance(ar, transit, jnp.pad(sent, onward)), book), ar.total(book.queued, queues.queue_gate)

    def episode(strait_open: Float[Array, "weeks straits"]) -> Float[Array, "weeks gates"]:
        start = ar.real(net.start_transit * planned[routes.belt.cells.of]), book_of(queues, ar.real(net.start_book))
        return jax.lax.scan(week, start, (jnp.arange(net.weeks), strait_open))[1]

    return np.asarray(jax.lax.map(episode, ar.real(open_share), batch_size=BATCH), float)


def queue_quantiles(net: Network, flows: Array, lengths: Float[Array, "draws weeks gates"]) -> Float[Array, " queues"]:
    """For each queue on the plan, its gate's length at the service level of the stock that it is bound for."""
    routes, ordered = net.routes, np.sort(lengths.reshape(-1, lengths.shape[-1]), axis=0)
    level = service_levels(net)[routes.destination.of[routes.onward]]
    rank = np.clip(np.ceil(level * len(ordered)).astype(int) - 1, 0, len(ordered) - 1)
    planned = np.isin(np.arange(routes.onward.start, routes.onward.stop), routes.path[flows > 0])
    return ordered[rank, net.queues.queue_gate.of] * planned
