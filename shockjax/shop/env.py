"""The job-shop environment."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar, Protocol

import numpy as np

from shockjax.core.env import Env
from shockjax.core.errors import InputError
from shockjax.core.files import PathLike
from shockjax.core.middleware import Rules, State
from shockjax.core.trees import stack, take, tree_map
from shockjax.core.types import Array, Bool, Key
from shockjax.shop.actions import AcceptOrDecline, Choice, JobAndMachineChoice, JobChoice
from shockjax.shop.instance import Instance
from shockjax.shop.kernel import ShopKernel
from shockjax.shop.naming import instance_of
from shockjax.shop.observations import Durations, JobShopLabObservation, WithMask
from shockjax.shop.reading import is_scenario_file, read_instance
from shockjax.shop.rewards import JobShopLabReward, Makespan, Tardiness
from shockjax.shop.rules import EventBased, FixedIncrement
from shockjax.shop.scenario import Scenario, Sizes, check_fit, padded, sizes_of
from shockjax.shop.scenario_files import load_scenario, save_scenario
from shockjax.shop.schedule import Schedule, schedule_of
from shockjax.shop.world import World

WHOLE_IN_FLOAT32 = 2**24


class Source(Protocol):
    """Where an environment's scenarios come from."""

    name: str
    sizes: Sizes
    objective: str  # the name of the default reward

    def draw(self, key: Key) -> Scenario:
        """A scenario of these sizes, as a pure JAX function."""
        ...


class Instances:
    """Given shops, padded to one size. A draw picks one at random."""

    def __init__(self, instances: Sequence[Instance]) -> None:
        if not instances:
            raise InputError("an environment needs at least one shop")
        self.instances, self.name = list(instances), ", ".join(instance.name for instance in instances)
        self.sizes = Sizes.covering(*(sizes_of(instance.scenario) for instance in instances))
        self.scenarios = stack([padded(instance.scenario, self.sizes) for instance in instances])
        self.objective = "makespan"

    def draw(self, key: Key) -> Scenario:
        import jax

        pick = jax.random.randint(key, (), 0, len(self.instances), np.int32)
        return tree_map(lambda rows: jax.numpy.asarray(rows)[pick], self.scenarios)


