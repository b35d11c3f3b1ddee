"""A planner as a ShockBench agent."""

from __future__ import annotations

from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import SolverError
from ..core.linear import Hint, Solver
from ..portable.agent import read_tables
from .forecast import Forecaster
from .pulses import PulsedWindow, Schedule
from .sight import Sight
from .window import Window

if TYPE_CHECKING:
    from collections.abc import Mapping

    from shockjax.core.types import Array, Bool

WHOLE_EPISODE, WINDOW = 52, 26  # by default an episode of so many weeks is planned whole, and a longer one in windows
STRIDE = 6  # the window's end moves so many weeks at a time, since each move is much work for the solver
FULL = 0.999  # of an edge's capacity
SHORTEST_REST = 4  # weeks; fewer join the window
STEPS_A_ROW = 0.5  # beyond this, a solve from nothing is quicker than going on from last week's
ROWS_FOR_TWO_SOLVES = 10_000  # a larger program has no time for both: last week's plan is played, and the next is new
# A solve from nothing is slow. So the first window and that of such a new plan are short, and then grow by strides.
FIRST_WEEKS, RESTART_WEEKS = 34, 18  # the former only where the episode is planned whole


def read_network(file: Any) -> SimpleNamespace:
    """A network's tables from an archive, which holds a slice as its two ends."""
    net = read_tables(file)
    for part in (net.stocks, net.lines, net.routes):
        ends = {name: value for name, value in vars(part).items() if hasattr(value, "stop")}
        vars(part).update({name: slice(value.start, value.stop) for name, value in ends.items()})
    return net


def _a_week_on(hint: Hint, periods: int) -> Hint:
    """Last week's solution for this week's periods. Weeks that are new take after the last single one."""
    last = len(hint.rows[0]) - 1
    earlier = np.append(np.minimum(np.arange(1, periods), last - 1), last)
    return Hint(*([block[earlier] for block in blocks] for blocks in hint))


class Planner:
    """Plans the coming weeks and plays the first. `net` has the network's tables, and `settings` a planner's."""

    def __init__(self, config: Mapping[str, Any], net: Any, settings: Any) -> None:
        self.net, self.settings, self.modes = net, settings, config["release_modes"]
        self.sight, self.forecaster = Sight(net, config), Forecaster(net, settings.recovery)
        self.window = settings.window or (net.weeks if net.weeks <= WHOLE_EPISODE else WINDOW)
        self.widest = FIRST_WEEKS if self.window >= net.weeks else RESTART_WEEKS
        self.hint: Hint | None = None
        self.schedule: list[Bool[Array, " grids"]] = []
        self.busy = np.zeros(len(net.lines.fab_capacity), bool)
        self.week, self.generation = -1, net.grids.generation

    def act(self, observation: Mapping[str, Array]) -> dict[str, Array]:
        net, settings, now = self.net, self.settings, self.sight.present(observation)
        before, self.week = self.week, int(observation["week"][0]) - 1
        if self.week != before + 1:
            self.hint = None
        if self.hint is None or not np.allclose(now.generation, self.generation):
            self.schedule, self.generation = [], now.generation

        weeks, single = net.weeks - self.week, min(self.window + -self.week % STRIDE, self.widest)
        self.widest += STRIDE
        bans = self.sight.coming_bans(observation, weeks if weeks - single <= SHORTEST_REST else single + 1)
        ahead = self.forecaster.expect(now, observation["demand_forecast.qty"], bans, self.week)
        start = net, ahead, self.sight.held(observation), weeks, settings
        plan = PulsedWindow(*start, self.busy) if settings.whole_weeks else Window(*start)
        hint, self.hint = self.hint, None
        try:
            self._solve(plan, hint and _a_week_on(hint, plan.periods))
        except SolverError:
            if hint and len(plan.program.row_lower) > ROWS_FOR_TWO_SOLVES:
                self.widest = RESTART_WEEKS
                return self.orders(1)
            self._solve(plan, None)
        return self.orders(0)

    def _solve(self, plan: Window, hint: Hint | None) -> None:
        solver = Solver(plan.program, "the plan", hint, int(STEPS_A_ROW * len(plan.program.row_lower)))
        if isinstance(plan, PulsedWindow):
            schedule = Schedule(plan, solver, self.schedule)
            values = schedule.settle()
            self.schedule, self.busy = schedule.weeks[1:], plan.busy(values)
        else:
            values = solver.solve()
        self.plan, self.values, self.hint = plan, values, solver.hint()

    def orders(self, period: int) -> dict[str, Array]:
        """The action that the latest plan has for a week. Tankers leave a strait only when the plan says so."""
        net, cargo, sent = self.net, self.net.overrides.cargo, np.zeros(len(self.net.routes.edge))
        sent[net.places.used] = np.maximum(self.values[self.plan.sent[period]], 0)
        sent[self.plan.week.banned[period]] = 0
        if self.settings.overbook:
            capacity = self.plan.week.capacity[period]
            full = (np.bincount(net.routes.edge, sent, len(capacity)) > FULL * capacity) & (capacity > 0)
            sent *= np.divide(net.edges.capacity, capacity, out=np.ones_like(capacity), where=full)[net.routes.edge]
        steered = sent[net.overrides.route.of]
        moving = np.bincount(cargo.of, steered, cargo.size) > 0
        mode = np.where(moving, self.modes["override"], self.modes["hold"])
        return {"flows": sent[net.routes.slots], "override_qty": steered, "release_mode": mode}
