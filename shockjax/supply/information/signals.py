"""A scenario's information, and the weekly signals that the regimes make of it."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.errors import InputError
from shockjax.core.trees import take
from shockjax.core.types import Array, Bool, Float, Int
from shockjax.portable.paths import along
from shockjax.supply import events as ev
from shockjax.supply.events import Events
from shockjax.supply.information.forecast import usual_forecast
from shockjax.supply.information.regimes import BLACKOUT_WEEKS, Regime
from shockjax.supply.information.threads import Threads, closure_weeks, no_threads, timeline
from shockjax.supply.reach import Atlas

MOST_WEEKS = 255  # that news counts; it stands for any more


class Information(NamedTuple):
    """All that any regime draws on. It holds the future, and says which threads are decoys."""

    threads: Threads
    forecast: Float[Array, "weeks markets horizon"]  # zero beyond the last week
    risk: Float[Array, "weeks+1 units"]  # the hidden risk of each region, dyad and strait, from week 0
    noise: Float[Array, "weeks+1 units"]  # that blurs the warning of it
    blackouts: Int[Array, "spells 2"]  # each spell's first week, and the first after it
    complete: Bool[Array, ""]  # false for a hand-made scenario, which has no risks, threads or spells


class News(NamedTuple):
    """What has been announced by the start of each week, as counts of weeks. Zero is nothing."""

    ban_in: Int[Array, "*weeks slots"]  # until the first pending sanction on the slot's path
    tariff_in: Int[Array, "*weeks slots"]  # until the first tariff that is announced for an import on its path
    ban_threat_age: Int[Array, "*weeks slots"]  # of the latest threat of a sanction that is not yet published; from 1
    closure_threat_age: Int[Array, "*weeks straits"]  # of the latest threat of a blockade; from 1


class Bulletins(NamedTuple):
    """Worked out once for a scenario, so that no step reads a table of events."""

    public: News
    clairvoyant: News
    reopens_in: Int[Array, "weeks straits"]  # weeks until the closures now in force have all ended


def no_information(atlas: Atlas) -> Information:
    flat, spells = np.zeros((atlas.net.weeks + 1, len(atlas.unit_names))), np.zeros((len(BLACKOUT_WEEKS), 2), np.int32)
    return Information(ev.padded(no_threads(), ev.CHUNK), usual_forecast(atlas.net), flat, flat, spells, np.False_)


def check_information(ar: Arithmetic, atlas: Atlas, information: Information, regime: Regime) -> None:
    """Refuse a scenario that lacks what the regime shows. Under a trace only its shapes can be checked."""
    if regime.warns and information.risk.shape[-1] != len(atlas.unit_names):
        raise InputError(f"this scenario was drawn with other dyads, so the regime {regime.name!r} cannot play it")
    complete = ar.is_traced(information.complete) or np.asarray(information.complete).all()
    if (regime.warns or regime.blackout) and not complete:
        raise InputError(f"this scenario has no warnings, announcements or blackouts for the regime {regime.name!r}")


def warning(ar: Arithmetic, information: Information, regime: Regime, week: Int[Array, " *weeks"]) -> Array:
    """The score of each region, dyad and strait in these weeks, which count from 1. It is standard normal."""
    risk, noise = (ar.real(path)[week - regime.lag] for path in (information.risk, information.noise))
    return regime.clarity * risk + (1 - regime.clarity**2) ** 0.5 * noise


def in_blackout(information: Information, regime: Regime, week: Int[Array, " *weeks"]) -> Bool[Array, " *weeks"]:
    first, after = information.blackouts[list(BLACKOUT_WEEKS).index(regime.blackout)] if regime.blackout else (0, 0)
    return (first <= week) & (week < after)


def _greatest(ar: Arithmetic, counts: Int[Array, "rows weeks"], hit: Bool[Array, "rows things"]) -> Array:
    """For each week and thing, the greatest count among the rows that hit it. Most rows have none, and are skipped."""
    xp, useful = ar.xp, counts.any(axis=1) & hit.any(axis=1)
    rows = take((counts.astype(np.uint8), hit.astype(np.uint8)), xp.argsort(~useful))

    def greatest(some: tuple[Array, Array]) -> Array:
        return reduce(xp.maximum, (by_week[:, None] * by_thing for by_week, by_thing in zip(*some, strict=True)))

    return ev.over_chunks(ar, greatest, xp.maximum, rows, useful.sum(), size=2)


def slots_hit(ar: Arithmetic, atlas: Atlas, trades: Bool[Array, "rows trades"]) -> Bool[Array, "rows slots"]:
    """The slots that have one of these trades on their path."""
    return along(ar, ar.xp.logical_or, trades, atlas.net.routes.path_trade, False)


def _news_of(ar: Arithmetic, atlas: Atlas, threads: Threads) -> tuple[News, News]:
    """Public and clairvoyant news, with each count taken from 256: so the least wins, and zero is still nothing."""
    xp, net = ar.xp, atlas.net
    week = np.arange(1, net.weeks + 1, dtype=np.int32)
    # No message says which other region a tariff is aimed at. A pending sanction lists only what it newly bans.
    trades = atlas.restricted(ar, threads._replace(counterpart=xp.full_like(threads.type, ev.NONE)))
    slots, listed = slots_hit(ar, atlas, trades), slots_hit(ar, atlas, trades & ~net.edges.always_banned)
    tariff, sanction, blockade = (threads.type[:, None] == kind for kind in (ev.TARIFF, ev.SANCTION, ev.BLOCKADE))

    def least(count: Array, first: Array, after: Array, hit: Array) -> Int[Array, "weeks things"]:
        standing = (first[:, None] <= week) & (week < after[:, None])
        return _greatest(ar, xp.where(standing, MOST_WEEKS + 1 - xp.minimum(count, MOST_WEEKS), 0), hit)

    def news(clairvoyant: bool) -> News:
        when = timeline(ar, threads, net.weeks, clairvoyant)
        wait, age = when.effective[:, None] - week, week + 1 - when.opened[:, None]
        return News(
            ban_in=least(wait, when.pending, when.effective, listed),
            tariff_in=least(wait, when.dated, when.effective, slots & tariff),
            ban_threat_age=least(age, when.opened, xp.minimum(when.seconded, when.withdrawn), slots & sanction),
            closure_threat_age=least(
                age, when.opened, when.withdrawn, blockade & (threads.target[:, None] == atlas.strait)
            ),
        )

    return news(False), news(True)


def weekly_bulletins(ar: Arithmetic, atlas: Atlas, events: Events, threads: Threads) -> Bulletins:
    xp, week = ar.xp, np.arange(1, atlas.net.weeks + 1, dtype=np.int32)

    def reopens_in(events: Events) -> Int[Array, "weeks straits"]:
        first, after = (weeks[:, None] for weeks in closure_weeks(ar, events))
        left = xp.where(first <= week, xp.clip(after - week, 0, MOST_WEEKS), 0)
        return _greatest(ar, left, events.target[:, None] == atlas.strait)

    both = ev.over_chunks(ar, lambda some: _news_of(ar, atlas, some), xp.maximum, threads, size=32)
    public, clairvoyant = (News(*(-counts for counts in news)) for news in both)
    return Bulletins(public, clairvoyant, ev.over_chunks(ar, reopens_in, xp.maximum, events))
