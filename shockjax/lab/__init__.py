"""The robustness lab: how a policy breaks, in a supply network or a job shop."""

from shockjax.lab.attribution import Attribution, attribute
from shockjax.lab.costs import Cost, Costs, criticality, event_costs, what_if_costs
from shockjax.lab.disruptions import Disruption
from shockjax.lab.domain import Domain, Played, Player, Variant
from shockjax.lab.editing import calm
from shockjax.lab.playing import domain_of, open_player, play
from shockjax.lab.stress_results import Stress
from shockjax.lab.sweeps import stress
from shockjax.lab.what_ifs import WhatIf, what_if, what_if_names
from shockjax.lab.worst_cases import WorstCases, worst_case

__all__ = [
    "Attribution",
    "Cost",
    "Costs",
    "Disruption",
    "Domain",
    "Played",
    "Player",
    "Stress",
    "Variant",
    "WhatIf",
    "WorstCases",
    "attribute",
    "calm",
    "criticality",
    "domain_of",
    "event_costs",
    "open_player",
    "play",
    "stress",
    "what_if",
    "what_if_costs",
    "what_if_names",
    "worst_case",
]
