"""The queues at straits: who may leave this week, first in, first out.

The book tells what a queue holds up to any cohort, so the cohort at which a limit is reached is found by bisection.
"""

import numpy as np

from shockjax.core.arithmetic import Arithmetic, strides
from shockjax.core.types import Array, Bool, Float, Int
from shockjax.supply.book import Waiting, held
from shockjax.supply.ways import Overrides, Queues


def _straddle(
    ar: Arithmetic, queues: Queues, waiting: Waiting, queue: Int[Array, " picks"], whole: Int[Array, " picks"]
) -> tuple[Array, Array]:
    """What these queues hold up to the given cohorts, and in the cohort after that."""
    last = queues.cohorts - 1
    before, after = (held(ar, queues, waiting, queue, cohort) for cohort in (whole, ar.xp.minimum(whole + 1, last)))
    before = ar.xp.where((before > 0) | (whole == last), before, 0)  # cohorts that are gone have no derivative either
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
        ready = ar.total(xp.where(free, held(ar, queues, waiting, everyone, (whole + stride)[exits.of]), 0), exits)
        fits = ready <= exit_room
        passes = (ar.total(xp.where(fits & ~full, ready, exit_room), gates) <= gate_room)[gates.of]
        whole, full = xp.where(fits & (full | passes), whole + stride, whole), full | (passes & ~fits)

    before, inside = (xp.where(free, part, 0) for part in _straddle(ar, queues, waiting, everyone, whole[exits.of]))
    gone, next_up = ar.total(before, exits), ar.total(inside, exits)
    offered = xp.minimum(next_up, ar.positive(exit_room - gone))
    gate_left = ar.positive(gate_room - ar.total(gone + xp.where(full, offered, 0), gates))
    granted = xp.where(full, offered, ar.fit(xp.where(full, 0, offered), gates, gate_left))
    return before + ar.scale(inside, ar.share(granted, next_up)[exits.of])


def draw_overrides(
    ar: Arithmetic, queues: Queues, overrides: Overrides, waiting: Waiting, sent: Float[Array, " override_slots"]
) -> list[Float[Array, " queues"]]:
    """How deep the overrides reach into each queue, round by round. They take the oldest cargo of any lane."""
    turns, reach = overrides.draw_turn, ar.total(sent[overrides.claim_slot], overrides.claim_turn)
    whole = ar.xp.zeros(turns.size, np.int32)
    for stride in strides(queues.cohorts):
        ready = ar.total(held(ar, queues, waiting, overrides.draw_queue, (whole + stride)[turns.of]), turns)
        whole = ar.xp.where(ready <= reach, whole + stride, whole)
    before, inside = _straddle(ar, queues, waiting, overrides.draw_queue, whole[turns.of])
    left = (reach - ar.total(before, turns))[turns.of] - ar.total(inside[overrides.ahead_draw], overrides.ahead_of)
    depth = before + ar.xp.minimum(inside, ar.positive(left))
    return [ar.pick(depth, draws) for draws in overrides.round_draw]
