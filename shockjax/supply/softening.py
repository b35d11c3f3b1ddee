"""Rules for training by gradients."""

from dataclasses import dataclass

from shockjax.core.middleware import Info, Rules
from shockjax.core.types import Array, Float
from shockjax.supply.kernel import SupplyKernel, World
from shockjax.supply.scenario import Scenario
from shockjax.supply.shipping import Orders


@dataclass(frozen=True, eq=False, kw_only=True)
class Softened(Rules):
    """Fabs slow down gradually as their grid's fuel runs short. Exact mode refuses these rules.

    A `softness` of 0 gives the true rules, and at 1 fabs stop only when a fuel is all gone. It may be traced.
    """

    softness: Float[Array, ""] | float

    __eq__, __hash__ = object.__eq__, object.__hash__

    def advance(self, kernel: SupplyKernel, scenario: Scenario, world: World, orders: Orders) -> tuple[World, Info]:  # type: ignore[override]
        return kernel.advance(scenario, world, orders, kernel.arithmetic.real(self.softness))
