"""Vectorised JAX environments for decisions under disruption."""

from shockjax.conformance import check_env
from shockjax.core.autoreset import AutoReset
from shockjax.core.errors import BufferFullError, ConformanceError, InputError, ShockjaxError, SolverError
from shockjax.core.middleware import Rules
from shockjax.core.rollout import rollout
from shockjax.core.trees import stack
from shockjax.kit.episode_set import CPU_BUDGET_S, EpisodeSet
from shockjax.kit.planners import export_submission, planner
from shockjax.kit.quick import NAIVE_REPLICATIONS, QUICK, QUICK_EPISODES
from shockjax.kit.results import Comparison, Score
from shockjax.kit.summary import evaluate, report
from shockjax.kit.timing import play_container, play_isolated
from shockjax.registry import make
from shockjax.scoring.evaluation import compare, score
from shockjax.scoring.records import replay
from shockjax.scoring.references import baseline
from shockjax.submission import LIMITS, Limits, build_submission
from shockjax.submission.docker import build_image
from shockjax.submission.runner.loading import load_agent_class, unload_agent

__all__ = [
    "CPU_BUDGET_S",
    "LIMITS",
    "NAIVE_REPLICATIONS",
    "QUICK",
    "QUICK_EPISODES",
    "AutoReset",
    "BufferFullError",
    "Comparison",
    "ConformanceError",
    "EpisodeSet",
    "InputError",
    "Limits",
    "Rules",
    "Score",
    "ShockjaxError",
    "SolverError",
    "baseline",
    "build_image",
    "build_submission",
    "check_env",
    "compare",
    "evaluate",
    "export_submission",
    "load_agent_class",
    "make",
    "planner",
    "play_container",
    "play_isolated",
    "replay",
    "report",
    "rollout",
    "score",
    "stack",
    "unload_agent",
]
