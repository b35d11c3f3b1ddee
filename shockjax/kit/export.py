"""Submissions from agent folders, and from trained policies for an image that has no JAX."""

import io
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from shockjax import portable
from shockjax.contract.static import Positions
from shockjax.core.arithmetic import Groups
from shockjax.core.errors import InputError
from shockjax.core.files import PathLike, write_bytes
from shockjax.core.types import Array, Bool
from shockjax.kit.contestants import is_run
from shockjax.submission import AGENT_FILE, Submission, build_submission, check_zip
from shockjax.submission.packing import scratch_folder
from shockjax.supply import events as ev
from shockjax.supply.definition import Task, built_in_names
from shockjax.supply.env import SupplyEnv
from shockjax.supply.information import threads
from shockjax.supply.information.signals import MOST_WEEKS, slots_hit
from shockjax.supply.network import Network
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


def _keys(net: Network) -> dict[str, Array]:
    """Our things in ShockBench's numbering, where a route without a lane has -1."""
    at = Positions(net)

    def table(rows: list[tuple[int | None, ...]], columns: int) -> Array:
        return np.array([[ev.NONE if n is None else n for n in row] for row in rows], int).reshape(-1, columns)

    return {
        "edges": np.array([at.edge[name] for name in net.edges.names]),
        "trades": table([(at.edge[edge], at.good[good]) for edge, good in net.edges.trades], 2),
        "trade_value": net.edges.trade_value,
        "stocks": table([at.of_stock(name) for name in net.stocks.names], 2),
        "lines": table([at.of_stock(name) for name in net.lines.names], 2),
        "routes": table([at.of_route(route) for route in net.routes.names], 3),
        "queues": table([(*at.of_stock((strait, good)), at.lane[lane]) for strait, good, lane in net.queues.names], 3),
    }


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


def _tables(env: SupplyEnv, policy: "SupplyPolicy") -> dict[str, Any]:
    net, file, belt = env.network, env.network.file, env.network.routes.belt
    listed = {"nodes": file.nodes, "edges": file.edges, "commodities": file.commodities, "lanes": file.lanes}
    return {
        "network": net.name,
        "weeks": net.weeks,
        "names": {table: np.array([item.id for item in items], str) for table, items in listed.items()},  # type: ignore[attr-defined]
        "keys": _keys(net),
        "routes": {name: getattr(net.routes, name) for name in ROUTE_TABLES}
        | {"belt": {"first": belt.first, "size": belt.size}},
        **_policy_tables(env, policy),
    }


def _dotted(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    if isinstance(value, Groups | SimpleNamespace):
        value = value._asdict() if isinstance(value, Groups) else vars(value)
    if isinstance(value, Mapping):
        for part, inner in value.items():
            yield from _dotted(f"{name}.{part}".lstrip("."), inner)
    else:
        yield name, np.asarray(value)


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
        np.savez_compressed(packed := io.BytesIO(), **dict(_dotted("", _tables(*player))))
        write_bytes(folder / file, packed.getvalue())
    write_bytes(folder / AGENT_FILE, AGENT_SOURCE.encode())
    for source in Path(portable.__file__).parent.glob("*.py"):
        write_bytes(folder / "portable" / source.name, source.read_bytes())


def export_submission(source: PathLike, zip_path: PathLike) -> Submission:
    """Zip an agent's folder, or a run's policy as an agent that needs only NumPy.

    The zip is checked as the server checks it, and replaces an earlier one only if it passes.
    """
    source, target = Path(source), Path(zip_path)
    if target.suffix.lower() != ".zip":
        raise InputError(f"the submission's name must end in .zip, and {target} does not")
    is_agent = os.path.lexists(source / AGENT_FILE)
    if not (is_agent or is_run(source)):
        raise InputError(f"{source} is neither a run's folder nor a folder with an {AGENT_FILE}")
    with scratch_folder() as scratch:
        folder, draft = source if is_agent else scratch / "agent", scratch / "submission.zip"
        if not is_agent:
            write_agent(source, folder)
        inside = target.resolve().is_relative_to(folder.resolve())
        build_submission(folder, draft, exclude=[str(target.resolve().relative_to(folder.resolve()))] if inside else [])
        checked = check_zip(draft)
        write_bytes(target, draft.read_bytes())
    return checked
