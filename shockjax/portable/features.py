"""The compact observation: named float32 vectors in [0, 1]."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Mapping

    from shockjax.core.types import Array, Float

BOUNDED_OUTLOOK = ("strait_open", "war_risk", "supply", "generation", "fab_capacity")


def squashed(ratio: Float[Array, " items"]) -> Float[Array, " items"]:
    return ratio / (1 + ratio)


def _signals(xp: Any, layout: Any, signals: Mapping[str, Array]) -> dict[str, Array]:
    shown = {name: value.astype(np.float32) for name, value in signals.items()}

    def nearness(name: str) -> Array:
        return xp.where(shown[name] > 0, 1 / xp.maximum(shown[name], 1), 0)

    demands = {"forecast": shown["forecast"][:, 0], "forecast_ahead": shown["forecast"].mean(axis=1)}
    obs = {name: squashed(demand[layout.markets] * layout.per_demand) for name, demand in demands.items()}
    if "warning" in shown:
        obs["warning"] = (0.5 + 0.5 * shown["warning"] / (1 + xp.abs(shown["warning"])))[layout.units]
        obs["ban_near"], obs["tariff_near"] = nearness("ban_in")[layout.exports], nearness("tariff_in")[layout.exports]
        obs["ban_threat"] = nearness("ban_threat_age")[layout.exports]
        obs["closure_threat"] = nearness("closure_threat_age")
    if "reopens_in" in shown:
        obs["reopening_near"] = nearness("reopens_in")
    if "edge_seen" in shown:
        edges, straits = (xp.pad(shown[name], (0, 1), constant_values=1) for name in ("edge_seen", "strait_seen"))
        obs["path_seen"] = (edges[layout.path_edge] * straits[layout.path_strait]).min(axis=1)
        obs["strait_seen"] = shown["strait_seen"]
    if "blackout" in shown:
        obs["blackout"] = shown["blackout"][None]
    return obs


def compact(
    ar: Any, layout: Any, now: Any, signals: Mapping[str, Array], held: Mapping[str, Array]
) -> dict[str, Float[Array, " entries"]]:
    """`now` is the outlook. `held` has the holdings, the weeks played and the belt of cargo in `transit`."""
    xp = ar.xp
    bounded = {
        "time": held["weeks"][None],
        "stock": held["stock"],
        "path_capacity": xp.where(now.path_allowed, now.path_capacity * now.path_open, 0),
        **{name: getattr(now, name) for name in BOUNDED_OUTLOOK},
    }
    unbounded = {
        "inbound": ar.total(held["transit"], layout.cargo) + ar.total(held["queued"], layout.waiting),
        "arriving": ar.total(xp.where(layout.lands, held["transit"], 0), layout.cargo),
        "queue": ar.total(held["queued"], layout.queue_gate)[layout.gates],
        "in_process": held["in_process"],
        "backlog": held["backlog"][layout.backlogged],
        "path_price": now.path_price,
    }
    obs = {}
    for name, per_unit in vars(layout.per_unit).items():
        ratio = (bounded | unbounded)[name].astype(np.float32) * per_unit
        obs[name] = xp.minimum(ratio if name in bounded else squashed(ratio), 1)
    return obs | _signals(xp, layout, signals)
