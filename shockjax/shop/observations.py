"""Observation factories."""

from typing import Any

import numpy as np

from shockjax.core.arithmetic import Groups
from shockjax.core.spaces import Box, Dict, Space
from shockjax.core.types import Array
from shockjax.shop.kernel import ShopKernel
from shockjax.shop.scenario import Scenario
from shockjax.shop.tables import at, numbers, once
from shockjax.shop.world import World

LARGE = float(np.finfo(np.float32).max)


class Durations:
    """Each job's next operation, work left and due date, and when jobs and machines are free. Times count from now."""

    def __init__(self, kernel: ShopKernel) -> None:
        self.kernel, sizes, real = kernel, kernel.sizes, kernel.arithmetic.dtype
        jobs, machines = (sizes.jobs,), (sizes.machines,)
        spaces = {
            "time": Box(0, np.inf, (), real),
            "offer": Box(-1, sizes.jobs - 1, (), np.int32),
            "ready": Box(0, 1, jobs, bool),
            "machine": Box(0, sizes.machines - 1, jobs, np.int32),
            "duration": Box(0, np.inf, jobs, real),
            "work_left": Box(0, np.inf, jobs, real),
            "operations_left": Box(0, sizes.operations, jobs, np.int32),
            "free_in": Box(-LARGE, np.inf, jobs, real),
            "due_in": Box(-LARGE, np.inf, jobs, real),
            "priority": Box(-LARGE, np.inf, jobs, real),
            "machine_free_in": Box(0, np.inf, machines, real),
            "machine_down": Box(0, 1, machines, bool),
        }
        if kernel.lookahead:
            spaces["downtime_in"] = Box(-1, np.inf, machines, real)
        self.space = Dict(spaces)

    def __call__(self, scenario: Scenario, world: World) -> dict[str, Array]:
        xp, view = self.kernel.arithmetic.xp, self.kernel.view(scenario, world)
        obs = {
            "time": view.now,
            "offer": view.offer,
            "ready": view.ready,
            "machine": view.machine,
            "duration": view.work,
            "work_left": view.work_left,
            "operations_left": view.operations_left,
            "free_in": xp.where(view.pending, view.free_at - view.now_by_job, 0),
            "due_in": xp.where(view.pending, view.due - view.now_by_job, 0),
            "priority": view.priority,
            "machine_free_in": view.machine_free_at - view.now_by_machine,
            "machine_down": view.down,
        }
        if self.kernel.lookahead:
            obs["downtime_in"] = xp.where(view.next_downtime < np.inf, view.next_downtime - view.now, -1)
        return once(self.kernel.arithmetic, obs)


class JobShopLabObservation:
    """JobShopLab's default. It counts finished operations, and has no durations."""

    def __init__(self, kernel: ShopKernel) -> None:
        self.kernel, sizes = kernel, kernel.sizes
        jobs, machines = sizes.jobs, sizes.machines
        self.space = Dict(
            {
                "job_running": Box(0, 1, (jobs,), np.int8),
                "job_executed_on_machine": Box(0, 1, (jobs, machines), np.int8),
                "job_progression": Box(0, sizes.operations, (jobs,), np.int32),
                "machine_running": Box(0, 1, (machines,), np.int8),
                "machine_progression": Box(0, jobs * sizes.operations, (machines,), np.int32),
                "available_jobs": Box(0, 1, (jobs,), np.int8),
                "current_time": Box(0, np.inf, (1,)),
                "current_transition": Box(0, 1, (3,)),
            }
        )

    def __call__(self, scenario: Scenario, world: World) -> dict[str, Array]:
        ar, xp, view = self.kernel.arithmetic, self.kernel.arithmetic.xp, self.kernel.view(scenario, world)
        done, used, machines = view.operation - view.running, view.machines_used, len(view.machine_exists)
        finished, cell = (
            numbers(used.shape[1]) < done[:, None],
            numbers(len(used))[:, None] * machines + xp.maximum(used, 0),
        )
        visits = ar.total(finished.ravel().astype(np.int32), Groups(cell.ravel(), len(used) * machines)).reshape(
            -1, machines
        )
        job, any_offer = xp.maximum(view.offer, 0), view.offer >= 0
        offered = xp.stack([at(ar, view.machine, job), job, xp.zeros_like(job)])
        counts = xp.stack([view.machine_exists.sum(), view.arrived.sum(), xp.ones_like(job)])
        obs = {
            "job_running": view.running,
            "job_executed_on_machine": visits > 0,
            "job_progression": done,
            "machine_running": view.working,
            "machine_progression": visits.sum(axis=0),
            "available_jobs": view.pending & view.arrived & ~view.running,
            "current_time": ar.divide(view.now, view.serial_time)[None],
            "current_transition": xp.where(any_offer, ar.divide(ar.real(offered), ar.real(counts)), 1),
        }
        return {name: value.astype(self.space[name].dtype) for name, value in obs.items()}


class WithMask:
    """An observation with the action translator's mask. One that is not a dict goes under `observation`."""

    def __init__(self, shown: Any, action: Any) -> None:
        self.shown, self.action = shown, action
        fields = dict(shown.space) if isinstance(shown.space, Dict) else {"observation": shown.space}
        self.space: Space = Dict(fields | {"action_mask": Box(0, 1, (int(action.space.high) + 1,), bool)})

    def __call__(self, scenario: Scenario, world: World) -> dict[str, Array]:
        obs = self.shown(scenario, world)
        fields = obs if isinstance(self.shown.space, Dict) else {"observation": obs}
        return {**fields, "action_mask": self.action.mask(scenario, world)}
