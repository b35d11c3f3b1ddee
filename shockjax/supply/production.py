"""What the nodes do with their stock in a week: lift supply, make power, start wafers and serve demand."""

from typing import NamedTuple

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.types import Array, Float
from shockjax.supply.conditions import Conditions
from shockjax.supply.network import Network


class Power(NamedTuple):
    burnt: Float[Array, " fuels"]
    shed: Float[Array, " grids"]
    started: Float[Array, " fabs"]


class Sales(NamedTuple):
    served: Float[Array, " markets"]
    unmet: Float[Array, " markets"]


def lift_supply(ar: Arithmetic, net: Network, week: Conditions, stock: Float[Array, " sources"]) -> Array:
    """Each source adds its weekly supply, as far as its storage has room."""
    room = ar.positive(ar.quantity(net.stocks.storage[net.stocks.supply]) - stock)
    return ar.xp.minimum(ar.quantity(week.supply), room)


def run_grids(
    ar: Arithmetic,
    net: Network,
    week: Conditions,
    opening_fuel: Float[Array, " fuels"],
    fuel: Float[Array, " fuels"],
    wafers: Float[Array, " fabs"],
    softness: Float[Array, ""] | None = None,
) -> Power:
    """Share each grid's power between base load and fabs by its priority, and burn the fuels in proportion.

    A rationed fuel gives less when the week opens with its stock below the threshold.

    Where base load comes first, a small lack of fuel stops the fabs, and no derivative shows what more fuel would
    do for them. With a `softness`, they stop only once that further share of a week's fuel is missing too.
    """
    xp, grids, lines = ar.xp, net.grids, net.lines
    generation, base_load = ar.real(week.generation), ar.quantity(grids.base_load)
    ration = xp.where(grids.ration_below > 0, ar.share(opening_fuel, ar.real(grids.ration_below)), 1)
    burnable = xp.minimum(ar.scale(ar.scale(generation[grids.fuels.of], grids.fuel_share), ration), fuel)
    power = ar.total(burnable, grids.fuels) + ar.scale(generation, grids.unfuelled_share)

    capacity = ar.real(week.fab_capacity)
    draw = ar.scale(ar.real(week.fab_power), ar.share(wafers, capacity))
    fab_load = ar.total(draw[lines.powered], lines.powered_grid)

    def met(load: Array, rival: Array, first: Array, last: Array) -> Float[Array, " grids"]:
        return ar.share(ar.positive(power - xp.where(last, rival, 0)), load + xp.where(first | last, 0, rival))

    base_met = met(base_load, fab_load, grids.base_first, grids.fabs_first)
    fabs_met = met(fab_load, base_load, grids.fabs_first, grids.base_first)
    if softness is not None:
        spare, full = ar.positive(generation - base_load), generation[grids.fuels.of] * ar.real(grids.fuel_share)
        felt = (full - burnable) * ar.share(spare[grids.fuels.of], spare[grids.fuels.of] + softness * full)
        eased = ar.share(ar.positive(spare - ar.total(felt, grids.fuels)), fab_load)
        fabs_met = xp.where(grids.base_first, eased, fabs_met)
        base_met = xp.where(grids.base_first, ar.share(ar.positive(power - eased * fab_load), base_load), base_met)
    return Power(
        burnt=ar.scale(burnable, ar.share(base_load + fab_load, power)[grids.fuels.of]),
        shed=base_load - ar.scale(base_load, base_met),
        started=ar.scale(xp.minimum(ar.snap(capacity), wafers), ar.pick(fabs_met, lines.fab_grid, 1)),
    )


def serve_demand(
    ar: Arithmetic, week: Conditions, stock: Float[Array, " markets"], backlog: Float[Array, " markets"]
) -> Sales:
    """Serve each market from its own stock; what is missing is lost or backlogged."""
    wanted = ar.quantity(week.demand) + backlog
    served = ar.xp.minimum(wanted, stock)
    return Sales(served, wanted - served)
