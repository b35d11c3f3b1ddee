"""The checker passes a schedule worked out by hand, and names each way of spoiling it."""

import numpy as np
import pytest

from shockjax import InputError, stack
from shockjax.shop import Instance, Schedule, check_schedule, solve
from shockjax.shop.schedule import Downtime, Work
from tests.random_shops import random_shop

MACHINES = [{"id": "S1", "group": "saw"}, {"id": "S2", "group": "saw", "speed": 2}, {"id": "D", "group": "drill"}]
EVENTS = {
    "a": (0, "ARRIVAL", {"job_id": "A", "routing": ["saw", "drill"], "process_times": [10, 3]}),
    "b": (1, "ARRIVAL", {"job_id": "B", "routing": ["drill", "saw"], "process_times": [4, 9]}),
    "c": (2, "ARRIVAL", {"job_id": "C", "routing": ["drill", "drill"], "process_times": [2, 2]}),
    "hurry": (3, "DUE_DATE_CHANGE", {"job_id": "A", "new_due_date": 12}),
    "service": (2, "PREVENTIVE_MAINTENANCE", {"machine_id": "D", "duration": 2}),
    "reroute": (2, "ROUTE_CHANGE", {"job_id": "B", "new_routing": ["saw", "saw"], "new_process_times": [1, 2]}),
    "retime": (3, "PTIME_CHANGE", {"job_id": "A", "step_index": 1, "new_process_time": 5}),
    "overhaul": (3, "PREVENTIVE_MAINTENANCE", {"machine_id": "S1", "duration": 1}),
    "break": (4, "BREAKDOWN", {"machine_id": "S1", "duration": 9}),
    "repair": (8, "REPAIR_COMPLETION", {"machine_id": "S1"}),
    "cancel": (8, "ORDER_CANCELLATION", {"job_id": "C"}),
}
WORK = {
    "A0 cut": (0, 0, 0, 0, 4, True),
    "A0": (0, 0, 1, 4, 7, False),
    "A1": (0, 1, 2, 9, 14, False),
    "B0": (1, 0, 2, 1, 5, False),
    "B1": (1, 1, 0, 9, 10, False),
    "B2": (1, 2, 1, 10, 11, False),
    "C0": (2, 0, 2, 7, 9, False),
}
DOWNTIME = {"broken": (0, 4, 8, True), "overhauled": (0, 8, 9, False), "serviced": (2, 5, 7, False)}
CLAIMS = {"makespan": 14, "completion": [14, 11, np.inf], "due": [12, 50, 50], "cancelled_at": [np.inf, np.inf, 8]}


def faults(changes, dtype=np.float64, **options):
    """The verdict when these events, rows and claims are replaced or added. None removes one."""

    def rows(originals, width):
        added = {name: row for name, row in changes.items() if name == "new" and len(row) == width}
        return list(filter(None, (changes.get(name, row) for name, row in (originals | added).items())))

    def table(kind, originals):
        columns = zip(kind._fields, zip(*rows(originals, len(kind._fields)), strict=True), strict=True)
        return kind(*(np.array(column, dtype if name in ("start", "end") else None) for name, column in columns))

    events = [{"time": time, "event_type": kind} | fields for time, kind, fields in rows(EVENTS, 3)]
    claims = {name: changes.get(name, value) for name, value in (CLAIMS | {"now": 14}).items()}
    schedule = Schedule(work=table(Work, WORK), downtime=table(Downtime, DOWNTIME), **claims)
    return check_schedule(Instance("shop", MACHINES, events, 50), schedule, **options)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_feasible_schedule_passes_within_the_rounding_of_its_precision(dtype):
    eps = float(np.finfo(dtype).eps)
    assert faults({}, dtype) == []
    assert faults({"B1": (1, 1, 0, 9, 10 * (1 + eps), False)}, dtype) == []
    assert faults({"B1": (1, 1, 0, 9, 10 * (1 - 20 * eps), False)}, dtype)
    assert faults({"new": (12, "PREVENTIVE_MAINTENANCE", {"machine_id": "S1", "duration": eps})}, dtype) == []


