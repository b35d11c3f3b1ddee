"""`evaluate` and `report`: one agent's score as a JSON summary under ShockBench's names, and that summary as text."""

import platform
from collections import defaultdict
from collections.abc import Sequence
from hashlib import sha256
from itertools import groupby
from pathlib import Path
from typing import Any

from shockjax.core.errors import InputError
from shockjax.core.files import PathLike
from shockjax.kit.contestants import AgentContestant
from shockjax.kit.episode_set import EpisodeSet
from shockjax.kit.playing import scratch_folder
from shockjax.kit.results import Row, Score, figure, rss_table
from shockjax.scoring.caching import caching_in
from shockjax.scoring.contestants import name_of
from shockjax.scoring.statistics import LEVEL_WEIGHTS
from shockjax.submission import LIMITS
from shockjax.submission.packing import clean_copy
from shockjax.supply.calibration import cut_points
from shockjax.supply.env import SupplyEnv

MODES = {None: None, "subprocess": True, "in_process": False}  # whether each is isolated
CAUSES = {
    "action": "the agent raised an error or returned a malformed action",
    "cpu": "the week took more CPU time than its budget",
    "timeout": "no action came in time",
    "killed": "the agent's process had ended, or never started",
    "too_long": "the reply was over the size limit",
    "unparsable": "the reply could not be read",
}
NOT_COMPUTED = ("J_oracle0_cents", "oracle0_status", "oracle0_solver", "trajectory_sha256")


def _episode(row: Row) -> Row:
    alone = rss_table([row], [row["J_policy_cents"]])["rss_all"]
    aliases = {"d9_substitutions": row["fallbacks"], "policy_seconds": row["seconds"]}
    return row | aliases | {"rss": alone, "oracle_status": 0, "oracle_solver": "highs"} | dict.fromkeys(NOT_COMPUTED)


def _scores(rows: list[Row]) -> dict[str, Any]:
    table = rss_table(rows, [row["J_policy_cents"] for row in rows])
    reason = "a harm level has no episode" if table["rss_by_stratum"] else "there are no harm levels"
    reason = "the naive rule is as cheap as the clairvoyant plan" if table["rss"] is None else reason
    return {
        "excluded_from_rss": [],
        "exclusions": {"oracle_not_optimal": 0, "oracle0_not_optimal": 0},
        "rss_all": table["rss_all"],
        "rss_by_stratum": {str(n): table["rss_by_stratum"].get(n) for n in range(1, len(LEVEL_WEIGHTS) + 1)},
        "rss_pooled": table["rss"] if table["pooled"] else None,
        "rss_pooled_null_reason": None if table["pooled"] else reason,
        "J_policy_cents_total": sum(row["J_policy_cents"] for row in rows),
        "d9_weeks_total": sum(row["fallback_weeks"] for row in rows),
        "weeks_total": sum(row["weeks"] for row in rows),
    }


def _setting(episodes: EpisodeSet) -> dict[str, Any]:
    task, limits = episodes.definition, ("max_reply_bytes", "bank_seconds", "deadline_s", "startup_s")
    with caching_in(episodes.cache_dir):
        cuts = {"draws": episodes.cut_draws, "h": cut_points(task)} if episodes.cut_draws else None
    committed = b"\0".join([b"shockbench-flow/entropy-commitment/1", b"dev", episodes.entropy.to_bytes(16)])
    return {
        **{name: getattr(episodes, name) for name in ("task", "source", "entropy", "quick", "fq_replications")},
        "instance": task.network.file.instance_id,
        "generator_id": task.digest,
        "gamma": task.intensity,
        "fq_cache": "shipped" if task.shipped else "computed",
        "split": "dev",
        "entropy_source": "the public dev root",
        "entropy_commitment": sha256(committed).hexdigest(),
        "cut_points": cuts,
        "wire": {name: getattr(LIMITS, name) for name in limits},
        "wire_tag": "shockjax.LIMITS",
        "platform": f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
    }


def _files(submission: PathLike) -> list[list[Any]]:
    with scratch_folder() as scratch:
        return [list(file) for file in clean_copy(Path(submission), scratch, LIMITS.submission).files]


