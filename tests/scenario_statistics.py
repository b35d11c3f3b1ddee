"""Figures per scenario, by which two generators are compared. To draw the stored sample from the original again:

python -m tests.scenario_statistics
"""

import numpy as np

from shockjax.supply import events as ev
from shockjax.supply.generator.catalogue import BLOCK_TYPES
from tests.helpers import DATA

HIGH_INTENSITY_DRAWS = {"tiny": 400, "small": 250}
COLUMNS = {"commodity": "good", "T0": "dead_time", "tau_rho": "recovery"}
BINS = {
    "onset": [-1500, -500, -150, -50, -10, 0, 10, 20],
    "duration": [0.2, 1, 3, 10, 30, 60, 150, 500],
    "severity": [0.1, 0.25, 0.4, 0.55, 0.7, 0.85, 0.95],
    "rate": [0.09, 0.11, 0.2],
    "dead_time": [8, 9.5, 11],
    "recovery": [5, 8, 11],
}


def counts(table, scenarios):
    """How many events of each description every scenario has. `table` has the original's columns and `draw`."""
    table = {COLUMNS.get(name, name): column for name, column in table.items() if name != "harm_usd"}
    found = {"all": np.bincount(table["draw"], minlength=scenarios)}
    for block, types in zip(("policy", "military"), BLOCK_TYPES, strict=True):
        found[f"log {block}"] = np.log1p(np.bincount(table["draw"], np.isin(table["type"], types), scenarios))
    for number, kind in enumerate(ev.EVENT_TYPES):
        events = {name: column[table["type"] == number] for name, column in table.items()}
        labels = {name: events[name] for name in ("type", "region", "counterpart", "target_kind", "target", "good")}
        labels |= {name: np.digitize(np.nan_to_num(events[name]), edges) for name, edges in BINS.items()}
        for name, values in labels.items():
            for value in np.unique(values):
                found[f"{kind} {name} {value}"] = np.bincount(events["draw"][values == value], minlength=scenarios)
    return found


def summary(table, harm, cuts):
    """For each figure: its mean and variance over scenarios, and the number of scenarios in which it is not zero."""
    found = counts(table, len(harm)) | {f"harm above cut {i}": harm > cut for i, cut in enumerate(cuts)}
    found["log harm"] = np.log1p(harm)
    return {name: (values.mean(), values.var(ddof=1), np.count_nonzero(values)) for name, values in found.items()}


def surprises(ours, our_draws, theirs, their_draws):
    """Differences of means in standard errors. Whole scenarios are the unit, because events come in clusters.

    Ours is the larger sample. A figure that theirs should show in fewer than 20 scenarios is too rare to judge.
    """
    found = {}
    for name in ours.keys() | theirs.keys():
        (mean, variance, seen), (their_mean, their_variance, their_seen) = (
            s.get(name, (0, 0, 0)) for s in (ours, theirs)
        )
        if max(their_seen, seen * their_draws / our_draws) >= 20:
            error = np.sqrt(variance / our_draws + max(variance, their_variance) / their_draws)
            found[name] = abs(mean - their_mean) / error
    return found


def store(name, table):
    cuts = np.quantile(table["harm_usd"], [0.5, 0.8, 0.95])
    found = summary(table, table["harm_usd"], cuts)
    np.savez_compressed(DATA / f"original-{name}-0.97.npz", names=list(found), figures=list(found.values()), cuts=cuts)


if __name__ == "__main__":
    from shockbench_flow.disruption.events import event_arrays
    from shockbench_flow.disruption.harm import episode_harm
    from shockbench_flow.disruption.sampler import sample_events
    from shockbench_flow.hosting.tasks import task_generator

    names = [
        "type",
        "region",
        "counterpart",
        "target_kind",
        "target",
        "onset",
        "duration",
        "severity",
        "rate",
        *COLUMNS,
    ]
    for network, draws in HIGH_INTENSITY_DRAWS.items():
        instance, law = task_generator(network, 0.97)
        drawn = (sample_events(instance, law, 970097, number, noise=False).stored for number in range(draws))
        arrays = [event_arrays(instance, list(events), law.burn_in) for events in drawn]
        columns = {name: np.concatenate([one[f"ev_{name}"] for one in arrays]) for name in names}
        columns["draw"] = np.repeat(np.arange(draws), [len(one["ev_type"]) for one in arrays])
        store(network, columns | {"harm_usd": np.array([episode_harm(instance, one, law.marks) for one in arrays])})
