"""A scenario: everything that will happen in an episode, whatever the agent does."""

from typing import NamedTuple

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.types import Array, Bool, Float
from shockjax.supply.conditions import Conditions, Outlook, weekly_conditions
from shockjax.supply.events import Effects, Events
from shockjax.supply.impact import total_impact
from shockjax.supply.reach import Atlas


class Scenario(NamedTuple):
    events: Events
    conditions: Conditions
    outlook: Outlook
    start_stock: Float[Array, " stocks"]
    harm: Float[Array, ""]  # dollars of flow that its events block or tax; it ranks episodes for scoring
    overflow: Bool[Array, ""]  # the events did not fit their buffer


def build_scenario(
    ar: Arithmetic,
    atlas: Atlas,
    effects: Effects,
    events: Events,
    demand: Float[Array, "weeks markets"],
    start_stock: Float[Array, " stocks"],
    overflow: Bool[Array, ""] = False,
) -> Scenario:
    events = ar.put(events)
    impact = total_impact(ar, atlas, effects, events)
    conditions, outlook = weekly_conditions(ar, atlas, impact, demand)
    return Scenario(events, conditions, outlook, ar.real(start_stock), impact.harm, ar.xp.asarray(overflow))
