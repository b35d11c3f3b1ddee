"""Each region's conflict and tension over the long past and the episode.

Both are weekly Markov chains that seldom move. So only candidate weeks are visited, drawn at the highest rate at
which a chain can move; at each it moves with the true chance divided by that rate. The law is the weekly chain's.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import ndtr, pdtrc

from shockjax.core.arithmetic import strides
from shockjax.core.types import Array, Bool, Float, Int, Key
from shockjax.supply.generator import dice
from shockjax.supply.generator.settings import Latent, Settings
from shockjax.supply.graph import require
from shockjax.supply.information.forecast import weekly_transitions
from shockjax.supply.reach import Atlas

PEACE, MINOR, WAR = range(3)
MAX_CANDIDATES = 200_000


def candidates_needed(mean: float) -> int:
    """A count that a Poisson number of this mean reaches less than once in 10^10 draws."""
    require(mean <= MAX_CANDIDATES, f"the generator's rates give over {MAX_CANDIDATES:,} candidate events a scenario")
    counts = np.arange(int(mean + 10 * math.sqrt(mean) + 30))
    return int(np.argmax(pdtrc(counts, mean) < 1e-10)) + 2


def last_where(holds: Callable[[Array], Array], shape: tuple[int, ...], length: int) -> Int[Array, " *shape"]:
    """Bisect for the last index below `length` at which `holds`, which is true at 0 and turns false once."""

    def probe(found: Array, stride: Array) -> tuple[Array, None]:
        return jnp.where(holds(found + stride), found + stride, found), None

    return jax.lax.scan(probe, jnp.zeros(shape, np.int32), np.fromiter(strides(length), np.int32))[0]


def _divisor(risk: Latent) -> float:
    slope, cap = risk.slope, risk.cap
    return risk.divisor or float(math.exp(slope**2 / 2) * ndtr(cap - slope) + math.exp(slope * cap) * ndtr(-cap))


def peak_tilt(risk: Latent) -> float:
    return math.exp(risk.slope * risk.cap) / _divisor(risk)


def tilt_below_peak(slope: Array, cap: Array, level: Array) -> Array:
    """The factor that a hidden risk puts on a rate, as a share of its highest."""
    return jnp.exp(slope * jnp.minimum(level - cap, 0))


def drift(level: Array, memory: Array, weeks: Array, noise: Array) -> Array:
    """An AR(1) level of unit variance, some weeks later or earlier."""
    decay = weeks.astype(np.float32) * np.log(memory).astype(np.float32)
    return jnp.exp(decay) * level + jnp.sqrt(-jnp.expm1(2 * decay)) * noise


class Path(NamedTuple):
    """Chains as the weeks in which they might have moved, and their states from then on."""

    weeks: Int[Array, "moves chains"]
    states: Int[Array, "moves chains"]

    def at(self, chain: Int[Array, " *#points"], week: Int[Array, " *points"]) -> Int[Array, " *points"]:
        shape = jnp.broadcast_shapes(jnp.shape(chain), week.shape)
        move = last_where(lambda move: self.weeks[move, chain] <= week, shape, len(self.weeks))
        return self.states[move, chain]


class History(NamedTuple):
    conflicts: Path  # the regions' own, then the dyads'
    tensions: Path
    risk: Float[Array, "weeks+1 chains"]  # behind the conflicts, from week 0
    overflow: Bool[Array, ""]


class RegimeLaw:
    def __init__(self, atlas: Atlas, settings: Settings) -> None:
        law, classes = settings.regimes, atlas.net.file.region_class
        self.past, self.weeks, self.regions = settings.past_weeks, atlas.net.weeks, len(atlas.regions)
        self.dyads = atlas.dyads

        yearly = np.array(law.yearly_conflict)
        require(
            np.allclose(yearly.sum(axis=1), 1, atol=1e-3) and (yearly > 0).all() and (yearly.diagonal() > 0.5).all(),
            "yearly_conflict needs positive rows that add up to 1, each with over half on the diagonal",
        )
        self.moves = (weekly_transitions(law.yearly_conflict) * (1 - np.eye(3))).astype(np.float32)

        risks = [law.region_risk] * self.regions + [law.dyad_risk] * len(self.dyads)
        proneness = [law.onset_by_class.get(classes.get(name, "default"), 1.0) for name in atlas.regions]
        self.memory = np.array([risk.memory for risk in risks])
        self.slope, self.cap = np.array([(risk.slope, risk.cap) for risk in risks], np.float32).T
        self.peak_onset = np.multiply([*proneness, *[1] * len(self.dyads)], [*map(peak_tilt, risks)], dtype=np.float32)
        leaving = self.moves.sum(axis=1)
        self.conflict_pace = float(min(max(leaving.max(), leaving[PEACE] * self.peak_onset.max()), 1))

        entry = (1 - law.calm_share) / (law.calm_share * law.tension_weeks)
        self.tension_entry = (1 - (1 - entry) ** np.array(law.tension_by_conflict)).astype(np.float32)
        self.tension_exit = 1 / law.tension_weeks
        self.tension_pace = float(max(self.tension_entry.max(), self.tension_exit))

    def _candidates(self, key: Key, pace: float, chains: int, last: int) -> tuple[Array, Array, Array]:
        """Weeks up to `last` at this pace, a uniform draw below the pace for each (1 for padding), and overflow."""
        shape = (2, candidates_needed(pace * (self.past + last)), chains)
        waits, chances = dice.uniform(key, *shape)
        gaps = 1 + jnp.floor(jnp.log1p(-waits) / math.log1p(-min(pace, 1 - 1e-9)))
        weeks = jnp.minimum(gaps, self.past + last + 1).astype(np.int32).cumsum(axis=0) - self.past
        return jnp.minimum(weeks, last), jnp.where(weeks <= last, chances * pace, 1), (weeks[-1] < last).any()

    def _odds(self, state: Int[Array, " chains"], risk: Float[Array, " chains"]) -> Float[Array, "chains states"]:
        """The chance of moving to each other state. Hidden risk makes peace less safe."""
        onset = jnp.minimum(self.peak_onset * tilt_below_peak(self.slope, self.cap, risk), 1 / self.moves[PEACE].sum())
        return jnp.asarray(self.moves)[state] * jnp.where(state == PEACE, onset, 1)[:, None]

    def _conflicts(self, key: Key) -> tuple[Path, Array, Array]:
        chains, keys = len(self.memory), jax.random.split(key, 3)
        weeks, chances, overflow = self._candidates(keys[0], self.conflict_pace, chains, 0)
        fresh = dice.uniform(keys[1], self.weeks + 1, chains)
        episode = jnp.broadcast_to(jnp.arange(1, self.weeks + 1, dtype=np.int32)[:, None], (self.weeks, chains))
        weeks, chances = jnp.concatenate([weeks, episode]), jnp.concatenate([chances, fresh[1:]])
        noise = dice.normal(keys[2], len(weeks) + 1, chains)

        # The chain starts from its stationary law at the first risk: each state weighs as the trees that lead to it.
        odds = [self._odds(jnp.full(chains, state), noise[0]).T for state in range(3)]
        trees = jnp.stack(
            [
                odds[a][s] * odds[b][s] + odds[a][b] * odds[b][s] + odds[b][a] * odds[a][s]
                for s, a, b in ((0, 1, 2), (1, 2, 0), (2, 0, 1))
            ]
        ).cumsum(axis=0)
        first = (trees[:2] <= fresh[0] * trees[2]).sum(axis=0, dtype=np.int32)

        def move(carry: tuple[Array, Array, Array], draws: tuple[Array, Array, Array]) -> tuple[tuple, tuple]:
            (state, risk, seen), (week, chance, shock) = carry, draws
            risk = drift(risk, self.memory, week - 1 - seen, shock)
            odds = self._odds(state, risk)
            calmer, milder, any_move = odds[:, 0], odds[:, 0] + odds[:, 1], odds.sum(axis=1)
            target = (chance >= calmer).astype(np.int32) + (chance >= milder)
            state = jnp.where(chance < any_move, target, state)
            return (state, risk, week - 1), (state, risk)

        start = jnp.full(chains, -self.past, np.int32)
        _, (states, risks) = jax.lax.scan(move, (first, noise[0], start), (weeks, chances, noise[1:]))
        last = drift(risks[-1:], self.memory, jnp.ones(1), dice.normal(jax.random.fold_in(key, 3), 1, chains))
        path = Path(jnp.concatenate([start[None], weeks]), jnp.concatenate([first[None], states]))
        return path, jnp.concatenate([risks[-self.weeks :], last]), overflow

    def dyad_wars(self, conflicts: Path, region: Array, week: Array) -> list[Bool[Array, " *points"]]:
        """For each dyad, whether it is at war and includes the region."""
        return [
            ((region == one) | (region == other)) & (conflicts.at(self.regions + dyad, week) == WAR)
            for dyad, (one, other) in enumerate(self.dyads)
        ]

    def conflict(self, conflicts: Path, region: Array, week: Array) -> Int[Array, " *points"]:
        """A region's own state, or war while one of its dyads is at war."""
        state = conflicts.at(region, week)
        for war in self.dyad_wars(conflicts, region, week):
            state = jnp.where(war, WAR, state)
        return state

    def draw(self, key: Key) -> History:
        keys, regions = jax.random.split(key, 3), np.arange(self.regions, dtype=np.int32)
        conflicts, risk, overflow = self._conflicts(keys[0])
        weeks, chances, too_many = self._candidates(keys[1], self.tension_pace, self.regions, self.weeks)
        weeks = jnp.concatenate([jnp.full((1, self.regions), -self.past, np.int32), weeks])
        entry = jnp.asarray(self.tension_entry)[self.conflict(conflicts, regions, weeks - 1)]
        first = dice.uniform(keys[2], self.regions) * (entry[0] + self.tension_exit) < entry[0]

        def move(tense: Array, draws: tuple[Array, Array]) -> tuple[Array, Array]:
            tense = jnp.where(tense, *draws)
            return tense, tense

        _, states = jax.lax.scan(move, first, (chances >= self.tension_exit, chances < entry[1:]))
        tensions = Path(weeks, jnp.concatenate([first[None], states]).astype(np.int8))
        return History(conflicts, tensions, risk, overflow | too_many)
