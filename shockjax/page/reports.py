"""A report: play the agents once, then take the page or its figures."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shockjax.core.errors import InputError
from shockjax.core.files import PathLike, write_bytes
from shockjax.lab.sweeps import listed
from shockjax.page import closeups, overview
from shockjax.page.document import Panel, html
from shockjax.page.study import BASELINES, Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PARTS: dict[str, Callable[[Study], overview.Panels]] = {
    "scores": overview.scores,
    "costs": overview.costs,
    "stress": overview.stress,
    "episode": closeups.episode,
    "event-costs": closeups.event_costs,
    "criticality": closeups.criticality,
}


def check_path(path: PathLike) -> None:
    """So that a slip of the hand writes over no network or policy."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"cannot write a report to {path}: its name must end in .html")


def _plain(result: Any) -> Any:
    if isinstance(result, Mapping):
        return {name: _plain(value) for name, value in result.items()}
    return result.as_dict() if hasattr(result, "as_dict") else getattr(result, "_asdict", lambda: result)()


@dataclass(frozen=True, repr=False)
class Report:
    title: str
    summary: Sequence[str]
    panels: Mapping[str, Panel]
    notes: Sequence[str]
    results: Mapping[str, Any]  # the lab's own, from which the figures are drawn

    @property
    def figures(self) -> list[str]:
        """The names that `figure` takes, in the page's order."""
        return list(self.panels)

    def figure(self, name: str, *, agent: str | None = None, week: int | None = None) -> "Figure":
        """A new matplotlib figure. "network" takes an `agent` and a `week`, and "gantt" an `agent`."""
        if name not in self.panels:
            raise InputError(f"this report has no figure {name!r}: choose from {', '.join(self.panels)}")
        panel = self.panels[name]
        if agent is not None and agent not in panel.agents:
            choice = f"choose from {', '.join(panel.agents)}" if panel.agents else "it shows all agents"
            raise InputError(f"the figure {name!r} is not drawn for the agent {agent!r}: {choice}")
        if week is not None and not panel.weeks:
            raise InputError(f"the figure {name!r} is not drawn week by week")
        return panel.draw(**{key: value for key, value in (("agent", agent), ("week", week)) if value is not None})

    def html(self) -> str:
        return html(self.title, self.summary, self.panels, self.notes)

    def save(self, path: PathLike) -> None:
        check_path(path)
        write_bytes(path, self.html().encode(errors="replace"))

    def as_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        words = {"title": self.title, "summary": list(self.summary), "notes": list(self.notes)}
        return words | {"figures": self.figures} | _plain(self.results)


def _introduction(study: Study) -> str:
    domain, cast = study.domain, study.cast
    if study.is_shop:
        meaning = {"makespan": "the time at which the last job ends", "tardiness": "the sum of all jobs' lateness"}
        setting = f"Agents schedule a job shop, and are judged by {study.cost}: {meaning[study.cost]}."
    else:
        network = domain.env.network
        setting = f"Agents run a supply network of {len(network.file.nodes)} nodes for {network.weeks} weeks."
    return f"{setting} The baseline, {cast.baseline}, is {BASELINES[domain.baseline]}."


def report(
    env: Any,
    agents: Any,
    *,
    parts: Iterable[str] | str | None = None,
    episodes: int | None = None,
    episode: int | None = None,
    intensities: Iterable[float] | str | None = None,
    what_ifs: Any = (),
    progress: Callable[[int, int, str], None] | None = None,
) -> Report:
    """Play one agent, a list, or a dict of them by name, beside the baseline rule.

    `parts` names some of `PARTS`, or "all". `episodes` is the number of fresh ones at each point of the stress test,
    and `episode` the one that is shown in full. Each what-if gets a bar, and all come on top of that episode.
    `intensities` are those of the curves. `progress` gets what is done, its total, and the name of the part.
    """
    chosen = None if parts is None else listed(parts, PARTS)
    if chosen is not None and (unknown := [name for name in chosen or [""] if name not in list(PARTS)]):
        raise InputError(f"a report has no part {unknown[0]!r:.60}: choose from {', '.join(PARTS)}, or all")

    def tell(part: str, done: int, total: int) -> None:
        if progress:
            progress(done, total, part)

    panels: dict[str, Panel] = {}
    with ExitStack() as stack:
        study = Study(stack, env, agents, episodes, episode, what_ifs)
        study.asked_parts = chosen or ()
        chosen = chosen or [name for name in PARTS if name != "stress" or study.affords(name)]
        summary = [_introduction(study)]
        if "scores" in chosen or "stress" in chosen:
            study.progress = partial(tell, "stress")
            study.play_stress("stress" in chosen, intensities)
            summary.append(overview.verdict(study))
        for name in (name for name in PARTS if name in chosen):
            study.progress = partial(tell, name)
            study.progress(0, 1)
            panels |= dict(PARTS[name](study))
    notes = list(dict.fromkeys(study.notes))
    where = Path(study.domain.name).name if os.path.exists(study.domain.name) else study.domain.name
    return Report(f"Robustness report: {where}", summary, panels, notes, study.results)
