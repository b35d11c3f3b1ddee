"""The book of the queues at straits: how much is left of each week's arrivals, which are called a cohort.

It answers one question: what does a queue hold of this cohort and the earlier ones? Most queues only ever lose their
head, so a record of their arrivals and their length tell that, and a week writes one row. The fleet limit can thin
several cohorts of a queue at once; the few queues that it can reach have a table that is rewritten every week.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.types import Array, Float, Int
from shockjax.supply.ways import Queues


class Book(NamedTuple):
    queued: Float[Array, " queues"]
    arrived: Float[Array, " plain"]  # all that has ever come
    history: Float[Array, "cohorts plain"]  # the same after each cohort; rows of coming weeks mean nothing
    thinned: Float[Array, "thinned cohorts"]  # what is left of each cohort and the earlier ones


class Waiting(NamedTuple):
    """Last week's book, and this week's arrivals."""

    book: Book
    arrivals: Float[Array, " queues"]
    cohort: Int[Array, ""]


class Offer(NamedTuple):
    """Each queue offers its cargo up to a depth, from where its previous offer ended; the fleet takes a share."""

    depth: Float[Array, " queues"]
    taken: Float[Array, " queues"]


def book_of(queues: Queues, table: Float[Array, "queues cohorts"]) -> Book:
    """From what each queue holds of each cohort and the earlier ones."""
    plain = table[queues.plain]
    return Book(table[:, -1], plain[:, -1], plain[:, : queues.last_cohort + 1].T, table[queues.thinned])


def _left_up_to(ar: Arithmetic, queued: Array, arrived: Array, arrived_by_then: Array) -> Array:
    return ar.positive(queued - (arrived - arrived_by_then))


def table_of(ar: Arithmetic, queues: Queues, book: Book, week: Int[Array, ""]) -> Float[Array, "queues cohorts"]:
    """The reverse of `book_of`, after so many weeks."""
    history = book.history[ar.xp.minimum(np.arange(queues.cohorts), newest(ar, queues, queues.first_cohort + week))]
    plain = _left_up_to(ar, book.queued[queues.plain], book.arrived, history).T
    return ar.xp.concatenate([plain, book.thinned])[np.argsort(np.append(queues.plain, queues.thinned))]


def newest(ar: Arithmetic, queues: Queues, coming: Int[Array, ""]) -> Int[Array, ""]:
    """The last cohort in the book before the coming one."""
    return ar.xp.minimum(coming - 1, queues.last_cohort)


def held(
    ar: Arithmetic, queues: Queues, waiting: Waiting, queue: Int[Array, " picks"], cohort: Int[Array, " picks"]
) -> Float[Array, " picks"]:
    """What these queues hold of these cohorts and the earlier ones, without this week's arrivals."""
    book, place, is_plain = waiting.book, queues.place[queue], np.isin(queue, queues.plain)
    plain, thinned = np.flatnonzero(is_plain), np.flatnonzero(~is_plain)
    by_then = ar.entries(book.history, ar.xp.minimum(cohort[plain], newest(ar, queues, waiting.cohort)), place[plain])
    parts = [
        _left_up_to(ar, book.queued[queue[plain]], book.arrived[place[plain]], by_then),
        ar.entries(book.thinned, place[thinned], cohort[thinned]),
    ]
    return ar.xp.concatenate(parts)[np.argsort(np.append(plain, thinned))]


def arrive(
    ar: Arithmetic, queues: Queues, book: Book, arrivals: Float[Array, " queues"], week: Int[Array, ""]
) -> Waiting:
    """Note this week's arrivals before anything reads the history, so that XLA can write them in place."""
    cohort = queues.first_cohort + week
    history = ar.with_row(book.history, cohort, book.arrived + arrivals[queues.plain])
    return Waiting(book._replace(history=history), arrivals, cohort)


def _after(ar: Arithmetic, full: Array, offers: Sequence[Offer]) -> Array:
    """A tie goes to the depth, so that an empty queue loses the derivative of what it sends."""
    left, reached = full, ar.real(0)
    for depth, taken in offers:
        deeper = ar.xp.where(full < depth, full, depth)
        deeper = ar.xp.where(deeper < reached, reached, deeper)
        left, reached = left - ar.scale(deeper - reached, taken), deeper
    return ar.positive(left)


def depart(ar: Arithmetic, queues: Queues, waiting: Waiting, offers: Sequence[Offer]) -> Book:
    """The book after this week's arrivals and departures. What the fleet leaves behind keeps its place."""
    (book, arrivals, cohort), xp, thinned = waiting, ar.xp, queues.thinned
    full = book.thinned + xp.where(xp.arange(queues.cohorts) >= cohort, arrivals[thinned][:, None], 0)
    return book._replace(
        queued=_after(ar, book.queued + arrivals, offers),
        arrived=book.arrived + arrivals[queues.plain],
        thinned=_after(ar, full, [Offer(*(part[thinned][:, None] for part in offer)) for offer in offers]),
    )
