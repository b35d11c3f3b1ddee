"""The ten information regimes."""

from typing import Any, NamedTuple

from shockjax.core.errors import InputError

UNIT_KINDS = ("region", "dyad", "chokepoint")  # what a warning is about, in the order of the scores
BLACKOUT_WEEKS = {"3w": 3, "11w": 11, "to_end": None}
# The share of decoys among the threads that each channel opens.
FALSE_SHARES = {"tariff_formal": 0.25, "tariff_informal": 0.36, "ties_threat": 0.538, "mid_threat": 0.298}


class Regime(NamedTuple):
    """What the agent is shown besides its own holdings, the network as it is now and a demand forecast."""

    name: str
    lag: int | None = None  # weeks by which warnings trail the hidden risk; None for no warnings or announcements
    clarity: float = 1.0  # a warning's correlation with that risk
    skill: tuple[float | None, ...] = (None, None, None)  # that the benchmark declares for each kind of warning
    clairvoyant: bool = False  # true demand, no decoys, every coming sanction, and the ends of closures
    hops: int | None = None  # edges and straits are seen only this far from the agent's goods
    blackout: str | None = None  # the spell in which the agent sees only its own holdings

    @property
    def warns(self) -> bool:
        return self.lag is not None


REGIMES = {
    regime.name: regime
    for regime in (
        Regime("clairvoyant", lag=0, clairvoyant=True),
        Regime("informed", lag=0, skill=(0.84, 0.84, 0.691)),
        Regime("standard", lag=1, clarity=0.604, skill=(0.712, 0.712, 0.688)),
        Regime("prediction_free"),
        *(Regime(f"coverage_{hops}", hops=hops) for hops in range(3)),
        *(Regime(f"blackout_{spell}", blackout=spell) for spell in BLACKOUT_WEEKS),
    )
}
DEFAULT_REGIME = "prediction_free"


def regime_named(name: str | Regime) -> Regime:
    """The regime of this name. One of the ten stands for itself."""
    for regime in REGIMES.values():
        if isinstance(name, str | Regime) and name in (regime.name, regime):
            return regime
    raise InputError(f"unknown information regime {name!r}: choose from {', '.join(REGIMES)}")


def published(regime: Regime) -> dict[str, Any]:
    """The regime as ShockBench describes it to an agent, in `static["regime"]`."""
    kinds, shares = (UNIT_KINDS, FALSE_SHARES) if regime.warns else ((), {})
    return {
        "name": regime.name,
        "L": regime.lag,
        "a": dict.fromkeys(kinds, regime.clarity),
        "phi": {channel: 0.0 if regime.clairvoyant else share for channel, share in shares.items()},
        "chi": regime.clairvoyant,
        "h_cov": regime.hops,
        "skill": dict(zip(kinds, regime.skill, strict=False)),
        "blackout": regime.blackout,
    }
