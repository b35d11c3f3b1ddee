"""Random shops. A draw is a pure JAX function of a key, in float32 whatever the environment's precision."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.files import PathLike, read_json, validate
from shockjax.core.types import Array, Bool, Float, Int, Key
from shockjax.shop.scenario import Events, Groups, Jobs, Kind, Routes, Scenario, Sizes, routes_of
from shockjax.shop.settings import JOB_EVENTS, ClassicSettings, DynamicSettings
from shockjax.shop.tables import numbers

LONGEST = 99  # Taillard's times run from 1 to this
NO_EVENTS = Events(*(np.zeros(0, np.float32 if name in ("time", "value") else np.int32) for name in Events._fields))


class RandomShops(ABC):
    """A source of scenarios for `ShopEnv`, with validated settings."""

    name: str
    objective: str
    model: Any
    sizes: Sizes

    def __init__(self, **settings: Any) -> None:
        self.settings = validate(self.model, settings, self.name)

    @classmethod
    def open(cls, generator: PathLike | Mapping[str, Any] | None = None, **changes: Any) -> Self:
        """From settings in a mapping or a JSON file, with these changes."""
        content, origin = {} if generator is None else generator, cls.name
        if isinstance(generator, str | os.PathLike):
            content, origin = read_json(generator), str(generator)
        if not isinstance(content, Mapping):
            raise InputError(f"{origin}: the generator's settings are names with values, not {content!r:.60}")
        return cls(**dict(validate(cls.model, {**content, **changes}, origin)))

    @abstractmethod
    def draw(self, key: Key) -> Scenario: ...


class ClassicShops(RandomShops):
    """Taillard's law: each job visits every machine once, in a random order, for a whole time from 1 to 99."""

    name, objective, model = "shop/classic", "makespan", ClassicSettings

    def __init__(self, jobs: int = 15, machines: int = 15) -> None:
        super().__init__(jobs=jobs, machines=machines)
        jobs, machines = self.jobs, self.machines = self.settings.jobs, self.settings.machines
        self.sizes = Sizes(jobs, machines, machines, machines, choices=1, events=0, reroutes=0, starts=jobs * machines)

    def draw(self, key: Key) -> Scenario:
        import jax

        xp, jobs, machines = jax.numpy, self.jobs, self.machines
        order, times = jax.random.bits(key, (2, jobs, machines), np.uint32)
        group, work = xp.argsort(order).astype(np.int32), (times % LONGEST + 1).astype(np.float32)
        group, work = (xp.pad(table, ((0, 0), (0, 1))) for table in (group, work))
        routes = routes_of(xp, group, work, xp.full(jobs, machines, np.int32))
        zeros, ones = xp.zeros(jobs, np.float32), np.ones((machines, 1), np.float32)
        return Scenario(
            groups=Groups(numbers(machines)[:, None], ones, ones),
            machine_exists=np.ones(machines, bool),
            arrival=zeros,
            jobs=Jobs(routes, zeros + work.sum(), zeros, zeros + np.inf),
            events=NO_EVENTS,
            reroutes=Routes(*(table[:0] for table in routes)),
            overflow=np.zeros((), bool),
        )


def _whole(chance: Float[Array, "..."], count: Any) -> Int[Array, "..."]:
    """Uniform from 0 to `count - 1`, or 0 if there is no such number."""
    return (chance * count).astype(np.int32)


def _around_one(chance: Float[Array, "..."], size: float) -> Float[Array, "..."]:
    return 1 + size * (2 * chance - 1)


def _weibull(xp: Any, chance: Float[Array, "..."], variability: float) -> Float[Array, "..."]:
    """With mean 1 and this squared coefficient of variation: constant at 0, and exponential at 1."""
    power = 0.0
    for step in (2.0**-bit for bit in range(-1, 30)):
        power += step * (math.gamma(1 + 2 * (power + step)) / math.gamma(1 + power + step) ** 2 <= 1 + variability)
    return (-xp.log(chance)) ** power / math.gamma(1 + power) if variability else xp.ones_like(chance)


def _clock(gaps: Float[Array, " items"]) -> Float[Array, " items"]:
    import jax

    return jax.lax.cummax(gaps.cumsum())  # a parallel sum may round an entry to below the one before it


class Plans(NamedTuple):
    """The jobs as they arrive, and what a change would make of each."""

    arrival: Float[Array, " jobs"]
    due: Float[Array, " jobs"]
    routes: Routes
    other_routes: Routes  # the same before `turning`
    turning: Int[Array, " jobs"]


