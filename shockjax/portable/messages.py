"""The shared policy's arithmetic. Every stock and every slot runs the same small layers, and hears its neighbours."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Mapping

    from shockjax.core.types import Array, Float

    Named = Mapping[str, Array]

TABLES = ("stocks", "slots")  # the fields of the observation that the layers read
HOLDING_BACK = 5.0  # how far a gate leans shut by itself when no whole week can be had


def shapes(stock_columns: int, slot_columns: int, width: int, rounds: int, roles: int) -> dict[str, tuple[int, ...]]:
    """The weights by name. None depends on the size of the network."""
    return {
        "stock": (stock_columns, width),
        "stock_bias": (width,),
        "round": (rounds, 4 * width, width),
        "round_bias": (rounds, width),
        "slot": (slot_columns, width),
        "slot_bias": (width,),
        "ends": (2, width, width),
        "rivals": (2, width, width),
        "choice": (width, width),
        "choice_bias": (width,),
        "share": (roles, width),
        "gate": (width,),
    }


def leanings(
    xp: Any, weights: Named, centre: Named, spread: Named, links: Any, obs: Named
) -> Float[Array, " slots+deliveries"]:
    """The action before it is squeezed into [0, 1], from the graph observation.

    Each round, a stock hears those that it feeds, those that feed it, and those on its grid. A slot then hears its
    two ends, and last the other slots that share an end with it.
    """

    def rectified(values: Array) -> Array:
        return xp.where(values > 0, values, 0)

    def at_ends(kernels: Array, origin: Array, destination: Array) -> Array:
        return (origin @ kernels[0])[links.origin] + (destination @ kernels[1])[links.destination]

    stocks, slots = ((obs[name] - centre[name]) / spread[name] for name in TABLES)
    stock = rectified(stocks @ weights["stock"] + weights["stock_bias"])
    for kernel, bias in zip(weights["round"], weights["round_bias"], strict=True):
        heard = xp.concatenate([stock, *(means @ stock for means in links.neighbours)], axis=-1)
        stock = stock + rectified(heard @ kernel + bias)
    slot = rectified(slots @ weights["slot"] + weights["slot_bias"] + at_ends(weights["ends"], stock, stock))
    rivals = at_ends(weights["rivals"], links.leaving @ slot, links.entering @ slot)
    slot = slot + rectified(slot @ weights["choice"] + weights["choice_bias"] + rivals)
    shares = (slot * (links.role @ weights["share"])).sum(axis=-1)
    gates = slot[links.deliveries] @ weights["gate"] + HOLDING_BACK * (obs["whole_week"] - 1)
    return links.start + xp.concatenate([shares, gates])


def squeezed(xp: Any, leaning: Array) -> Array:
    """A logistic curve that overshoots [0, 1] a little, so that an action can reach its limits."""
    return 0.5 + 0.55 * xp.tanh(leaning / 2)


def decided(xp: Any, links: Any, leanings: Float[Array, " slots+deliveries"]) -> Float[Array, " slots+deliveries"]:
    """The action. A gate is either open or shut, because part of a week's fuel does nothing for the fabs."""
    slots = len(links.origin)
    return xp.concatenate(
        [xp.clip(squeezed(xp, leanings[:slots]), 0, 1), (leanings[slots:] > 0).astype(leanings.dtype)]
    )