def evaluate(
    agent: Any,
    episodes: str | int | Sequence[int] = "dev",
    regime: str | None = None,
    n_jobs: int = -1,
    cache_dir: PathLike | bool | None = None,
    *,
    task: PathLike | SupplyEnv = "tiny",
    mode: str | None = None,
    fq_replications: int | None = None,
    cut_draws: int | None = None,
    command: str | None = None,
    verbose: bool = False,
) -> dict[str, Any]:
    """Score whatever `EpisodeSet.score` takes on episodes of the dev root. `report` prints the result.

    `mode` is `"subprocess"`, the default for a folder or a zip, or `"in_process"`. `command` labels the summary. The
    other arguments are those of `EpisodeSet.build`.
    """
    if not isinstance(mode, str | None) or mode not in MODES:
        raise InputError(f"mode is 'subprocess' or 'in_process', not {mode!r}")
    settings: dict[str, Any] = {"regime": regime, "fq_replications": fq_replications, "cut_draws": cut_draws}
    chosen = EpisodeSet.build(task, episodes, n_jobs=n_jobs, cache_dir=cache_dir, verbose=verbose, **settings)
    with chosen.enter(agent, isolated=MODES[mode]) as contestant:
        entrant = contestant.entrant if isinstance(contestant, AgentContestant) else None
        files = _files(agent) if entrant and entrant.sha256 else []
        rows = [_episode(known | row) for known, row in zip(chosen.references, chosen.rows_of(contestant), strict=True)]
    name, given = name_of(agent), {"task": chosen.task, "mode": mode} | settings
    options = "".join(f", {key}={value!r}" for key, value in given.items() if value is not None)
    return {
        "command": command or f"shockjax.evaluate({name!r}, episodes={episodes!r}{options})",
        "agent": name,
        "regime": contestant.regime,
        "submission_sha256": entrant and entrant.sha256,
        "submission_files": files,
        "mode": "subprocess" if entrant and entrant.isolated else "in_process",
        **_setting(chosen),
        "episodes": rows,
        **_scores(rows),
    }


def _spans(weeks: list[int]) -> str:
    """Such as '1-3, 7'."""
    runs = ([week for _, week in run] for _, run in groupby(enumerate(weeks), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def _fallback_lines(rows: list[Row]) -> list[str]:
    by_cause: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for place, row in enumerate(rows):
        for week, cause in row["fallbacks"]:
            by_cause[cause][place].append(week)
    lines = []
    for cause, episodes in by_cause.items():
        lines.append(f"WARNING: in {sum(map(len, episodes.values()))} of the weeks {CAUSES.get(cause, cause)}")
        lines += [
            f"  episode {rows[place]['episode']}, weeks {_spans(weeks)}; first error in {rows[place]['first_error']}"
            for place, weeks in episodes.items()
        ]
    return lines


def _table(rows: list[Row], verbose: bool) -> list[str]:
    unit, cents = ("cents", 1) if verbose else ("$", 100)
    titles = ["episode", "harm level", f"agent, {unit}", f"naive, {unit}", f"clairvoyant, {unit}", "score", "fallbacks"]
    cells = [titles + ["invalid", "seconds"] * verbose]
    for row in rows:
        costs = (f"{row[f'J_{who}_cents'] / cents:,.0f}" for who in ("policy", "naive", "clairvoyant"))
        line = [row["episode"], row["stratum"] or "-", *costs, figure(row["rss"]), row["fallback_weeks"]]
        cells.append(list(map(str, line + [row["invalid_entries"], row["seconds"]] * verbose)))
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.rjust, line, widths)) for line in cells]


def report(out: dict[str, Any], verbose: bool = False) -> str:
    """The text of what `evaluate` returned. `verbose` gives costs in cents, dropped requests and seconds."""
    try:
        rows, labels = out["episodes"], {name: out[name] for name in ("agent", "task", "regime", "source", "entropy")}
        score = Score.of(rows, cpu_budget_s=None, quick=out["quick"], **labels)
    except (KeyError, TypeError) as error:
        raise InputError(f"report takes a summary from shockjax.evaluate, and this is none: {error!r}") from None
    return "\n".join([*_table(rows, bool(verbose)), "", str(score), *_fallback_lines(rows)])
