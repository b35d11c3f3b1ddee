"""Reward factories."""

import numpy as np

from shockjax.core.middleware import Info
from shockjax.core.types import Array, Float
from shockjax.shop.kernel import ShopKernel
from shockjax.shop.scenario import Scenario, routes_of
from shockjax.shop.tables import at, greatest, least, numbers, total
from shockjax.shop.view import View
from shockjax.shop.world import World, jobs_now


def _late_end(kernel: ShopKernel, scenario: Scenario, world: World) -> Float[Array, ""]:
    """When the work would end if all that is left ran one operation at a time, at the slowest speed.

    A truncated episode is charged for that, so giving up does not pay.
    """
    ar, xp, left = kernel.arithmetic, kernel.arithmetic.xp, world.ready_at < np.inf
    pace = ar.divide(scenario.groups.factor, scenario.groups.speed).max()
    work = xp.maximum(total(ar, xp.where(left, world.upcoming.work_left, 0)) * pace, 0)  # no fused multiply-add
    resumes = xp.maximum(xp.maximum(world.now, greatest(ar, world.free)), greatest(ar, world.ready_at, left))
    return xp.where(left.any(), resumes + work, world.makespan)


class Makespan:
    """Minus the growth of the booked work's last end. An episode's rewards sum to minus its makespan."""

    def __init__(self, kernel: ShopKernel) -> None:
        self.kernel = kernel

    def __call__(self, scenario: Scenario, before: World, after: World, info: Info) -> Float[Array, ""]:
        kernel = self.kernel
        end = kernel.arithmetic.when(info["truncated"], lambda _: _late_end(kernel, scenario, after), after.makespan)
        return before.makespan - end


class Tardiness(Makespan):
    """Minus the growth of tardiness. An episode's rewards sum to minus its total tardiness."""

    def __call__(self, scenario: Scenario, before: World, after: World, info: Info) -> Float[Array, ""]:
        ar, xp = self.kernel.arithmetic, self.kernel.arithmetic.xp
        # A job can be late before the first decision, which no earlier reward has counted.
        counted = xp.where(before.turn.begun, self.kernel.view(scenario, before).tardiness, 0)

        def given_up(_: Array) -> Float[Array, ""]:
            jobs, left = jobs_now(scenario, after), after.ready_at < np.inf
            end = xp.where(left, _late_end(self.kernel, scenario, after), after.bookings.end)
            counts = (scenario.arrival < np.inf) & (jobs.cancelled_at == np.inf)
            return total(ar, counted - xp.where(counts, xp.maximum(end - jobs.due, 0), 0))

        change = total(ar, counted - self.kernel.view(scenario, after).tardiness)
        return ar.when(info["truncated"], given_up, xp.where(info["illegal"], 0, change))


def lower_bound(kernel: ShopKernel, view: View) -> Float[Array, ""]:
    """JobShopLab's: the longest job, or a machine's least head, load and least tail.

    An operation takes its quickest machine's time, and loads a machine only if it has no other.
    """
    ar, xp, routes, groups = kernel.arithmetic, kernel.arithmetic.xp, view.routes, view.groups
    used = (numbers(routes.work.shape[1]) < routes.length[:, None]) & ~view.cancelled[:, None]
    pace = ar.divide(groups.factor, groups.speed).min(axis=1)
    _, time, left, _ = routes_of(xp, routes.group, xp.maximum(routes.work * at(ar, pace, routes.group), 0), used.sum(1))
    head = view.arrival[:, None] + xp.maximum(left[:, :1] - left, 0)
    only = xp.where((groups.machine == groups.machine[:, :1]).all(axis=1), groups.machine[:, 0], -1)
    on_it = (used & (at(ar, only, routes.group) == numbers(len(view.machine_exists))[:, None, None])).reshape(
        -1, used.size
    )
    load = total(ar, total(ar, xp.where(on_it.reshape(-1, *used.shape), time, 0)))
    bound = least(ar, head.reshape(-1), on_it) + load + least(ar, (left - time).reshape(-1), on_it)
    longest = xp.where(used[:, 0], view.arrival + left[:, 0], 0).max()
    return xp.maximum(longest, xp.where(bound < np.inf, bound, 0).max())


class JobShopLabReward:
    """`sparse_bias * (T - makespan) / (T - bound)` at the end, where T is the sum of all times.

    Truncation gives `truncation_bias`. A step with at least as many declines in a row as there are jobs gives
    `-dense_bias / operations`.
    """

    def __init__(
        self, kernel: ShopKernel, sparse_bias: float = 1, dense_bias: float = 0.001, truncation_bias: float = -1
    ) -> None:
        self.kernel = kernel
        self.sparse_bias, self.dense_bias, self.truncation_bias = sparse_bias, dense_bias, truncation_bias

    def __call__(self, scenario: Scenario, before: World, after: World, info: Info) -> Float[Array, ""]:
        ar, xp, view = self.kernel.arithmetic, self.kernel.arithmetic.xp, self.kernel.view(scenario, after)

        def at_the_end(_: Array) -> Float[Array, ""]:
            most = view.serial_time
            return self.sparse_bias * ar.divide(most - after.makespan, most - lower_bound(self.kernel, view))

        dithers = after.turn.declines >= view.arrived.sum()
        dense = xp.where(dithers, ar.divide(ar.real(-self.dense_bias), ar.real(view.routes.length.sum())), 0)
        ending = xp.where(info["truncated"], ar.real(self.truncation_bias), 0)
        return ar.when(info["terminated"], at_the_end, dense + ending)
