"""Decoys, and how long before its onset each event or decoy is announced."""

import math

import jax.numpy as jnp
import numpy as np

from shockjax.core.types import Array, Bool, Float, Int, Key
from shockjax.supply import events as ev
from shockjax.supply.events import Events
from shockjax.supply.generator import dice
from shockjax.supply.generator.buffers import Pile, buffer_sizes, thread_rows, tidied
from shockjax.supply.generator.cascade import Cascade, Sprouts, look_up, week_of
from shockjax.supply.generator.catalogue import Catalogue
from shockjax.supply.generator.dice import Seed
from shockjax.supply.generator.regimes import History, RegimeLaw, last_where
from shockjax.supply.generator.settings import Announcements
from shockjax.supply.information import threads as th
from shockjax.supply.information.regimes import FALSE_SHARES

MISSED_SHARE = 1e-6  # of decoys, whose families would have begun before their cascade does
WIDTH = 16


def decoy_odds(law: Announcements) -> tuple[Float[Array, " types"], float]:
    """Decoys for each real event of a type, and the share of informal proposals among the decoys of tariffs."""
    odds = np.array([share / (1 - share) for share in (FALSE_SHARES.get(name, 0) for name in th.CHANNELS)])
    odds[[th.FORMAL, th.INFORMAL]] *= 1 - law.informal_share, law.informal_share
    by_type = (np.arange(len(ev.EVENT_TYPES))[:, None] == th.CHANNEL_TYPE) @ odds
    return by_type, float(odds[th.INFORMAL] / by_type[ev.TARIFF])


class Decoys(Cascade):
    """A second cascade under the same regimes and risks, so that decoys come when and as real events do.

    It runs at the highest odds of any type. One draw for each family then decides which of its types are kept.
    """

    def __init__(self, catalogue: Catalogue, regimes: RegimeLaw) -> None:
        self.catalogue, self.regimes, self.settings = catalogue, regimes, catalogue.settings
        self.odds = decoy_odds(self.settings.announcements)[0]
        self.scale, self.width = float(self.odds.max()), WIDTH
        # Only decoys inside the episode count, and a family dies out at this pace.
        fading = (1 - catalogue.growth) / self.settings.cascade.delay_weeks
        self.past = min(regimes.past, math.ceil(-math.log(MISSED_SHARE) / fading))
        self.size = buffer_sizes(catalogue, thread_rows, regimes.past, 1 + self.scale)[0]  # with the real threads
        self.pending_size = buffer_sizes(catalogue, thread_rows, self.past, self.scale)[1]

    def _keeps(self, kind: Array, onset: Array, duration: Array, *heirlooms: Array) -> Bool[Array, " events"]:
        return (onset >= 0) & (heirlooms[0] < look_up(self.odds / self.scale, kind))

    def draw_beside(self, key: Key, history: History, risk: Float[Array, "weeks straits"]) -> tuple[Sprouts, Array]:
        """The decoys, and whether a buffer overflowed. `risk` starts in the week `-past`."""
        cat = self.catalogue
        seed, origin, onset, luck, family = self._candidates(lambda n: dice.words(key, n, 2).T, cat.origin_stream >= 0)
        row = week_of(jnp.maximum(onset, -self.past)) + self.past
        at_strait = risk[row, look_up(cat.origin_strait, origin)]
        sprouts, overflow = self._grow(history, seed, origin, onset, luck, at_strait, family)
        return sprouts, overflow | (onset[-1] >= -self.past)


def _lead(law: Announcements, channel: Int[Array, " threads"], chance: Array) -> Float[Array, " threads"]:
    """The quantiles of each channel's lead, in weeks."""
    laws = [getattr(law.leads, name) for name in th.CHANNELS]
    most = max(len(one.chance) for one in laws)
    knots = np.array([np.pad([one.chance, one.days], ((0, 0), (0, most - len(one.days))), "edge") for one in laws])
    chances, weeks = knots[:, 0], knots[:, 1] / 7
    knot = last_where(lambda knot: look_up(chances, channel, knot) <= chance, chance.shape, most)
    (low, start), (high, end) = ([look_up(table, channel, k) for table in (chances, weeks)] for k in (knot, knot + 1))
    return start + (end - start) * (chance - low) / (high - low)


def announce(
    law: Announcements, real: tuple[Events, Seed], false: tuple[Events, Seed], size: int
) -> tuple[th.Threads, Bool[Array, ""]]:
    """The threads of the episode's own events and of the decoys, and whether they overflowed."""
    pile = Pile.empty(size, 10)
    for events, seed in (real, false):
        announced = (events.type == ev.TARIFF) | (events.type == ev.SANCTION) | (events.type == ev.BLOCKADE)
        first_of_table, pile = pile.count, pile.push((*seed, *events[:8]), announced & (events.onset >= 0))
    dtypes = (np.uint32, np.uint32, *[np.int32] * 6, np.float32, np.float32)
    _, (first, second, kind, *columns), filled = pile.pop(size, dtypes)
    decoy = np.arange(size, dtype=np.int32) >= first_of_table

    # The first two rolls of a seed have given the event its target and severity.
    _, (manner, early, later) = dice.roll((first, second), 2, 3)
    informal = manner < jnp.where(decoy, np.float32(decoy_odds(law)[1]), law.informal_share)
    threat = jnp.where(kind == ev.SANCTION, np.int32(th.SANCTION_THREAT), th.BLOCKADE_THREAT)
    channel = jnp.where(kind == ev.TARIFF, jnp.where(informal, np.int32(th.INFORMAL), th.FORMAL), threat)
    channels = jnp.concatenate([channel, look_up(np.maximum(th.SECOND_CHANNEL, 0), channel)])
    lead, second_lead = _lead(law, channels, jnp.concatenate([early, later])).reshape(2, size)
    # A final notice never comes before its proposal.
    second_lead = jnp.where(kind == ev.TARIFF, jnp.minimum(lead, second_lead), second_lead * (kind == ev.SANCTION))
    threads = th.Threads._make([jnp.where(filled, kind, ev.NONE), *columns, channel, lead, second_lead, decoy])
    return tidied(threads), pile.overflow
