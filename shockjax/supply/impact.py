"""What events do in each week. Losses multiply, so their logarithms add up over events, as a matrix product."""

from typing import NamedTuple

import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.types import Array, Float
from shockjax.supply import events as ev
from shockjax.supply.events import Effects, Events
from shockjax.supply.reach import Atlas

AVERAGE, OPENING = range(2)  # two views of a week: its mean, which the physics uses, and its first instant
LOG_OF_NOTHING = -1000.0  # exp gives zero, and unlike minus infinity it may be multiplied by zero


class Impact(NamedTuple):
    """Sums over events."""

    log_assets: Float[Array, "views weeks assets"]  # the share of capacity that is left
    log_sidelined: Float[Array, "views weeks edges"]  # the same, of edges between an aggressor and third parties
    log_industry: Float[Array, "views weeks regions"]  # the same, of fabs and plants
    log_running: Float[Array, "weeks regions"]  # the share of the week outside any dead time
    log_survival: Float[Array, "weeks regions"]  # the share of young batches that survives
    log_freight: Float[Array, "weeks edges"]
    sanctions: Float[Array, "weeks trades"]
    tariff_rate: Float[Array, "weeks trades"]
    threats: Float[Array, "classes weeks straits"]  # events that raise the war risk at all, and to the top class
    harm: Float[Array, ""]


def presence(ar: Arithmetic, weeks: int, start: Array, end: Array) -> Float[Array, "views weeks events"]:
    """How much of each week lies between the two times, and whether its first instant does."""
    xp, opens = ar.xp, ar.real(np.arange(weeks))[:, None]
    overlap = ar.positive(xp.minimum(opens + 1, end) - xp.maximum(opens, start))
    return xp.stack([overlap, ar.real((start <= opens) & (opens < end))])


def log_left(ar: Arithmetic, loss: Float[Array, "... events"], hit: Array) -> Float[Array, "... things"]:
    """The logarithm of what the events' losses leave of each thing."""
    total = loss >= 1
    return ar.matmul(ar.xp.where(total, LOG_OF_NOTHING, ar.xp.log1p(-ar.xp.where(total, 0, loss))), hit)


def _aftermath(ar: Arithmetic, weeks: int, events: Events, shape: str) -> Float[Array, "views weeks events"]:
    """The share of a conflict's damage to industry that remains after its dead time."""
    xp, pace = ar.xp, events.recovery
    since = ar.real(np.arange(weeks))[:, None] - (events.onset + events.dead_time)
    first, last = ar.divide(ar.positive(since), pace), ar.divide(ar.positive(since + 1), pace)
    if shape == "exp":
        opening = xp.exp(-first)
        mean = -pace * opening * xp.expm1(first - last)
    else:
        opening = ar.positive(1 - first)
        mean = pace * (opening**2 - ar.positive(1 - last) ** 2) / 2
    return xp.where(pace > 0, xp.stack([mean, xp.where(since >= 0, opening, 0)]), 0)


def trade_rules(ar: Arithmetic, events: Events, in_force: Array, restricted: Array) -> tuple[Array, Array]:
    """For each week and trade, the number of sanctions on it and the sum of its tariffs' rates."""
    weights = (events.type == ev.SANCTION, ar.xp.where(events.type == ev.TARIFF, events.rate, 0))
    return ar.matmul(in_force * weights[0], restricted), ar.matmul(in_force * weights[1], restricted)


def _impact_of(ar: Arithmetic, atlas: Atlas, effects: Effects, events: Events) -> Impact:
    xp, weeks, reach = ar.xp, atlas.net.weeks, atlas.reach(ar, events)
    conflict, sanction = events.type == ev.CONFLICT, events.type == ev.SANCTION
    running = presence(ar, weeks, events.onset, events.onset + events.duration)
    in_force = running[OPENING]  # rules and prices change only at the start of a week
    sanctions, tariff_rate = trade_rules(ar, events, in_force, reach.trades)

    war_end = events.onset + xp.maximum(events.duration, effects.war_window)
    war = presence(ar, weeks, events.onset, war_end)
    truce = presence(ar, weeks, war_end, war_end + effects.war_window)
    loss = running * xp.where(sanction, effects.friendly_fire, events.severity)
    loss = xp.where(conflict, effects.war_loss[0] * war + effects.war_loss[1] * truce, loss)
    side_loss = effects.third_party_loss * war

    down = presence(ar, weeks, events.onset, events.onset + events.dead_time)
    damage = events.severity * xp.clip(down + _aftermath(ar, weeks, events, effects.recovery_shape), 0, 1)
    strikes = (events.onset > 0) & (xp.floor(events.onset) == ar.real(np.arange(weeks))[:, None])
    grave = conflict | (events.severity >= effects.high_risk_severity)

    # Harm adds up what each event alone would cost, in dollars of flow lost or taxed.
    levied = xp.where(sanction, 1, events.rate) * ar.matmul(reach.trades, atlas.trade_volume)
    levied = levied + events.rate * ar.matmul(reach.surcharged, atlas.freight_volume)
    harm = (
        running[AVERAGE] * levied
        + loss[AVERAGE] * ar.matmul(reach.assets, atlas.asset_volume)
        + side_loss[AVERAGE] * ar.matmul(reach.bystanders, atlas.split(atlas.asset_volume)[0])
        + damage[AVERAGE] * ar.matmul(reach.battleground, atlas.region_volume)
    )
    return Impact(
        log_assets=log_left(ar, loss, reach.assets),
        log_sidelined=log_left(ar, side_loss, reach.bystanders),
        log_industry=log_left(ar, damage, reach.battleground),
        log_running=log_left(ar, down[AVERAGE], reach.battleground),
        log_survival=log_left(ar, strikes * events.severity, reach.battleground),
        log_freight=ar.matmul(in_force * xp.log1p(events.rate), reach.surcharged),
        sanctions=sanctions,
        tariff_rate=tariff_rate,
        threats=ar.matmul(xp.stack([in_force, in_force * grave]), reach.threatened),
        harm=harm.sum(),
    )


def total_impact(ar: Arithmetic, atlas: Atlas, effects: Effects, events: Events) -> Impact:
    """The impact of a padded table."""
    return ev.over_chunks(ar, lambda some: _impact_of(ar, atlas, effects, some), ar.xp.add, events)
