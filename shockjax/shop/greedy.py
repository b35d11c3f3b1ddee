"""A short greedy look at where a booking leads."""

import numpy as np

from shockjax.core.trees import take
from shockjax.shop.kernel import Booking, ShopKernel
from shockjax.shop.scenario import Scenario
from shockjax.shop.world import World


def greedy_makespan(kernel: ShopKernel, scenario: Scenario, world: World, booking: Booking, more: int) -> float:
    """The makespan after this booking and `more`, each for the free job that can end first, on a busy machine too.

    No job arrives and no event happens meanwhile. The kernel's backend is NumPy.
    """
    arrived = kernel.view(scenario, world).arrived
    world = kernel.book(scenario, world, booking)
    for _ in range(more):
        view = kernel.view(scenario, world)
        if not (pending := view.pending & arrived).any():
            break
        now = np.maximum(booking.start, view.free_at[pending].min())
        jobs = np.flatnonzero(pending & (view.free_at <= now))
        choices = take(view.groups, view.group[jobs])
        starts = np.maximum(view.machine_free_at[choices.machine], now)
        ends = starts + choices.time_for(kernel.arithmetic, view.work[jobs, None])
        booking = kernel.booking(scenario, world._replace(now=now), np.int32(jobs[ends.min(axis=1).argmin()]))
        world = kernel.book(scenario, world, booking._replace(possible=np.True_))
    return float(world.makespan)
