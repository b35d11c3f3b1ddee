"""The robustness lab: how a policy breaks, in a supply network or a job shop."""

from shockjax.lab.domain import Domain, Played, Player, Variant
from shockjax.lab.playing import domain_of, open_player, play

__all__ = [
    "Domain",
    "Played",
    "Player",
    "Variant",
    "domain_of",
    "open_player",
    "play",
]
