"""From a share for each slot to the quantities that it sends."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from shockjax.core.types import Array, Float


def flows(
    ar: Any, routes: Any, now: Any, stock: Float[Array, " stocks"], share: Float[Array, " slots"]
) -> Float[Array, " slots"]:
    """Each share, clipped to [0, 1], of the lesser of the edge's capacity and the stock. NaN if it is not finite."""
    xp = ar.xp
    most = xp.minimum(ar.real(now.capacity)[routes.slot_edge.of], stock[routes.slot_stock.of])
    sent = ar.scale(xp.where(now.path_allowed, most, 0), xp.where(share > 1, 1, xp.where(share < 0, 0, share)))
    return xp.where(xp.isfinite(share), sent, np.nan)
