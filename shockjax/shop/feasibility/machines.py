"""One machine's work and downtime, against its events.

Breakdowns follow from the events alone. Maintenance is a debt: the machine may neither idle nor take new work until
it is paid. A breakdown pays it from the moment at which the maintenance was to start, because the two merge.
"""

import math
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shockjax.shop.feasibility.facts import Event, Facts, Plan, Stretch, Window, span
from shockjax.shop.scenario import Kind


@dataclass
class Debt:
    order: Event
    planned_at: float  # the end of the breakdown in which it was ordered
    left: float


class Maintenance:
    """The least that a machine still owes, order by order, and the most that it may still get."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.debts: deque[Debt] = deque()
        self.most = self.error = self.total = 0.0
        self.merges_from = 0.0  # in the present breakdown, for what was owed before it
        self.last_repair = -1  # its row; it overtakes the plans made before it

    def order(self, event: Event, broken_until: float) -> None:
        self.debts.append(Debt(event, broken_until, event.value))
        self.most, self.total = self.most + event.value, self.total + event.value
        self.error += self.facts.tolerance(max(event.time, self.total))

    def pass_time(self, start: float, end: float, shown: bool, broken: bool) -> bool:
        """Whether the maintenance that is shown, if any, was ordered."""
        if self.most:
            self.error += self.facts.tolerance(max(end, self.total))
        ordered = not shown or end - start <= self.most + self.error
        if shown:
            self.most = max(self.most - (end - start), 0)
        while self.debts and (shown or broken):
            debt = self.debts[0]
            planned_at = debt.planned_at if debt.order.row > self.last_repair else 0
            start = start if shown else max(start, self.merges_from, planned_at)
            if debt.left > end - start:
                debt.left -= max(end - start, 0)
                break
            start += self.debts.popleft().left
        return ordered

    def settle(self, time: float, ordered_until: float, doing: str) -> Iterator[str]:
        while self.debts and self.debts[0].order.time <= ordered_until:
            if (debt := self.debts.popleft()).left > self.error:
                missing = f"{debt.left:.10g} of the maintenance ordered at {debt.order.time:.10g} is missing"
                yield f"{doing} at {time:.10g}, while {missing}"
        if ordered_until == math.inf:
            self.most = self.error = 0.0


def _covered(rows: Sequence[Stretch | Window], times: list[float]) -> list[bool]:
    """Whether some row covers the moment just after each time."""
    starts, ends = sorted(row.start for row in rows), sorted(row.end for row in rows)
    return (np.searchsorted(starts, times, "right") > np.searchsorted(ends, times, "right")).tolist()


def machine_faults(
    facts: Facts, work: list[Stretch], plans: Mapping[Stretch, Plan], windows: list[Window], events: list[Event]
) -> Iterator[str]:
    for one, other in facts.overlaps(work):
        yield f"has an overlap: {facts.jobs[one.job]} runs {span(one)}, and {facts.jobs[other.job]} {span(other)}"
    for window, earlier in facts.overlaps(windows):
        yield f"has an overlap: it is down {span(window)}, and {span(earlier)}"
    if not (events or windows):
        return

    spans: dict[str, list[Window]] = defaultdict(list)
    for fault, start, end in _sweep(facts, work, plans, windows, events):
        if end is None:
            yield fault
        elif spans[fault] and spans[fault][-1].end == start:
            spans[fault][-1] = spans[fault][-1]._replace(end=end)
        else:
            spans[fault].append(Window(0, start, end, False))
    for fault, rows in spans.items():
        yield from (fault.format(span(row)) for row in rows if not facts.same(row.start, row.end))


def _sweep(
    facts: Facts, work: list[Stretch], plans: Mapping[Stretch, Plan], windows: list[Window], events: list[Event]
) -> Iterator[tuple[str, float, float | None]]:
    """Faults, each with its start and, unless it is one of an instant, its end."""

    def mended(event: Event) -> float:
        return float(facts.real(event.time + event.value))

    breakdowns, services = ([window for window in windows if window.breakdown == kind] for kind in (True, False))
    shown: tuple[Sequence[Stretch | Window], ...] = (work, breakdowns, services)
    edges = {time for rows in shown for row in rows for time in (row.start, row.end)}
    times = sorted(edges | {event.time for event in events} | set(map(mended, events)))
    states = zip(times, [*times[1:], math.inf], *(_covered(rows, times) for rows in shown), strict=True)
    coming, starting, maintenance = deque(events), deque(work), Maintenance(facts)
    broken_until, running = 0.0, Stretch(0, 0, 0, 0.0, 0.0, False)
    for time, until, works, shown_broken, shown_serviced in states:
        was_broken = time < broken_until
        while coming and coming[0].time == time:
            event = coming.popleft()
            if event.kind == Kind.REPAIR:
                broken_until, maintenance.last_repair = min(broken_until, time), event.row
            elif event.kind == Kind.MAINTENANCE:
                maintenance.order(event, broken_until)
            else:
                if not event.value and time < running.end - facts.tolerance(time):
                    yield f"works through its breakdown at {time:.10g}", time, None
                if time >= broken_until:
                    cut = running.interrupted and running.end == time and running in plans
                    maintenance.merges_from = min(plans[running].end, mended(event)) if cut else time
                    running = running._replace(interrupted=False)
                broken_until = max(broken_until, mended(event))

        broken = time < broken_until
        while starting and starting[0].start == time:
            running = starting.popleft()
            booked_from = plans[running].booked_from if running in plans else math.inf
            if broken and running.end == time and (was_broken or booked_from == math.inf):
                yield f"works at {time:.10g}, during a breakdown", time, None
            yield from ((fault, time, None) for fault in maintenance.settle(time, booked_from, "starts work"))
        if not (works or broken or shown_serviced or facts.same(until, time)):
            yield from ((fault, time, None) for fault in maintenance.settle(time, math.inf, "is idle"))
        ordered = until == math.inf or maintenance.pass_time(time, until, shown_serviced, broken)
        faults = {
            "works {}, during a breakdown": works and broken,
            "works {}, during maintenance": works and shown_serviced,
            "is broken {}, but the schedule does not show it": broken and not shown_broken,
            "has a breakdown {} that no event explains": shown_broken and not broken,
            "has maintenance {} that no event explains: too early, or too long": not ordered,
        }
        yield from ((fault, time, until) for fault, found in faults.items() if found)
