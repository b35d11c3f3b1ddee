"""Planners: their settings, the tables that they need of a network, and their export."""

import io
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from shockjax.core.arithmetic import Groups
from shockjax.core.errors import InputError
from shockjax.core.files import PathLike, Section, read_json, validate, write_bytes, write_json
from shockjax.core.tables import Tables
from shockjax.kit.contestants import PLANNER_FILE
from shockjax.kit.tables import packed_tables
from shockjax.planning.agent import Planner, read_network
from shockjax.submission import AGENT_FILE
from shockjax.supply.clairvoyant import Places
from shockjax.supply.definition import Task, built_in_names
from shockjax.supply.network import Network
from shockjax.supply.sites import flags, ints, reals

Share = Annotated[float, Field(ge=0, le=0.5)]
Weeks = Annotated[float, Field(ge=0, le=520)]
MOST_LEVERAGE = 2.0
CARRIED = (
    *("core/__init__.py", "core/errors.py", "core/linear.py", "supply/__init__.py", "supply/plan.py"),
    *("planning/*.py", "portable/*.py"),
)
NEEDS_JAX = "planning/search.py"
AGENT_SOURCE = f'''"""A planner. The folder `planner` is part of shockjax, under the MIT licence."""

import json
from pathlib import Path
from types import SimpleNamespace

import scipy.optimize  # now, so that the import counts in no week
from planner.planning.agent import Planner, read_network

HERE = Path(__file__).parent
NETWORKS = {{net.network: net for net in map(read_network, HERE.glob("*.npz"))}}
SETTINGS = SimpleNamespace(**json.loads((HERE / "{PLANNER_FILE}").read_bytes()))


class Agent(Planner):
    def __init__(self, config):
        name = config["static"]["instance_id"]
        if name not in NETWORKS:
            raise ValueError(f"this planner was exported for {{sorted(NETWORKS)}}, and cannot play {{name}}")
        super().__init__(config, NETWORKS[name], SETTINGS)
'''


class PlannerSettings(Section):
    """docs/planning.md explains each."""

    version: Literal[1] = 1
    window: Annotated[int, Field(ge=1, le=520)] | None = None
    whole_weeks: Annotated[int, Field(ge=0, le=8)] = 5
    search: bool = False
    recovery: bool = True
    overbook: bool = True
    impatience: Share = 0.001
    cover_weeks: Weeks = 0.4
    cover_reward: Share = 0.05
    reserve_weeks: Weeks = 8
    reserve_reward: Share = 0.0007
    pulse_reserve_weeks: Weeks = 2
    pulse_reserve_reward: Share = 0.003
    strait_weeks: Weeks = 3
    strait_reward: Share = 0.0002
    spare_reward: Share = 0.0007


def _numbers(value: Any) -> Any:
    """The arrays in a part of a network, without its names."""
    if isinstance(value, Tables | Places):
        kept = np.ndarray | Groups | Tables | int | slice
        return {name: _numbers(part) for name, part in vars(value).items() if isinstance(part, kept)}
    return {"start": value.start, "stop": value.stop or 2**31} if isinstance(value, slice) else value


def _worth(net: Network) -> dict[str, float]:
    """What a unit of each good can save at most, in the end."""
    graph, worth = net.graph, dict.fromkeys(net.graph.goods, 0.0)
    prices = [*net.markets.penalty, *net.grids.shed_price[net.grids.fuels.of]]
    for (_, good), price in zip([*net.markets.names, *net.stocks.names[net.stocks.fuel]], prices, strict=True):
        worth[good] = max(worth[good], price)
    packaging = [pair for plant in graph.plants.values() for pair in plant.packages.items()]
    for good, product in [*packaging, *((fab.input, fab.product) for fab in graph.fabs.values())]:
        worth[good] = max(worth[good], worth[product])
    return worth


def _cargo(net: Network, places: Places) -> dict[str, Any]:
    """What a unit in each place is worth, the places at straits by kind, and how much can leave those of tankers."""
    queues = {place: good for place, (_, good, _) in zip(places.of_queue, net.queues.names, strict=True)}
    goods = dict(enumerate(good for _, good in net.stocks.names)) | queues
    worth, tankers = _worth(net), ints(place for place, good in queues.items() if net.graph.goods[good].override)
    exits = np.bincount(places.tail[places.used], net.edges.capacity[net.routes.edge[places.used]], places.size)
    return {
        "worth": reals(worth[goods[place]] for place in range(places.size)),
        "tankers": tankers,
        "tanker_exits": exits[tankers],
        "containers": np.setdiff1d(places.of_queue, tankers),
    }


