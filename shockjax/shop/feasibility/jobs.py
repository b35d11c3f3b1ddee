"""One job's work, against its route as the events change it.

A schedule does not say when its work was booked, and an operation booked ahead on a busy machine outlives a route
change. So the replay follows every history that fits the work so far, and finds a fault only when none is left.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from shockjax.shop.feasibility.facts import Event, Facts, Operation, Plan, Stretch, span
from shockjax.shop.scenario import Kind
from shockjax.shop.schedule import Schedule


class History(NamedTuple):
    ahead: tuple[Operation, ...]  # not begun
    number: int  # of the first of them
    begun: int  # stretches
    free_at: float
    due: float
    cancelled_at: float = math.inf
    left_over: Operation | None = None  # of the stretch that a breakdown is about to interrupt
    faults: tuple[str, ...] = ()  # since the last event


class JobReplay:
    def __init__(self, facts: Facts, job: int, work: list[Stretch], events: list[Event]) -> None:
        self.facts, self.job, self.work, self.arrival = facts, job, work, facts.arrival[job]
        self.plans: dict[Stretch, Plan] = {}
        self.events = [event for event in events if event.time >= self.arrival]
        for cut in (stretch for stretch in work if stretch.interrupted):
            row = facts.breakdown_row.get((cut.machine, cut.end), len(facts.events))
            self.events.append(Event(cut.end, Kind.BREAKDOWN, job, 0, 0, 0, row))
        self.events.sort(key=lambda event: (event.time, event.row))

    def faults(self, schedule: Schedule, now: float, partial: bool) -> Iterator[str]:
        facts = self.facts
        if self.work and self.work[0].start < self.arrival - facts.tolerance(self.arrival):
            yield f"starts at {self.work[0].start:.10g}, before its arrival at {self.arrival:.10g}"
        for one, other in facts.overlaps(self.work):
            yield f"overlaps itself: operation {one.operation} runs {span(one)}, and {other.operation} {span(other)}"

        histories = [History(facts.routes[self.job], 0, 0, self.arrival, facts.due[self.job])]
        for event in self.events:
            histories = [self._worked(history, event.time) for history in histories]
            yield from (faults := min((history.faults for history in histories), key=len))
            fitting = [history._replace(faults=()) for history in histories if len(history.faults) == len(faults)]
            forks = [fork for history in fitting for fork in self._with_instant_work(history, event.time)]
            histories = [after for history in forks for after in self._after(history, event)]
            histories = list(dict.fromkeys(histories)) if len(histories) > 1 else histories
        ends = (self._worked(history, math.inf) for history in histories)
        yield from min(([*end.faults, *self._outcome(end, schedule, now, partial)] for end in ends), key=len)

    def _can_book_ahead(self, history: History, time: float) -> bool:
        """Before this time. The job has to be ready, so its group needs another machine, which is idle."""
        return history.free_at < time and bool(history.ahead) and len(self.facts.paces[history.ahead[0].group]) > 1

    def _with_instant_work(self, history: History, time: float) -> Iterator[History]:
        """An operation that takes no time, and was booked ahead, is over before the events of its instant."""
        yield history
        instant = history.begun < len(self.work) and self.work[history.begun].end == time
        if instant and self._can_book_ahead(history, time):
            yield self._started(history)

    def _worked(self, history: History, until: float) -> History:
        while history.begun < len(self.work) and self.work[history.begun].start < until:
            history = self._started(history)
        return history

    def _started(self, history: History) -> History:
        """The history with its next stretch of work."""
        stretch = self.work[history.begun]
        name, skipped = f"operation {stretch.operation}", stretch.operation - history.number
        faults, after = [], history._replace(begun=history.begun + 1, free_at=stretch.end, left_over=None)
        if history.cancelled_at < math.inf:
            faults.append(f"does {name} {span(stretch)}, after its cancellation at {history.cancelled_at:.10g}")
        if not 0 <= stretch.operation < history.number + len(history.ahead):
            faults.append(f"does {name} {span(stretch)}, which is not in its route")
        elif skipped < 0:
            faults.append(f"does {name} {span(stretch)}, again or out of order")
        else:
            if skipped:
                faults.append(f"starts {name} at {stretch.start:.10g}, before operation {history.number} is done")
            booked_from = history.free_at if self._can_book_ahead(history, stretch.start) else math.inf
            left_over, wrong = self._measured(stretch, history.ahead[skipped], booked_from)
            after = after._replace(ahead=history.ahead[skipped + 1 :], number=stretch.operation + 1)
            after = after._replace(left_over=left_over) if stretch.interrupted else after
            faults += [f"does {name} {span(stretch)} {fault}" for fault in wrong]
        return after._replace(faults=history.faults + tuple(faults)) if faults else after

    def _measured(self, stretch: Stretch, operation: Operation, booked_from: float) -> tuple[Operation, list[str]]:
        """What is left of the operation after this stretch, and what is wrong with its machine or its length."""
        facts, spent = self.facts, stretch.end - stretch.start
        where = f"on {facts.machines[stretch.machine]}"
        if (pace := facts.paces[operation.group].get(stretch.machine)) is None:
            return operation, [f"{where}, which cannot do it"]
        needed, faults = operation.work * pace, []
        error = operation.error * pace + facts.tolerance(stretch.start + needed)
        if spent > needed + error or (spent < needed - error and not stretch.interrupted):
            faults.append(f"{where}, but there its work takes {needed:.10g}")
        else:
            plan = Plan(stretch.start + needed - error, booked_from)
            self.plans[stretch] = Plan(*map(min, plan, self.plans.get(stretch, plan)))
        if stretch.interrupted and not (spent and (stretch.machine, stretch.end) in facts.breakdown_row):
            faults.append(f"{where}, and no breakdown interrupts it then")
        left = Operation(operation.group, max(needed - spent, 0) / pace, error / pace) if pace else operation
        return left, faults

    def _after(self, history: History, event: Event) -> Iterator[History]:
        ahead, place = history.ahead, event.step - history.number
        complete = not ahead and history.free_at <= event.time and history.left_over is None
        if event.kind == Kind.BREAKDOWN and history.left_over is not None:
            yield history._replace(ahead=(history.left_over, *ahead), number=history.number - 1, left_over=None)
        elif complete or history.cancelled_at < math.inf:
            yield history
        elif event.kind == Kind.TIME_CHANGE and 0 <= place < len(ahead):
            retimed = Operation(ahead[place].group, event.value)
            yield history._replace(ahead=(*ahead[:place], retimed, *ahead[place + 1 :]))
        elif event.kind == Kind.ROUTE_CHANGE:
            yield history._replace(ahead=ahead[: max(place, 0)] + self.facts.reroutes[event.route])
            if place <= 0 and self._can_book_ahead(history, event.time):
                yield history._replace(ahead=ahead[:1] + self.facts.reroutes[event.route])
        elif event.kind == Kind.CANCELLATION:
            yield history._replace(cancelled_at=event.time)
        else:
            yield history._replace(due=event.value) if event.kind == Kind.DUE_DATE else history

    def _outcome(self, history: History, schedule: Schedule, now: float, partial: bool) -> Iterator[str]:
        cancelled = history.cancelled_at < math.inf
        if history.ahead and not (cancelled or partial):
            yield f"is unfinished: its work is missing from operation {history.number} on"
        complete = not (history.ahead or cancelled) and history.free_at <= now
        claims = [
            ("completion", schedule.completion[self.job], history.free_at if complete else math.inf),
            ("cancellation", schedule.cancelled_at[self.job], history.cancelled_at),
        ]
        if self.arrival <= now:
            claims.append(("due date", schedule.due[self.job], history.due))
        for what, claimed, true in claims:
            if not self.facts.same(float(claimed), true):
                said, meant = (f"{time:.10g}" if time != math.inf else "none" for time in (claimed, true))
                yield f"has the wrong {what}: {said}, where its work and the events give {meant}"
