"""Scenarios that agree up to a time and differ after it. An agent must not be able to tell them apart before."""

from collections.abc import Iterator

import numpy as np

from shockjax.core.trees import tree_map
from shockjax.core.types import Array, Bool, Float
from shockjax.shop.scenario import Events, Kind, Routes, Scenario, routes_of


def _where(rows: Bool[Array, " rows"], new: Array, old: Array) -> Array:
    return np.asarray(np.where(rows.reshape(-1, *(1,) * (old.ndim - 1)), new, old), old.dtype)


def _altered(scenario: Scenario, seen_until: float, erased: bool) -> Scenario:
    jobs, events = scenario.jobs, scenario.events
    unseen, later = (np.isfinite(times) & (times > seen_until) for times in (scenario.arrival, events.time))
    unused = ~np.isin(
        np.arange(len(scenario.reroutes.length)), events.route[~later & (events.kind == Kind.ROUTE_CHANGE)]
    )

    def delayed(times: Array, rows: Array) -> Array:
        return _where(rows, np.inf if erased else 2 * times + 1, times)

    def changed(values: Array, rows: Array) -> Array:
        return _where(rows, 0 if erased else 2 * values + 1, values)

    def routes(old: Routes, rows: Array) -> Routes:
        group = (old.group + 1) % len(scenario.groups.machine)
        new = routes_of(np, group, 2 * old.work + 1, old.length * (not erased))
        return tree_map(lambda new, old: _where(rows, new, old), new, old)

    blanked = (_where(later & erased, 0, column) for column in events[1:])
    events = Events(delayed(events.time, later), *blanked)._replace(value=changed(events.value, later))
    jobs = jobs._replace(routes=routes(jobs.routes, unseen), due=changed(jobs.due, unseen))
    arrival, reroutes = delayed(scenario.arrival, unseen), routes(scenario.reroutes, unused)
    return scenario._replace(arrival=arrival, jobs=jobs, events=events, reroutes=reroutes)


def other_futures(scenario: Scenario, seen_until: Float[Array, " steps"]) -> Iterator[tuple[int, Scenario]]:
    """Some steps of an episode, each with a scenario that differs only in what that step may not see.

    They are the first and the middle step, and those that come closest to an arrival or to each kind of event.
    """
    events, steps = scenario.events, set()
    for times in (scenario.arrival, *(events.time[events.kind == kind] for kind in Kind)):
        gaps = np.append(times, [np.inf])[np.searchsorted(times, seen_until, "right")]
        if len(hidden := np.flatnonzero(gaps < np.inf)):
            steps |= {0, int(hidden[np.argmin(gaps[hidden] - seen_until[hidden])])}
    for step in sorted(steps and steps | {max(steps) // 2}):
        for erased in (True, False):
            yield step, _altered(scenario, seen_until[step], erased)
