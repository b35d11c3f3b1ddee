"""Vectorised JAX environments for decisions under disruption. A name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shockjax.conformance import check_env
    from shockjax.core.autoreset import AutoReset
    from shockjax.core.errors import BufferFullError, ConformanceError, InputError, ShockjaxError, SolverError
    from shockjax.core.middleware import Rules
    from shockjax.core.rollout import rollout
    from shockjax.core.trees import stack
    from shockjax.kit.episode_set import CPU_BUDGET_S, EpisodeSet
    from shockjax.kit.export import export_submission
    from shockjax.kit.planners import planner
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
_EXPORTS = {
    "conformance": "check_env",
    "core.autoreset": "AutoReset",
    "core.errors": "BufferFullError ConformanceError InputError ShockjaxError SolverError",
    "core.middleware": "Rules",
    "core.rollout": "rollout",
    "core.trees": "stack",
    "kit.episode_set": "CPU_BUDGET_S EpisodeSet",
    "kit.export": "export_submission",
    "kit.planners": "planner",
    "kit.quick": "NAIVE_REPLICATIONS QUICK QUICK_EPISODES",
    "kit.results": "Comparison Score",
    "kit.summary": "evaluate report",
    "kit.timing": "play_container play_isolated",
    "registry": "make",
    "scoring.evaluation": "compare score",
    "scoring.records": "replay",
    "scoring.references": "baseline",
    "submission": "LIMITS Limits build_submission",
    "submission.docker": "build_image",
    "submission.runner.loading": "load_agent_class unload_agent",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
_PACKAGES = ("contract", "core", "kit", "lab", "scoring", "shop", "submission", "supply")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _PACKAGES:
            return import_module(f"{__name__}.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
