"""Small shops with dense random events, and an agent that tries everything."""

import numpy as np

from shockjax.core.spaces import Box
from shockjax.shop import Instance, Order
from shockjax.shop.events import EVENT_TYPES

MACHINE_EVENTS = ["BREAKDOWN", "PREVENTIVE_MAINTENANCE", "REPAIR_COMPLETION"]
OTHER_EVENTS = [name for name in EVENT_TYPES if name != "ARRIVAL"] + MACHINE_EVENTS + ["BREAKDOWN", "ROUTE_CHANGE"]


def random_shop(seed, most_jobs=6, most_events=30):
    """Two shops in three have whole-number times, so that events meet each other and the ends of operations.

    Some start so late that float32 rounds different times to one.
    """
    rng = np.random.default_rng(seed)
    whole, jobs, last = seed % 3 > 0, int(rng.integers(1, most_jobs + 1)), int(rng.choice([4, 12, 25]))

    def pick(options):
        return options[rng.integers(len(options))]

    def time(most):
        return 0.0 if rng.random() < 0.12 else float(rng.integers(1, most + 1) if whole else rng.uniform(0, most))

    speeds = [1, 1, 1, 0.5, 2] if whole else [1, 0.7, 1.3, 3]
    machines = [{"id": f"M{n}", "group": pick("AAB"), "speed": pick(speeds)} for n in range(rng.integers(1, 5))]
    ids = [machine["id"] for machine in machines]
    groups = [machine["group"] for machine in machines]
    flexible = {name: {machine: time(4) for machine in ids if rng.random() < 0.7} or {"M0": 2} for name in "XY"}

    def route():
        names = [pick([*groups, *groups, *ids, *flexible]) for _ in range(rng.integers(1, 4))]
        return names, [time(6) for _ in names]

    events = []
    for job in range(jobs):
        arrival = dict(zip(("routing", "process_times"), route(), strict=True))
        events.append(arrival | {"event_type": "ARRIVAL", "job_id": f"J{job}", "time": time(last // 2)})
    for _ in range(rng.integers(most_events + 1) if seed % 16 else 0):
        fields = {"job_id": f"J{rng.integers(jobs)}", "machine_id": pick([*ids, *ids, groups[0]])}
        fields |= {"duration": time(pick([2, 5, 12])), "new_process_time": time(6), "new_priority": pick([-1, 1, 2])}
        fields |= {"due_date": time(20), "new_due_date": time(20) - 2}
        fields |= {"step_index": pick([0, 0, 1, 2, 9]), "from_step": pick([0, 0, 1, 2, 9])}
        fields |= dict(zip(("new_routing", "new_process_times"), route(), strict=True))
        events.append(fields | {"event_type": pick(OTHER_EVENTS), "time": time(last)})
    events = [event | {"time": event["time"] + (0 if seed % 9 else 3e5)} for event in events]
    return Instance(f"random shop {seed}", machines, events, time(15), flexible)


class RawOrders:
    """The action is a job, a machine, and whether to decline or wait. It can book a busy machine."""

    def __init__(self, kernel):
        self.space = Box(-1, max(kernel.sizes.jobs, kernel.sizes.machines, 2), (3,), np.int32)

    def __call__(self, scenario, world, action):
        return Order(action[0], action[1], action[2] == 1, action[2] == 2)


def random_action(env, scenario, state, obs, rng):
    """An action, and whether it is legal. One in ten is drawn from all numbers near the action space."""
    view, wild = env.kernel.view(scenario, state.world), rng.random() < 0.1
    if isinstance(env.action, RawOrders):
        pairs = np.argwhere(view.can_use & view.ready[:, None])
        job, machine = pairs[rng.integers(len(pairs))] if len(pairs) else (0, 0)
        if wild:
            job, machine = rng.integers(-2, env.sizes.jobs + 1), rng.integers(-2, env.sizes.machines + 1)
        machine, mode = -1 if rng.random() < 0.15 else machine, 0 if wild else rng.choice(3, p=[0.8, 0.1, 0.1])
        legal = mode == 2 or any(job == j and machine in (m, -1) for j, m in pairs)
        return np.array([job, machine, mode], np.int32), legal
    count = int(env.action_space.high) + 1
    allowed = np.flatnonzero(obs["action_mask"]) if "action_mask" in obs else np.array([0, 1, 1])
    action = rng.integers(-2, count + 2) if wild else rng.choice(allowed)
    return np.int32(action), action in allowed


def random_episode(env, scenario, seed):
    """The first state and observation, and each action with its legality and its step. The backend is NumPy."""
    rng, rows = np.random.default_rng(seed), []
    first = state, obs = env.reset(scenario)
    while not (state.terminated or state.truncated):
        action, legal = random_action(env, scenario, state, obs, rng)
        step = env.step(scenario, state, action)
        rows.append((action, legal or env.kernel.finished(scenario, state.world), step))
        state, obs = step.state, step.obs
    return first, rows
