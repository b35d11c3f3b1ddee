"""The ten event types, with dsbx's names and fields."""

import unicodedata
from collections.abc import Container, Iterable, Mapping
from typing import Annotated, Any, Literal, Self, get_args

import pydantic
from pydantic import Field

from shockjax.core.errors import InputError
from shockjax.core.files import validate

LATEST = 1e15
Time = Annotated[float, Field(ge=0, le=LATEST)]
Date = Annotated[float, Field(ge=-LATEST, le=LATEST)]
Step = Annotated[int, Field(ge=0, lt=2**31)]
Route = Annotated[list[str], Field(min_length=1)]


class BaseEvent(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)
    time: Time
    event_type: str

    @property
    def priority(self) -> int:
        """Its turn among the events of one instant."""
        return _TURN[self.event_type]


def _check_route(groups: list[str], times: list[float]) -> None:
    if len(groups) != len(times):
        raise ValueError(f"the route has {len(groups)} operations but {len(times)} times")


class MachineRepairCompletionEvent(BaseEvent):
    event_type: Literal["REPAIR_COMPLETION"] = "REPAIR_COMPLETION"
    machine_id: str


class ArrivalEvent(BaseEvent):
    event_type: Literal["ARRIVAL"] = "ARRIVAL"
    job_id: str
    job_family: str = ""
    routing: Route
    process_times: list[Time]
    batch_id: str | None = None
    arrival_type: str = "planned"

    @pydantic.model_validator(mode="after")
    def _a_time_for_each_operation(self) -> Self:
        _check_route(self.routing, self.process_times)
        return self


class ProcessTimeChangeEvent(BaseEvent):
    event_type: Literal["PTIME_CHANGE"] = "PTIME_CHANGE"
    job_id: str
    step_index: Step
    new_process_time: Time


class RouteChangeEvent(BaseEvent):
    event_type: Literal["ROUTE_CHANGE"] = "ROUTE_CHANGE"
    job_id: str
    new_routing: Route
    new_process_times: list[Time]
    from_step: Step = 0

    @pydantic.model_validator(mode="after")
    def _a_time_for_each_operation(self) -> Self:
        _check_route(self.new_routing, self.new_process_times)
        return self


class PriorityChangeEvent(BaseEvent):
    event_type: Literal["PRIORITY_CHANGE"] = "PRIORITY_CHANGE"
    job_id: str
    new_priority: Annotated[int, Field(ge=-(2**24), le=2**24)]


class DueDateEvent(BaseEvent):
    event_type: Literal["DUE_DATE_SET"] = "DUE_DATE_SET"
    job_id: str
    due_date: Date


class DueDateChangeEvent(BaseEvent):
    event_type: Literal["DUE_DATE_CHANGE"] = "DUE_DATE_CHANGE"
    job_id: str
    new_due_date: Date
    reason: str = "customer_request"


class OrderCancellationEvent(BaseEvent):
    event_type: Literal["ORDER_CANCELLATION"] = "ORDER_CANCELLATION"
    job_id: str


class PreventiveMaintenanceEvent(BaseEvent):
    event_type: Literal["PREVENTIVE_MAINTENANCE"] = "PREVENTIVE_MAINTENANCE"
    machine_id: str
    duration: Time
    maintenance_type: str = "time_based"


class BreakdownEvent(BaseEvent):
    event_type: Literal["BREAKDOWN"] = "BREAKDOWN"
    machine_id: str
    duration: Time


Event = (
    MachineRepairCompletionEvent
    | ArrivalEvent
    | ProcessTimeChangeEvent
    | RouteChangeEvent
    | PriorityChangeEvent
    | DueDateEvent
    | DueDateChangeEvent
    | OrderCancellationEvent
    | PreventiveMaintenanceEvent
    | BreakdownEvent
)
MachineEvent = MachineRepairCompletionEvent | PreventiveMaintenanceEvent | BreakdownEvent
EVENT_TYPES: dict[str, Any] = {model.model_fields["event_type"].default: model for model in get_args(Event)}
_TURN = {name: turn for turn, name in enumerate(EVENT_TYPES)}


def event_from(content: Any, origin: object) -> Event:
    """An event from a mapping, or from any pydantic object with the same fields, such as dsbx's."""
    if isinstance(content, pydantic.BaseModel):
        content = content.model_dump()
    name = content.get("event_type") if isinstance(content, dict) else None
    if not isinstance(name, str) or (name := name.strip().upper()) not in EVENT_TYPES:
        raise InputError(f"{origin}: an event needs an event_type, one of {', '.join(EVENT_TYPES)}; found {name!r:.60}")
    return validate(EVENT_TYPES[name], content | {"event_type": name}, origin)


def route_of(event: Event) -> list[str]:
    """The groups that it sends a job to."""
    if isinstance(event, RouteChangeEvent):
        return event.new_routing
    return event.routing if isinstance(event, ArrivalEvent) else []


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip(" .\t")


def misspellings(names: Iterable[str], real: set[str]) -> dict[str, str]:
    """The names that miss a real one only by case, outer spaces or a full stop, each with that one."""
    meant = {_folded(name): name for name in real}
    return {name: meant[_folded(name)] for name in names if name not in real and _folded(name) in meant}


def check_names(placed: Mapping[str, Event], known: Container[str] | None = None, plant: str = "the plant") -> None:
    """Refuse a job's second arrival, and a machine or group that is not known. Each event comes with its origin."""
    arrived = set()
    for origin, event in placed.items():
        if isinstance(event, ArrivalEvent):
            if event.job_id in arrived:
                raise InputError(f"{origin}: the job {event.job_id!r:.60} arrives a second time")
            arrived.add(event.job_id)
        for name in [event.machine_id] if isinstance(event, MachineEvent) else route_of(event):
            if known is not None and name not in known:
                raise InputError(f"{origin}: {plant} has no machine or group {name!r:.60}")
    jobs = {origin: event.job_id for origin, event in placed.items() if not isinstance(event, MachineEvent)}
    wrong = misspellings(jobs.values(), arrived)
    for origin, job in jobs.items():
        if job in wrong:  # other jobs that never arrive are ignored, as in dsbx
            raise InputError(f"{origin}: no job {job!r:.60} arrives, but {wrong[job]!r:.60} does")


def in_order(events: Any) -> list[Event]:
    """Sorted as they apply. Events of one time and type keep their order."""
    return sorted(events, key=lambda event: (event.time, event.priority))