class ShopEnv(Env):
    kernel: ShopKernel
    ends_early = True
    named_parts: ClassVar[dict[str, dict[str, Any]]] = {
        "action": {"job": JobChoice, "job_and_machine": JobAndMachineChoice, "binary": AcceptOrDecline},
        "observation": {"durations": Durations, "jobshoplab": JobShopLabObservation},
        "reward": {"makespan": Makespan, "tardiness": Tardiness, "jobshoplab": JobShopLabReward},
        "rules": {"event_based": EventBased, "fixed_increment": FixedIncrement},
    }

    def __init__(
        self,
        source: Source | Instance | Sequence[Instance],
        *,
        lookahead: float = 0.0,
        record: bool = False,
        exact: bool = False,
        backend: str = "jax",
        **parts: Any,
    ) -> None:
        source = [source] if isinstance(source, Instance) else source
        self.source: Source = Instances(source) if isinstance(source, Sequence) else source
        self.name, self.sizes = self.source.name, self.source.sizes
        self.options: dict[str, Any] = {"lookahead": lookahead, "record": record, "exact": exact, "backend": backend}
        parts["reward"] = parts.get("reward") or self.source.objective
        super().__init__(ShopKernel(self.sizes, **self.options), **parts)
        if isinstance(self.source, Instances):
            self._check_precision(self.source.scenarios)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self.options, **self.choices), (self.source,)

    def _install(self, parts: Mapping[str, Any]) -> None:
        super()._install(parts)
        if type(self.rules) is Rules:
            self.rules = EventBased(max_steps=self.rules.max_steps)
        if not isinstance(self.rules, EventBased):  # only these keep the turn, which offers and rewards read
            raise InputError(f"a shop's rules are EventBased, FixedIncrement or a subclass, not {self.rules!r:.80}")
        shown = self.observation.shown if isinstance(self.observation, WithMask) else self.observation
        self.observation = WithMask(shown, self.action) if hasattr(self.action, "mask") else shown
        steps_per_start = getattr(self.action, "steps_per_start", Choice.steps_per_start)
        self.horizon = self.rules.max_steps or int(self.sizes.starts * steps_per_start)

    def _halted(self, world: World, over: Bool[Array, ""]) -> World:
        return world._replace(halted=over)

    def _kept(self, over: Bool[Array, ""], old: State, new: State) -> State:
        """Under our own rules a halted world keeps its vectors and tables, so those can be updated in place."""
        ar, stands_still = self.arithmetic, type(self.rules).advance is EventBased.advance
        if not ar.jax:
            return old if over else tree_map(lambda was, now: np.asarray(now, was.dtype), old, new)
        return tree_map(lambda was, now: now if was.ndim and stands_still else ar.xp.where(over, was, now), old, new)

    def with_options(self, **options: Any) -> "ShopEnv":
        """This environment with another `lookahead`, `record`, `exact` or `backend`. Parts that were passed as objects
        keep their old kernel, so pass them as names or classes."""
        return type(self)(self.source, **self.options | options, **self.choices)

    @cached_property
    def _compiled_draw(self) -> Any:
        import jax

        return jax.jit(self.source.draw)

    def sample(self, key: Key) -> Scenario:
        """Draw a scenario from a JAX key or a seed. Unless there is only one, the draw needs JAX on any backend."""
        source, ar = self.source, self.arithmetic
        if isinstance(source, Instances) and len(source.instances) == 1:
            return ar.put(take(source.scenarios, 0))
        import jax

        is_typed = jax.dtypes.issubdtype(getattr(key, "dtype", int), jax.dtypes.prng_key)
        if np.shape(key) not in ([()] if is_typed else [(), (2,)]):
            raise InputError("sample takes one key or seed: use jax.vmap(env.sample) for a batch")
        with jax.enable_x64(ar.exact) if not ar.jax else ar.precision(key):
            scenario = self._compiled_draw(key if is_typed or np.ndim(key) else jax.random.key(key))
        self.check(scenario)
        return ar.put(scenario)

    def check(self, scenarios: Scenario) -> None:
        """Raise too if a scenario has other numbers of jobs or machines than the spaces."""
        super().check(scenarios)
        found = (scenarios.arrival.shape[-1], scenarios.machine_exists.shape[-1])
        if found != (self.sizes.jobs, self.sizes.machines):
            raise InputError(
                f"this scenario has room for {found[0]} jobs and {found[1]} machines, and the environment for"
                f" {self.sizes.jobs} and {self.sizes.machines}: pass it through env.adopt"
            )

    def _check_precision(self, scenario: Scenario) -> None:
        times = np.concatenate([np.ravel(scenario.arrival), np.ravel(scenario.events.time)])
        latest = times[np.isfinite(times)].max(initial=0) + np.sum(scenario.jobs.routes.work, axis=(-2, -1)).max()
        if not self.arithmetic.exact and latest > WHOLE_IN_FLOAT32:
            raise InputError(f"this shop's clock may reach {latest:.3g}, too late for float32: pass exact=True")

    def adopt(self, shop: Scenario | Instance) -> Scenario:
        """One shop at this environment's sizes, backend and precision. One that does not fit is refused."""
        scenario = shop.scenario if isinstance(shop, Instance) else tree_map(np.asarray, shop)
        check_fit(sizes_of(scenario), self.sizes)
        self._check_precision(scenario)
        return self.arithmetic.put(padded(scenario, self.sizes))

    def load(self, name: PathLike) -> Scenario:
        """Adopt a scenario that `save` wrote, or any shop that `read_instance` opens."""
        if not (isinstance(name, str | os.PathLike) and is_scenario_file(name)):
            return self.adopt(read_instance(name))
        scenario = load_scenario(name)
        fits = self.sizes.covering(sizes_of(scenario)) == self.sizes
        return self.adopt(scenario if fits else instance_of(scenario, str(name)))  # it may fit without its padding

    def save(self, path: PathLike, scenario: Scenario) -> None:
        if np.ndim(scenario.overflow):
            raise InputError("save takes one scenario, not a batch")
        self.check(scenario)
        save_scenario(path, self.name, scenario)

    def schedule(self, scenario: Scenario, state: State) -> Schedule:
        """The work and downtime of one episode so far."""
        if state.world.record is None:
            raise InputError("this state keeps no schedule: make the environment with record=True")
        if np.ndim(state.steps):
            raise InputError("schedule takes one episode, not a batch")
        return schedule_of(*tree_map(np.asarray, (scenario, state.world)))
