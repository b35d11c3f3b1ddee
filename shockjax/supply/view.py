"""What an agent sees of a scenario in its information regime."""

from functools import cached_property

from shockjax.core.trees import take, tree_map
from shockjax.core.types import Array
from shockjax.portable.paths import path_outlook
from shockjax.supply.conditions import Conditions, Outlook
from shockjax.supply.definition import Task
from shockjax.supply.information.coverage import Coverage, Sight
from shockjax.supply.information.forecast import weeks_ahead
from shockjax.supply.information.regimes import Regime
from shockjax.supply.information.signals import in_blackout, warning
from shockjax.supply.kernel import SupplyKernel, World
from shockjax.supply.scenario import Scenario
from shockjax.supply.scenario_files import calm_scenario


class ViewedKernel(SupplyKernel):
    """The kernel as the parts get it. A part that reads only `outlook`, `signals` and the world obeys the regime.

    What the regime hides is shown as it would be without any event.
    """

    def __init__(self, task: Task, regime: Regime, backend: str = "jax", exact: bool = False) -> None:
        super().__init__(task.network, backend, exact)
        self.task, self.regime = task, regime
        if regime.hops is not None:
            self.coverage = Coverage(task.atlas)
            self._batched_sight = self.arithmetic.for_batches(self._sight)
            self._batched_cover = self.arithmetic.for_batches(self._cover)

    @cached_property
    def _calm(self) -> Scenario:
        return calm_scenario(self.task)

    def _coming_week(self, world: World) -> Array:
        return self.arithmetic.xp.minimum(world.week + 1, self.horizon)

    def _sight(self, world: World) -> Sight:
        sight = self.coverage.sight(self.arithmetic, self.holdings(world), self.regime.hops or 0)
        return sight._replace(edges=sight.edges[self.task.atlas.edge])

    def _cover(self, now: Outlook, week: Conditions, sight: Sight) -> Outlook:
        ar, edges, where = self.arithmetic, self.network.edges, self.arithmetic.xp.where
        now = now._replace(
            capacity=where(sight.edges, now.capacity, ar.real(edges.capacity)),
            strait_open=where(sight.straits, now.strait_open, 1),
            war_risk=where(sight.straits, now.war_risk, 0),
        )
        week = week._replace(freight=where(sight.edges, week.freight, ar.real(edges.freight)), war_risk=now.war_risk)
        return now._replace(**path_outlook(ar, self.network.routes, week, now.capacity, now.strait_open))

    def outlook(self, scenario: Scenario, world: World) -> Outlook:
        """The network as the coming week starts."""
        ar, now = self.arithmetic, self.this_week(scenario.outlook, world)
        if self.regime.hops is not None:
            week = self.this_week(scenario.conditions, world)
            return self._batched_cover(*ar.put((now, week)), self._batched_sight(world))
        if self.regime.blackout:
            dark = in_blackout(scenario.information, self.regime, self._coming_week(world))
            calm, now = ar.put((take(self._calm.outlook, 0), now))
            return tree_map(lambda usual, actual: ar.xp.where(dark, usual, actual), calm, now)
        return now

    def signals(self, scenario: Scenario, world: World) -> dict[str, Array]:
        """The forecast for the coming week, and whatever else the regime has. docs/supply.md lists the names."""
        ar, regime, information, week = self.arithmetic, self.regime, scenario.information, self._coming_week(world)
        bulletins, shown = scenario.bulletins, {"forecast": self.this_week(information.forecast, world)}
        if regime.warns:
            news = self.this_week(bulletins.clairvoyant if regime.clairvoyant else bulletins.public, world)
            shown |= {"warning": warning(ar, information, regime, week), **news._asdict()}
        if regime.clairvoyant:
            shown["forecast"] = weeks_ahead(ar, scenario.conditions.demand, week - 1)
            shown["reopens_in"] = self.this_week(bulletins.reopens_in, world)
        if regime.hops is not None:
            shown["edge_seen"], shown["strait_seen"] = self._batched_sight(world)
        if regime.blackout:
            dark = in_blackout(information, regime, week)
            usual = self.this_week(ar.real(self._calm.information.forecast), world)
            shown |= {"forecast": ar.xp.where(dark, usual, shown["forecast"]), "blackout": dark}
        return shown
