"""Weekly conditions: what the physics meets during each week, and what an agent can see as it begins."""

from typing import NamedTuple

import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.types import Array, Bool, Float, Int
from shockjax.portable.paths import path_outlook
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
    fab_health: Float[Array, "*weeks fabs"]  # the share of its capacity that conflicts and outages have left
    fab_overtime: Float[Array, "*weeks fabs"]  # the factor by which it can exceed that
    plant_health: Float[Array, "*weeks plants"]
    slot_allowed: Bool[Array, "*weeks slots"]  # no ban on the slot's own edge
    path_allowed: Bool[Array, "*weeks slots"]  # no ban anywhere on its lane
    path_open: Float[Array, "*weeks slots"]  # its least open strait
    path_capacity: Float[Array, "*weeks slots"]  # its narrowest edge
    path_price: Float[Array, "*weeks slots"]  # freight, tariffs and war risk along it, in dollars a unit


def _overtime(ar: Arithmetic, net: Network, stopped: Float[Array, "weeks fabs"]) -> Float[Array, "views weeks fabs"]:
    """A stopped fab builds up the means to run above its capacity, and loses them as slowly."""
    params = net.file.params
    lag = np.subtract.outer(np.arange(net.weeks), np.arange(net.weeks))
    lags = np.stack([lag, lag - 1])  # at a week's opening, only the weeks before it count
    weights = (lags >= 0) * np.exp(-np.abs(lags) / params.tau_alpha) * -np.expm1(-1 / params.tau_alpha)
    return 1 + ar.matmul((params.alpha_max - 1) * weights, stopped)


def weekly_conditions(
    ar: Arithmetic, atlas: Atlas, impact: Impact, demand: Float[Array, "weeks markets"]
) -> tuple[Conditions, Outlook]:
    xp, net = ar.xp, atlas.net
    edges, routes, lines = net.edges, net.routes, net.lines
    nominal = np.concatenate([edges.capacity, np.ones(len(net.straits)), net.stocks.supply_rate, net.grids.generation])
    nominal = np.append(nominal, np.ones(len(atlas.factory)))
    capacity, strait_open, supply, generation, running = atlas.split(xp.exp(impact.log_assets) * ar.real(nominal))
    capacity = capacity * xp.exp(impact.log_sidelined)
    industry = xp.exp(impact.log_industry)
    health = industry[..., atlas.fab_region] * running[..., : len(atlas.fab_region)]
    plant_health = industry[..., atlas.plant_region] * running[..., len(atlas.fab_region) :]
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
        plant_capacity=plant_health[AVERAGE] * ar.real(lines.plant_capacity),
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
        plant_health=plant_health[OPENING],
        **path_outlook(ar, routes, week, capacity[OPENING], strait_open[OPENING]),
    )
