"""Records: an episode with all that is needed to play it again, and all that came of it."""

from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from shockjax.core.env import Step
from shockjax.core.files import Archive, PathLike, Section, write_archive
from shockjax.core.middleware import State
from shockjax.core.rollout import Keep, Rollout
from shockjax.core.trees import take
from shockjax.core.types import Array, Tree
from shockjax.supply.actions import Quantities
from shockjax.supply.definition import Task
from shockjax.supply.env import SupplyEnv
from shockjax.supply.generator.settings import settings_from
from shockjax.supply.graph import require
from shockjax.supply.network import Network
from shockjax.supply.scenario import Scenario
from shockjax.supply.scenario_files import scenario_arrays, scenario_from

VERSION = 1


class Header(Section):
    env: str
    policy: str
    source: str
    root: int
    episode: int
    grid: float = Field(gt=0)
    network: dict[str, Any]


class Replay(NamedTuple):
    env: str
    policy: str
    source: str
    root: int
    episode: int
    weeks: int  # confirmed
    cost_cents: int  # of those weeks
    identical: bool
    first_difference: str | None


def week_result(env: SupplyEnv) -> Keep:
    """What a record holds of each week: where everything is, and each cost."""

    def keep(state: State, obs: Tree, action: Tree, step: Step) -> dict[str, Array]:
        return env.kernel.holdings(step.state.world) | {n: step.info[n] for n in ("costs_cents", "salvage_cents")}

    return keep


def write_record(path: PathLike, env: SupplyEnv, scenario: Scenario, played: Rollout, **labels: Any) -> None:
    """`played` is the scenario's rollout in exact mode, with `week_result` kept."""
    require(np.all(played.played), "only an episode with one action a week can be recorded")
    header = Header(env=env.task.name, grid=env.network.grid, network=env.network.content, **labels)
    orders = {f"orders.{name}": rows for name, rows in played.info["orders"]._asdict().items() if rows is not None}
    results = {f"after.{name}": rows for name, rows in played.kept.items()}
    write_archive(path, "record", VERSION, header, scenario_arrays(scenario) | orders | results)


def replay(path: PathLike) -> Replay:
    """Play a record's orders again in NumPy, and compare every week's holdings and cents bit for bit."""
    archive = Archive(path)
    header = archive.header("record", VERSION, Header)
    network = Network(header.network, path)
    network.grid = header.grid
    task = Task(header.env, network, settings_from())
    env = SupplyEnv(task, action="quantities", exact=True, backend="numpy")
    scenario, keep = scenario_from(archive, task), week_result(env)
    orders = {
        name: archive.array(f"orders.{name}", (network.weeks, *space.shape), "fiub")
        for name, space in Quantities(env.kernel).space.items()
        if name == "flows" or "orders.release_mode" in archive.arrays
    }
    labels = header.model_dump(exclude={"grid", "network"})

    (state, obs), cost = env.reset(scenario), 0
    for week in range(network.weeks):
        step = env.step(scenario, state, take(orders, week))
        for name, ours in keep(state, obs, None, step).items():
            recorded = archive.array(f"after.{name}", (network.weeks, *ours.shape), ours.dtype.kind)[week]
            if recorded.astype(ours.dtype).tobytes() != ours.tobytes():
                fault = f"week {week + 1}: {name}"
                return Replay(**labels, weeks=week, cost_cents=cost, identical=False, first_difference=fault)
        state, cost = step.state, cost - int(step.info["reward_cents"])
    return Replay(**labels, weeks=network.weeks, cost_cents=cost, identical=True, first_difference=None)
