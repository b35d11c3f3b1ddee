"""The queues at straits: who may leave this week, first in, first out.

The book holds, for each queue and cohort, all that is left of that cohort and the earlier ones. So the last column
is the queue's length, a cohort at which some limit is reached can be found by bisection, and taking cargo from the
head of a queue is one subtraction.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from shockjax.core.arithmetic import Arithmetic, Groups
from shockjax.core.types import Array, Bool, Float, Int
from shockjax.supply.ways import Overrides, Queues


class Waiting(NamedTuple):
    """Last week's book and this week's arrivals, kept apart so that the week rewrites the book only once."""

    book: Float[Array, "queues cohorts"]
    arrivals: Float[Array, " queues"]
    cohort: Int[Array, ""]

    def through(self, ar: Arithmetic, queue: Int[Array, " picks"], cohort: Int[Array, " picks"]) -> Array:
        """What these queues hold of the cohorts up to the given ones."""
        return self.book[queue, cohort] + ar.xp.where(cohort >= self.cohort, self.arrivals[queue], 0)


class Offer(NamedTuple):
    """Each queue offers its cargo up to a depth, from where its previous offer ended; the fleet takes a share."""

    depth: Float[Array, " queues"]
    taken: Float[Array, " queues"]


def _straddle(
    ar: Arithmetic, held: Callable[[Array], Array], groups: Groups, limit: Float[Array, " groups"], cohorts: int
) -> tuple[Array, Array, Array]:
    """Find the cohort in which each group reaches its limit; `held` gives its members' cargo up to a cohort.

    Returns each member's cargo before that cohort and inside it, and what is left of each limit for it.
    """
    whole = ar.last_where(lambda cohort: ar.total(held(cohort[groups.of]), groups) <= limit, limit.shape, cohorts)
    before = held(whole[groups.of])
    inside = ar.positive(held(ar.xp.minimum(whole + 1, cohorts - 1)[groups.of]) - before)
    return before, inside, ar.positive(limit - ar.total(before, groups))


def release(
    ar: Arithmetic,
    queues: Queues,
    waiting: Waiting,
    free: Bool[Array, " queues"],
    exit_room: Float[Array, " exits"],
    gate_room: Float[Array, " gates"],
) -> Float[Array, " queues"]:
    """The default release of the free queues: cohort by cohort, and pro rata in the one that meets a limit."""

    def in_queue(cohort: Int[Array, " queues"]) -> Float[Array, " queues"]:
        return ar.xp.where(free, waiting.through(ar, np.arange(len(free)), cohort), 0)

    def oldest(held: Callable[[Array], Array], groups: Groups, limit: Array) -> Array:
        before, inside, room = _straddle(ar, held, groups, limit, queues.cohorts)
        return before + ar.fit(inside, groups, room)

    fits_exit = oldest(in_queue, queues.exits, exit_room)
    return oldest(lambda cohort: ar.xp.minimum(in_queue(cohort), fits_exit), queues.queue_gate, gate_room)


def draw_overrides(
    ar: Arithmetic, overrides: Overrides, waiting: Waiting, sent: Float[Array, " override_slots"]
) -> list[Float[Array, " queues"]]:
    """How deep the overrides reach into each queue, round by round. They take the oldest cargo of any lane."""

    def held(cohort: Int[Array, " draws"]) -> Float[Array, " draws"]:
        return waiting.through(ar, overrides.draw_queue, cohort)

    turns, reach = overrides.draw_turn, ar.total(sent[overrides.claim_slot], overrides.claim_turn)
    before, inside, room = _straddle(ar, held, turns, reach, waiting.book.shape[1])
    ahead = ar.total(inside[overrides.ahead_draw], overrides.ahead_of)
    depth = before + ar.xp.minimum(inside, ar.positive(room[turns.of] - ahead))
    return [ar.pick(depth, draws) for draws in overrides.round_draw]


def rewrite(ar: Arithmetic, waiting: Waiting, offers: Sequence[Offer]) -> Float[Array, "queues cohorts"]:
    """The book after this week's arrivals and departures. What the fleet leaves behind keeps its place."""
    xp = ar.xp
    arrived = xp.arange(waiting.book.shape[1]) >= waiting.cohort
    full = waiting.book + xp.where(arrived, waiting.arrivals[:, None], 0)
    book, reached = full, ar.real(0)
    for depth, taken in offers:
        deeper = xp.maximum(xp.minimum(full, depth[:, None]), reached)
        book, reached = book - ar.scale(deeper - reached, taken[:, None]), deeper
    return ar.positive(book)
