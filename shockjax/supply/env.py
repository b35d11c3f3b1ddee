"""The supply environment."""

import numbers
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from shockjax.core.env import Env
from shockjax.core.errors import InputError
from shockjax.core.files import PathLike
from shockjax.core.middleware import Rules, State
from shockjax.core.types import Array, Bool, Key
from shockjax.supply.actions import Pulses, Quantities, Shares
from shockjax.supply.definition import Task, not_a_network
from shockjax.supply.episodes import drawn_scenario, episode
from shockjax.supply.information.regimes import DEFAULT_REGIME, Regime, regime_named
from shockjax.supply.information.signals import check_information
from shockjax.supply.kernel import World
from shockjax.supply.observations import Compact, Graph, Levels
from shockjax.supply.rewards import Cost, ScaledCost
from shockjax.supply.scenario import Scenario
from shockjax.supply.scenario_files import load_scenario, save_scenario
from shockjax.supply.view import ViewedKernel


class SupplyEnv(Env):
    kernel: ViewedKernel
    named_parts: ClassVar[dict[str, dict[str, Any]]] = {
        "action": {"shares": Shares, "quantities": Quantities, "pulses": Pulses},
        "observation": {"compact": Compact, "levels": Levels, "graph": Graph},
        "reward": {"cost": Cost, "scaled": ScaledCost},
        "rules": {"episode": lambda kernel: Rules()},
    }

    def __init__(
        self, task: Task, *, regime: str | Regime | None = None, exact: bool = False, backend: str = "jax", **parts: Any
    ) -> None:
        self.task, self.network = task, task.network
        self.regime = regime_named(DEFAULT_REGIME if regime is None else regime)
        super().__init__(ViewedKernel(task, self.regime, backend, exact), **parts)

    def __reduce__(self) -> tuple[Any, ...]:
        options: dict[str, Any] = {
            "regime": self.regime,
            "exact": self.arithmetic.exact,
            "backend": self.arithmetic.backend,
        }
        return partial(type(self), **options, **self.choices), (self.task,)

    def _install(self, parts: Mapping[str, Any]) -> None:
        super()._install(parts)
        self._exact: SupplyEnv | None = None

    def _halted(self, world: World, over: Bool[Array, ""]) -> World:
        return world._replace(week=self.arithmetic.xp.where(over, self.horizon, world.week))

    def _kept(self, over: Bool[Array, ""], old: State, new: State) -> State:
        """The book's history has no row for a week past the horizon, so a halted world keeps it without a copy."""

        def with_history(state: State, history: Array) -> State:
            return state._replace(world=state.world._replace(book=state.world.book._replace(history=history)))

        kept = super()._kept(over, with_history(old, None), with_history(new, None))
        return with_history(kept, new.world.book.history)

    @cached_property
    def _compiled_sample(self) -> Any:
        import jax

        from shockjax.core.batching import in_turn_on_cpu

        ar, task, draw = self.arithmetic, self.task, jax.jit(self.task.generator.draw)

        def sample(key: Key) -> Scenario:
            return drawn_scenario(ar, task, draw(key))

        return ar.compile(in_turn_on_cpu(sample) if ar.jax else sample)

    def sample(self, key: Key) -> Scenario:
        """Draw a scenario from a JAX key or a seed. The draw needs JAX, whatever the backend."""
        import jax

        scenario = self._compiled_sample(jax.random.key(int(key)) if isinstance(key, numbers.Integral) else key)
        self.check(scenario)
        return scenario

    def check(self, scenarios: Scenario) -> None:
        """Raise too if a scenario is another network's, or lacks what the regime shows."""
        super().check(scenarios)
        if not self.arithmetic.is_traced(scenarios.network) and np.any(
            np.asarray(scenarios.network) != self.network.mark
        ):
            raise InputError(f"this scenario belongs to another network than {self.task.name} as it is now")
        check_information(self.arithmetic, self.task.atlas, scenarios.information, self.regime)

    def adopt(self, scenario: Scenario) -> Scenario:
        """A scenario of this network in this backend and precision. In JAX it takes the shape of drawn ones."""
        self.check(scenario)
        if self.arithmetic.jax:
            scenario = scenario.padded(self.task.generator.cascade.size, self.task.generator.decoys.size)
        return self.arithmetic.put(scenario)

    def load(self, path: PathLike) -> Scenario:
        """Read a scenario that `save` wrote, or one of shockbench-flow's `.npz` files."""
        return self.adopt(load_scenario(path, self.task))

    def episode(self, number: int, root: int = 0, source: str | None = None) -> Scenario:
        """A numbered scenario. On root 0, numbers below 2^31 are the benchmark's own."""
        return self.adopt(episode(self.task, number, root, source))

    def exactly(self) -> "SupplyEnv":
        """This environment in exact mode."""
        if not (self.arithmetic.exact or self._exact):
            self._exact = self._like(self.regime, exact=True)
        return self._exact or self

    def with_regime(self, regime: str | Regime) -> "SupplyEnv":
        """This environment in another information regime. It plays the same scenarios."""
        return self if regime_named(regime) == self.regime else self._like(regime, self.arithmetic.exact)

    def _like(self, regime: str | Regime, exact: bool) -> "SupplyEnv":
        return SupplyEnv(self.task, regime=regime, exact=exact, backend=self.arithmetic.backend, **self.choices)

    def save(self, path: PathLike, scenario: Scenario) -> None:
        if np.ndim(scenario.overflow):
            raise InputError("save takes one scenario, not a batch")
        self.check(scenario)
        save_scenario(path, self.task, scenario)


def supply_only(env: Any) -> SupplyEnv:
    """The environment, for what only networks have: scores, baselines and the Agent contract."""
    if isinstance(env, SupplyEnv):
        return env
    if isinstance(env, Env):
        raise not_a_network(getattr(env, "name", "this"))
    raise InputError(f"this needs an environment that shockjax.make built, not {env!r:.80}")
