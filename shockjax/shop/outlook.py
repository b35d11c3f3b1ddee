"""The observation for learners: what each job of a conflict would mean for the rest of the shop.

Times count from now, in mean operation times of the jobs seen so far or as shares of the lower bound. So no entry
depends on the unit of time, and their number does not depend on the shop's size. An operation's head is its earliest
start, and its tail is the work of its job that follows it.
"""

from typing import Any

import numpy as np

from shockjax.core.spaces import Box, Dict
from shockjax.core.types import Array, Bool, Float
from shockjax.shop.kernel import ShopKernel
from shockjax.shop.observations import LARGE
from shockjax.shop.scenario import Scenario
from shockjax.shop.tables import at, numbers
from shockjax.shop.world import World

SLOTS = 16
NEXT_OPERATIONS = 3
FAR = 1e6  # mean operation times
WIDTHS = {"flow": 48, "deadline": 9, "shop": 16, "lateness": 8}


class _Shop:
    """The work that is left, by job and machine, and the bounds on the makespan that follow from it."""

    def __init__(self, kernel: ShopKernel, scenario: Scenario, world: World) -> None:
        self.ar, self.xp, self.conflict = kernel.arithmetic, kernel.arithmetic.xp, world.turn.notes
        ar, xp, view = self.ar, self.xp, kernel.view(scenario, world)
        routes, groups, machines = view.routes, view.groups, numbers(len(view.machine_exists))
        mean_time = routes.work_left[:, 0].sum() / xp.maximum(routes.length.sum(), 1).astype(ar.dtype)
        self.view, self.routes, self.unit = view, routes, xp.where(mean_time > 0, mean_time, 1)

        self.start = xp.where(view.pending, view.ready_at - view.now, 0) / self.unit
        self.duration, self.work_left = self.conflict.duration / self.unit, view.work_left / self.unit
        self.due = xp.clip((view.due - view.now) / self.unit, -FAR, FAR)
        self.free = (view.machine_free_at - view.now) / self.unit

        member = (groups.machine[:, :, None] == machines).any(axis=1).astype(ar.dtype)
        self.share = member / member.sum(axis=1, keepdims=True)  # of a group's work, for each machine
        to_come = (numbers(routes.work.shape[1]) >= view.operation[:, None]) & view.pending[:, None]
        work, left = (xp.where(to_come, table, 0).T[:, :, None] / self.unit for table in routes[1:3])
        share = at(ar, self.share, scenario.jobs.routes.group.T if world.disruption is None else routes.group.T)
        self.load = (share * work).sum(axis=0)  # jobs by machines, like the next three
        left = (xp.sign(share) * left).max(axis=0)
        self.visits = self.load > 0
        self.head = (self.start + self.work_left)[:, None] - left
        self.tail = left - self.load

        self.machine_load = self.load.sum(axis=0)
        self.in_use = self.machine_load > 0
        self.first_head = xp.maximum(self.least(self.head, self.visits, 0), self.free)
        self.last_tail = self.least(self.tail, self.visits, 0)
        self.machine_bound = self.first_head + self.machine_load + self.last_tail
        self.job_bound = self.start + self.work_left
        self.bound = xp.maximum(xp.maximum(self.machine_bound.max(), self.job_bound.max()), 1)

    def least(self, values: Array, among: Array, axis: int = -1) -> Array:
        found = self.xp.where(among, values, np.inf).min(axis=axis)
        return self.xp.where(found < np.inf, found, 0)

    def most(self, values: Array, among: Array, otherwise: float = 0) -> Array:
        found = self.xp.where(among, values, -np.inf).max(axis=-1)
        return self.xp.where(found > -np.inf, found, otherwise)

    def total(self, values: Array, among: Array) -> Array:
        return self.xp.where(among, values, 0).sum(axis=-1)

    def count(self, among: Array) -> Array:
        return among.astype(self.ar.dtype).sum(axis=-1)

    def mean(self, values: Array, among: Array) -> Array:
        return self.total(values, among) / self.xp.maximum(self.count(among), 1)

    def squashed(self, values: Array) -> Array:
        """Nearly the same up to 1 or 2, and below 8 in size."""
        return values / (1 + abs(values) / 8)


