"""The neural policy's arithmetic, from the compact observation to shares."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence

    from shockjax.core.types import Array, Float

    Layer = tuple[Float[Array, "inputs outputs"], Float[Array, " outputs"]]


def flatten(xp: Any, obs: Mapping[str, Array], fields: Iterable[str]) -> Float[Array, "... features"]:
    """These fields as one vector, in alphabetical order."""
    return xp.concatenate([obs[name] for name in sorted(fields)], axis=-1)


def standardised(xp: Any, policy: Any, obs: Mapping[str, Array]) -> Float[Array, "... features"]:
    return (flatten(xp, obs, policy.fields) - policy.centre) / policy.spread


def forward(xp: Any, layers: Sequence[Layer], values: Float[Array, "... inputs"]) -> Float[Array, "... outputs"]:
    """Dense layers, with rectifiers between them."""
    for depth, (kernel, bias) in enumerate(layers):
        values = (xp.where(values > 0, values, 0) if depth else values) @ kernel + bias
    return values


def mean_shares(xp: Any, layers: Sequence[Layer], features: Float[Array, "... features"]) -> Float[Array, "... slots"]:
    """Not yet clipped. A network whose output is zero sends half everywhere."""
    return 0.5 + forward(xp, layers, features)
