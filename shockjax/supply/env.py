"""The supply environment."""

import numbers
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from shockjax.core.env import Env
from shockjax.core.errors import InputError
from shockjax.core.files import PathLike
from shockjax.core.middleware import Rules
from shockjax.core.types import Key
from shockjax.supply.actions import Quantities, Shares
from shockjax.supply.definition import Task
from shockjax.supply.episodes import episode
from shockjax.supply.events import padded
from shockjax.supply.kernel import SupplyKernel
from shockjax.supply.observations import Compact, Levels
from shockjax.supply.rewards import Cost, ScaledCost
from shockjax.supply.scenario import Scenario, build_scenario
from shockjax.supply.scenario_files import load_scenario, save_scenario

REGIMES = ("prediction_free",)


class SupplyEnv(Env):
    kernel: SupplyKernel
    named_parts: ClassVar[dict[str, dict[str, Any]]] = {
        "action": {"shares": Shares, "quantities": Quantities},
        "observation": {"compact": Compact, "levels": Levels},
        "reward": {"cost": Cost, "scaled": ScaledCost},
        "rules": {"episode": lambda kernel: Rules()},
    }

    def __init__(
        self, task: Task, *, regime: str | None = None, exact: bool = False, backend: str = "jax", **parts: Any
    ) -> None:
        if regime not in (None, *REGIMES):
            raise InputError(f"unknown information regime {regime!r}: choose from {', '.join(REGIMES)}")
        self.task, self.network = task, task.network
        super().__init__(SupplyKernel(task.network, backend, exact), **parts)

    def _install(self, parts: Mapping[str, Any]) -> None:
        super()._install(parts)
        self._exact: SupplyEnv | None = None

    @cached_property
    def _compiled_sample(self) -> Any:
        import jax

        ar, task, draw = self.arithmetic, self.task, jax.jit(self.task.generator.draw)

        def sample(key: Key) -> Scenario:
            events, _, demand, overflow = draw(key)
            return build_scenario(ar, task.atlas, task.settings.effects, events, demand, task.start_stock, overflow)

        return ar.compile(sample)

    def sample(self, key: Key) -> Scenario:
        """Draw a scenario from a JAX key or a seed. The draw needs JAX, whatever the backend."""
        import jax

        scenario = self._compiled_sample(jax.random.key(int(key)) if isinstance(key, numbers.Integral) else key)
        self.check(scenario)
        return scenario

    def adopt(self, scenario: Scenario) -> Scenario:
        """A scenario of this network in this backend and precision. In JAX it takes the shape of drawn ones."""
        self.check(scenario)
        if self.arithmetic.jax:
            scenario = scenario._replace(events=padded(scenario.events, self.task.generator.cascade.size))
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
            self._exact = SupplyEnv(self.task, exact=True, backend=self.arithmetic.backend, **self.choices)
        return self._exact or self

    def save(self, path: PathLike, scenario: Scenario) -> None:
        if np.ndim(scenario.overflow):
            raise InputError("save takes one scenario, not a batch")
        self.check(scenario)
        save_scenario(path, self.task, scenario)
