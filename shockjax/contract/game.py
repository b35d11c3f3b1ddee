"""Episodes played week by week from the host, in exact mode and in the contract's terms."""

import marshal
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from shockjax.contract.arrays import ArrayWriter
from shockjax.contract.layout import Layout
from shockjax.contract.lists import Lazy, as_lists
from shockjax.contract.static import public_tables
from shockjax.contract.stepping import Stepper
from shockjax.contract.view import Viewer
from shockjax.core.errors import InputError
from shockjax.core.process import check_not_forked, shared
from shockjax.core.types import Array, Float, Int
from shockjax.scoring.references import baseline
from shockjax.supply.definition import Task
from shockjax.supply.env import SupplyEnv
from shockjax.supply.graph import require
from shockjax.supply.information.regimes import DEFAULT_REGIME, published, regime_named
from shockjax.supply.naive import RULE_PARTS
from shockjax.supply.scenario import Scenario
from shockjax.supply.scenario_files import PRECISE, calm_scenario
from shockjax.supply.shipping import DEFAULT, HOLD, OVERRIDE, Orders


class Game:
    """One task under one information regime.

    Both backends give the same bits. JAX steps several times faster, after some seconds of compiling.
    """

    def __init__(
        self, task: Task, regime: str = "standard", backend: str = "numpy", maxima: Mapping[str, int] | None = None
    ) -> None:
        net, example, pairs = task.network, calm_scenario(task), task.atlas.dyads
        self.task, self.regime, self.layout = task, regime_named(regime), Layout(net, len(pairs), maxima)
        self.native = SupplyEnv(task, regime=self.regime, exact=True, backend="numpy", **RULE_PARTS)
        self.stepper = Stepper(net, example, backend)
        self.viewer = Viewer(task, self.regime, self.layout, self.stepper, example)
        self.writer = ArrayWriter(self.viewer)
        self.example = self.writer.write(self.stepper.start(example)[0], [self.viewer.news(example, DEFAULT_REGIME)], 1)
        self._static = marshal.dumps(public_tables(net, pairs, published(self.regime)))  # the quickest deep copy

    def __reduce__(self) -> tuple[Any, ...]:
        return shared_game, (self.task, self.regime.name, self.stepper.kernel.arithmetic.backend, self.layout.maxima)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Game":
        return self

    def static(self) -> dict[str, Any]:
        return marshal.loads(self._static)

    def config(self, policy_seed: int) -> dict[str, Any]:
        """What `Agent(config)` gets."""
        static = self.static()
        seen = {key: {"shape": list(array.shape), "dtype": array.dtype.name} for key, array in self.example.items()}
        sent = {key: {"shape": list(shape), "dtype": "float64"} for key, shape in self.stepper.orders.shapes.items()}
        sent["release_mode"]["dtype"] = "int64"
        return {
            "static": static,
            "regime": static["regime"],
            "T": self.layout.T,
            "policy_seed": policy_seed,
            "layout": self.layout.tables(),
            "release_modes": {"default": DEFAULT, "override": OVERRIDE, "hold": HOLD},
            "spaces": {"observation": seen, "action": sent},
        }

    def orders(self, action: Any, batch: tuple[int, ...] = ()) -> Orders:
        """An action as orders. Only its form is checked here: the week drops and counts entries that are invalid."""
        if not isinstance(action, Mapping) or action.get("flows") is None:
            raise InputError(f"the action must be a dict with 'flows', not {type(action).__name__} without it")
        parts = []
        for name, shape in self.stepper.orders.shapes.items():
            try:
                part = np.zeros(batch + shape) if action.get(name) is None else np.asarray(action[name])
            except ValueError as error:
                raise InputError(f"{name} is not an array of numbers: {error}") from None
            if part.dtype.kind not in "iuf" or part.shape != batch + shape:
                raise InputError(f"{name} must be numbers of shape {batch + shape}, not {part.dtype}{part.shape}")
            parts.append(part.astype(np.float64))
        return Orders(*parts) if np.count_nonzero(parts[-1]) else Orders(parts[0])

    def start(self, scenario: Scenario) -> "Episode":
        return Episode(self, [scenario], batched=False)

    def start_batch(self, scenarios: Sequence[Scenario]) -> "Episode":
        return Episode(self, scenarios, batched=True)

    @cached_property
    def _naive(self) -> Any:
        return baseline(self.native, "naive")

    def naive_orders(self, scenario: Scenario, report: Float[Array, " report"]) -> Orders:
        """The naive rule knows no more than the regime shows."""
        return self.orders(self._naive(self.native.observation(scenario, self.stepper.world_of(report))))


def shared_game(task: Task, regime: str, backend: str = "numpy", maxima: Mapping[str, int] | None = None) -> Game:
    """A game holds no state, so all who play the same one share it, and it compiles once."""
    rules = task.name, task.network.file_hash, task.digest, *task.shipped.get("queue_quantiles", ())
    return shared(
        (Game, rules, regime_named(regime), backend, repr(maxima)), lambda: Game(task, regime, backend, maxima)
    )


class Episode:
    """One episode, or a batch in step. In a batch, every array and count has a leading axis."""

    def __init__(self, game: Game, scenarios: Sequence[Scenario], batched: bool) -> None:
        if game.stepper.kernel.arithmetic.jax:
            check_not_forked()
        for scenario in scenarios:
            game.native.check(scenario)
        self.game, self.scenarios, self.week = game, [PRECISE.put(scenario) for scenario in scenarios], 1
        reports, conditions = zip(*map(game.stepper.start, self.scenarios), strict=True)
        self.news = [game.viewer.news(scenario, game.regime) for scenario in self.scenarios]
        self.report = np.stack(reports) if batched else reports[0]
        self._conditions = np.stack(conditions, axis=1) if batched else conditions[0]
        self._totals = np.zeros((*self.report.shape[:-1], 3), np.int64)

    @property
    def done(self) -> bool:
        return self.week > self.game.layout.T

    @property
    def cost_cents(self) -> Any:
        return (-self._totals[..., 0]).tolist()

    @property
    def invalid(self) -> Any:
        """The requests dropped so far."""
        return self._totals[..., 2].tolist()

    def observation(self) -> dict[str, Array]:
        return self.game.writer.write(self.report, self.news, self.week)

    def lists(self, member: int = 0) -> Lazy:
        """This week's observation in list form, however much later it is read."""
        report = self.report[member] if self.report.ndim > 1 else self.report
        return Lazy(partial(as_lists, self.game.viewer, report, self.news[member], self.week))

    def worth_cents(self) -> Any:
        """What the goods in hand would fetch if the episode ended now."""
        stepper, reports = self.game.stepper, np.atleast_2d(self.report)
        worth = [stepper.host_kernel.worth(stepper.world_of(report)) for report in reports]
        return np.reshape(worth, self.report.shape[:-1])

    def step(self, orders: Orders | None) -> Int[Array, "*batch 3"]:
        """Play a week, by the naive rule if there are no orders. Gives its reward, salvage and invalid requests."""
        require(not self.done, "the episode is over: start another")
        if orders is None:
            (scenario,) = self.scenarios
            orders = self.game.naive_orders(scenario, self.report)
        self.report, tally = self.game.stepper.step(self.report, self._conditions[self.week - 1], orders)
        self.week, self._totals = self.week + 1, self._totals + tally
        return tally
