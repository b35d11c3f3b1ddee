"""ShockBench's `graph_now`: the network at the start of every week of an episode, in the file's own order."""

import numpy as np

from shockjax.core.trees import take
from shockjax.core.types import Array
from shockjax.supply import events as ev
from shockjax.supply.definition import Task
from shockjax.supply.impact import OPENING, presence, trade_rules
from shockjax.supply.scenario import Scenario
from shockjax.supply.scenario_files import PRECISE
from shockjax.supply.schema import POOLS
from shockjax.supply.sites import reals


def graph_now(task: Task, scenario: Scenario) -> dict[str, Array]:
    """Arrays whose row t - 1 is week t, before coverage or a blackout hides any of it. Some are read-only views."""
    atlas, net, file = task.atlas, task.network, task.network.file
    now, events, weeks = PRECISE.put(scenario.outlook), PRECISE.put(scenario.events), net.weeks

    def every_week(row: Array) -> Array:
        return np.broadcast_to(row, (weeks, *row.shape))

    def by_edge(values: Array, on_power_lines: Array) -> Array:
        table = np.full((weeks, len(file.edges)), on_power_lines)
        table[:, atlas.edge] = values
        return table

    def by_edge_and_good(values: Array) -> Array:
        table = np.zeros((weeks, *atlas.carries.shape), values.dtype)
        table[:, atlas.edge[net.edges.trade_edge.of], atlas.trade_good] = values
        return table

    # The conditions hold bans only for routes, and tariffs in dollars.
    measures = take(events, (events.type == ev.TARIFF) | (events.type == ev.SANCTION))
    in_force = presence(PRECISE, weeks, measures.onset, measures.onset + measures.duration)[OPENING]
    sanctions, tariff_rate = trade_rules(PRECISE, measures, in_force, atlas.restricted(PRECISE, measures))
    throughput = {pool: reals(s.k_c * getattr(s.mu, pool) for s in net.graph.straits.values()) for pool in POOLS}
    tables = {
        "u": by_edge(now.capacity, np.nan),
        "c": by_edge(scenario.conditions.freight, reals(edge.c0 for edge in file.edges)),
        "tau": every_week(np.array([edge.tau for edge in file.edges], np.int64)),
        "prohibited": (by_edge_and_good(sanctions > 0) | atlas.always_banned).view(np.int8),
        "tariff": by_edge_and_good(tariff_rate),
        "open": now.strait_open,
        **{f"kappa.{pool}": throughput[pool] * now.strait_open for pool in POOLS},
        "war_risk": now.war_risk.astype(np.int64),
        "supply.avail": now.supply,
        "fab.R": now.fab_health,
        "fab.alpha_bar": now.fab_overtime,
        "fab.cap_eff": now.fab_capacity,
        "grid.G_bar": now.generation,
        "grid.y_bar": every_week(net.grids.base_load),
        "osat.R": now.plant_health,
        "osat.thr_eff": now.plant_health * net.lines.plant_capacity,
    }
    return {f"graph_now.{name}": table for name, table in tables.items()}
