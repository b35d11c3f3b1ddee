"""Reward factories."""

from shockjax.core.middleware import Info
from shockjax.core.types import Array, Float
from shockjax.supply.kernel import SupplyKernel, World
from shockjax.supply.scenario import Scenario


class Cost:
    """Minus the week's cost in dollars; the last week adds the value of what is left."""

    def __init__(self, kernel: SupplyKernel) -> None:
        self.per_dollar = 1.0

    def __call__(self, scenario: Scenario, before: World, after: World, info: Info) -> Float[Array, ""]:
        return info["net_cost"] * -self.per_dollar


class ScaledCost(Cost):
    """The same, in units of a week in which no market is served and every grid sheds all its fuelled power."""

    def __init__(self, kernel: SupplyKernel) -> None:
        markets, grids = kernel.network.markets, kernel.network.grids
        worst = markets.mean @ markets.penalty + (grids.generation * (1 - grids.unfuelled_share)) @ grids.shed_price
        self.per_dollar = 1 / max(float(worst), 1.0)
