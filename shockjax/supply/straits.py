"""The queues at straits: who may leave this week, first in, first out.

The book holds, for each queue and cohort, all that is left of that cohort and the earlier ones. So the last column
is the queue's length, a cohort at which some limit is reached can be found by bisection, and taking cargo from the
head of a queue is one subtraction.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shockjax.core.arithmetic import Arithmetic, strides
from shockjax.core.types import Array, Bool, Float, Int
from shockjax.supply.ways import Overrides, Queues


class Waiting(NamedTuple):
    """Last week's book and this week's arrivals, kept apart so that the week rewrites the book only once."""

    book: Float[Array, "queues cohorts"]
    arrivals: Float[Array, " queues"]
    cohort: Int[Array, ""]


class Offer(NamedTuple):
    """Each queue offers its cargo up to a depth, from where its previous offer ended; the fleet takes a share."""

    depth: Float[Array, " queues"]
    taken: Float[Array, " queues"]


def _straddle(
    ar: Arithmetic, waiting: Waiting, queue: Int[Array, " picks"], whole: Int[Array, " picks"]
) -> tuple[Array, Array]:
    """What these queues hold up to the given cohorts, and in the cohort after that."""
    last = waiting.book.shape[1] - 1
    before, after = (ar.entries(waiting.book, queue, cohort) for cohort in (whole, ar.xp.minimum(whole + 1, last)))
    return before, ar.xp.where(whole == last, waiting.arrivals[queue], ar.positive(after - before))


def release(
    ar: Arithmetic,
    queues: Queues,
    waiting: Waiting,
    free: Bool[Array, " queues"],
    exit_room: Float[Array, " exits"],
    gate_room: Float[Array, " gates"],
) -> Float[Array, " queues"]:
    """The default release of the free queues: cohort by cohort, and pro rata in the one that meets a limit.

    One bisection finds the last whole cohort of every exit. A gate's exits probe the same cohorts, until one is full
    at a cohort that the gate still passes. From then on it counts as full, and searches on by itself.
    """
    xp, exits, gates, everyone = ar.xp, queues.exits, queues.gates, np.arange(len(free))
    whole, full = xp.zeros(exits.size, np.int32), xp.zeros(exits.size, bool)
    for stride in strides(queues.cohorts):
        held = ar.total(xp.where(free, ar.entries(waiting.book, everyone, (whole + stride)[exits.of]), 0), exits)
        fits = held <= exit_room
        passes = (ar.total(xp.where(fits & ~full, held, exit_room), gates) <= gate_room)[gates.of]
        whole, full = xp.where(fits & (full | passes), whole + stride, whole), full | (passes & ~fits)

    before, inside = (xp.where(free, part, 0) for part in _straddle(ar, waiting, everyone, whole[exits.of]))
    gone, next_up = ar.total(before, exits), ar.total(inside, exits)
    offered = xp.minimum(next_up, ar.positive(exit_room - gone))
    gate_left = ar.positive(gate_room - ar.total(gone + xp.where(full, offered, 0), gates))
    granted = xp.where(full, offered, ar.fit(xp.where(full, 0, offered), gates, gate_left))
    return before + ar.scale(inside, ar.share(granted, next_up)[exits.of])


def draw_overrides(
    ar: Arithmetic, overrides: Overrides, waiting: Waiting, sent: Float[Array, " override_slots"]
) -> list[Float[Array, " queues"]]:
    """How deep the overrides reach into each queue, round by round. They take the oldest cargo of any lane."""
    turns, reach = overrides.draw_turn, ar.total(sent[overrides.claim_slot], overrides.claim_turn)
    whole = ar.xp.zeros(turns.size, np.int32)
    for stride in strides(waiting.book.shape[1]):
        held = ar.total(ar.entries(waiting.book, overrides.draw_queue, (whole + stride)[turns.of]), turns)
        whole = ar.xp.where(held <= reach, whole + stride, whole)
    before, inside = _straddle(ar, waiting, overrides.draw_queue, whole[turns.of])
    left = (reach - ar.total(before, turns))[turns.of] - ar.total(inside[overrides.ahead_draw], overrides.ahead_of)
    depth = before + ar.xp.minimum(inside, ar.positive(left))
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
