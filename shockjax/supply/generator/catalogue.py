"""What can happen on one network: where events come from, which types and targets they take, and what they set off."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from shockjax.core.types import Array, Float
from shockjax.supply import events as ev
from shockjax.supply.generator.laws import Laws
from shockjax.supply.generator.regimes import WAR, peak_tilt
from shockjax.supply.generator.settings import Settings
from shockjax.supply.graph import known, require
from shockjax.supply.reach import Atlas
from shockjax.supply.sites import flags, ints, reals

POLICY, MILITARY = range(2)
BLOCK_TYPES = ((ev.TARIFF, ev.SANCTION, ev.OUTAGE), (ev.BLOCKADE, ev.CONFLICT, ev.PIRACY, ev.ENERGY_SHOCK))


class Target(NamedTuple):
    kind: int
    target: int
    good: int = ev.NONE
    counterpart: int = ev.NONE


class Origin(NamedTuple):
    """A source of events. A stream is a (block, region), whose events set off further ones."""

    region: int
    stream: int
    strait: int  # if the origin fixes the target
    types: Float[Array, "conflict_states types"]  # what is missing from 1 is an event without effect
    rate: Float[Array, "conflict_states tension_states"]  # spontaneous events a week


def _neighbours(atlas: Atlas) -> Float[Array, "regions regions"]:
    """The file's trade weights, or else 1 between any two regions that an edge joins."""
    weights = np.zeros((len(atlas.regions),) * 2)
    for trade in atlas.net.file.trade_adjacency:
        weights[atlas.regions[trade.a], atlas.regions[trade.b]] = trade.w
    if not atlas.net.file.trade_adjacency:
        start, end = atlas.node_region[atlas.ends].T
        weights[start, end] = weights[end, start] = 1
    np.fill_diagonal(weights, 0)
    return weights


def _targets(atlas: Atlas, settings: Settings) -> dict[tuple[int, int], dict[Target, float]]:
    """For each type and region, the possible targets with their weights."""
    found: dict[tuple[int, int], dict[Target, float]] = defaultdict(dict)
    imports: dict[tuple[int, int], set[int]] = defaultdict(set)
    edges, region_of = atlas.net.edges, atlas.node_region
    for trade in np.flatnonzero(~edges.always_banned):
        edge = atlas.edge[edges.trade_edge.of[trade]]
        exporter, importer = region_of[atlas.ends[edge]]
        if exporter != importer:
            imports[importer, exporter].add(atlas.trade_good[trade])
            if settings.sanctions_on_transit or atlas.ends[edge, 0] not in atlas.strait:
                found[ev.SANCTION, exporter][Target(ev.AT_EDGE, edge)] = 1
    for (importer, exporter), goods in imports.items():
        for good in sorted(goods):
            found[ev.TARIFF, importer][Target(ev.AT_REGION, importer, good, exporter)] = 1 / len(goods)
    for position, node in enumerate(atlas.net.file.nodes):
        if kind := {"material": ev.OUTAGE, "grid": ev.ENERGY_SHOCK}.get(node.type):
            found[kind, region_of[position]][Target(ev.AT_NODE, position)] = 1
    for region, strait in np.argwhere(atlas.coasts):
        for kind in (ev.BLOCKADE, ev.PIRACY):
            found[kind, region][Target(ev.AT_STRAIT, atlas.strait[strait])] = 1
    for region, weights in enumerate(_neighbours(atlas)):
        foes = {Target(ev.AT_REGION, region, ev.NONE, foe): weights[foe] for foe in np.flatnonzero(weights).tolist()}
        found[ev.CONFLICT, region] = foes or {Target(ev.AT_REGION, region): 1}
    for region in region_of[atlas.ports[atlas.ports >= 0]]:
        found[ev.STRIKE, region][Target(ev.AT_REGION, region)] = 1
    return dict(found)


