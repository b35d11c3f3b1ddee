"""An instance for a scenario that has no names: jobs J0, J1 ..., machines M0, M1 ... and groups G0, G1 ..."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.trees import tree_map
from shockjax.shop.instance import Instance, least_time
from shockjax.shop.scenario import Kind, Routes, Scenario


def _plant(name: str, scenario: Scenario) -> tuple[list[dict[str, Any]], list[str], dict[str, dict[str, float]]]:
    """The machines, each group's name, and the times of the groups that are not a part of the plant."""
    group_of: dict[int, str] = {}
    speed_of: dict[int, float] = {}
    name_of: dict[tuple, str] = {}
    flexible, names = {}, []
    for machines, factors, speeds in zip(*(table.tolist() for table in scenario.groups), strict=True):
        times = dict(sorted(zip(machines, factors, strict=True)))
        least = least_time(factors) or 1.0
        for machine, speed in zip(machines, speeds, strict=True):
            if abs(speed_of.setdefault(machine, speed / least) * least - speed) > 1e-6 * speed:
                raise InputError(f"{name}: machine {machine} has two speeds, which no plant can describe")
        if (key := tuple(times.items())) not in name_of:
            plain = set(factors) == {1}
            name_of[key] = label = f"M{machines[0]}" if plain and len(times) == 1 else f"G{len(name_of)}"
            if plain and len(times) > 1 and group_of.keys().isdisjoint(times):
                group_of |= dict.fromkeys(times, label)
            elif label[0] == "G":
                flexible[label] = {f"M{machine}": time for machine, time in times.items()}
        names.append(name_of[key])
    plant = [
        {"id": f"M{n}", "group": group_of.get(n, f"M{n}"), "speed": speed_of.get(n, 1.0)}
        for n in range(scenario.machine_exists.sum())
    ]
    return plant, names, flexible


def _events(scenario: Scenario, names: list[str]) -> Iterator[dict[str, Any]]:
    def route(routes: Routes, row: int, prefix: str = "") -> dict[str, list]:
        groups, times = (table[row, : routes.length[row]].tolist() for table in routes[:2])
        return {f"{prefix}routing": [names[group] for group in groups], f"{prefix}process_times": times}

    jobs = scenario.jobs
    for job in np.flatnonzero(scenario.arrival < np.inf):
        own = {"time": float(scenario.arrival[job]), "job_id": f"J{job}"}
        yield own | {"event_type": "ARRIVAL"} | route(jobs.routes, int(job))
        yield own | {"event_type": "DUE_DATE_SET", "due_date": float(jobs.due[job])}
        if jobs.priority[job]:
            yield own | {"event_type": "PRIORITY_CHANGE", "new_priority": int(jobs.priority[job])}
    for time, kind, target, value, step, row in zip(*(column.tolist() for column in scenario.events), strict=True):
        if time < np.inf:
            yield (
                {"time": time, "event_type": _TYPES[kind], "job_id": f"J{target}", "machine_id": f"M{target}"}
                | dict.fromkeys(("duration", "new_process_time", "new_priority", "new_due_date"), value)
                | dict.fromkeys(("step_index", "from_step"), step)
                | (route(scenario.reroutes, row, "new_") if kind == Kind.ROUTE_CHANGE else {})
            )  # each type takes the fields that it knows


def instance_of(scenario: Scenario, name: str = "scenario") -> Instance:
    """The same shop without its padding."""
    scenario = tree_map(np.asarray, scenario)
    plant, names, flexible = _plant(name, scenario)
    horizon = scenario.jobs.due[scenario.arrival < np.inf].max(initial=0)
    instance = Instance(name, plant, _events(scenario, names), horizon, flexible)
    instance.numbered = True
    return instance


_TYPES = {
    Kind.REPAIR: "REPAIR_COMPLETION",
    Kind.TIME_CHANGE: "PTIME_CHANGE",
    Kind.ROUTE_CHANGE: "ROUTE_CHANGE",
    Kind.PRIORITY_CHANGE: "PRIORITY_CHANGE",
    Kind.DUE_DATE: "DUE_DATE_CHANGE",
    Kind.CANCELLATION: "ORDER_CANCELLATION",
    Kind.MAINTENANCE: "PREVENTIVE_MAINTENANCE",
    Kind.BREAKDOWN: "BREAKDOWN",
}
