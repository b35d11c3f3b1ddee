"""Decisions one machine at a time, after Giffler and Thompson (1960).

The ready operation that would end first names a machine. Its conflict is the set of jobs that could start on that
machine before then. The agent picks one: a ready job starts, and for any other the machine is held idle.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shockjax.core.middleware import Info
from shockjax.core.types import Array, Bool, Float, Int
from shockjax.shop.actions import Choice
from shockjax.shop.kernel import Order, ShopKernel
from shockjax.shop.rules import EventBased
from shockjax.shop.scenario import Scenario
from shockjax.shop.tables import at, first, least
from shockjax.shop.view import View
from shockjax.shop.world import World

STARTS_PER_HOLD = 4  # the allowance of holds, which bounds an episode's length


class Conflict(NamedTuple):
    machine: Int[Array, ""]
    members: Bool[Array, " jobs"]
    duration: Float[Array, " jobs"]  # of each job's next operation, on the machine that it would take
    held_until: Float[Array, " jobs"]  # a job opens no conflict before then
    holds_left: Int[Array, ""]


def _quickest(kernel: ShopKernel, view: View) -> tuple[Int[Array, " jobs"], Float[Array, " jobs"]]:
    """Of the machines that could start each job's next operation first, the quickest, and its time."""
    ar, xp, choices = kernel.arithmetic, kernel.arithmetic.xp, view.choices
    machines, times = choices.machine, choices.time_for(ar, view.work[:, None])
    if machines.shape[1] == 1:
        return machines[:, 0], times[:, 0]
    times = xp.where(at(ar, view.machine_free_at, machines) <= view.ready_at[:, None], times, np.inf)
    duration = times.min(axis=1)
    machine = least(ar, machines, times == duration[:, None], len(view.machine_exists))
    return machine, xp.where(view.pending, duration, 0)


@dataclass(frozen=True)
class OneConflict(EventBased):
    """Time runs to the next conflict, which is kept in `world.turn.notes`. Any job outside it is an illegal action."""

    def _with_conflict(
        self, kernel: ShopKernel, scenario: Scenario, world: World, held_until: Array, holds_left: Array
    ) -> World:
        ar, xp, view = kernel.arithmetic, kernel.arithmetic.xp, kernel.view(scenario, world)
        machines, duration = _quickest(kernel, view)
        unheld = view.ready & (held_until <= view.now)
        opening = xp.where(unheld.any(), unheld, view.ready)  # an event can stop the clock within a hold
        shortest = least(ar, duration, opening)
        machine = at(ar, machines, xp.maximum(first(ar, opening & (duration == shortest)), 0))
        coming = view.pending & (view.ready_at < view.now + shortest) & (holds_left > 0)
        conflict = Conflict(machine, (view.ready | coming) & (machines == machine), duration, held_until, holds_left)
        return world._replace(turn=world.turn._replace(notes=conflict))

    def start(self, kernel: ShopKernel, scenario: Scenario) -> World:  # type: ignore[override]
        xp, world = kernel.arithmetic.xp, kernel.start(scenario)
        allowance = xp.asarray(kernel.sizes.starts // STARTS_PER_HOLD, np.int32)
        return self._with_conflict(kernel, scenario, world, xp.zeros_like(world.ready_at), allowance)

    def advance(self, kernel: ShopKernel, scenario: Scenario, world: World, orders: Order) -> tuple[World, Info]:  # type: ignore[override]
        ar, xp, conflict = kernel.arithmetic, kernel.arithmetic.xp, world.turn.notes
        job = xp.maximum(orders.job, 0)
        legal = (orders.job >= 0) & at(ar, conflict.members, job)
        booking = kernel.booking(scenario, world, xp.where(legal, job, -1), conflict.machine)
        holds = legal & ~booking.possible
        held_until = xp.where(holds & conflict.members, at(ar, world.ready_at, job), conflict.held_until)
        world = kernel.book(scenario, world, booking)
        earliest = xp.maximum(world.ready_at, held_until).min()
        if world.disruption is not None:
            earliest = xp.minimum(earliest, at(ar, scenario.events.time, world.disruption.cursor))
        world = kernel.run(scenario, world, xp.where(legal, earliest, 0))
        jokers = world.turn.jokers_used + (~legal & self.truncation_active)
        world = world._replace(turn=world.turn._replace(begun=world.turn.begun | legal, jokers_used=jokers))
        world = self._with_conflict(kernel, scenario, world, held_until, conflict.holds_left - holds)
        return world, kernel.report(scenario, world, booking, ~legal)


class MemberChoice(Choice):
    """A job of the conflict."""

    def __init__(self, kernel: ShopKernel) -> None:
        super().__init__(kernel, kernel.sizes.jobs)
        self.steps_per_start = 1 + 1 / STARTS_PER_HOLD

    def __call__(self, scenario: Scenario, world: World, action: Int[Array, ""]) -> Order:
        return Order(self.number(action))
