"""Play many changed copies of the same scenarios, and turn things into the disruptions that take them out."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.trees import stack, take
from shockjax.core.types import Array, Float, Tree
from shockjax.lab.disruptions import Disruption, disruption
from shockjax.lab.domain import Domain, Player, slices
from shockjax.lab.editing import editor_of, host_batch
from shockjax.lab.mishaps import Mishaps
from shockjax.lab.places import Place
from shockjax.lab.sweeps import listed
from shockjax.scoring.evaluation import Progress

MOST_EPISODES = 4096  # that are held in memory


def starting_scenarios(domain: Domain, scenarios: Any) -> Tree:
    """None is the calm scenario, and a number so many fresh ones."""
    if isinstance(scenarios, int | np.integer):
        if not 1 <= scenarios <= MOST_EPISODES:
            raise InputError(f"this takes from 1 to {MOST_EPISODES:,} episodes, not {scenarios}; `stress` takes more")
        scenarios = domain.draw(int(scenarios))
    return host_batch(domain.env, scenarios)


class Trials:
    """Only one batch of changed scenarios exists at a time. All have one shape, so the agent compiles once."""

    def __init__(self, player: Player, scenarios: Tree, progress: Progress | None = None, total: int = 0) -> None:
        self.player, self.scenarios, self.progress, self.total = player, scenarios, progress, total
        self.editor, self.count = editor_of(player.domain.env), len(scenarios.overflow)
        self.played, self.mishaps = 0, Mishaps()
        self.batch = 1 if player.draws_lots else player.at_once  # so that all copies draw the same lots

    def costs(self, changes: Sequence[Callable[[Tree], Tree]]) -> Float[Array, "changes episodes"]:
        """An agent that draws lots has the same seed in all copies of an episode."""
        pairs, costs = list(np.ndindex(len(changes), self.count)), []
        for some in slices(len(pairs), self.batch):
            batch = stack([changes[change](take(self.scenarios, episode)) for change, episode in pairs[some]])
            played = self.player.play(batch, [episode for _, episode in pairs[some]])
            costs.append(played.cost)
            self.played += len(played.cost)
            self.mishaps.count(self.player, played)
            if self.progress:
                self.progress(self.played, max(self.total or len(pairs), self.played))
        return np.concatenate(costs).reshape(len(changes), self.count)

    def with_each(self, cases: Sequence[Sequence[Disruption]]) -> Float[Array, "cases episodes"]:
        return self.costs([partial(self.editor.added, disruptions=case) for case in cases])

    def notes(self, name: str | None = None) -> list[str]:
        return list(self.mishaps.notes(name or self.player.name, [self.player]))


def usual_span(domain: Domain, scenarios: Tree) -> float:
    """About a quarter of an episode, as a round number."""
    quarter = editor_of(domain.env).last_moment(scenarios) / 4
    return float(round(quarter) if 1 <= quarter < 100 else f"{quarter:.2g}")


def assets(domain: Domain, among: Any) -> list[Place]:
    """Those with these names, or all."""
    editor = editor_of(domain.env)
    found = [one for name in listed(among, [None]) for one in editor.assets(None if name is None else str(name))]
    if not found:
        raise InputError("name at least one thing that can be lost")
    return list(dict.fromkeys(found))


def loss_of(domain: Domain, asset: Place, start: float, duration: float, severity: float | str) -> Disruption:
    event = "closed" if asset.kind in ("strait", "route") else "down"
    given = {"target": f"{asset.kind} {asset.name}", "start": start, "duration": duration, "severity": severity}
    return editor_of(domain.env).resolved(disruption(given | {"event": event}))[0]
