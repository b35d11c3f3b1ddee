"""The generator's parameters, as a file holds them. docs/generator.md explains the law and the defaults."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from shockjax.core.files import PathLike, Section, data_folder, read_json, validate
from shockjax.supply.events import Effects
from shockjax.supply.schema import Amount, Fraction

MAX_PAST_WEEKS = 20_000
Positive = Annotated[float, Field(gt=0)]
Row = tuple[Fraction, Fraction, Fraction]


class Law(Section):
    """constant [value], uniform [low, high], lognormal [mean and deviation of the log] or weibull [shape, scale]."""

    law: Literal["constant", "uniform", "lognormal", "weibull"]
    parameters: list[float]
    unit: Literal["days", "weeks"] = "weeks"

    @model_validator(mode="after")
    def _is_a_law(self) -> Self:
        if len(self.parameters) != (count := 1 if self.law == "constant" else 2):
            raise ValueError(f"a {self.law} law has {count} parameters")
        first, last = self.parameters[0], self.parameters[-1]
        if not {"lognormal": last > 0, "weibull": min(first, last) > 0}.get(self.law, 0 <= first <= last):
            raise ValueError(f"{self.parameters} are not the parameters of a {self.law} law on positive numbers")
        return self


class Form(Section):
    """One way in which a type of event plays out."""

    weight: Amount = 1.0
    duration: Law
    severity: Law
    lasting: bool = False  # the naive rule keeps no buffer stock against a lasting closure

    @model_validator(mode="after")
    def _severity_is_a_share(self) -> Self:
        if self.severity.law not in ("constant", "uniform") or self.severity.parameters[-1] > 1:
            raise ValueError("a severity is constant or uniform, between 0 and 1")
        return self


class Kind(Section):
    frequency: Amount  # a share of its block's events; for weather and strikes, a yearly rate per strait or region
    forms: list[Form] = Field(min_length=1, max_length=8)

    @model_validator(mode="after")
    def _has_a_form(self) -> Self:
        if not any(form.weight for form in self.forms):
            raise ValueError("at least one form needs a weight above zero")
        return self


class Kinds(Section):
    tariff: Kind
    sanction: Kind
    material_outage: Kind
    militarised_closure: Kind
    regional_conflict: Kind
    piracy: Kind
    energy_shock: Kind
    weather_closure: Kind
    port_strike: Kind


class Latent(Section):
    """A hidden AR(1) risk x of unit variance, which multiplies a rate by exp(slope * min(x, cap)) / divisor."""

    memory: Annotated[float, Field(gt=0, lt=1)]
    slope: Annotated[float, Field(ge=0, le=5)]
    cap: Annotated[float, Field(ge=0, le=5)]
    divisor: Positive | None = None  # by default, the one that makes the mean factor 1


class Regimes(Section):
    yearly_conflict: tuple[Row, Row, Row]  # transitions between peace, minor conflict and war
    onset_by_class: dict[str, Amount]
    dyads: list[tuple[str, str]] = Field(max_length=16)  # pairs of regions with a conflict of their own
    calm_share: Annotated[float, Field(ge=0.5, le=1)]
    tension_weeks: Annotated[float, Field(ge=1)]
    tension_by_conflict: tuple[Amount, Amount, Amount]
    region_risk: Latent
    dyad_risk: Latent
    strait_risk: Latent


class Baseline(Section):
    """Spontaneous events a week in one region."""

    policy: Amount
    military: Amount


class Cascade(Section):
    baseline: Baseline
    baseline_by_region: dict[str, Baseline]
    policy_by_tension: tuple[Amount, Amount]
    military_by_conflict: tuple[Amount, Amount, Amount]
    military_intensity_cap: Fraction
    policy_per_military: Fraction
    military_per_policy: Fraction
    spillover: Amount
    delay_weeks: Annotated[float, Field(ge=0.25)]


class Closure(Section):
    """A conflict between these two regions also closes this strait."""

    regions: tuple[str, str]
    strait: str
    weeks: Positive
    severity: Fraction


class Quantiles(Section):
    """A law as the knots of its quantile function, which is straight between them."""

    chance: list[Fraction] = Field(min_length=2, max_length=1000)
    days: list[Annotated[float, Field(ge=-1e6, le=1e6)]]

    @model_validator(mode="after")
    def _is_a_law(self) -> Self:
        rising = all(column == sorted(column) for column in (self.chance, self.days))
        if not (rising and len(self.days) == len(self.chance) and (self.chance[0], self.chance[-1]) == (0, 1)):
            raise ValueError("chance must rise from 0 to 1, with as many days that never fall")
        return self


class Leads(Section):
    """How long before an event each channel speaks of it."""

    tariff_formal: Quantiles
    tariff_informal: Quantiles
    tariff_final: Quantiles
    sanction_legal: Quantiles
    ties_threat: Quantiles
    mid_threat: Quantiles


class Announcements(Section):
    informal_share: Fraction  # of the proposals of real tariffs
    leads: Leads


class Settings(Section):
    version: Literal[1]
    past_weeks: Annotated[int, Field(ge=1, le=MAX_PAST_WEEKS)]
    regimes: Regimes
    cascade: Cascade
    events: Kinds
    tariff_by_tension: tuple[Amount, Amount]
    dead_time: Law
    recovery: Law
    war_closures: list[Closure] = Field(max_length=16)
    sanctions_on_transit: bool  # may a sanction fall on an edge that leaves a strait?
    policy_may_fizzle: bool  # does a policy event without a target vanish, or take another type?
    effects: Effects
    announcements: Announcements


def _overlay(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)) or "law" in changes:
        return changes
    return base | {key: _overlay(base.get(key), value) for key, value in changes.items()}


def settings_from(*layers: PathLike | dict[str, Any]) -> Settings:
    """The default parameters, with each layer of changes on top: a dict, or the path of a JSON file."""
    content: dict[str, Any] = {}
    for layer in (data_folder() / "supply" / "default-generator.json", *layers):
        content = _overlay(content, layer if isinstance(layer, dict) else read_json(layer))
        settings = validate(Settings, content, "generator" if isinstance(layer, dict) else layer)
    return settings
