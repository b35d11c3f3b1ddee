"""Figures of warnings, forecasts and announcements, by which two generators are compared.

To draw the stored samples from the original again (a quarter of an hour): python -m tests.signal_statistics
"""

from collections import defaultdict

import numpy as np

from shockjax.supply import events as ev
from shockjax.supply.generator.catalogue import BLOCK_TYPES
from shockjax.supply.information.regimes import FALSE_SHARES, REGIMES
from shockjax.supply.information.signals import warning
from shockjax.supply.information.threads import CHANNELS
from shockjax.supply.scenario_files import PRECISE
from tests.helpers import DATA

THEIR_DRAWS = {"tiny": 1000, "small": 400, "full": 150}
ROOT = 5
LEADS = (0, 1, 4, 13, 52)  # weeks


def tilt(chosen):
    """A share of one scenario's threads, less a half, or zero if it has none. Counts have too long a tail."""
    return chosen.mean() - 0.5 if len(chosen) else 0


def thread_figures(threads, weeks):
    for name in FALSE_SHARES:
        own = threads.channel == CHANNELS.index(name)
        yield f"{name} false share", tilt(threads.decoy[own])
        for label, rows in (("real", own & ~threads.decoy), ("decoy", own & threads.decoy)):
            yield f"{name} {label} log count", np.log1p(rows.sum())
            yield f"{name} {label} early", tilt(threads.onset[rows] < weeks / 4)
            yield f"{name} {label} lasting", tilt(threads.duration[rows] > 26)
            yield f"{name} {label} regions", len(set(threads.region[rows])) ** 0.5
            for lead in LEADS:
                yield f"{name} {label} lead over {lead}", tilt(threads.lead[rows] > lead)
                yield f"{name} {label} second lead over {lead}", tilt(threads.second_lead[rows] > lead)


def warning_figures(atlas, events, information):
    """Skill is how high the warning stood where trouble came."""
    weeks, threads, first_strait = atlas.net.weeks, information.threads, len(atlas.unit_names) - len(atlas.strait)
    military = np.isin(events.type, BLOCK_TYPES[1])
    active = np.unique(atlas.node_region)
    troubles = np.log1p(np.bincount(events.region[military], minlength=len(atlas.regions)))[active]
    for name in ("informed", "standard"):
        score = warning(PRECISE, information, REGIMES[name], np.arange(1, weeks + 1))
        for kind, own in (("region", score[:, :first_strait]), ("strait", score[:, first_strait:])):
            yield f"{name} {kind} mean", own.mean()
            yield f"{name} {kind} spread", (own**2).mean()
            yield f"{name} {kind} weekly change", (np.diff(own, axis=0) ** 2).mean()
        yield f"{name} region skill", (troubles - troubles.mean()) @ score[0, active]
        for label, decoy in (("real", False), ("decoy", True)):
            rows = (threads.type == ev.BLOCKADE) & (threads.decoy == decoy)
            at_onset = score[
                threads.onset[rows].astype(int), first_strait + atlas.strait.searchsorted(threads.target[rows])
            ]
            yield f"{name} strait skill {label}", at_onset.mean() if rows.any() else 0


def forecast_figures(markets, demand, forecast):
    mean, wanted = markets.mean[markets.mean > 0], markets.mean > 0
    for step in (0, 1, 3):
        came, said = np.log(demand[step:, wanted] / mean), np.log(forecast[: len(demand) - step, wanted, step] / mean)
        yield f"forecast {step} error", ((came - said) ** 2).mean()
        yield f"forecast {step} skill", (came * said).mean()


def summary(atlas, scenarios):
    """As `scenario_statistics.summary`, of scenarios that are each their events, demand and information."""
    found = defaultdict(list)
    for events, demand, information in scenarios:
        information = information._replace(threads=ev.unpadded(information.threads))
        for name, value in [
            *thread_figures(information.threads, atlas.net.weeks),
            *warning_figures(atlas, events, information),
            *forecast_figures(atlas.net.markets, demand, information.forecast),
            *((f"blackout {place}", week) for place, week in enumerate(information.blackouts.ravel())),
        ]:
            found[name].append(value)
    # A figure that never varies still needs a standard error.
    return {name: (np.mean(each), np.var(each, ddof=1) + 1e-9, np.count_nonzero(each)) for name, each in found.items()}


def store(task, scenarios):
    found = summary(task.atlas, ((one.events, one.conditions.demand, one.information) for one in scenarios))
    np.savez_compressed(
        DATA / f"original-{task.folder.name}-signals.npz", names=list(found), figures=list(found.values())
    )


if __name__ == "__main__":
    from shockjax.supply.definition import Task
    from shockjax.supply.episodes import benchmark_episode

    for network, draws in THEIR_DRAWS.items():
        opened = Task.open(f"supply/{network}")
        store(opened, (benchmark_episode(opened, ROOT, number) for number in range(draws)))