def _flow(shop: _Shop, job: Array) -> list[Float[Array, " slots"]]:
    """For the jobs in the slots: their own work, their rivals on this machine, and the queues ahead of them."""
    ar, xp, view, machine, bound = shop.ar, shop.xp, shop.view, shop.conflict.machine, shop.bound
    start, duration, left, own_bound, load, head, tail, visits = (
        at(ar, table, job)
        for table in (
            shop.start,
            shop.duration,
            shop.work_left,
            shop.job_bound,
            shop.load,
            shop.head,
            shop.tail,
            shop.visits,
        )
    )
    end, pressure = start + duration, shop.machine_bound / bound
    own = [
        xp.where(start > 0, 1, 0),
        start,
        duration,
        xp.log(duration + 0.05),
        left / bound,
        own_bound - bound,
        own_bound - shop.job_bound.max(),
        own_bound - shop.mean(shop.job_bound, view.pending),
        shop.mean(shop.job_bound > own_bound[:, None], view.pending),
        xp.log1p(at(ar, view.operations_left, job).astype(ar.dtype)),
    ]

    rival_head, rival_load, rival_tail = (at(ar, table.T, machine) for table in (shop.head, shop.load, shop.tail))
    rivals = (rival_load > 0) & (numbers(len(rival_load)) != job[:, None])
    delay = xp.where(rivals, xp.maximum(end[:, None] - rival_head, 0), 0)
    urgency = (shop.job_bound / bound) ** 4
    machine_load = at(ar, shop.machine_load, machine)
    resumes = xp.maximum(shop.least(rival_head, rivals), end)
    here = [
        machine_load / bound,
        at(ar, shop.machine_bound, machine) - bound,
        resumes - end,
        resumes + machine_load - duration + shop.least(rival_tail, rivals) - bound,
        shop.most(shop.job_bound + delay - bound, delay > 0, -FAR),
        delay.sum(axis=1),
        (delay * urgency).sum(axis=1),
        shop.total(rival_load, delay > 0),
        shop.total(rival_load, rivals & (rival_head < end[:, None] + 2)),
    ]

    near = 1 / (1 + 0.3 * head)

    def work_of_all(weight: Float[Array, "slots machines jobs"]) -> Float[Array, "slots machines"]:
        return xp.clip(weight * shop.load.T, 0, shop.load.T).sum(axis=2)

    lead = head[:, :, None] - shop.head.T
    before = work_of_all(0.5 + lead) - 0.5 * load
    urgent = work_of_all(0.5 + shop.tail.T - tail[:, :, None]) - 0.5 * load
    crowd = (work_of_all(1 - abs(lead) * (0.6 * near[:, :, None])) - load) * near
    queue = shop.first_head + before - head  # how long it would wait; below zero, the machine idles
    late_by_head = head + shop.machine_load - before + shop.last_tail - bound
    late_by_tail = xp.maximum(shop.first_head + urgent, head) + load + tail - bound
    later = visits & (numbers(len(shop.free)) != machine)
    expected_wait = shop.total(crowd, later)
    route = [
        expected_wait,
        (left + expected_wait) / bound,
        shop.most(late_by_head, later, -FAR),
        shop.most(late_by_tail, later, -FAR),
        shop.mean(late_by_tail, later),
        shop.most(queue, later),
        shop.total(load * pressure**4, later),
        shop.total(pressure**8 * near * near * xp.clip(1 - queue, 0, 3), later),
    ]

    for ahead in range(1, NEXT_OPERATIONS + 1):
        place = xp.minimum(at(ar, view.operation, job) + ahead, shop.routes.work.shape[1] - 1)
        exists = place < at(ar, shop.routes.length, job)
        share = at(ar, shop.share, at(ar, shop.routes.group, (job, place))) * exists[:, None]
        tables = (pressure, queue, crowd, shop.free - head, late_by_head, late_by_tail)
        route += [at(ar, shop.routes.work, (job, place)) / shop.unit, *((share * x).sum(axis=1) for x in tables)]
    return own + here + route


