"""Vectorised JAX environments for decisions under disruption."""

from shockjax.core.autoreset import AutoReset
from shockjax.core.errors import BufferFullError, InputError, ShockjaxError, SolverError
from shockjax.core.middleware import Rules
from shockjax.core.rollout import rollout
from shockjax.core.trees import stack
from shockjax.registry import make
from shockjax.scoring.evaluation import compare, score
from shockjax.scoring.records import replay
from shockjax.scoring.references import baseline

__all__ = [
    "AutoReset",
    "BufferFullError",
    "InputError",
    "Rules",
    "ShockjaxError",
    "SolverError",
    "baseline",
    "compare",
    "make",
    "replay",
    "rollout",
    "score",
    "stack",
]
