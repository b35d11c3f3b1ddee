"""A scenario: everything that will happen in an episode, whatever the agent does."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.types import Array, Bool, Float, Int
from shockjax.supply.conditions import Conditions, Outlook, weekly_conditions
from shockjax.supply.events import Effects, Events, padded
from shockjax.supply.impact import total_impact
from shockjax.supply.information.signals import Bulletins, Information, no_information, weekly_bulletins
from shockjax.supply.reach import Atlas


class Scenario(NamedTuple):
    events: Events
    conditions: Conditions
    outlook: Outlook
    information: Information
    bulletins: Bulletins
    start_stock: Float[Array, " stocks"]
    harm: Float[Array, ""]  # dollars of flow that its events block or tax; it ranks episodes for scoring
    overflow: Bool[Array, ""]  # the events or threads did not fit their buffer
    network: Int[Array, ""]  # the mark of the network that it belongs to

    def padded(self, events: int, threads: int) -> "Scenario":
        """With its two tables in buffers of these sizes, or larger ones if they need it."""
        information = self.information._replace(threads=padded(self.information.threads, threads))
        return self._replace(events=padded(self.events, events), information=information)


def alike(scenarios: Sequence[Scenario]) -> list[Scenario]:
    """The scenarios in one shape, to be stacked. Few shapes are used, so that what plays them seldom compiles again."""
    longest = max(len(table.type) for one in scenarios for table in (one.events, one.information.threads))
    size = max(256, 1 << (longest - 1).bit_length())
    return [scenario.padded(size, size) for scenario in scenarios]


def build_scenario(
    ar: Arithmetic,
    atlas: Atlas,
    effects: Effects,
    events: Events,
    demand: Float[Array, "weeks markets"],
    start_stock: Float[Array, " stocks"],
    overflow: Bool[Array, ""] = False,
    information: Information | None = None,
) -> Scenario:
    """Without `information`, it serves the regimes that have no warnings or blackouts, with the usual forecast."""
    events, information = ar.put((events, no_information(atlas) if information is None else information))
    impact = total_impact(ar, atlas, effects, events)
    conditions, outlook = weekly_conditions(ar, atlas, impact, demand)
    bulletins = weekly_bulletins(ar, atlas, events, information.threads)
    labels = ar.xp.asarray(overflow), ar.xp.asarray(atlas.net.mark, np.int32)
    return Scenario(events, conditions, outlook, information, bulletins, ar.real(start_stock), impact.harm, *labels)