class DynamicShops(RandomShops):
    """Jobs that arrive over time at groups of machines, with every type of event. See docs/generator.md."""

    name, objective, model = "shop/dynamic", "tardiness", DynamicSettings
    settings: DynamicSettings

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.sizes, counts = self.settings.sizes, self.settings.group_sizes[:, None]
        choice = numbers(self.sizes.choices)
        machine = (counts.cumsum(axis=0) - counts + np.where(choice < counts, choice, 0)).astype(np.int32)
        speed = self.settings.speed.astype(np.float32)[machine]
        self.groups = Groups(machine, np.ones_like(speed), speed)
        self._capacity = np.where(choice < counts, speed, 0).sum(axis=1)

    def draw(self, key: Key) -> Scenario:
        import jax

        xp, law, sizes = jax.numpy, self.settings, self.sizes
        shapes = [(4, sizes.jobs, sizes.operations + 1), (4, sizes.jobs), (4, len(JOB_EVENTS), sizes.jobs)]
        shapes += [(5, law.stoppages(Kind.MAINTENANCE)), (5, law.stoppages(Kind.BREAKDOWN))]
        ends = np.cumsum(list(map(math.prod, shapes)))
        bits = jax.random.bits(key, (ends[-1],), np.uint32)  # all at once, which is the quickest to compile
        chances = xp.split(((bits >> 9).astype(np.float32) + 0.5) * 2.0**-23, ends[:-1])
        by_place, by_job, by_change, services, failures = map(xp.reshape, chances, shapes)

        plans = self._plans(xp, by_place, by_job)
        rows, rerouted = self._changes(xp, plans, by_change)
        until = xp.maximum(plans.arrival[-1], law.outlook.working) + law.outlook.draining
        overflow = rerouted.sum() > sizes.reroutes
        for kind, chance in ((Kind.MAINTENANCE, services), (Kind.BREAKDOWN, failures)):
            if chance.size:
                rows |= self._stoppages(xp, kind, chance, until)
                overflow = overflow | (rows[kind][0][-1] < np.inf)
        events = self._table(xp, rows) if sizes.events else NO_EVENTS
        reroutes = self._reroutes(xp, plans, rerouted)
        starts = plans.routes.length.sum() + reroutes.length.sum() + (events.kind == Kind.BREAKDOWN.value).sum()
        zeros = xp.zeros(sizes.jobs, np.float32)
        return Scenario(
            groups=self.groups,
            machine_exists=np.ones(sizes.machines, bool),
            arrival=plans.arrival,
            jobs=Jobs(plans.routes, plans.due, zeros, zeros + np.inf),
            events=events,
            reroutes=reroutes,
            overflow=overflow | (events.time[-1:] < np.inf).any() | (starts > sizes.starts),
        )

    def _plans(self, xp: Any, by_place: Float[Array, "4 jobs places"], by_job: Float[Array, "4 jobs"]) -> Plans:
        """A route moves on to any other group. Times grow with a group's capacity, so all groups have one load."""
        law, groups, places = self.settings, self.sizes.groups, numbers(self.sizes.operations + 1)
        (fewest, most), (pause, size, urgency, turn) = law.operations, by_job
        length = fewest + _whole(size, most - fewest + 1)
        turning = xp.minimum(1 + _whole(turn, length - 1), length - 1)
        own, other = by_place[:2], xp.where(places < turning[:, None], by_place[:2], by_place[2:])
        move, time = xp.stack([own, other], axis=1)
        group = xp.where(places == 0, _whole(move, groups), 1 + _whole(move, groups - 1)).cumsum(axis=-1) % groups
        usual = xp.asarray(law.mean_time * self._capacity / self._capacity.mean(), np.float32)[group]
        both = routes_of(xp, group, usual * _weibull(xp, time, law.time_variability), xp.stack([length, length]))
        routes, other_routes = (Routes(*(table[version] for table in both)) for version in range(2))

        gaps = law.outlook.gap * _weibull(xp, pause, law.arrival_variability)
        arrival = _clock(xp.where(numbers(len(gaps)) > 0, gaps, 0))
        unhindered = (routes.work * xp.asarray(law.group_sizes / self._capacity, np.float32)[routes.group]).sum(axis=1)
        due = arrival + law.due_date_tightness * unhindered * _around_one(urgency, law.due_date_spread)
        return Plans(arrival, due, routes, other_routes, turning)

    def _changes(
        self, xp: Any, plans: Plans, chances: Float[Array, "4 kinds jobs"]
    ) -> tuple[dict[Kind, tuple], Bool[Array, " jobs"]]:
        """Each job's events, and whether it is rerouted.

        An event comes before any schedule could begin the operation that it changes, or complete the job. So it takes
        effect under every policy, and a new route never outgrows its row.
        """
        law, length, places = self.settings, plans.routes.length, numbers(self.sizes.operations + 1)
        lot, moment, size, place = (dict(zip(JOB_EVENTS, table, strict=True)) for table in chances)
        struck = {kind: lot[kind] < law.rate(kind) for kind in JOB_EVENTS}
        rerouted, fastest = struck[Kind.ROUTE_CHANGE], xp.asarray(self.groups.speed.max(axis=1))
        retimed = xp.minimum(1 + _whole(place[Kind.TIME_CHANGE], length - 1), length - 1)
        factor = _around_one(size[Kind.TIME_CHANGE], law.time_change_size)
        own, other = (routes.work / fastest[routes.group] for routes in (plans.routes, plans.other_routes))
        quickest = xp.where(rerouted[:, None], xp.minimum(own, other), own)
        at_retimed = places == retimed[:, None]
        quickest *= xp.where(at_retimed & struck[Kind.TIME_CHANGE][:, None], xp.minimum(factor, 1)[:, None], 1)

        step: dict[Kind, Array] = {Kind.TIME_CHANGE: retimed, Kind.ROUTE_CHANGE: plans.turning}
        rounding = 1 - (len(places) + 16) * 2.0**-23  # more than a float32 clock can lose on the way there
        time: dict[Kind, Array] = {}
        for kind in JOB_EVENTS:
            head = xp.where(places < xp.expand_dims(step.get(kind, length), 1), quickest, 0).sum(axis=1)
            time[kind] = xp.maximum((plans.arrival + moment[kind] * head) * rounding, plans.arrival)

        replaced = rerouted & (time[Kind.ROUTE_CHANGE] < time[Kind.TIME_CHANGE])
        work = xp.where(replaced[:, None], plans.other_routes.work, plans.routes.work)
        left = (plans.due - time[Kind.DUE_DATE]) * _around_one(size[Kind.DUE_DATE], law.due_date_change_size)
        details = {
            Kind.TIME_CHANGE: (xp.where(at_retimed, work, 0).sum(axis=1) * factor, retimed, 0),
            Kind.ROUTE_CHANGE: (0, plans.turning, rerouted.cumsum().clip(1, max(self.sizes.reroutes, 1)) - 1),
            Kind.PRIORITY_CHANGE: (2 * _whole(size[Kind.PRIORITY_CHANGE], 2) - 1, 0, 0),
            Kind.DUE_DATE: (time[Kind.DUE_DATE] + left, 0, 0),
            Kind.CANCELLATION: (0, 0, 0),
        }
        return {
            kind: (xp.where(struck[kind], time[kind], np.inf), kind.value, numbers(len(length)), *details[kind])
            for kind in JOB_EVENTS
            if law.rate(kind)
        }, rerouted

    def _stoppages(self, xp: Any, kind: Kind, chances: Float[Array, "5 rows"], until: Array) -> dict[Kind, tuple]:
        """A Poisson process of breakdowns, with their early repairs, or of maintenance."""
        law, (pause, which, size, lot, moment) = self.settings, chances
        time, machine = _clock(-xp.log(pause) / law.rate(kind)), _whole(which, self.sizes.machines)
        time = xp.where(time < until, time, np.inf)
        if kind == Kind.MAINTENANCE:
            return {kind: (time, kind.value, machine, law.maintenance_duration, 0, 0)}
        duration = -xp.log(size) * law.breakdown_duration
        repair = xp.where(lot < law.early_repair_rate, time + moment * duration, np.inf)
        return {
            kind: (time, kind.value, machine, duration, 0, 0),
            Kind.REPAIR: (repair, Kind.REPAIR.value, machine, 0, 0, 0),
        }

    def _table(self, xp: Any, rows: dict[Kind, tuple]) -> Events:
        """The events that happen, in order. If the last row is one of them, there are too many."""
        count = self.sizes.events + 1
        parts = [*(rows[kind] for kind in sorted(rows)), (np.full(count, np.inf, np.float32), 0, 0, 0, 0, 0)]
        columns = [
            xp.concatenate([xp.full(len(part[0]), part[place], like.dtype) for part in parts])
            for place, like in enumerate(NO_EVENTS)
        ]
        happening = xp.nonzero(columns[0] < np.inf, size=count, fill_value=len(columns[0]) - 1)[0]
        order = happening[xp.argsort(columns[0][happening], stable=True)]
        return Events(*(column[order] for column in columns))

    def _reroutes(self, xp: Any, plans: Plans, rerouted: Bool[Array, " jobs"]) -> Routes:
        """The new ends of the rerouted jobs, which keep their number of operations."""
        rows, last = self.sizes.reroutes, self.sizes.operations
        job = xp.nonzero(rerouted, size=rows, fill_value=0)[0]
        turning, (group, work, _, length) = plans.turning[job], plans.other_routes
        taken = job[:, None], xp.minimum(turning[:, None] + numbers(last + 1), last)
        length = xp.where(numbers(rows) < rerouted.sum(), length[job] - turning, 0)
        return routes_of(xp, group[taken], work[taken], length)


GENERATORS: dict[str, type[RandomShops]] = {shops.name: shops for shops in (ClassicShops, DynamicShops)}
