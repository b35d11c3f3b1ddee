"""Demand's noise, and the forecast: what follows from the part of that noise that is known when a week starts."""

from functools import lru_cache

import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.types import Array, Float, Int
from shockjax.supply.network import Network

HORIZON = 8  # weeks of a forecast, the coming one first
Yearly = tuple[tuple[float, ...], ...]  # transitions between peace, minor conflict and war


@lru_cache(maxsize=8)
def weekly_transitions(yearly: Yearly) -> Float[Array, "states states"]:
    from scipy.linalg import expm, logm

    weekly = np.maximum(expm(logm(np.array(yearly)) / 52).real, 0)
    return weekly / weekly.sum(axis=1, keepdims=True)


def autoregress(ar: Arithmetic, start: Array, memory: Array, shocks: Array) -> Float[Array, "steps+1 paths"]:
    """Paths from `start` on which each level is `memory` times the one before, plus a shock."""

    def step(level: Array, terms: tuple[Array, Array]) -> tuple[Array, Array]:
        return (terms[0] * level + terms[1],) * 2

    terms = (ar.xp.broadcast_to(ar.real(memory), shocks.shape), shocks)
    if ar.jax:
        return ar.xp.concatenate([start[None], ar.jax.lax.scan(step, start, terms)[1]])
    levels = [start]
    for pair in zip(*terms, strict=True):
        levels.append(step(levels[-1], pair)[0])
    return np.array(levels)


def demand_level(ar: Arithmetic, net: Network, noise: Array) -> Float[Array, "weeks+1 markets"]:
    """The logarithm of demand's random factor from week 0 on, given each week's standard normal noise."""
    memory, shocks = net.markets.memory.astype(ar.dtype), noise * ar.real(net.markets.noise)
    return autoregress(ar, shocks[0] / np.sqrt(1 - memory**2), memory, shocks[1:])


def weeks_ahead(ar: Arithmetic, weekly: Float[Array, "weeks markets"], played: Int[Array, " *moments"]) -> Array:
    """For each market, the figures of the `HORIZON` weeks that come after so many, and zeros beyond the last."""
    xp, rows = ar.xp, played[..., None] + np.arange(HORIZON, dtype=np.int32)
    found = xp.asarray(weekly)[xp.minimum(rows, len(weekly) - 1)]
    return xp.swapaxes(xp.where(rows[..., None] < len(weekly), found, 0), -1, -2)


def usual_forecast(net: Network) -> Float[Array, "weeks markets horizon"]:
    """What the network alone says: the mean, times the season."""
    return weeks_ahead(Arithmetic("numpy"), net.markets.mean * net.markets.season, np.arange(net.weeks))


def noise_forecast(ar: Arithmetic, net: Network, level: Array, parts: Array | None) -> Array:
    """The forecast before conflicts are counted, of shape (weeks, markets, horizon).

    A week's noise is a weighted sum of parts, of shape (weeks + 1, markets, 9). Part j is known j weeks before that
    week ends. `parts` may be None if the first has all the weight.
    """
    xp, roots = ar.xp, np.sqrt(net.file.params.forecast_shares)
    expected, ahead = level[:-1], []
    for step in range(HORIZON):
        expected, first = expected * ar.real(net.markets.memory), max(step, 1)
        if parts is not None and roots[first:].any():
            known = (parts[1:, :, first:] * ar.real(roots[first:])).sum(axis=-1) * ar.real(net.markets.noise)
            expected = expected + xp.pad(known, ((0, step), (0, 0)))[step:]
        ahead.append(expected)
    return ar.real(usual_forecast(net)) * xp.exp(xp.stack(ahead, axis=-1))


def conflict_forecast(ar: Arithmetic, net: Network, yearly: Yearly, state: Int[Array, "weeks markets"]) -> Array:
    """The expected factor of conflict on each market's demand, given its region's state in the week before."""
    factors = net.markets.by_conflict
    if (factors == 1).all():
        return ar.real(1)
    powers = np.stack([np.linalg.matrix_power(weekly_transitions(yearly), 1 + step) for step in range(HORIZON)])
    return ar.real(np.einsum("hab,mb->mah", powers, factors))[np.arange(len(factors), dtype=np.int32), state]
