"""An action that can hold fuel back at a terminal, and deliver it to the grid in whole weeks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Mapping

    from shockjax.core.types import Array, Float

MARGIN = 1.01  # on a whole week, so that a gate that is all but open delivers one


def most_to_send(ar: Any, layout: Any, now: Any, stock: Float[Array, " stocks"]) -> Float[Array, " slots"]:
    """The least of the stock, the first edge's capacity now, and the usual capacity of the path."""
    xp = ar.xp
    room = xp.minimum(ar.real(now.capacity)[layout.edge.of], layout.narrowest)
    return xp.where(now.path_allowed, xp.minimum(room, stock[layout.origin.of]), 0)


def fuel_needs(ar: Any, layout: Any, now: Any, stock: Float[Array, " stocks"]) -> tuple[Array, Array, Array]:
    """For each fuel: a full week's burn, the share of it that rationing allows now, and what a whole week takes.

    Rationing goes by the stock that a week opens with. So a whole week of a rationed fuel is this week's burn and
    what lifts next week's rationing.
    """
    xp = ar.xp
    burn = ar.real(now.generation)[layout.fuel_grid.of] * layout.fuel_share
    ration = xp.where(layout.ration_below > 0, xp.minimum(stock[layout.fuel] * layout.per_ration, 1), 1)
    return burn, ration, burn * ration + layout.ration_below


def _dearest_first(ar: Any, layout: Any, now: Any, stock: Array, most: Array, share: Array) -> Float[Array, " slots"]:
    """Each share of the most. On a shared edge, cheaper goods get the room that the dearest leaves."""
    xp, first = ar.xp, ar.xp.where(layout.gives_way, 0, most * share)
    asked = ar.total(first, layout.origin)
    short = asked > stock + 1e-9
    sent = first * xp.where(short, stock / xp.where(short, asked, 1), 1)[layout.origin.of]
    room = xp.maximum(ar.real(now.capacity) - ar.total(sent, layout.edge), 0)[layout.edge.of]
    return xp.where(layout.gives_way, xp.minimum(most, room) * share, first)


def flows(
    ar: Any, layout: Any, now: Any, held: Mapping[str, Array], action: Float[Array, " slots+deliveries"]
) -> Float[Array, " slots"]:
    """A share for each slot, then a gate for each delivery: a slot that brings fuel to a grid within the week.

    An open gate delivers what the grid lacks for a whole week, and the slot's share of the rest. A shut one delivers
    only what the terminal has no room for, and what completes a rationed fuel's week.

    Entries are clipped to [0, 1]; one that is not finite gives NaN.
    """
    xp, stock, slots, at = ar.xp, held["stock"], len(layout.delivers), layout.deliveries
    action = xp.where(xp.isfinite(action), xp.where(action > 1, 1, xp.where(action < 0, 0, action)), np.nan)
    most, share, gate = most_to_send(ar, layout, now, stock), action[:slots], action[slots:]

    landing = ar.total(xp.where(layout.weeks_away == 0, held["transit"], 0), layout.cargo)
    terminal, fuel = layout.origin.of[at], layout.destination.of[at]
    burn, ration, whole_week = (need[layout.delivered_fuel] for need in fuel_needs(ar, layout, now, stock))
    there, rationed = (stock + landing)[fuel], layout.ration_below[layout.delivered_fuel] > 0

    def within(least: Array, quantity: Array) -> Array:
        return xp.minimum(xp.maximum(quantity, least), most[at])

    spilling = (stock + landing - layout.storage)[terminal]
    least = within(xp.maximum(spilling, 0), xp.where(rationed, burn * ration - there, 0))
    whole = within(least, MARGIN * whole_week - there)
    fill = within(whole, layout.storage[fuel] - there)
    delivered = least + gate * (whole - least + share[at] * (fill - whole))
    return xp.concatenate([_dearest_first(ar, layout, now, stock, most, share), delivered])[layout.flow_of]
