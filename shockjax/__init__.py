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
from shockjax.submission import LIMITS, Limits, build_submission
from shockjax.submission.docker import build_image
from shockjax.submission.runner.loading import load_agent_class, unload_agent

__all__ = [
    "LIMITS",
    "AutoReset",
    "BufferFullError",
    "InputError",
    "Limits",
    "Rules",
    "ShockjaxError",
    "SolverError",
    "baseline",
    "build_image",
    "build_submission",
    "compare",
    "load_agent_class",
    "make",
    "replay",
    "rollout",
    "score",
    "stack",
    "unload_agent",
]
