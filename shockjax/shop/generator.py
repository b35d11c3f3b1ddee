"""Random shops. A draw is a pure JAX function of a key."""

import numbers
from dataclasses import dataclass

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.types import Key
from shockjax.shop.instance import MAX_PLACES
from shockjax.shop.scenario import Events, Groups, Jobs, Scenario, Sizes, routes_of

LONGEST = 99  # Taillard's times run from 1 to this


@dataclass(frozen=True)
class ClassicShops:
    """Taillard's law: each job visits every machine once, in a random order, for a whole time from 1 to 99."""

    jobs: int = 15
    machines: int = 15
    objective = "makespan"

    def __post_init__(self) -> None:
        for name, count in (("jobs", self.jobs), ("machines", self.machines)):
            if isinstance(count, bool) or not isinstance(count, numbers.Integral) or count < 1:
                raise InputError(f"{name} must be a whole number of at least 1, not {count!r}")
        if self.jobs * (self.machines + 1) > MAX_PLACES:
            raise InputError(
                f"{self.jobs} jobs on {self.machines} machines are past the limit of {MAX_PLACES:,} places"
            )

    @property
    def name(self) -> str:
        return "classic"

    @property
    def sizes(self) -> Sizes:
        return Sizes(self.jobs, self.machines, self.machines, self.machines, 1, 0, 0, self.jobs * self.machines)

    def draw(self, key: Key) -> Scenario:
        import jax
        import jax.numpy as jnp

        jobs, machines = self.jobs, self.machines
        order, times = jax.random.bits(key, (2, jobs, machines), np.uint32)
        group, work = (
            jnp.pad(table, ((0, 0), (0, 1)))
            for table in (jnp.argsort(order).astype(np.int32), (times % LONGEST + 1).astype(np.float32))
        )
        routes = routes_of(jnp, group, work, jnp.full(jobs, machines, np.int32))
        zeros, ones = np.zeros(jobs, np.float32), np.ones((machines, 1), np.float32)
        no_time, no_number = np.zeros(0, np.float32), np.zeros(0, np.int32)
        return Scenario(
            groups=Groups(np.arange(machines, dtype=np.int32)[:, None], ones, ones),
            machine_exists=np.ones(machines, bool),
            arrival=zeros,
            jobs=Jobs(routes, zeros + routes.work_left[:, 0].sum(), zeros, zeros + np.inf),
            events=Events(no_time, no_number, no_number, no_time, no_number, no_number),
            reroutes=type(routes)(*(table[:0] for table in routes)),
            overflow=np.zeros((), bool),
        )
