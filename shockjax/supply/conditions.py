"""Weekly conditions: what the physics meets during each week, and what an agent can see as it begins."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.types import Array, Bool, Float, Int
from shockjax.supply.impact import AVERAGE, OPENING, Impact
from shockjax.supply.network import Network
from shockjax.supply.reach import Atlas


class Conditions(NamedTuple):
    """Averages over each week. They include events that start in mid-week, so no agent may see them."""

    capacity: Float[Array, "*weeks edges"]
    strait_open: Float[Array, "*weeks straits"]
    supply: Float[Array, "*weeks sources"]
    generation: Float[Array, "*weeks grids"]
    fab_capacity: Float[Array, "*weeks fabs"]
    fab_power: Float[Array, "*weeks fabs"]  # drawn at full capacity; damage does not lower it
    fab_survival: Float[Array, "*weeks fabs"]
    plant_capacity: Float[Array, "*weeks plants"]
    demand: Float[Array, "*weeks markets"]
    freight: Float[Array, "*weeks edges"]  # dollars a unit
    tariff: Float[Array, "*weeks trades"]  # dollars a unit
    banned: Bool[Array, "*weeks routes"]
    war_risk: Int[Array, "*weeks straits"]  # class 0, 1 or 2


class Outlook(NamedTuple):
    """The state of the network at the first instant of each week: all that an agent may know of the conditions."""

    capacity: Float[Array, "*weeks edges"]
    strait_open: Float[Array, "*weeks straits"]
    war_risk: Int[Array, "*weeks straits"]
    supply: Float[Array, "*weeks sources"]
    generation: Float[Array, "*weeks grids"]
    fab_capacity: Float[Array, "*weeks fabs"]
    fab_health: Float[Array, "*weeks fabs"]  # the share of its capacity that conflicts have left
    fab_overtime: Float[Array, "*weeks fabs"]  # the factor by which it can exceed that
    plant_health: Float[Array, "*weeks plants"]
    slot_allowed: Bool[Array, "*weeks slots"]  # no ban on the slot's own edge
    path_allowed: Bool[Array, "*weeks slots"]  # no ban anywhere on its lane
    path_open: Float[Array, "*weeks slots"]  # its least open strait
    path_capacity: Float[Array, "*weeks slots"]  # its narrowest edge
    path_price: Float[Array, "*weeks slots"]  # freight, tariffs and war risk along it, in dollars a unit


def by_risk(ar: Arithmetic, prices: Float[Array, "classes *items"], risk: Int[Array, " *items"]) -> Array:
    low, raised, high = map(ar.real, prices)
    return ar.xp.where(risk == 0, low, ar.xp.where(risk == 1, raised, high))


def _overtime(ar: Arithmetic, net: Network, stopped: Float[Array, "weeks fabs"]) -> Float[Array, "views weeks fabs"]:
    """A stopped fab builds up the means to run above its capacity, and loses them as slowly."""
    params = net.file.params
    lag = np.subtract.outer(np.arange(net.weeks), np.arange(net.weeks))
    lags = np.stack([lag, lag - 1])  # at a week's opening, only the weeks before it count
    weights = (lags >= 0) * np.exp(-np.abs(lags) / params.tau_alpha) * -np.expm1(-1 / params.tau_alpha)
    return 1 + ar.matmul((params.alpha_max - 1) * weights, stopped)


def path_outlook(
    ar: Arithmetic, net: Network, week: Conditions, capacity: Array, strait_open: Array
) -> dict[str, Float[Array, "*weeks slots"]]:
    """The outlook's fields for each slot's path. Of `week` it reads what holds all week and is known at its start."""
    xp, routes = ar.xp, net.routes

    def rows(table: Float[Array, "*weeks items"], index: Array, fill: float) -> Array:
        """With the weeks last, every look-up moves a whole row. An index of -1 gives `fill`."""
        return xp.concatenate([table.T, xp.full((1, *table.shape[:-1]), fill, table.dtype)])[index]

    def along(join: Callable[..., Array], table: Float[Array, "*weeks items"], path: Array, fill: float) -> Array:
        return reduce(join, rows(table, path.T, fill)).T

    premium = routes.war_premium.reshape(3, -1, *[1] * (capacity.ndim - 1))
    price = week.freight.T[routes.edge] + week.tariff.T[routes.trade]
    price = price + by_risk(ar, premium, rows(week.war_risk, routes.strait, 0))
    return {
        "slot_allowed": ~week.banned[..., routes.slots],
        "path_allowed": ~along(xp.logical_or, week.banned, routes.path, False),
        "path_open": along(xp.minimum, strait_open, routes.path_strait, 1),
        "path_capacity": along(xp.minimum, capacity, routes.path_edge, np.inf),
        "path_price": along(xp.add, price.T, routes.path, 0),
    }


def weekly_conditions(
    ar: Arithmetic, atlas: Atlas, impact: Impact, demand: Float[Array, "weeks markets"]
) -> tuple[Conditions, Outlook]:
    xp, net = ar.xp, atlas.net
    edges, routes, lines = net.edges, net.routes, net.lines
    nominal = np.concatenate([edges.capacity, np.ones(len(net.straits)), net.stocks.supply_rate, net.grids.generation])
    capacity, strait_open, supply, generation = atlas.split(xp.exp(impact.log_assets) * ar.real(nominal))
    capacity = capacity * xp.exp(impact.log_sidelined)
    industry = xp.exp(impact.log_industry)
    health = industry[..., atlas.fab_region]
    overtime = _overtime(ar, net, -xp.expm1(impact.log_running[:, atlas.fab_region]))
    undamaged = overtime * ar.real(lines.fab_capacity)

    week = Conditions(
        capacity=capacity[AVERAGE],
        strait_open=strait_open[AVERAGE],
        supply=supply[AVERAGE],
        generation=generation[AVERAGE],
        fab_capacity=(undamaged * health)[AVERAGE],
        fab_power=xp.where(health > 0, undamaged * ar.real(lines.fab_energy), 0)[AVERAGE],
        fab_survival=xp.exp(impact.log_survival[:, atlas.fab_region]),
        plant_capacity=industry[AVERAGE][:, atlas.plant_region] * ar.real(lines.plant_capacity),
        demand=ar.real(demand),
        freight=xp.exp(impact.log_freight) * ar.real(edges.freight),
        tariff=impact.tariff_rate * ar.real(edges.trade_value),
        banned=((impact.sanctions > 0) | edges.always_banned)[:, routes.trade],
        war_risk=(impact.threats > 0).sum(axis=0, dtype=np.int8),
    )
    return week, Outlook(
        capacity=capacity[OPENING],
        strait_open=strait_open[OPENING],
        war_risk=week.war_risk,
        supply=supply[OPENING],
        generation=generation[OPENING],
        fab_capacity=(undamaged * health)[OPENING],
        fab_health=health[OPENING],
        fab_overtime=overtime[OPENING],
        plant_health=industry[OPENING][:, atlas.plant_region],
        **path_outlook(ar, net, week, capacity[OPENING], strait_open[OPENING]),
    )
