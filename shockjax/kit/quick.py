"""ShockBench's settings for the naive rule and the harm levels: the leaderboard's, and the quick ones."""

import copy
import warnings
from types import MappingProxyType

from shockjax.core.errors import InputError
from shockjax.core.files import read_json
from shockjax.scoring.episode_sets import is_whole
from shockjax.supply.calibration import HARM_DRAWS, QUEUE_DRAWS
from shockjax.supply.definition import Task

NAIVE_REPLICATIONS = QUEUE_DRAWS
LEADERBOARD = MappingProxyType({"fq_replications": QUEUE_DRAWS, "cut_draws": HARM_DRAWS})
QUICK = MappingProxyType({"fq_replications": 2, "cut_draws": 0})
QUICK_EPISODES = 4
QUICK_FILE = "quick.json"


def _setting(name: str, asked: int | None, quick: bool) -> int:
    if asked is None:
        return (QUICK if quick else LEADERBOARD)[name]
    if not is_whole(asked, least := min(QUICK[name], 1)):
        raise InputError(f"{name} is a whole number from {least}, not {asked!r}")
    if asked in (QUICK[name], LEADERBOARD[name]):
        return int(asked)
    warnings.warn(f"{name}={asked} counts as the leaderboard's {LEADERBOARD[name]}", stacklevel=4)
    return LEADERBOARD[name]


def settle(task: Task, fq_replications: int | None, cut_draws: int | None, quick: bool) -> tuple[Task, int, int]:
    """The task with the naive rule asked for, and the two settings as they will be used.

    The rough naive rule saves no time here. It ships with the benchmark's tasks, so that quick scores agree.
    """
    replications, draws = _setting("fq_replications", fq_replications, quick), _setting("cut_draws", cut_draws, quick)
    if replications == QUEUE_DRAWS or not (task.folder and "dev" in task.shipped):
        return task, QUEUE_DRAWS, draws
    dev = [{name: value for name, value in row.items() if name != "J_naive_cents"} for row in task.shipped["dev"]]
    rough = copy.copy(task)
    figures = task.shipped | read_json(task.folder / QUICK_FILE) | {"dev": dev}
    rough.benchmark = task.benchmark | {"tasks": {task.digest: figures}}
    return rough, replications, draws
