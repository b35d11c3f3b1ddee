"""Action translators. One that has a `mask` gets it into the observation, as `action_mask`."""

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.spaces import Discrete
from shockjax.core.types import Array, Bool, Int
from shockjax.shop.kernel import MOST_STEPS_PER_START, Order, ShopKernel
from shockjax.shop.scenario import Scenario
from shockjax.shop.tables import at
from shockjax.shop.view import View
from shockjax.shop.world import World


class Choice:
    """One of `count` actions. `steps_per_start` sets the step limit."""

    steps_per_start: float = 3

    def __init__(self, kernel: ShopKernel, count: int) -> None:
        self.kernel, self.xp, self.count = kernel, kernel.arithmetic.xp, count
        self.space = Discrete(count)

    def number(self, action: Array) -> Int[Array, ""]:
        """The action, or -1 if it is none of them."""
        action = self.xp.asarray(action)
        if action.shape:
            raise InputError(f"an action is one whole number, not of shape {action.shape}: use jax.vmap for a batch")
        if action.dtype.kind not in "biuf":
            raise InputError(f"an action is one whole number, not {action.item()!r:.80}")
        inside = (action >= 0) & (action < self.count)
        if action.dtype.kind == "f":
            inside = inside & (action == self.xp.floor(action))
        return self.xp.where(inside, self.xp.where(inside, action, 0).astype(np.int32), -1)

    def with_wait(self, view: View, starts: Bool[Array, " starts"]) -> Bool[Array, " starts+1"]:
        """A mask whose last entry is the wait. A final state allows that too, so no mask is all false."""
        return self.xp.concatenate([starts, (view.busy | ~view.ready.any())[None]])


class JobChoice(Choice):
    """A ready job, which takes the first idle machine of its group; the last action waits."""

    def __init__(self, kernel: ShopKernel) -> None:
        super().__init__(kernel, kernel.sizes.jobs + 1)

    def mask(self, scenario: Scenario, world: World) -> Bool[Array, " actions"]:
        view = self.kernel.view(scenario, world)
        return self.with_wait(view, view.ready)

    def __call__(self, scenario: Scenario, world: World, action: Int[Array, ""]) -> Order:
        action = self.number(action)
        return Order(action, wait=(action == self.count - 1) & self.kernel.view(scenario, world).busy)


class JobAndMachineChoice(Choice):
    """`job * machines + machine`, for a ready job and an idle machine that can do it; the last action waits."""

    def __init__(self, kernel: ShopKernel) -> None:
        super().__init__(kernel, kernel.sizes.jobs * kernel.sizes.machines + 1)

    def mask(self, scenario: Scenario, world: World) -> Bool[Array, " actions"]:
        view = self.kernel.view(scenario, world)
        pairs = view.can_use & view.ready[:, None] & view.idle
        return self.with_wait(view, pairs.reshape(-1))

    def __call__(self, scenario: Scenario, world: World, action: Int[Array, ""]) -> Order:
        view, action = self.kernel.view(scenario, world), self.number(action)
        job, machine = self.xp.divmod(action, self.kernel.sizes.machines)
        idle = at(self.kernel.arithmetic, view.idle, machine)
        return Order(self.xp.where(idle, job, -1), machine, wait=(action == self.count - 1) & view.busy)


class AcceptOrDecline(Choice):
    """JobShopLab's: 1 starts the job on offer, and 0 declines it."""

    def __init__(self, kernel: ShopKernel) -> None:
        super().__init__(kernel, 2)
        self.steps_per_start = min(kernel.sizes.jobs + 8, MOST_STEPS_PER_START)

    def __call__(self, scenario: Scenario, world: World, action: Int[Array, ""]) -> Order:
        action = self.number(action)
        return Order(self.xp.where(action < 0, -1, self.kernel.view(scenario, world).offer), decline=action == 0)
