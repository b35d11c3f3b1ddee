"""What `DynaSchedSim` shows of a shop, with dsbx's names and fields.

Successive snapshots share the jobs, machines, events and model sections that did not change, so those are read-only.
All else belongs to one snapshot, and a deep copy can be changed throughout.
"""

from typing import Any, NoReturn, Self

import pydantic

DOWNTIME, BREAKDOWN, MAINTENANCE = "__DOWNTIME__", "__DOWN_BD__", "__DOWN_PM__"  # a segment's job and operations
_set = object.__setattr__


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise TypeError("snapshots share this part, so it is read-only: change snapshot.model_copy(deep=True) instead")


class ReadOnlyList(list):
    append = extend = insert = remove = pop = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class ReadOnlyDict(dict):
    pop = popitem = clear = update = setdefault = __setitem__ = __delitem__ = __ior__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class Part(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(defer_build=True)

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Self:
        """From all its fields, which are neither checked nor copied. It is quicker than `model_construct`."""
        part = cls.__new__(cls)
        _set(part, "__dict__", fields)
        _set(part, "__pydantic_fields_set__", set(fields))
        _set(part, "__pydantic_extra__", None)
        _set(part, "__pydantic_private__", None)
        return part


class SharedPart(Part):
    __slots__ = ("__shared__",)  # copies leave a slot behind

    @classmethod
    def shared(cls, fields: dict[str, Any]) -> Self:
        part = cls.of(fields)
        _set(part, "__shared__", True)
        return part

    def __setattr__(self, name: str, value: Any) -> None:
        (_refuse if hasattr(self, "__shared__") else super().__setattr__)(name, value)

    def __delattr__(self, name: str) -> None:
        (_refuse if hasattr(self, "__shared__") else super().__delattr__)(name)


def read_only(value: Any) -> Any:
    """A copy that snapshots can share."""
    if isinstance(value, SharedPart):
        return value.shared(dict(read_only(vars(value))))
    if isinstance(value, dict):
        return ReadOnlyDict({name: read_only(part) for name, part in value.items()})
    return ReadOnlyList(map(read_only, value)) if isinstance(value, list) else value


class JobOpSnapshot(SharedPart):
    """Work is in time at speed 1. After an interruption, `proc_time_realized` is what was left."""

    op_id: str
    job_id: str
    index: int
    machine_group: str
    candidate_machines: list[str]
    proc_time_nominal: float
    proc_time_realized: float
    status: str  # not_released, waiting, processing, done or cancelled
    start_time: float | None = None
    end_time: float | None = None
    remaining_time: float
    prev_start_time: float | None = None  # of the last booking that an event undid
    prev_machine_id: str | None = None  # of the latest booking
    rework_count: int = 0  # interruptions


class JobSnapshot(SharedPart):
    job_id: str
    family: str
    release_time: float
    due_date: float
    initial_due_date: float
    priority: float
    weight: float
    status: str  # waiting, processing, completed or cancelled
    current_op_index: int  # the next to dispatch
    total_ops: int
    total_work_content: float
    remaining_work_content: float  # of the operations yet to dispatch
    completion_time: float | None = None
    lateness: float | None = None
    tardiness: float | None = None
    cancellation_time: float | None = None
    ops: list[JobOpSnapshot]


class MachineScheduleSegmentSnapshot(SharedPart):
    start: float
    end: float
    job_id: str
    op_id: str
    is_frozen: bool = False


class MachineSnapshot(SharedPart):
    machine_id: str
    group: str
    speed: float
    status: str  # idle, busy, down_pm or down_breakdown
    available_from: float
    current_job_id: str | None = None
    current_op_id: str | None = None
    queue: list[dict[str, str | float]]  # job_id, op_id, priority, due_date, arrival_to_queue_time
    schedule_segments: list[MachineScheduleSegmentSnapshot]


class EventSnapshot(SharedPart):
    time: float
    event_type: str
    payload: dict[str, Any]


class SystemStats(Part):
    num_jobs_total: int
    num_jobs_arrived: int
    num_jobs_completed: int
    num_jobs_cancelled: int
    wip_count: int
    queue_length_by_machine: dict[str, int]
    queue_length_by_group: dict[str, int]
    utilization_by_machine: dict[str, float]
    utilization_by_group: dict[str, float]
    num_reschedules: int
    last_schedule_change_time: float
    event_counters: dict[str, int] = pydantic.Field(default_factory=dict)


class StabilityStats(Part):
    """How the last dispatch, or the last run of the clock, changed starts that were already planned."""

    changed_ops_ratio: float
    avg_start_time_shift: float
    max_start_time_shift: float


class Snapshot(Part):
    """The shop at one instant. It holds the jobs that have arrived, and the events within the lookahead."""

    time: float
    prev_decision_time: float
    horizon: float
    lookahead_horizon: float
    scenario_id: str | None = None
    seed: int | None = None
    config_hash: str | None = None
    plant: dict[str, Any] | None = None
    scale: dict[str, Any] | None = None
    targets: dict[str, Any] | None = None
    dynamics: dict[str, Any] | None = None
    dynamic_scenarios: dict[str, Any] | None = None
    jobs: list[JobSnapshot]
    machines: list[MachineSnapshot]
    pending_events: list[EventSnapshot]
    system_stats: SystemStats
    stability_stats: StabilityStats
