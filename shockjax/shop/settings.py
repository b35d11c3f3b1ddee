"""The settings of random shops, and what follows from them. docs/generator.md explains the law."""

import math
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator

from shockjax.core.files import Section
from shockjax.core.types import Array, Float, Int
from shockjax.shop.instance import MAX_PLACES
from shockjax.shop.scenario import Events, Kind, Sizes

MAX_MACHINES = 1000
MAX_CLOCK = 2**18  # in mean operations, each of which float32 then still cuts into 32 parts
LEAST_AVAILABILITY = 0.1
RARE = math.log(1e9)  # a buffer is too short for about one draw in exp(RARE)
QUEUEING = 0.7  # fitted to simulations: how much the mean wait counts against the work done of a cancelled job
JOB_EVENTS = {
    Kind.TIME_CHANGE: "time_change_rate",
    Kind.ROUTE_CHANGE: "route_change_rate",
    Kind.PRIORITY_CHANGE: "priority_change_rate",
    Kind.DUE_DATE: "due_date_change_rate",
    Kind.CANCELLATION: "cancellation_rate",
}


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"this takes a number, not {value}")
    return value


Number = BeforeValidator(_not_a_flag)
Count = Annotated[int, Field(ge=1, le=MAX_PLACES), Number]
Share = Annotated[float, Field(ge=0, le=1), Number]
Rate = Annotated[float, Field(ge=0, le=1e6), Number]
Positive = Annotated[float, Field(ge=1e-3, le=1e6), Number]
Variability = Annotated[float, Field(ge=0, le=10), Number]


def _check_table(rows: int, width: int, what: str) -> None:
    if rows * width > MAX_PLACES:
        raise ValueError(f"{rows:,} {what} need a table of {rows * width:,} places, past the limit of {MAX_PLACES:,}")


def room_for(mean: float, variance: float, jump: float) -> int:
    """Bernstein's bound on a count, none of whose independent parts is more than `jump` above its mean."""
    return math.ceil(mean + math.sqrt(2 * RARE * variance) + RARE * jump / 3) if mean else 0


class ClassicSettings(Section):
    jobs: Count = 15
    machines: Count = 15

    @model_validator(mode="after")
    def _fits(self) -> Self:
        _check_table(self.jobs, self.machines + 1, "jobs")
        return self


class Outlook(NamedTuple):
    """The times that the settings imply."""

    gap: float  # between arrivals, on average
    working: float  # what the machines need for all the jobs, on average
    draining: float  # an allowance for the jobs that are in the shop at the end of that, or at the last arrival


