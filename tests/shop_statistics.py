"""What the dynamic shop generator realises, beside its targets.

    python -m tests.shop_statistics

prints the table of docs/generator.md, in about 90 CPU-seconds.
"""

import time

import jax
import numpy as np

import shockjax
from shockjax.core.trees import take, tree_map
from shockjax.shop import metrics, rule
from shockjax.shop.scenario import Kind

ROUGH = {
    "groups": 4,
    "machines_per_group": [1, 2, 3, 2],
    "speeds": [1.0, 0.5, 2.0, 1.5],
    "operations": [1, 5],
    "utilisation": 0.7,
    "arrival_variability": 2.0,
    "time_variability": 1.5,
    "due_date_tightness": 3.0,
    "breakdown_rate": 0.01,
    "breakdown_duration": 8.0,
    "early_repair_rate": 0.5,
    "maintenance_rate": 0.005,
    "maintenance_duration": 6.0,
    "time_change_rate": 0.5,
    "time_change_size": 0.9,
    "route_change_rate": 0.4,
    "priority_change_rate": 0.3,
    "due_date_change_rate": 0.2,
    "cancellation_rate": 0.15,
}
SMOOTH = {"utilisation": 0.5, "arrival_variability": 0.25, "time_variability": 0.1, "intensity": 3.0}
CASES = {
    "Default": ({}, 1024),
    "1,500 jobs": ({"jobs": 1500}, 48),
    "Smooth": (SMOOTH | {"jobs": 500}, 64),
    "Rough": (ROUGH | {"jobs": 500}, 256),
}
SHARES = {
    "time_change_rate": Kind.TIME_CHANGE,
    "route_change_rate": Kind.ROUTE_CHANGE,
    "priority_change_rate": Kind.PRIORITY_CHANGE,
    "due_date_change_rate": Kind.DUE_DATE,
    "cancellation_rate": Kind.CANCELLATION,
}


def drawn(env, count):
    return shockjax.stack([env.sample(seed) for seed in range(count)])


def scatter(values):
    return values.var(dtype=float) / values.mean(dtype=float) ** 2


def target(law, name):
    scaled = name.endswith("_rate") and name != "early_repair_rate"
    return np.mean(getattr(law, name)) * (law.intensity if scaled else 1)


def of_draws(law, scenarios):
    """The figures that need no schedule, under the names of their settings."""
    (group, work, _, length), events, arrival = scenarios.jobs.routes, scenarios.events, scenarios.arrival
    used, happens = np.arange(work.shape[-1]) < length[..., None], np.isfinite(events.time)
    speed = np.array([speeds.mean() for speeds in np.split(law.speed, law.group_sizes.cumsum()[:-1])])
    rows = {kind: happens & (events.kind == kind) for kind in Kind}
    early, machine_time = events.time < arrival[:, -1:], law.machines * arrival[:, -1].sum(dtype=float)
    return {
        "operations": length.mean(),
        "mean_time": work[used].mean(dtype=float),
        "arrival_variability": scatter(np.diff(arrival)),
        "time_variability": np.mean([scatter(work[used & (group == one)]) for one in range(law.groups)]),
        "due_date_tightness": ((scenarios.jobs.due - arrival) / (work / speed[group]).sum(-1)).mean(),
        "breakdown_rate": (rows[Kind.BREAKDOWN] & early).sum() / machine_time,
        "breakdown_duration": events.value[rows[Kind.BREAKDOWN]].mean(dtype=float),
        "early_repair_rate": rows[Kind.REPAIR].sum() / rows[Kind.BREAKDOWN].sum(),
        "maintenance_rate": (rows[Kind.MAINTENANCE] & early).sum() / machine_time,
    } | {name: rows[kind].sum() / arrival.size for name, kind in SHARES.items()}


def simulated(env, scenarios, name):
    """The final states and the schedules under a rule."""
    ends = []
    for first in range(0, len(scenarios.arrival), 16):
        states = shockjax.rollout(env, rule(name), take(scenarios, slice(first, first + 16))).state
        ends += [take(tree_map(np.asarray, states), place) for place in range(len(states.steps))]
    return ends, [env.schedule(take(scenarios, place), state) for place, state in enumerate(ends)]


def loads(law, scenarios, schedules):
    """The work that each group did, as a share of what it could do in the time over which the jobs arrived."""
    busy = sum(np.bincount(one.work.machine, one.work.end - one.work.start, law.machines) for one in schedules)
    span = scenarios.arrival[:, -1].sum(dtype=float) * law.jobs / (law.jobs - 1)
    group = np.repeat(np.arange(law.groups), law.group_sizes)
    return np.bincount(group, busy * law.speed) / np.bincount(group, law.speed) / span


def column(settings, count):
    env = shockjax.make("shop/dynamic", generator=settings, record=True)
    law, scenarios = env.source.settings, drawn(env, count)
    cells = {"Jobs, draws": f"{law.jobs:,}, {count:,}"}
    for name in ("spt", "edd"):
        _, schedules = simulated(env, scenarios, name)
        figures = [metrics(take(scenarios, place), schedule) for place, schedule in enumerate(schedules)]
        load = loads(law, scenarios, schedules).mean()
        cells[f"`utilisation`, under {name.upper()}"] = f"{load:.3f} ({law.utilisation:g})"
        cells[f"Time busy up to the makespan, {name.upper()}"] = f"{np.mean([one.utilisation for one in figures]):.3f}"
        cells[f"Mean tardiness, {name.upper()}"] = f"{np.mean([one.mean_tardiness for one in figures]):.1f}"
        calm = np.maximum(scenarios.arrival[:, -1], law.outlook.working) + law.outlook.draining
        cells[f"Episodes that outlast the downtime, {name.upper()}"] = str(
            sum(calm < [one.makespan for one in figures])
        )
    cells |= {f"`{name}`": f"{value:.3g} ({target(law, name):g})" for name, value in of_draws(law, scenarios).items()}
    return dict(sorted(cells.items(), key=lambda cell: ("J", "`u", "`", "T", "M", "E").index(_start(cell[0]))))


def _start(label):
    return label[:2] if label.startswith("`u") else label[0]


def draw_times(jobs):
    """CPU-seconds for the first draw, which compiles, and for each one after it."""
    draw, marks = jax.jit(shockjax.shop.DynamicShops(jobs=jobs).draw), [time.process_time()]
    for seed in range(21):
        jax.block_until_ready(draw(jax.random.key(seed)))
        marks.append(time.process_time())
    return marks[1] - marks[0], (marks[-1] - marks[1]) / 20


if __name__ == "__main__":
    columns = [column(*case) for case in CASES.values()]
    print("| |", " | ".join(CASES), "|\n|" + "---|" * (len(CASES) + 1))
    for label in columns[0]:
        print(f"| {label} |", " | ".join(cells[label] for cells in columns), "|")
    for jobs in (100, 1500, 15_000):
        first, later = draw_times(jobs)
        print(f"{jobs:,} jobs: {first:.1f} s for the first draw, then {1000 * later:.1f} ms")