def _deadline(shop: _Shop, job: Array) -> list[Float[Array, " slots"]]:
    ar, xp, view = shop.ar, shop.xp, shop.view
    slacks = shop.due - shop.job_bound
    due, slack, left, operations = (at(ar, x, job) for x in (shop.due, slacks, shop.work_left, view.operations_left))
    return [
        due,
        slack,
        xp.clip(slack, -1, 2),
        slack / xp.maximum(operations, 1).astype(ar.dtype),
        xp.clip(slack / (left + 0.1), -1, 4),
        left,
        shop.mean(slacks < slack[:, None], view.pending),
        shop.mean(slacks < 0, view.pending),
        shop.mean(shop.machine_load, view.machine_exists),
    ]


def _summary(shop: _Shop) -> list[Float[Array, ""]]:
    xp, view, booked = shop.xp, shop.view, shop.free.max()
    entries = [booked, shop.bound - booked, shop.mean(shop.free, view.machine_exists), view.now / shop.unit]
    crowded = shop.job_bound + 0.7 * shop.total((shop.machine_load - shop.load) / shop.bound, shop.visits)
    for bounds, among in ((shop.job_bound, view.pending), (crowded, view.pending), (shop.machine_bound, shop.in_use)):
        top = shop.most(bounds, among)
        weights = xp.exp(xp.minimum(bounds - top, 0) / (0.3 + 0.05 * top))
        soft_top = top + (0.3 + 0.05 * top) * xp.log(xp.maximum(shop.total(weights, among), 1))
        entries += [top - booked, soft_top - booked, shop.mean(bounds, among) - booked]
    busy = shop.mean(shop.machine_load, view.machine_exists)
    return [*entries, busy, shop.mean(shop.first_head, shop.in_use), shop.mean(shop.last_tail, shop.in_use)]


def _lateness(shop: _Shop) -> list[Float[Array, ""]]:
    """The tardiness still to come if work took so many times as long, and how full the shop is."""
    xp, view = shop.xp, shop.view
    until_late = xp.maximum(shop.due, 0)
    to_come = [shop.start + stretch * shop.work_left - until_late for stretch in (1, 1.5, 2, 3, 5)]
    counts = [shop.count(view.pending), shop.count(view.pending & (shop.due < 0)), shop.count(view.arrived)]
    return [shop.total(xp.maximum(late, 0), view.pending) for late in to_come] + counts


class Outlook:
    """One slot for each job of the conflict, in order of arrival; `job` is -1 in the others. It needs `OneConflict`.

    Of a conflict with more jobs than slots, the first are shown. `shop` and `lateness` are for a critic.
    """

    def __init__(self, kernel: ShopKernel, slots: int = SLOTS) -> None:
        self.kernel, self.slots, real = kernel, min(slots, kernel.sizes.jobs), kernel.arithmetic.dtype
        by_slot = {name: Box(-8, 8, (self.slots, WIDTHS[name]), real) for name in ("flow", "deadline")}
        overall = {name: Box(-LARGE, np.inf, (WIDTHS[name],), real) for name in ("shop", "lateness")}
        self.space = Dict({"job": Box(-1, kernel.sizes.jobs - 1, (self.slots,), np.int32)} | by_slot | overall)

    def __call__(self, scenario: Scenario, world: World) -> dict[str, Array]:
        xp, shop = self.kernel.arithmetic.xp, _Shop(self.kernel, scenario, world)
        members: Bool[Array, " jobs"] = shop.conflict.members
        job = (xp.cumsum(members, dtype=np.int32) <= numbers(self.slots)[:, None]).sum(axis=1, dtype=np.int32)
        filled = job < len(members)
        job = xp.where(filled, job, 0)

        def by_slot(columns: list[Any]) -> Float[Array, "slots entries"]:
            table = xp.stack([xp.broadcast_to(shop.ar.real(column), job.shape) for column in columns], axis=1)
            return xp.where(filled[:, None], shop.squashed(table), 0)

        return {
            "job": xp.where(filled, job, -1),
            "flow": by_slot(_flow(shop, job)),
            "deadline": by_slot(_deadline(shop, job)),
            "shop": xp.stack(_summary(shop)),
            "lateness": xp.stack(_lateness(shop)),
        }
