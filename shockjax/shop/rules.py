"""Time and termination, with JobShopLab's offers and jokers."""

import math
from dataclasses import dataclass

from shockjax.core.errors import InputError
from shockjax.core.middleware import Info, Rules
from shockjax.core.types import Array, Bool
from shockjax.shop.kernel import Order, ShopKernel
from shockjax.shop.scenario import Scenario
from shockjax.shop.tables import greatest, numbers, total
from shockjax.shop.world import Turn, World


@dataclass(frozen=True, kw_only=True)
class EventBased(Rules):
    """The clock jumps to the next moment at which an operation is ready. Declining the last offer is a wait.

    With `truncation_active`, an illegal action costs a joker, and so does a wait when nothing was started since the
    last one. The episode is truncated when it needs a joker and has none. It is also truncated once the clock passes
    `max_time_fct` times the sum of the last arrival and the times of all operations.
    """

    max_steps: int | None = None
    truncation_active: bool = False
    truncation_joker: int = 5
    max_time_fct: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.truncation_joker < 2**31:
            raise InputError(f"truncation_joker must be at least 0 and below 2^31, not {self.truncation_joker}")
        if self.max_time_fct is not None and not self.max_time_fct > 0:
            raise InputError(f"max_time_fct must be above 0, not {self.max_time_fct}")

    @property
    def tick(self) -> float | None:
        return None

    def start(self, kernel: ShopKernel, scenario: Scenario) -> World:  # type: ignore[override]
        return kernel.start(scenario, self.tick)

    def advance(self, kernel: ShopKernel, scenario: Scenario, world: World, orders: Order) -> tuple[World, Info]:  # type: ignore[override]
        xp, turn, waits, declines = kernel.arithmetic.xp, world.turn, orders.wait, orders.decline
        if declines is not False:
            ready = kernel.view(scenario, world).ready
            declines = declines & (orders.job >= 0)
            waits = waits | (declines & ~(ready & (numbers(len(ready)) > orders.job)).any())
        world, info = kernel.advance(scenario, world, orders._replace(wait=waits), self.tick)
        started, passed = info["job"] >= 0, xp.logical_or(waits, declines) & ~info["illegal"]
        fault = (info["illegal"] | (waits & ~turn.accepted)) & self.truncation_active
        turn = Turn(
            begun=turn.begun | ~info["illegal"],
            first_offer=xp.where(started | waits, 0, xp.where(passed, orders.job + 1, turn.first_offer)),
            declines=xp.where(started, 0, turn.declines + passed),
            accepted=(turn.accepted | started) & xp.logical_not(waits),
            jokers_used=turn.jokers_used + fault,
        )
        return world._replace(turn=turn), info

    def forfeited(self, kernel: ShopKernel, scenario: Scenario, world: World) -> Bool[Array, ""]:  # type: ignore[override]
        ar, out_of_jokers = kernel.arithmetic, world.turn.jokers_used > self.truncation_joker
        if self.max_time_fct is None:
            return out_of_jokers
        last_arrival = greatest(ar, scenario.arrival, scenario.arrival < math.inf)
        serial_time = last_arrival + total(ar, scenario.jobs.routes.work_left[:, 0])
        return out_of_jokers | (world.now > self.max_time_fct * serial_time)


@dataclass(frozen=True)
class FixedIncrement(EventBased):
    """The clock stops only at multiples of `increment`, and a wait lasts one increment. Events keep their own times."""

    increment: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.increment < math.inf:
            raise InputError(f"the increment must be above 0, not {self.increment}")

    @property
    def tick(self) -> float:
        return self.increment
