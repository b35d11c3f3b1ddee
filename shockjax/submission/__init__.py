"""Submissions to ShockBench's server: its limits, its check of a zip, and the processes that agents run in."""

from shockjax.submission.checking import Submission, check_zip
from shockjax.submission.limits import LIMITS, ContainerLimits, Limits, SubmissionLimits
from shockjax.submission.packing import build_submission, extract_submission
from shockjax.submission.refusals import REFUSAL_FIXES, SubmissionError
from shockjax.submission.remote import IsolationError
from shockjax.submission.source import AGENT_CLASS, AGENT_FILE, IMAGE_PACKAGES, agent_warnings, missing_imports

__all__ = [
    "AGENT_CLASS",
    "AGENT_FILE",
    "IMAGE_PACKAGES",
    "LIMITS",
    "REFUSAL_FIXES",
    "ContainerLimits",
    "IsolationError",
    "Limits",
    "Submission",
    "SubmissionError",
    "SubmissionLimits",
    "agent_warnings",
    "build_submission",
    "check_zip",
    "extract_submission",
    "missing_imports",
]
