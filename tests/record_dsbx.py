"""Record dsbx 0.4.0 (Apache-2.0) on runs without the events that trigger its defects.

    python -m tests.record_dsbx FOLDER_OF_RUNS

writes tests/data/dsbx-recordings.json.gz. For `route_ptime` and `all_medium` it holds the lines removed from
events.jsonl, each with its reason, and what dsbx then did. It also holds a small run whole, with some snapshots.
"""

import gzip
import json
import sys
from pathlib import Path

import dsbx.Sim
from dsbx.Gen import InputModel

from benchmarks.dsbx_runs import generated
from tests.dsbx_comparison import DOWNTIME, RECORDINGS, decisions, outcome, shortest, views

FREQUENT = dict.fromkeys(("ptime_change_rate", "route_change_probability", "due_date_change_probability"), 0.4) | {
    "breakdowns": 0.15,
    "cancellation_rate": 0.15,
    "priority_change_rate": 0.3,
    "pm_interval": 60.0,
}


class DefectError(Exception):
    """The number of the event that triggers it, and what goes wrong."""


class Watched(dsbx.Sim.DynaSchedSim):
    """dsbx, judged on its own state: it stops before an event that it would mishandle, and plays to the true end."""

    @property
    def time(self):
        return self.state.time

    @property
    def done(self):
        coming = any(event.event_type == "ARRIVAL" for event in self._events[self._event_index :])
        working = any(s.end > self.time and s.job_id != DOWNTIME for s in self._segments(*self.state.machines))
        return not (coming or working or any(job.status == "waiting" for job in self.state.jobs.values()))

    def _segments(self, *machines):
        return [segment for machine in machines for segment in self.state.machines[machine].schedule_segments]

    def _log_job_invariants(self, context):
        """Skipped: it only logs."""

    def _process_events_until(self, until):
        events = self._events
        while self._event_index < len(events) and (event := events[self._event_index]).time <= until:
            if defect := self._defect(event):
                raise DefectError(self._event_index, defect)
            self._events = events[: self._event_index + 1]
            super()._process_events_until(event.time)
            self._events = events
        super()._process_events_until(until)

    def _defect(self, event):
        kind, job = event.event_type, self.state.jobs.get(getattr(event, "job_id", None))
        if job and job.status == "completed":
            running = job.completion_time > event.time
            if kind == "ROUTE_CHANGE":
                return "a new route is given to a job that counts as complete, and is never run"
            if kind == "ORDER_CANCELLATION" and not running:
                return "a finished job is cancelled"
            if kind in ("DUE_DATE_CHANGE", "PRIORITY_CHANGE") and running:
                return "the change is dropped, as the job counts as complete while its last operation runs"
        if kind in ("PREVENTIVE_MAINTENANCE", "BREAKDOWN"):
            waiting = [s for s in self._segments(event.machine_id) if s.job_id == DOWNTIME and s.start > event.time]
            if waiting and kind == "PREVENTIVE_MAINTENANCE":
                return "a second maintenance vanishes while the first waits"
            if any(segment.start > event.time + event.duration for segment in waiting):
                return "the machine idles from the end of the breakdown until its waiting maintenance"
        return None


def cleaned(model, events, chooser=lambda: shortest):
    """The events that trigger no defect, and the reason for each of the others by its number from 1."""
    kept, removed = list(events), {}
    while True:
        sim = Watched(model, kept)
        sim.export_snapshot = lambda: None
        try:
            for _ in decisions(sim, chooser()):
                pass
            return kept, dict(sorted(removed.items()))
        except DefectError as defect:
            guilty = sim._events[defect.args[0]]
            removed[next(n for n, event in enumerate(events, 1) if event is guilty)] = defect.args[1]
            kept = [event for event in kept if event is not guilty]


def recorded_again(folder):
    model = InputModel.model_validate_json((folder / "input_model.json").read_text())
    lines = [json.loads(line) for line in (folder / "events.jsonl").read_text().splitlines()]
    types = {kind.model_fields["event_type"].default: kind for kind in dsbx.Sim.Events.Event.__args__}
    kept, removed = cleaned(model, [types[line["event_type"]](**line) for line in lines])
    return {"removed": removed} | outcome(Watched(model, kept))


def small_run():
    model, events = generated(30, seed=1, **FREQUENT)
    events = cleaned(model, events)[0]
    run = {"model": model.model_dump(mode="json"), "events": [event.model_dump(mode="json") for event in events]}
    return run | {"outcome": outcome(Watched(model, events)), "views": list(views(Watched(model, events), stride=12))}


if __name__ == "__main__":
    runs = {name: recorded_again(Path(sys.argv[1], name)) for name in ("route_ptime", "all_medium")}
    content = {"version": 1, "made_by": "dsbx 0.4.0", **runs, "small": small_run()}
    RECORDINGS.write_bytes(gzip.compress(json.dumps(content).encode(), mtime=0))