class Catalogue:
    """Tables for the draw. The first origins are the streams themselves, for events that others set off."""

    def __init__(self, atlas: Atlas, settings: Settings, intensity: float) -> None:
        self.atlas, self.settings, self.regions = atlas, settings, len(atlas.regions)
        self.active = np.isin(np.arange(self.regions), atlas.node_region)
        for name in settings.cascade.baseline_by_region:
            known(name, {node.region for node in atlas.net.file.nodes}, "region with nodes", "baseline_by_region")
        for closure in settings.war_closures:
            known(closure.strait, atlas.net.straits, "strait", "war_closures")
            for name in closure.regions:
                known(name, atlas.regions, "region", "war_closures")
            require(closure.weeks <= 2 * settings.effects.war_window, "a war closure may last two war windows at most")

        self.kinds = [getattr(settings.events, name) for name in ev.EVENT_TYPES]
        forms = [(number, kind, form) for number, kind in enumerate(self.kinds) for form in kind.forms]
        self.form_type = ints(number for number, _, _ in forms)
        self.form_lasting = flags(form.lasting for _, _, form in forms)
        self.durations = Laws([form.duration for _, _, form in forms])
        self.severities = Laws([form.severity for _, _, form in forms])
        form_share = reals(form.weight / sum(other.weight for other in kind.forms) for _, kind, form in forms)

        self.targets = _targets(atlas, settings)
        most = max(map(len, self.targets.values()))
        self.target_table = np.full((len(self.kinds), self.regions, most, 4), ev.NONE, np.int32)
        self.target_from = np.full(self.target_table.shape[:3], 2, np.float32)  # the chance of all earlier targets
        for place, choices in self.targets.items():
            weights = reals(choices.values())
            self.target_table[place][: len(choices)] = list(choices)
            self.target_from[place][: len(choices)] = (weights.cumsum() - weights) / weights.sum()

        origins = self._origins()
        self.origin_region, self.origin_stream, self.origin_strait = np.array([o[:3] for o in origins], np.int32).T
        self.form_odds = np.stack([origin.types for origin in origins])[..., self.form_type] * form_share
        self.rate = np.stack([origin.rate for origin in origins])
        self.tilted = (self.origin_stream >= 0) & (self.origin_strait >= 0)  # by their strait's hidden risk
        self.peak_rate = self.rate.max(axis=(1, 2)) * np.where(self.tilted, peak_tilt(settings.regimes.strait_risk), 1)
        self._branch(intensity)

    def _type_odds(self, block: int, region: int) -> Float[Array, "conflict_states types"]:
        """A block's types, among those that have a target in the region. Only a region at war starts a conflict."""
        shares = reals(kind.frequency * (number in BLOCK_TYPES[block]) for number, kind in enumerate(self.kinds))
        possible = np.tile(shares * flags((number, region) in self.targets for number in range(len(shares))), (3, 1))
        possible[:WAR, ev.CONFLICT] = 0
        fizzles = block == POLICY and self.settings.policy_may_fizzle
        return possible / np.maximum(shares.sum() if fizzles else possible.sum(axis=1, keepdims=True), 1e-300)

    def _origins(self) -> list[Origin]:
        atlas, cascade = self.atlas, self.settings.cascade
        only = np.eye(len(self.kinds))[:, None].repeat(3, axis=1)
        streams, spontaneous, never = [], [], np.zeros((3, 2))
        by_regime = (
            np.outer(np.ones(3), cascade.policy_by_tension),
            np.outer(cascade.military_by_conflict, np.ones(2)),
        )
        for stream, (block, region) in enumerate(np.ndindex(2, self.regions)):
            types = self._type_odds(block, region)
            streams.append(Origin(region, stream, ev.NONE, types, never))
            baseline = cascade.baseline_by_region.get(atlas.net.file.regions[region], cascade.baseline)
            rate = (baseline.policy, baseline.military)[block] * self.active[region] * by_regime[block]
            # Spontaneous blockades follow each strait's own risk, so they have origins of their own.
            blockades, coast = types[:, [ev.BLOCKADE]], np.flatnonzero(atlas.coasts[region]).tolist()
            others = types * (1 - only[ev.BLOCKADE]) / np.maximum(1 - blockades, 1e-300)
            spontaneous.append(Origin(region, stream, ev.NONE, others, rate * (1 - blockades)))
            spontaneous += [Origin(region, stream, s, only[ev.BLOCKADE], rate * blockades / len(coast)) for s in coast]

        weather, strikes = (never + self.kinds[kind].frequency / 52 for kind in (ev.WEATHER, ev.STRIKE))
        for strait, name in enumerate(atlas.net.straits):
            shores = atlas.net.file.chokepoint_adjacency.get(name) or [atlas.net.graph.nodes[name].region]
            spontaneous.append(Origin(atlas.regions[shores[0]], ev.NONE, strait, only[ev.WEATHER], weather))
        ported = [region for region in range(self.regions) if (ev.STRIKE, region) in self.targets]
        spontaneous += [Origin(region, ev.NONE, ev.NONE, only[ev.STRIKE], strikes) for region in ported]
        return streams + [origin for origin in spontaneous if origin.rate.any()]

    def _branch(self, intensity: float) -> None:
        """How many events one event sets off, on average, in each stream."""
        cascade = self.settings.cascade
        spread = (np.eye(self.regions) + cascade.spillover * _neighbours(self.atlas)) * np.outer(*[self.active] * 2)
        spread /= np.abs(np.linalg.eigvals(spread)).max()
        own = np.array([intensity, min(intensity, cascade.military_intensity_cap)])
        across = np.array([cascade.military_per_policy, cascade.policy_per_military])  # by the parent's block
        self.branching = np.kron(np.diag(own) + np.diag(across)[::-1], spread)  # [child, parent]
        self.growth = growth = np.abs(np.linalg.eigvals(self.branching)).max()
        require(growth < 1, f"at intensity {intensity} each event sets off {growth:.3f} more, so cascades never end")

        fertility = spread.sum(axis=0)
        self.children_across = np.outer(across, fertility).ravel()
        self.children = self.branching.sum(axis=0)
        self.spread_up_to = (spread / np.maximum(fertility, 1e-300)).T.cumsum(axis=1)  # [parent, child] region
