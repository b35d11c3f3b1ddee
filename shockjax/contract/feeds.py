"""ShockBench's five feeds, for every week of an episode at once, in NumPy."""

from typing import NamedTuple

import numpy as np

from shockjax.core.types import Array, Bool, Float, Int
from shockjax.supply import events as ev
from shockjax.supply.definition import Task
from shockjax.supply.information.forecast import HORIZON, weeks_ahead
from shockjax.supply.information.regimes import Regime, regime_named
from shockjax.supply.information.signals import check_information, in_blackout, warning
from shockjax.supply.information.threads import (
    CHANNELS,
    NEVER,
    SECOND_CHANNEL,
    Threads,
    Timeline,
    closure_weeks,
    timeline,
)
from shockjax.supply.scenario import Scenario
from shockjax.supply.scenario_files import PRECISE

__all__ = ["CHANNELS", "MESSAGE_KINDS", "NULL", "TARGET_KINDS", "Feeds", "Listing", "episode_feeds"]

MESSAGE_KINDS = ("proposal", "final_notice", "threat", "publication", "withdrawal")
TARGET_KINDS = ("chokepoint", "edge", "node", "region")
PROPOSAL, FINAL_NOTICE, THREAT, PUBLICATION, WITHDRAWAL = range(len(MESSAGE_KINDS))
CHANNEL_KIND = np.array([PROPOSAL, PROPOSAL, FINAL_NOTICE, PUBLICATION, THREAT, THREAT])
NULL = np.iinfo(np.int64).min  # None in a column; weeks may be negative


class Listing(NamedTuple):
    """Row i is listed in the weeks from `first[i]` to `last[i]`, which may be none."""

    columns: dict[str, Int[Array, " rows"]]
    first: Int[Array, " rows"]
    last: Int[Array, " rows"]


class Feeds(NamedTuple):
    """Row t - 1 is week t. In a week of blackout the agent gets none of this."""

    forecast: Float[Array, "weeks markets horizon"]  # NaN beyond the last week, and in a blackout
    warning: Float[Array, "weeks units"] | None  # regions, dyads, straits
    blackout: Bool[Array, " weeks"]
    messages: Listing | None  # listed while their thread is live; the cumulative list keeps them from `first` on
    pending_prohibitions: Listing | None
    closure_end: Listing | None


def _listing(columns: dict[str, Array], first: Array, last: Array, rows: Array, weeks: int) -> Listing:
    picked = {name: column[rows].astype(np.int64) for name, column in columns.items()}
    return Listing(picked, np.maximum(first[rows], 1).astype(np.int64), np.minimum(last[rows], weeks).astype(np.int64))


def _messages(threads: Threads, when: Timeline, weeks: int) -> Listing:
    """In the order in which they were sent. Threads are numbered by their first message, so that no number tells."""
    heard = np.stack([when.opened, when.seconded, when.withdrawn])
    place, thread = np.nonzero(heard <= weeks)
    first, of = heard[place, thread], Threads(*(column[thread] for column in threads))
    time = of.onset - np.choose(place, [of.lead, of.second_lead, 0])
    channel = np.where(place == 1, SECOND_CHANNEL[of.channel], of.channel)
    kind = np.where(place == 2, WITHDRAWAL, CHANNEL_KIND[channel])
    stated = np.where((kind == THREAT) | (kind == WITHDRAWAL), NULL, when.effective[thread].astype(np.int64))

    by_time = np.lexsort((stated, of.good, of.target, of.target_kind, of.region, kind, channel, time))
    numbers = np.zeros(len(threads.type), np.int64)
    heard_of, debut = np.unique(thread[by_time], return_index=True)
    numbers[heard_of[np.argsort(debut)]] = np.arange(len(debut))
    columns = {
        "msg_id": numbers[thread],
        "channel": channel,
        "kind": kind,
        "region": of.region,
        "target_kind": of.target_kind,
        "target": of.target,
        "k": np.where(of.good == ev.NONE, NULL, of.good.astype(np.int64)),
        "announced_week": first,
        "stated_effective_week": stated,
    }
    # Nothing tells the agent that an undated threat has come true, so that thread stays live.
    over = np.minimum(when.withdrawn, np.maximum(when.dated, when.effective))
    return _listing(columns, first, over[thread] - 1, np.lexsort((kind, numbers[thread], time)), weeks)


def _pending(task: Task, threads: Threads, when: Timeline) -> Listing:
    atlas, edges = task.atlas, task.network.edges
    coming = when.pending[:, None] < when.effective[:, None]
    thread, trade = np.nonzero(atlas.restricted(PRECISE, threads) & coming & ~edges.always_banned)
    edge, good, effective = atlas.edge[edges.trade_edge.of[trade]], atlas.trade_good[trade], when.effective[thread]
    columns, order = {"edge": edge, "k": good, "effective_week": effective}, np.lexsort((good, edge, effective))
    return _listing(columns, when.pending[thread], effective - 1, order, task.network.weeks)


def _closure_ends(events: ev.Events, weeks: int) -> Listing:
    first, after = closure_weeks(PRECISE, events)
    columns = {"chokepoint": events.target, "end_week": after}
    return _listing(columns, first, after - 1, np.flatnonzero(first < NEVER), weeks)


def episode_feeds(task: Task, scenario: Scenario, regime: Regime | str) -> Feeds:
    """What the regime shows of one scenario."""
    regime, weeks, information = regime_named(regime), task.network.weeks, PRECISE.put(scenario.information)
    check_information(PRECISE, task.atlas, information, regime)
    week, forecast = np.arange(1, weeks + 1), information.forecast
    if regime.clairvoyant:
        forecast = weeks_ahead(PRECISE, PRECISE.real(scenario.conditions.demand), week - 1)
    blackout = in_blackout(information, regime, week)
    listed = (week[:, None] + np.arange(HORIZON) <= weeks) & ~blackout[:, None]
    forecast = np.where(listed[:, None], forecast, np.nan)
    if not regime.warns:
        return Feeds(forecast, None, blackout, None, None, None)
    threads = ev.unpadded(information.threads)
    when = timeline(PRECISE, threads, weeks, regime.clairvoyant)
    return Feeds(
        forecast=forecast,
        warning=warning(PRECISE, information, regime, week),
        blackout=blackout,
        messages=_messages(threads, when, weeks),
        pending_prohibitions=_pending(task, threads, when),
        closure_end=_closure_ends(PRECISE.put(scenario.events), weeks) if regime.clairvoyant else None,
    )
