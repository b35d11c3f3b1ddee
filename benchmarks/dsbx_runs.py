"""Runs from dsbx's own generator: ten machines in five groups, at 80% load, with every kind of disruption.

python benchmarks/dsbx_runs.py FOLDER [JOBS ...]
"""

import sys
from pathlib import Path
from typing import Any

from dsbx.Gen import FastPathConstructor, InputModel, SeedManager
from loguru import logger

SPEEDS = {"A": (1.4, 0.8), "B": (1.2, 0.9), "C": (1.0, 1.0), "D": (1.3, 0.7), "E": (1.1, 0.9)}
FAMILIES = ("ABC", "BCDE", "DEA", "EABD", "CDEAB", "CA")
MEAN_TIME, LOAD = 10.0, 0.8
DISRUPTIONS = {
    "cancellation_rate": 0.05,
    "priority_change_rate": 0.1,
    "ptime_change_rate": 0.1,
    "route_change_probability": 0.05,
    "due_date_change_probability": 0.1,
    "pm_interval": 200.0,
    "pm_duration_mean": 10.0,
    "pm_duration_std": 2.0,
}
logger.disable("dsbx")


def generated(jobs: int, seed: int = 0, breakdowns: float = 0.05, **disruptions: float) -> tuple[Any, list[Any]]:
    """dsbx's model and events."""
    machines = [
        {"id": f"{group}{n}", "group": group, "speed": speed}
        for group, speeds in SPEEDS.items()
        for n, speed in enumerate(speeds, 1)
    ]
    time = {"dist": "const", "mean": MEAN_TIME}
    templates = [
        {"family": family, "route": [{"machine_group": group, "process_time": time} for group in family]}
        for family in FAMILIES
    ]
    work = jobs * MEAN_TIME * sum(map(len, FAMILIES)) / len(FAMILIES)
    model = InputModel(
        meta={"seed": seed},
        plant={"machines": machines, "process_templates": templates},
        scale={"horizon": round(work / LOAD / sum(map(sum, SPEEDS.values()))), "jobs_total": jobs},
        targets={"rho_global": LOAD, "ddt": 3.0, "scv_a": 1.0, "scv_p": 0.5, "disturbance": breakdowns},
        dynamic_scenarios=DISRUPTIONS | disruptions,
    )
    return model, FastPathConstructor(model, SeedManager(seed)).generate_events()


if __name__ == "__main__":
    for size in sys.argv[2:] or ("100", "1500"):
        (folder := Path(sys.argv[1], size)).mkdir(parents=True, exist_ok=True)
        made, events = generated(int(size))
        (folder / "input_model.json").write_text(made.model_dump_json(indent=1))
        (folder / "events.jsonl").write_text("".join(event.model_dump_json() + "\n" for event in events))
