"""Submissions from agent folders, and from trained policies and planners for an image that has no JAX."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from shockjax import portable
from shockjax.core.errors import InputError
from shockjax.core.files import PathLike, write_bytes
from shockjax.core.types import Array, Bool
from shockjax.kit.contestants import is_planner, is_run
from shockjax.kit.planners import write_planner
from shockjax.kit.tables import packed_tables
from shockjax.submission import AGENT_FILE, Submission, build_submission, check_zip
from shockjax.submission.packing import scratch_folder
from shockjax.supply import events as ev
from shockjax.supply.definition import Task, built_in_names
from shockjax.supply.env import SupplyEnv
from shockjax.supply.information import threads
from shockjax.supply.information.signals import MOST_WEEKS, slots_hit
from shockjax.supply.observations import CompactLayout
from shockjax.supply.reach import Atlas
from shockjax.supply.scenario_files import PRECISE

if TYPE_CHECKING:
    from shockjax.learn.runs import SupplyPolicy

EXPORTABLE_REGIMES = ("standard", "prediction_free")  # the server's, and the one that shows a part of it
ROUTE_TABLES = ("edge", "trade", "strait", "war_premium", "path", "path_edge", "path_strait", "slot_edge", "slot_stock")
AGENT_SOURCE = '''"""A trained policy. The folder `portable` is part of shockjax, under the MIT licence."""

from pathlib import Path

from portable.agent import PolicyAgent


class Agent(PolicyAgent):
    def __init__(self, config):
        super().__init__(config, *sorted(Path(__file__).parent.glob("tables*.npz"), reverse=True))
'''


def _reached(atlas: Atlas, event_type: int) -> Bool[Array, "target_kinds places slots"]:
    """The slots that a measure against all goods would hit, for everything that a message can name."""
    places = max(len(atlas.ends), len(atlas.node_region), len(atlas.regions))
    kind, place = np.indices((ev.AT_REGION + 1, places)).reshape(2, -1)
    unnamed = np.full_like(kind, ev.NONE)
    measures = (np.full_like(kind, event_type), place, unnamed, kind, place, unnamed)
    return slots_hit(PRECISE, atlas, atlas.restricted(PRECISE, measures)).reshape(ev.AT_REGION + 1, places, -1)


def _news(atlas: Atlas) -> dict[str, Any]:
    net = atlas.net
    on_edge = np.arange(len(atlas.ends))[:, None] == atlas.edge[net.edges.trade_edge.of]
    return {
        "dyads": np.array(atlas.dyads, int).reshape(-1, 2),
        "straits": atlas.strait,
        "slot_good": atlas.trade_good[net.routes.trade[net.routes.slots]],
        "on_path": slots_hit(PRECISE, atlas, on_edge),
        "taxed": _reached(atlas, ev.TARIFF),
        "sanctioned": _reached(atlas, ev.SANCTION),
        "at_region": ev.AT_REGION,
        "tariff_channels": [threads.FORMAL, threads.INFORMAL, threads.FINAL],
        "sanction_threat": threads.SANCTION_THREAT,
        "publication": threads.LEGAL,
        "blockade_threat": threads.BLOCKADE_THREAT,
        "most_weeks": MOST_WEEKS,
    }


def _policy_tables(env: SupplyEnv, policy: "SupplyPolicy") -> dict[str, Any]:
    from shockjax.learn.graph_policy import GraphPolicy

    scales = {"centre": policy.centre, "spread": policy.spread}
    if isinstance(policy, GraphPolicy):
        layout = vars(policy.layout) | {"links": policy.layout.links}
        return {"layout": dict(sorted(layout.items())), "policy": scales | {"weights": policy.weights}}
    layers = {str(depth): {"kernel": kernel, "bias": bias} for depth, (kernel, bias) in enumerate(policy.layers)}
    return {
        "layout": vars(CompactLayout(env.task.atlas)),
        "news": _news(env.task.atlas) if env.regime.warns else {},
        "policy": scales | {"fields": policy.fields, "layers": layers},
    }


def _packed(env: SupplyEnv, policy: "SupplyPolicy") -> bytes:
    routes = env.network.routes
    belt = {"first": routes.belt.first, "size": routes.belt.size}
    tables = {"routes": {name: getattr(routes, name) for name in ROUTE_TABLES} | {"belt": belt}}
    return packed_tables(env.network, tables | _policy_tables(env, policy))


def write_agent(run: PathLike, folder: Path) -> None:
    """Write a run's policy as an agent's folder: its tables, and an unchanged copy of `shockjax.portable`.

    A graph policy also gets the tables of each built-in network, so that one zip plays them all.
    """
    from shockjax.learn.graph_policy import GraphPolicy
    from shockjax.learn.runs import load_run

    env, policy = load_run(run)
    if env.regime.name not in EXPORTABLE_REGIMES:
        raise InputError(
            f"{run} was trained in the regime {env.regime.name!r}, whose signals the server does not show:"
            f" train with --regime {' or '.join(EXPORTABLE_REGIMES)}"
        )
    players = {"tables.npz": (env, policy)}
    for name in built_in_names() if isinstance(policy, GraphPolicy) else ():
        if (task := Task.open(name)).network.digest != env.network.digest:
            players[f"tables-{Path(name).name}.npz"] = load_run(run, SupplyEnv(task, backend="numpy"))
    for file, player in players.items():
        write_bytes(folder / file, _packed(*player))
    write_bytes(folder / AGENT_FILE, AGENT_SOURCE.encode())
    for source in Path(portable.__file__).parent.glob("*.py"):
        write_bytes(folder / "portable" / source.name, source.read_bytes())


def export_submission(source: PathLike, zip_path: PathLike) -> Submission:
    """Zip an agent's folder, or a run's policy or a planner as an agent that needs only NumPy and SciPy.

    The zip is checked as the server checks it, and replaces an earlier one only if it passes.
    """
    source, target = Path(source), Path(zip_path)
    if target.suffix.lower() != ".zip":
        raise InputError(f"the submission's name must end in .zip, and {target} does not")
    is_agent = os.path.lexists(source / AGENT_FILE)
    if not (is_agent or is_run(source) or is_planner(source)):
        raise InputError(f"{source} is neither a run's folder nor a folder with an {AGENT_FILE}")
    with scratch_folder() as scratch:
        folder, draft = source if is_agent else scratch / "agent", scratch / "submission.zip"
        if not is_agent:
            (write_planner if is_planner(source) else write_agent)(source, folder)
        inside = target.resolve().is_relative_to(folder.resolve())
        build_submission(folder, draft, exclude=[str(target.resolve().relative_to(folder.resolve()))] if inside else [])
        checked = check_zip(draft)
        write_bytes(target, draft.read_bytes())
    return checked
