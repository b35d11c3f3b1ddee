"""What a stress test gives: one row for each agent, point of a sweep and measure."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from shockjax.core.errors import InputError
from shockjax.core.files import PathLike
from shockjax.core.types import Array, Bool, Float
from shockjax.lab import estimates
from shockjax.lab.domain import Domain
from shockjax.lab.estimates import Estimate, mean, tail_mean
from shockjax.lab.tables import write_csv

QUANTILES = {"median": 0.5, "q90": 0.9, "q99": 0.99}
USUAL = "usual"


class Row(NamedTuple):
    agent: str
    sweep: str  # usual, intensity, events, regime or what-if
    level: str
    measure: str
    value: float | None
    low: float | None  # of the 90% interval
    high: float | None
    unit: str
    episodes: int  # that it is measured on


class Stress(NamedTuple):
    env: str
    episodes: int  # at each point
    tail: float
    baseline: str
    agents: list[str]  # with the baseline, which comes last unless it was one of those given
    rows: list[Row]
    notes: list[str]  # on weeks that the naive rule played for an agent, and on episodes that were cut short

    def select(self, **wanted: str) -> list[Row]:
        """The rows with these values, such as `sweep="intensity", measure="cvar"`."""
        return [row for row in self.rows if all(getattr(row, name) == value for name, value in wanted.items())]

    def find(self, agent: str, measure: str, sweep: str = USUAL, level: object = USUAL) -> Row:
        label = level if isinstance(level, str) else f"{level:g}"
        if not (found := self.select(agent=agent, measure=measure, sweep=sweep, level=label)):
            raise InputError(f"this stress test has no {measure!r} of {agent!r} at {sweep} {label!r}")
        return found[0]

    def as_dict(self) -> dict[str, Any]:
        return self._asdict() | {"rows": [row._asdict() for row in self.rows]}

    def write_csv(self, path: PathLike) -> None:
        columns = ("env", "tail", "baseline")
        write_csv(path, columns + Row._fields, (tuple(getattr(self, n) for n in columns) + row for row in self.rows))


class Outcomes(NamedTuple):
    """Of one agent at one point."""

    cost: Float[Array, " episodes"]
    usual: Float[Array, " episodes"]  # its cost at the usual point
    rival: Float[Array, " episodes"]  # the baseline's cost
    recovery: Float[Array, " timed"]  # in periods
    recovered: Bool[Array, " timed"]


def measures(domain: Domain, own: Outcomes, tail: float) -> Iterator[tuple[str, Estimate, str, int]]:
    """Each with its name, unit and number of episodes."""
    unit, count, timed = domain.unit, len(own.cost), len(own.recovery)
    average, worst, theirs = mean(own.cost), tail_mean(own.cost, tail), mean(own.rival)
    saving = theirs.minus(average)
    yield "mean", average.estimate(), unit, count
    for name, level in QUANTILES.items():
        yield name, estimates.quantile(own.cost, level), unit, count
    yield "cvar", worst.estimate(), unit, count
    yield "change", average.minus(mean(own.usual)).estimate(), unit, count
    yield "saving", saving.estimate(), unit, count
    yield "saving_share", saving.over(theirs).estimate() if theirs.value > 0 else Estimate(None), "share", count
    yield "cvar_saving", tail_mean(own.rival, tail).minus(worst).estimate(), unit, count
    yield "recovery_time", mean(own.recovery * domain.period).estimate(least=0), domain.time_unit, timed
    yield "recovered", estimates.share(own.recovered), "share", timed
