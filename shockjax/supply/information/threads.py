"""Announcements. A thread is all that is said about one event, or about a decoy that never happens.

A tariff has a proposal and a final notice, a sanction a threat and a publication, and a blockade a threat. A decoy has
the same, and is withdrawn when it would have started.
"""

from typing import NamedTuple

import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.types import Array, Bool, Float, Int
from shockjax.supply import events as ev

CHANNELS = ("tariff_formal", "tariff_informal", "tariff_final", "sanction_legal", "ties_threat", "mid_threat")
FORMAL, INFORMAL, FINAL, LEGAL, SANCTION_THREAT, BLOCKADE_THREAT = range(len(CHANNELS))
# By the channel that opens a thread: the type of its event, and the channel of its second message.
CHANNEL_TYPE = np.array([ev.TARIFF, ev.TARIFF, ev.NONE, ev.NONE, ev.SANCTION, ev.BLOCKADE], np.int32)
SECOND_CHANNEL = np.array([FINAL, FINAL, ev.NONE, ev.NONE, LEGAL, ev.NONE], np.int32)
NEVER = 2**30  # a week


class Threads(NamedTuple):
    """A padded table of what is announced for the episode's weeks. It starts with the columns of `Events`."""

    type: Int[Array, " threads"]
    region: Int[Array, " threads"]
    counterpart: Int[Array, " threads"]  # no message names it
    target_kind: Int[Array, " threads"]
    target: Int[Array, " threads"]
    good: Int[Array, " threads"]
    onset: Float[Array, " threads"]
    duration: Float[Array, " threads"]
    channel: Int[Array, " threads"]  # that opens it
    lead: Float[Array, " threads"]  # weeks from its opening message to the onset; below zero if that comes late
    second_lead: Float[Array, " threads"]
    decoy: Bool[Array, " threads"]


def no_threads() -> Threads:
    whole, real = np.zeros(0, np.int32), np.zeros(0)
    return Threads(whole, whole, whole, whole, whole, whole, real, real, whole, real, real, np.zeros(0, bool))


class Timeline(NamedTuple):
    """The weeks from which an agent knows each thing about a thread, or `NEVER`."""

    opened: Int[Array, " threads"]
    seconded: Int[Array, " threads"]
    dated: Int[Array, " threads"]  # a message states the effective week; threats do not
    pending: Int[Array, " threads"]  # its ban is listed as coming
    effective: Int[Array, " threads"]  # the first week that starts with the event in force
    withdrawn: Int[Array, " threads"]


def first_week_after(ar: Arithmetic, time: Float[Array, " *times"]) -> Int[Array, " *times"]:
    """The first week that starts at this time or later."""
    return ar.xp.ceil(ar.xp.clip(time, -NEVER / 2, NEVER / 2)).astype(np.int32) + 1


def timeline(ar: Arithmetic, threads: Threads, weeks: int, clairvoyant: bool) -> Timeline:
    """A decoy sends only the messages that come before its onset, and none to the clairvoyant."""
    xp, effective = ar.xp, first_week_after(ar, threads.onset)
    shown = (threads.type != ev.NONE) & ~(threads.decoy & clairvoyant)

    def heard(lead: Array, sent: Array) -> Int[Array, " threads"]:
        return xp.where(sent & (~threads.decoy | (lead > 0)), first_week_after(ar, threads.onset - lead), NEVER)

    opened, seconded = heard(threads.lead, shown), heard(threads.second_lead, shown & (threads.type != ev.BLOCKADE))
    earliest = xp.minimum(opened, seconded)
    # A sanction that is over before the next week starts bans nothing.
    bans = shown & (threads.type == ev.SANCTION) & (effective <= weeks)
    bans &= threads.onset + threads.duration > ar.real(effective - 1)
    return Timeline(
        opened=opened,
        seconded=seconded,
        dated=xp.where(threads.type == ev.TARIFF, earliest, seconded),
        pending=xp.where(bans, xp.ones_like(seconded) if clairvoyant else seconded, NEVER),
        effective=effective,
        withdrawn=xp.where(threads.decoy & (earliest < NEVER), effective, NEVER),
    )


def closure_weeks(ar: Arithmetic, events: ev.Events) -> tuple[Int[Array, " events"], Int[Array, " events"]]:
    """The first week that starts with each closure of a strait in force, and the first that starts after it."""
    closes = (events.type == ev.BLOCKADE) | (events.type == ev.WEATHER)
    first = ar.xp.where(closes, first_week_after(ar, events.onset), NEVER)
    return first, first_week_after(ar, events.onset + events.duration)
