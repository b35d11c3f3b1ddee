"""A schedule's cost by period, machine or job, and component.

Both costs are time on chains of operations: each job's own from its due date, or the one that ends last. Each moment
of a chain is spent at work, or before the next stretch of work, whose machine may be down.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shockjax.core.trees import take
from shockjax.core.types import Array, Float, Int
from shockjax.shop.schedule import Schedule, Work

Spread = Callable[[Array, Array], Float[Array, "spans periods"]]  # how much of each span lies in each period
COMPONENTS = ("work", "downtime", "waiting")


class Chains(NamedTuple):
    work: Work
    waits_from: Float[Array, " segments"]
    counts_from: Float[Array, " segments"]


def late_jobs(schedule: Schedule) -> Chains:
    """Cancelled jobs are never late."""
    order = np.lexsort((schedule.work.end, schedule.work.start, schedule.work.job))
    work = take(schedule.work, order[schedule.completion[schedule.work.job[order]] < np.inf])
    follows = np.diff(work.job, prepend=-1) == 0
    return Chains(work, np.where(follows, np.roll(work.end, 1), -np.inf), schedule.due[work.job])


def critical_path(schedule: Schedule) -> Chains:
    """Back from the last work to end. Each waited for its job's or its machine's last work, whichever ended later."""
    work, path = schedule.work, []
    earlier = np.arange(len(work.job))
    while len(earlier):
        path.append(last := earlier[work.end[earlier].argmax()])
        linked = (work.job[:last] == work.job[last]) | (work.machine[:last] == work.machine[last])
        earlier = np.flatnonzero(linked & (work.end[:last] <= work.start[last]))
    work = take(work, np.array(path[::-1], int))
    return Chains(work, np.append([0], work.end)[:-1], 0 * work.end)


def itemised(
    schedule: Schedule, chains: Chains, spread: Spread, places: int, by_job: bool
) -> Float[Array, "periods places components"]:
    def totals(start: Array, end: Array, place: Int[Array, " spans"]) -> Float[Array, "periods places"]:
        rows = spread(start, end)
        np.add.at(sums := np.zeros((places, rows.shape[1])), place, rows)
        return sums.T

    work, down, waits_from = chains.work, schedule.downtime, np.maximum(chains.waits_from, chains.counts_from)
    place = work.job if by_job else work.machine
    wait, window = np.nonzero((work.machine[:, None] == down.machine) & (waits_from[:, None] < down.end))
    stalled = np.maximum(waits_from[wait], down.start[window]), np.minimum(work.start[wait], down.end[window])
    at_work, downtime = (
        totals(np.maximum(work.start, chains.counts_from), work.end, place),
        totals(*stalled, place[wait]),
    )
    return np.stack([at_work, downtime, np.maximum(totals(waits_from, work.start, place) - downtime, 0)], axis=-1)
