"""The normal plan: the steady weekly flows that deliver the most, at the least freight, when nothing goes wrong."""

import numpy as np

from shockjax.core.errors import SolverError
from shockjax.core.linear import Program
from shockjax.core.types import Array, Float
from shockjax.supply.network import Network

TOLERANCE = 1e-9


def _solve(net: Network, delivery: float | None) -> tuple[Float[Array, " slots"], float]:
    """The flows and what they deliver: as much as possible, or else this much as cheaply as possible."""
    stocks, routes, lines, grids, queues = net.stocks, net.routes, net.lines, net.grids, net.queues
    program, fabs = Program(), len(lines.fab_names)
    banned = np.append(net.edges.always_banned, False)[routes.path_trade].any(axis=1)
    flows = program.columns(routes.path_freight * (delivery is not None), np.where(banned, 0, np.inf))
    lifted = program.columns(0, stocks.supply_rate)
    started = program.columns(0, np.pad(lines.fab_capacity, (0, len(lines.names) - fabs), constant_values=np.inf))
    served = program.columns(np.full(len(net.markets.names), -1.0 * (delivery is None)))

    burnt = np.zeros(len(stocks.names))
    burnt[stocks.fuel] = grids.fuel_share * grids.generation[grids.fuels.of]
    balance = program.equal(burnt)
    program.add(balance[routes.slot_stock.of], flows, -1)
    program.add(balance[routes.destination.of[routes.slots]], flows)
    program.add(balance[stocks.supply], lifted)
    program.add(balance[lines.inputs], started, -1)
    program.add(balance[lines.products.of], started)
    program.add(balance[stocks.markets], served, -1)

    slot, leg = np.nonzero(routes.path >= 0)
    program.add(program.at_most(net.edges.capacity)[routes.path_edge[slot, leg]], flows[slot])
    slot, queue = slot[leg > 0], routes.path[slot, leg][leg > 0] - routes.onward.start
    program.add(program.at_most(queues.throughput)[queues.queue_gate.of[queue]], flows[slot])
    program.add(program.at_most(lines.plant_capacity)[lines.plants.of], started[fabs:])
    program.add(program.rows(delivery or 0, np.inf), served)
    values = program.solve(f"{net.name} has no steady plan that fuels every grid in full").values
    return np.where(values[flows] > TOLERANCE, values[flows], 0), float(values[served].sum())


def normal_flows(net: Network) -> Float[Array, " slots"]:
    most = _solve(net, None)[1]
    try:
        return _solve(net, most)[0]
    except SolverError:  # rounding put the largest delivery just out of reach
        return _solve(net, most * (1 - TOLERANCE))[0]