class DynamicSettings(Section):
    jobs: Count = 100
    groups: Annotated[Count, Field(le=MAX_MACHINES)] = 5
    machines_per_group: tuple[Count, ...] = Field((2,), min_length=1)  # one number for all, or one for each group
    speeds: tuple[Positive, ...] = Field((1.0,), min_length=1)  # repeated over the machines
    operations: tuple[Count, Count] = (2, 6)  # the fewest and most of a job
    mean_time: Positive = 10.0
    utilisation: Annotated[float, Field(ge=0.01, le=1), Number] = 0.85
    arrival_variability: Variability = 1.0
    time_variability: Variability = 0.5
    due_date_tightness: Positive = 1.5
    due_date_spread: Share = 0.3
    intensity: Rate = 1.0
    breakdown_rate: Rate = 0.002
    breakdown_duration: Positive = 20.0
    early_repair_rate: Share = 0.25
    maintenance_rate: Rate = 0.001
    maintenance_duration: Positive = 15.0
    time_change_rate: Share = 0.1
    time_change_size: Share = 0.5
    route_change_rate: Share = 0.05
    priority_change_rate: Share = 0.05
    due_date_change_rate: Share = 0.1
    due_date_change_size: Share = 0.5
    cancellation_rate: Share = 0.03

    @field_validator("machines_per_group", "speeds", "operations", mode="before")
    @classmethod
    def _one_number_for_all(cls, value: Any, info: Any) -> Any:
        return (value,) * (1 + (info.field_name == "operations")) if np.isscalar(value) else value

    @model_validator(mode="after")
    def _is_a_shop(self) -> Self:
        if len(self.machines_per_group) not in (1, self.groups):
            raise ValueError(f"machines_per_group has {len(self.machines_per_group)} numbers for {self.groups} groups")
        if self.machines > MAX_MACHINES:
            raise ValueError(f"{self.machines:,} machines are past the limit of {MAX_MACHINES:,}")
        if self.machines % len(self.speeds):
            raise ValueError(f"{len(self.speeds)} speeds cannot be repeated evenly over {self.machines} machines")
        if self.operations[0] > self.operations[1]:
            raise ValueError(f"operations is the fewest and then the most of a job, not {list(self.operations)}")
        for kind, name in JOB_EVENTS.items():
            if self.rate(kind) > 1:
                raise ValueError(f"{name} is a share of the jobs, and the intensity takes it to {self.rate(kind):g}")
        if self.availability < LEAST_AVAILABILITY:
            raise ValueError(f"downtime leaves the machines less than {LEAST_AVAILABILITY:.0%} of their time")
        _check_table(self.jobs, self.operations[1] + 1, "jobs")
        _check_table(self.sizes.events, len(Events._fields), "events")
        if (clock := self._span * self.speed.max() / self.mean_time) > MAX_CLOCK:
            raise ValueError(f"an episode would last {clock:,.0f} mean operations, past the limit of {MAX_CLOCK:,}")
        return self

    @property
    def group_sizes(self) -> Int[Array, " groups"]:
        return np.resize(self.machines_per_group, self.groups)

    @property
    def machines(self) -> int:
        return int(self.group_sizes.sum())

    @property
    def speed(self) -> Float[Array, " machines"]:
        return np.resize(self.speeds, self.machines)

    def rate(self, kind: Kind) -> float:
        """The share of jobs with such an event, or the number in the whole plant per unit of time."""
        if kind in JOB_EVENTS:
            return self.intensity * getattr(self, JOB_EVENTS[kind])
        if kind == Kind.REPAIR:
            return self.rate(Kind.BREAKDOWN) * self.early_repair_rate
        each = self.breakdown_rate if kind == Kind.BREAKDOWN else self.maintenance_rate
        return self.intensity * each * self.machines

    @property
    def availability(self) -> float:
        """About the share of its time in which a machine is up."""
        broken = self.rate(Kind.BREAKDOWN) * self.breakdown_duration * (1 - self.early_repair_rate / 2)
        serviced = self.rate(Kind.MAINTENANCE) * self.maintenance_duration
        return math.exp(-broken / self.machines) - serviced / self.machines

    @property
    def _done_if_cancelled(self) -> float:
        """About the share of a cancelled job's work that gets done. The wait, in operations, is Sakasegawa's."""
        scatter, count, load = self.time_variability, self.group_sizes, min(self.utilisation / self.availability, 0.95)
        begun = (1 + (1 + scatter) / (sum(self.operations) / 2 + scatter)) / 2  # at a random moment, in an empty shop
        wait = (self.arrival_variability + scatter) / 2 * load ** (np.sqrt(2 * count + 2) - 1) / (count * (1 - load))
        return begun / (1 + QUEUEING * float(wait.mean()))

    @property
    def outlook(self) -> Outlook:
        operations, scatter, load = sum(self.operations) / 2, self.time_variability, self.utilisation
        done = 1 - self.rate(Kind.CANCELLATION) * (1 - self._done_if_cancelled)
        gap = operations * self.mean_time * done / (load * self.speed.sum())
        longest = self.operations[1] * self.mean_time * math.sqrt(1 + scatter) / self.speed.min()
        queue = gap * load * math.sqrt(self.jobs * (self.arrival_variability + scatter + 1))
        working, draining = self.jobs * gap * load, 2 * (longest + queue)
        return Outlook(float(gap), float(working / self.availability), float(draining / self.availability))

    @property
    def _span(self) -> float:
        gap, working, draining = self.outlook
        return max(self.jobs * gap, working) + draining

    def _in_time(self, *kinds: Kind) -> tuple[float, float, float]:
        """The mean, variance and jump of the number of such machine events. The last arrival's time is random too."""
        rate = sum(map(self.rate, kinds))
        per_gap, together = rate * self.outlook.gap, 1 + (Kind.REPAIR in kinds)
        mean, scatter = rate * self._span, self.arrival_variability * per_gap
        return mean, mean * together + self.jobs * scatter * per_gap, (together + 3 * scatter) * (rate > 0)

    def stoppages(self, kind: Kind) -> int:
        """Room for the breakdowns, or the maintenance."""
        return room_for(*self._in_time(kind))

    @property
    def sizes(self) -> Sizes:
        jobs, (fewest, most), rerouted = self.jobs, self.operations, self.jobs * self.rate(Kind.ROUTE_CHANGE)
        changes = jobs * sum(map(self.rate, JOB_EVENTS))
        mean, variance, jump = self._in_time(Kind.REPAIR, Kind.MAINTENANCE, Kind.BREAKDOWN)
        events = room_for(mean + changes, variance + changes, max(jump, 1))
        mean, variance, jump = self._in_time(Kind.BREAKDOWN)
        mean += (jobs + rerouted) * (fewest + most) / 2
        variance += (jobs + 3 * rerouted) * ((most - fewest + 1) ** 2 - 1) / 12 + rerouted * most**2 / 3
        reroutes = min(room_for(rerouted, rerouted, 1), jobs)
        certain = (jobs + reroutes) * most + self.stoppages(Kind.BREAKDOWN)
        starts = min(room_for(mean, variance, max(jump, most)), certain)
        return Sizes(jobs, most, self.machines, self.groups, int(self.group_sizes.max()), events, reroutes, starts)
