"""The graph observation: a row of features in [0, 1] for each stock and each slot, with the same columns everywhere."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .features import squashed
from .pulses import fuel_needs, most_to_send

if TYPE_CHECKING:
    from collections.abc import Mapping

    from shockjax.core.types import Array, Float

STOCK_COLUMNS, SLOT_COLUMNS = 24, 10  # that change from week to week


def _grids(ar: Any, layout: Any, now: Any, stock: Array, most: Array) -> tuple[list[Array], list[Array], Array]:
    """Columns for each fuel and for each grid, and how near each fuel is to a whole week in which the fabs run."""
    xp, fuel = ar.xp, stock[layout.fuel]
    burn, ration, whole_week = fuel_needs(ar, layout, now, stock)
    at_hand = fuel + ar.total(xp.where(layout.delivers, most, 0), layout.destination)[layout.fuel]
    spare = ar.real(now.generation) - ar.real(layout.base_load)
    missing_now = ar.total(burn - xp.minimum(burn * ration, at_hand), layout.fuel_grid)
    lasting = xp.minimum(at_hand - burn * ration, layout.ration_below) * layout.per_ration
    missing_next = ar.total(xp.where(layout.ration_below > 0, burn * (1 - lasting), 0), layout.fuel_grid)
    loaded = xp.minimum(stock[layout.wafers], ar.real(now.fab_capacity)) * layout.fab_energy
    ready = at_hand / (whole_week + 1e-9)
    by_grid = [spare, spare - missing_now, spare - missing_next, ar.total(loaded[layout.powered], layout.powered_grid)]
    by_grid = [power * layout.per_fab_load for power in by_grid]
    fabs_run = xp.where(layout.ration_below > 0, 1, xp.clip(4 * by_grid[1], 0, 1)[layout.fuel_grid.of])
    whole = xp.minimum(xp.clip(5 * ready - 4, 0, 1) ** 2, fabs_run)
    return [ration, ready, 5 * ready - 4, ready - 1, ready / 4], by_grid, whole


def graph(
    ar: Any, layout: Any, now: Any, signals: Mapping[str, Array], held: Mapping[str, Array]
) -> dict[str, Float[Array, "rows columns"]]:
    """`now` is the outlook. `held` has the holdings, the weeks played and the belt of cargo in `transit`."""
    xp = ar.xp
    stock, transit, queued = held["stock"], held["transit"], held["queued"]
    left, capacity = ar.real(layout.weeks - held["weeks"]), ar.real(now.capacity)
    most = most_to_send(ar, layout, now, stock)
    passable = xp.where(now.path_allowed, ar.real(now.path_capacity) * ar.real(now.path_open), 0)

    def padded(values: Array) -> Array:
        return xp.concatenate([values, xp.zeros(1, values.dtype)])

    def weeks_of(quantity: Array) -> Array:
        return squashed(quantity * layout.per_week)

    stuck = ar.total(queued, layout.waiting)
    coming = ar.total(transit, layout.cargo) + ar.total(held["in_process"], layout.products)
    forecast = ar.real(signals["forecast"])
    rates = [ar.real(now.supply), fuel_needs(ar, layout, now, stock)[0], ar.real(now.fab_capacity)]
    rate = padded(xp.concatenate([*rates, forecast[:, :4].mean(axis=1) + held["backlog"]]))[layout.rate_of]
    by_fuel, by_grid, whole = _grids(ar, layout, now, stock, most)
    stocks = [
        weeks_of(stock),
        weeks_of(stock / 4),
        stock * layout.per_storage,
        (stock + coming + stuck) * layout.per_storage / 2,
        *(weeks_of(ar.total(xp.where(layout.weeks_away < n, transit, 0), layout.cargo) / n) for n in (1, 3)),
        weeks_of((stock + coming) / (1 + layout.lead)),
        weeks_of(stuck),
        weeks_of(rate),
        weeks_of(ar.total(passable, layout.destination)),
        weeks_of(ar.total(passable, layout.origin)),
        weeks_of(ar.total(xp.minimum(passable, most), layout.destination)),
        (left - layout.weeks_to_use) / 4,
        (left - layout.weeks_to_use) / 16,
        xp.broadcast_to(left / 52, stock.shape),
        *(padded(column)[layout.fuel_of] for column in by_fuel),
        *(padded(column)[layout.grid_of] for column in by_grid),
    ]

    wait = ar.total(queued, layout.queue_edge) / (capacity + 1e-9)
    slots = [
        ar.real(now.path_allowed),
        ar.real(now.path_open),
        passable * layout.per_narrowest,
        capacity[layout.edge.of] * layout.per_capacity,
        most * layout.per_narrowest,
        squashed(most * layout.per_week[layout.destination.of]),
        squashed(passable * layout.per_week[layout.origin.of]),
        squashed(ar.real(now.path_price) * layout.per_worth * 10),
        squashed(sum(padded(wait)[leg] for leg in layout.path_edge.T) / 2),
        (left - layout.path_weeks - layout.weeks_to_use[layout.destination.of]) / 4,
    ]

    def table(columns: list[Array], fixed: Array) -> Array:
        rows = xp.concatenate([xp.clip(xp.stack(columns, axis=1), 0, 1), ar.real(fixed)], axis=1)
        return rows.astype(np.float32)

    worth_waiting = left >= layout.weeks_to_chips
    return {
        "stocks": table(stocks, layout.stock_facts),
        "slots": table(slots, layout.slot_facts),
        "whole_week": xp.where(worth_waiting, whole[layout.delivered_fuel], 1).astype(np.float32),
    }