SPOILT = [
    ({"A1": (0, 1, 2, 8, 13, False)}, "machine D has an overlap: job A runs from 8 to 13, and job C from 7 to 9"),
    ({"B2": (1, 2, 1, 9.5, 10.5, False)}, "job B overlaps itself"),
    ({"B1": (1, 1, 0, 12, 13, False)}, "job B starts operation 2 at 10, before operation 1 is done"),
    ({"B0": (1, 0, 2, 0, 4, False)}, "job B starts at 0, before its arrival at 1"),
    ({"B0": (1, 0, 1, 1, 3, False)}, "on machine S2, which cannot do it"),
    ({"B1": (1, 1, 0, 6, 7, False)}, "machine S1 works from 6 to 7, during a breakdown"),
    ({"B1": (1, 1, 0, 6, 6, False)}, "machine S1 works at 6, during a breakdown"),
    ({"C0": (2, 0, 2, 6, 8, False)}, "machine D works from 6 to 7, during maintenance"),
    ({"new": (12, "BREAKDOWN", {"machine_id": "D", "duration": 0})}, "machine D works through its breakdown at 12"),
    ({"new": (12, "BREAKDOWN", {"machine_id": "drill", "duration": 1})}, "works from 12 to 13, during a breakdown"),
    ({"broken": None}, "machine S1 is broken from 4 to 8, but the schedule does not show it"),
    ({"repair": None}, "machine S1 works from 9 to 10, during a breakdown"),
    ({"serviced": None}, "machine D is idle at 5, while 2 of the maintenance ordered at 2 is missing"),
    ({"overhauled": None}, "machine S1 is idle at 8, while 1 of the maintenance ordered at 3 is missing"),
    ({"serviced": (2, 5, 6, False), "C0": (2, 0, 2, 6, 8, False)}, "machine D starts work at 6, while 1 of the"),
    ({"overhauled": (0, 7, 9, False)}, "machine S1 has an overlap: it is down from 7 to 9"),
    ({"service": (6, *EVENTS["service"][1:])}, "machine D has maintenance from 5 to 6 that no event explains"),
    ({"service": None}, "machine D has maintenance from 5 to 7 that no event explains"),
    ({"new": (1, 0, 2, True)}, "machine S2 has a breakdown from 0 to 2 that no event explains"),
    ({"break": None}, "no breakdown interrupts it"),
    ({"A0": (0, 0, 1, 4, 9, False)}, "from 4 to 9 on machine S2, but there its work takes 3"),
    ({"B2": (1, 2, 1, 10, 12, False)}, "from 10 to 12 on machine S2, but there its work takes 1"),
    ({"A0": None}, "job A starts operation 1 at 9, before operation 0 is done"),
    ({"retime": None}, "from 9 to 14 on machine D, but there its work takes 3"),
    ({"retime": (10, *EVENTS["retime"][1:])}, "but there its work takes 3"),
    ({"B2": None}, "job B is unfinished: its work is missing from operation 2 on"),
    ({"reroute": None}, "job B does operation 2 from 10 to 11, which is not in its route"),
    ({"new": (1, 2, 1, 12, 13, False)}, "job B does operation 2 from 12 to 13, again or out of order"),
    ({"new": (2, 1, 2, 14, 16, False)}, "job C does operation 1 from 14 to 16, after its cancellation at 8"),
    ({"cancel": None}, "job C is unfinished"),
    ({"completion": [14, 10, np.inf]}, "job B has the wrong completion: 10, where its work and the events give 11"),
    ({"completion": [14, 11, 9]}, "job C has the wrong completion: 9, where its work and the events give none"),
    ({"due": [50, 50, 50]}, "job A has the wrong due date"),
    ({"cancelled_at": [np.inf, 3, 8]}, "job B has the wrong cancellation"),
    ({"makespan": 13}, "the makespan is 13, but the work ends at 14"),
    ({"makespan": np.nan}, "the makespan is nan"),
    ({"new": (7, 0, 1, 0, 1, False)}, "there is no job 7"),
    ({"new": (-1, 0, 1, False)}, "there is no machine -1"),
    ({"new": (0, 0, 1, np.nan, 1, False)}, "machine S2 is booked from nan to 1, which is no span of time"),
]


@pytest.mark.parametrize(("changes", "words"), SPOILT, ids=[words for _, words in SPOILT])
def test_a_spoilt_schedule_is_named(changes, words):
    assert any(words in fault for fault in faults(changes)), faults(changes)


def test_an_episode_in_progress_passes_only_as_partial():
    so_far = {"now": 9.5, "B2": None, "completion": [np.inf] * 3}
    assert faults(so_far, partial=True) == []
    assert "job B is unfinished" in " ".join(faults(so_far))


def test_no_row_of_a_random_schedule_can_be_dropped_or_stretched_unnoticed():
    spoilt = 0
    for seed in range(1, 40):
        shop, schedule, _ = solve(random_shop(seed))
        work, down = schedule.work, schedule.downtime
        # A cancellation or a new route can hide what an operation did before it, but not for a job's last one.
        for row in np.flatnonzero(work.end == schedule.completion[work.job]):
            assert check_schedule(shop, schedule._replace(work=Work(*(np.delete(c, row) for c in work)))), seed
        for row in range(len(work.end)):
            longer = work._replace(end=work.end + 0.25 * (np.arange(len(work.end)) == row))
            assert check_schedule(shop, schedule._replace(work=longer)), (seed, row)
        for row in range(len(down.end)):
            fewer = Downtime(*(np.delete(column, row) for column in down))
            assert check_schedule(shop, schedule._replace(downtime=fewer)), (seed, row)
        spoilt += len(work.end) + len(down.end)
    assert spoilt > 300


def test_a_batch_or_another_shops_schedule_is_refused():
    shop, schedule, _ = solve(Instance.of_jobs("one job", [[{0: 1}]], 1))
    with pytest.raises(InputError, match="not a batch"):
        check_schedule(stack([shop.scenario] * 2), schedule)
    with pytest.raises(InputError, match="the schedule has 1 jobs, and the scenario 2"):
        check_schedule(Instance.of_jobs("two jobs", [[{0: 1}]] * 2, 1), schedule)
