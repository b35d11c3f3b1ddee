"""dsbx's model of a run. Only the machines and the horizon affect a simulation; the rest is kept as it is."""

from typing import Annotated, Any

import pydantic
from pydantic import Field

from shockjax.core.files import validate
from shockjax.shop.events import Time

MAX_MACHINES = 10_000


class Machine(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)
    id: Annotated[str, Field(min_length=1)]
    group: Annotated[str, Field(min_length=1)]
    speed: Annotated[float, Field(ge=1e-9, le=1e9)] = 1.0


class Kept(pydantic.BaseModel):
    """A section whose other keys become attributes."""

    model_config = pydantic.ConfigDict(extra="allow", allow_inf_nan=False, defer_build=True)


class Meta(Kept):
    seed: int | None = 42


class Plant(Kept):
    machines: Annotated[list[Machine], Field(min_length=1, max_length=MAX_MACHINES)]


class Scale(Kept):
    horizon: Time = 1000.0


class InputModel(Kept):
    """The defaults are dsbx's."""

    meta: Meta = Field(default_factory=Meta)
    plant: Plant
    scale: Scale = Field(default_factory=Scale)
    dynamics: Kept = Field(default_factory=Kept)
    targets: Kept = Field(default_factory=Kept)
    dynamic_scenarios: Kept = Field(default_factory=Kept)


def model_from(content: Any, origin: object = "the model") -> InputModel:
    """A model from a mapping, or from any pydantic object with the same fields, such as dsbx's."""
    return validate(InputModel, content.model_dump() if isinstance(content, pydantic.BaseModel) else content, origin)
