"""Time to recover, measured against the same episode without its shocks."""

import numpy as np

from shockjax.core.types import Array, Bool, Float

WINDOW = 4  # periods; good policies ship in pulses, so single weeks say little
RECOVERED = 0.25  # of the worst excess
ROUNDING = 1e-5  # of the strain without shocks


def recovery(
    strain: Float[Array, "episodes periods"], calm: Float[Array, "episodes periods"]
) -> tuple[Float[Array, " episodes"], Bool[Array, " episodes"]]:
    """The periods from the worst excess of strain until it is down to a quarter, and whether that came to pass.

    An episode that ends first counts until its end. One without any excess has nothing to recover from.
    """
    earlier = np.pad(strain - calm, ((0, 0), (WINDOW - 1, 0)))
    excess = np.lib.stride_tricks.sliding_window_view(earlier, WINDOW, axis=1).mean(axis=-1)
    worst, peak = excess.max(axis=1), excess.argmax(axis=1)
    over = (np.arange(excess.shape[1]) > peak[:, None]) & (excess <= RECOVERED * worst[:, None])
    hit = worst > ROUNDING * abs(calm).mean(axis=1)
    end = np.where(over.any(axis=1), over.argmax(axis=1), excess.shape[1])
    return np.where(hit, end - peak, 0.0), ~hit | over.any(axis=1)