def _energy(net: Network) -> dict[str, Any]:
    """Each fuel's terminals, and its leverage: what its grid's fabs make, over the shed power that it saves."""
    graph, routes, grids, fuel = net.graph, net.routes, net.grids, net.stocks.fuel
    goal = routes.destination.of[routes.slots]
    at_hand = (routes.path_weeks == 0) & (fuel.start <= goal) & (goal < fuel.stop)
    worth = _worth(net)
    output = reals(
        sum(fab.cap0 * worth[fab.product] for fab in graph.fabs.values() if fab.grid == name and fab.e)
        for name in grids.names
    )
    saved = (grids.generation * grids.shed_price)[grids.fuels.of] * grids.fuel_share
    return {
        "terminal_slot": np.flatnonzero(at_hand),
        "terminal_fuel": goal[at_hand] - fuel.start,
        "terminal_stock": routes.slot_stock.of[at_hand],
        "by_tanker": flags(graph.goods[good].override for _, good in net.stocks.names[fuel]),
        "leverage": np.minimum(output[grids.fuels.of] / np.maximum(saved, 1), MOST_LEVERAGE),
    }


def packed_network(net: Network) -> bytes:
    """All that a planner needs of a network, as an archive of plain arrays."""
    parts = ("stocks", "grids", "lines", "markets", "edges", "routes", "queues", "overrides")
    places = Places(net)
    tables = {"places": _numbers(places), "energy": _energy(net), "cargo": _cargo(net, places)}
    return packed_tables(net, {part: _numbers(getattr(net, part)) for part in parts} | tables)


class PlannerFactory:
    """Makes a planner for each episode, on whatever network its config describes."""

    def __init__(self, settings: PlannerSettings, name: str = "planner") -> None:
        self.settings, self.__qualname__ = settings, name
        self._makers: dict[str, Callable[[Mapping[str, Any]], Planner]] = {}

    def _maker(self, net: Network) -> Callable[[Mapping[str, Any]], Planner]:
        tables = read_network(io.BytesIO(packed_network(net)))
        if not self.settings.search:
            return partial(Planner, net=tables, settings=self.settings)
        from shockjax.planning.search import SearchingPlanner, Trials

        return partial(SearchingPlanner, net=tables, settings=self.settings, trials=Trials(net, tables.energy))

    def __call__(self, config: Mapping[str, Any]) -> Planner:
        if (key := config["static"]["instance_hash"]) not in self._makers:
            self._makers[key] = self._maker(Network(config["static"]["instance"]))
        return self._makers[key](config)

    def __reduce__(self) -> tuple[type, tuple[PlannerSettings, str]]:
        return PlannerFactory, (self.settings, self.__qualname__)


def planner(folder: PathLike | None = None, **settings: Any) -> PlannerFactory:
    """A planner to score: the default one or a folder's, with any settings changed."""
    file = None if folder is None else Path(folder, PLANNER_FILE)
    stored = validate(PlannerSettings, read_json(file) if file else {}, file).model_dump()
    return PlannerFactory(validate(PlannerSettings, stored | settings, "settings"), str(folder or "planner"))


def write_planner(stored: PathLike, folder: Path) -> None:
    """Write an agent's folder: the settings, the built-in networks' tables, and copies of the files that plan."""
    if (settings := planner(stored).settings).search:
        raise InputError(f"{stored} searches in the JAX simulator, which the server lacks: set search to false")
    package = Path(__file__).parents[1]
    for source in (file for pattern in CARRIED for file in package.glob(pattern) if not file.match(NEEDS_JAX)):
        write_bytes(folder / "planner" / source.relative_to(package), source.read_bytes())
    write_bytes(folder / "planner" / "__init__.py", b"")
    for name in built_in_names():
        write_bytes(folder / f"{Path(name).name}.npz", packed_network(Task.open(name).network))
    write_json(folder / PLANNER_FILE, settings.model_dump())
    write_bytes(folder / AGENT_FILE, AGENT_SOURCE.encode())
