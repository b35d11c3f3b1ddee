"""Each slot's whole path, from the state of its edges and straits."""

from __future__ import annotations

from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Callable

    from shockjax.core.types import Array, Float, Int


def by_risk(ar: Any, prices: Float[Array, "classes *items"], risk: Int[Array, " *items"]) -> Array:
    low, raised, high = map(ar.real, prices)
    return ar.xp.where(risk == 0, low, ar.xp.where(risk == 1, raised, high))


def _rows(ar: Any, table: Float[Array, "*weeks items"], fill: float) -> Float[Array, "items+1 *weeks"]:
    """With the weeks last, every look-up moves a whole row. An index of -1 gives `fill`."""
    return ar.stored(ar.xp.concatenate([table.T, ar.xp.full((1, *table.shape[:-1]), fill, table.dtype)]))


def along(
    ar: Any, join: Callable[..., Array], table: Array, path: Int[Array, "slots legs"], fill: float
) -> Float[Array, "*weeks slots"]:
    """Join the entries of a table's last axis over each slot's legs."""
    rows = _rows(ar, table, fill)
    return ar.stored(reduce(join, (rows[leg] for leg in path.T))).T


def path_outlook(
    ar: Any, routes: Any, week: Any, capacity: Float[Array, "*weeks edges"], strait_open: Float[Array, "*weeks straits"]
) -> dict[str, Float[Array, "*weeks slots"]]:
    """The outlook's fields for each slot's path. Of `week` it reads what holds all week and is known at its start."""
    xp = ar.xp
    premium = routes.war_premium.reshape(3, -1, *[1] * (capacity.ndim - 1))
    price = week.freight.T[routes.edge] + week.tariff.T[routes.trade]
    price = price + by_risk(ar, premium, _rows(ar, week.war_risk, 0)[routes.strait])
    return {
        "slot_allowed": ~week.banned[..., : len(routes.path)],
        "path_allowed": ~along(ar, xp.logical_or, week.banned, routes.path, False),
        "path_open": along(ar, xp.minimum, strait_open, routes.path_strait, 1),
        "path_capacity": along(ar, xp.minimum, capacity, routes.path_edge, np.inf),
        "path_price": along(ar, xp.add, price.T, routes.path, 0),
    }
