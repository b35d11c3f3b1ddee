"""The disruptions that hurt an agent most, within a budget."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.files import PathLike
from shockjax.core.trees import take
from shockjax.core.types import Array, Float, Tree
from shockjax.lab.case_search import TARGET, Case, Search, leaders
from shockjax.lab.costs import Costs, cost_row
from shockjax.lab.disruptions import MAX_TEXT, Disruption
from shockjax.lab.domain import Domain, round_step
from shockjax.lab.editing import editor_of
from shockjax.lab.playing import domain_of, open_player
from shockjax.lab.sweeps import listed
from shockjax.lab.tables import check_writable
from shockjax.lab.trials import Trials, assets, loss_of, starting_scenarios, usual_span
from shockjax.lab.what_ifs import WhatIf
from shockjax.scoring.evaluation import Progress

METHODS = ("evolve", "random")
MOST_COUNT, MOST_STARTS, MOST_BUDGET = 32, 100, 1_000_000
KEPT = 5  # cases


class WorstCases(NamedTuple):
    """The worst case first, and then the worst with other targets."""

    what_ifs: list[WhatIf]
    costs: Costs  # a row for each
    played: int  # episodes
    exhaustive: bool  # whether every case was tried
    env: Any
    base: Tree  # the batch that they are on top of

    def scenarios(self, rank: int = 1) -> Tree:
        """The batch with one of the cases, as it was played."""
        return self.what_ifs[rank - 1].apply(self.env, self.base).scenarios

    def as_dict(self) -> dict[str, Any]:
        facts = {"played": self.played, "exhaustive": self.exhaustive}
        return self.costs.as_dict() | facts | {"what_ifs": [one.as_dict() for one in self.what_ifs]}

    def write_csv(self, path: PathLike) -> None:
        self.costs.write_csv(path)

    def save(self, folder: PathLike) -> None:
        """Each case as `worst-1.yaml` and `worst-1.npz`; on top of several episodes, `worst-1-episode-0.npz` ..."""
        check_unused(folder)
        for rank, one in enumerate(self.what_ifs, 1):
            one.save(Path(folder, f"worst-{rank}.yaml"))
            env, batch = one.apply(self.env, self.base)
            for episode in range(self.costs.episodes):
                name = f"worst-{rank}" + f"-episode-{episode}" * (self.costs.episodes > 1)
                env.save(Path(folder, f"{name}.npz"), take(batch, episode))


def check_unused(folder: PathLike) -> None:
    if taken := min(Path(folder).glob("worst-*"), default=folder if Path(folder).is_file() else None):
        raise InputError(f"{taken} exists already: choose another folder for the worst cases")
    check_writable(Path(folder, "worst-1.yaml"))


def _usual_starts(domain: Domain, scenarios: Tree) -> list[float]:
    """A network's weeks, or about a hundred round times of a shop."""
    editor = editor_of(domain.env)
    first, last = editor.first_moment, editor.last_moment(scenarios)
    step = first or round_step(last, MOST_STARTS)
    return [float(f"{start:.10g}") for start in np.arange(first, last + step / 2, step)]


def _check_budget(count: Any, budget: Any, seed: Any, method: str, episodes: int) -> None:
    for name, value, least, most in (
        ("count", count, 1, MOST_COUNT),
        ("budget", budget, 2 * episodes, MOST_BUDGET),
        ("seed", seed, 0, 2**63),
    ):
        if not (isinstance(value, int | np.integer) and least <= value <= most):
            raise InputError(f"the {name} must be a whole number from {least:,} to {most:,}, not {value!r}")
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}: choose from {', '.join(METHODS)}")


def worst_case(
    env: Any,
    agent: Any = None,
    scenarios: Any = None,
    *,
    count: int = 2,
    duration: Any = None,
    severity: Any = 1.0,
    among: Any = None,
    starts: Any = None,
    budget: int = 1024,
    method: str = "evolve",
    seed: int = 0,
    regime: str | None = None,
    progress: Progress | None = None,
) -> WorstCases:
    """The at most `count` losses that raise the agent's mean cost most, on top of the scenarios or of the calm one.

    Each takes out another of `among`, from one of `starts`. `duration` and `severity` are values, or lists to choose
    from. At most `budget` episodes are played; if that is enough for every case, all are tried.
    """
    domain = domain_of(env)
    base, places = starting_scenarios(domain, scenarios), assets(domain, among)
    _check_budget(count, budget, seed, method, episodes := len(base.overflow))
    given = {
        "start": _usual_starts(domain, base) if starts is None else starts,
        "duration": usual_span(domain, base) if duration is None else duration,
        "severity": severity,
    }
    if not all(map(listed, given.values())):
        raise InputError("starts, duration and severity each need at least one value")
    firsts = {name: listed(values)[0] for name, values in given.items()}
    losses = [loss_of(domain, place, **firsts) for place in places]
    choices = {
        name: list({getattr(loss_of(domain, places[0], **firsts | {name: v}), name): 0 for v in listed(values)})
        for name, values in given.items()
    }

    choices["start"].sort()

    def disruptions(case: Case) -> tuple[Disruption, ...]:
        moves = sorted(case, key=lambda move: move[1])
        changes = ({name: choices[name][n] for name, n in zip(choices, move[1:], strict=True)} for move in moves)
        return tuple(losses[move[0]].model_copy(update=change) for move, change in zip(moves, changes, strict=True))

    by_episode: dict[Case, Array] = {}

    def cost_of(cases: list[Case]) -> Float[Array, " cases"]:
        tried = cases if by_episode else [(), *cases]
        by_episode.update(zip(tried, trials.with_each(list(map(disruptions, tried))), strict=True))
        return np.array([by_episode[case].mean() for case in cases])

    search, cases = Search((len(places), *map(len, choices.values())), count, cost_of, seed), budget // episodes - 1
    with open_player(domain, agent, regime) as player:
        _, roomy = editor_of(domain.env).with_room(base, losses[:1] * count)
        trials = Trials(player, roomy, progress, (min(search.size, cases) + 1) * episodes)
        if search.size <= cases:
            search.enumerate()
        else:
            (search.evolve if method == "evolve" else search.sample)(cases)

    worst = leaders(search.costs)[:KEPT]
    what_ifs = [WhatIf("; ".join(map(str, own))[:MAX_TEXT], own) for own in map(disruptions, worst)]
    rows = [
        cost_row(player.name, by_episode[()], by_episode[case], name=one.name, kind="what-if")
        for case, one in zip(worst, what_ifs, strict=True)
    ]
    notes = trials.notes()
    if untried := len(places) - len({move[TARGET] for case in search.costs for move in case}):
        notes.append(
            f"the budget left {untried:,} of {len(places):,} targets untried: raise it, or play fewer episodes"
        )
    costs = Costs(domain.name, domain.unit, episodes, rows, notes)
    return WorstCases(what_ifs, costs, trials.played, search.size <= cases, domain.env, base)
