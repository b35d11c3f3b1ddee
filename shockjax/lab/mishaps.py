"""What a reader of the figures must be told about how an agent played."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from shockjax.lab.domain import Played, Player


def regime_notes(name: str, player: Player) -> list[str]:
    """A run may see more than its rivals, or less."""
    return [f"{name} plays in the regime that it was trained in, {player.regime}"] * player.has_odd_regime


class Mishaps:
    def __init__(self) -> None:
        self.weeks, self.cut_short = Counter[Player](), Counter[Player]()

    def count(self, player: Player, played: Played) -> None:
        self.weeks[player] += int(played.fallbacks.sum())
        if "unfinished" in (components := player.domain.components):
            self.cut_short[player] += int(np.count_nonzero(played.by_component[:, components.index("unfinished")]))

    def notes(self, name: str, players: Iterable[Player]) -> Iterator[str]:
        for player in dict.fromkeys(players):
            yield from regime_notes(name, player)
            if self.weeks[player]:
                yield f"the naive rule played {self.weeks[player]} weeks for {name}; first error: {player.first_error}"
            if self.cut_short[player]:
                yield f"{name} left {self.cut_short[player]} episodes unfinished, and is charged for their work"
