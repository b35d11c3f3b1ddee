"""Vectorised JAX environments for decisions under disruption."""

from shockjax.core.autoreset import AutoReset
from shockjax.core.errors import BufferFullError, InputError, ShockjaxError, SolverError
from shockjax.core.middleware import Rules
from shockjax.core.rollout import rollout
from shockjax.core.trees import stack
from shockjax.registry import make

__all__ = [
    "AutoReset",
    "BufferFullError",
    "InputError",
    "Rules",
    "ShockjaxError",
    "SolverError",
    "make",
    "rollout",
    "stack",
]
