"""From a shop and a policy to a checked schedule, in one call."""

import io
import numbers
import os
import stat
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from shockjax.core.errors import InputError, ShockjaxError
from shockjax.core.files import PathLike, write_bytes
from shockjax.core.middleware import State
from shockjax.core.rollout import Policy, rollout
from shockjax.core.trees import take, tree_map
from shockjax.core.types import Key
from shockjax.shop.chart import gantt
from shockjax.shop.dispatching import Rule, rule
from shockjax.shop.env import ShopEnv, Source
from shockjax.shop.feasibility import check_schedule
from shockjax.shop.figures import Metrics, metrics
from shockjax.shop.generator import GENERATORS
from shockjax.shop.instance import Instance
from shockjax.shop.naming import instance_of
from shockjax.shop.reading import read_instance
from shockjax.shop.scenario import Scenario, sizes_of
from shockjax.shop.schedule import Schedule

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CHART_FORMATS = ("png", "svg", "pdf")
MOST_STEPS_IN_NUMPY = 5_000  # NumPy plays these before JAX has compiled
MOST_SAMPLES, SAMPLES_AT_ONCE = 2**20, 32
MOST_EFFORT = 10**11  # steps times the entries of the state, which each step passes over


def chart_format(path: PathLike) -> str:
    """The format of a chart at this path, if one can be written there."""
    path = Path(path)
    if (suffix := path.suffix.lower().removeprefix(".")) not in CHART_FORMATS:
        raise InputError(f"cannot write a chart to {path}: its name must end in .{', .'.join(CHART_FORMATS)}")
    try:
        with suppress(FileNotFoundError):
            if stat.S_ISDIR(path.stat().st_mode):
                raise InputError(f"cannot write a chart to {path}: it is a folder")
    except OSError as error:
        raise InputError(f"cannot write a chart to {path}: {error.strerror}") from error
    if not os.access(folder := next(filter(os.path.exists, path.absolute().parents)), os.W_OK):
        raise InputError(f"cannot write a chart to {path}: you may not write in {folder}")
    return suffix


class Solution(NamedTuple):
    instance: Instance
    schedule: Schedule
    metrics: Metrics

    @property
    def jobs(self) -> Sequence[int | str]:
        """The file's ids, or numbers from 0 if it has none."""
        return range(len(self.instance.job_ids)) if self.instance.numbered else self.instance.job_ids

    @property
    def machines(self) -> Sequence[int | str]:
        return range(len(self.instance.machine_ids)) if self.instance.numbered else self.instance.machine_ids

    def as_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        jobs, machines, schedule = self.jobs, self.machines, self.schedule

        def rows(table: Any) -> list[dict[str, Any]]:
            columns = {name: column.tolist() for name, column in table._asdict().items()}
            columns["machine"] = [machines[number] for number in columns["machine"]]
            return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

        downtime = rows(schedule.downtime)
        for window in downtime:
            window["kind"] = "breakdown" if window.pop("breakdown") else "maintenance"
        times = {"arrival": self.instance.scenario.arrival} | {
            name: getattr(schedule, name) for name in ("due", "completion", "cancelled_at")
        }
        return {
            "shop": self.instance.name,
            "makespan": schedule.makespan,
            "metrics": self.metrics._asdict(),
            "operations": [row | {"job": jobs[row["job"]]} for row in rows(schedule.work)],
            "downtime": downtime,
            "jobs": [
                {"job": job} | {name: float(time[n]) if time[n] < np.inf else None for name, time in times.items()}
                for n, job in enumerate(jobs)
            ],
        }

    def gantt(self, path: PathLike | None = None, title: str | None = None) -> "Figure":
        """The chart, with the shop's names. It is also written to a path, as PNG, SVG or PDF."""
        kind = None if path is None else chart_format(path)
        figure = gantt(self.schedule, self.machines, self.jobs, title=self.instance.name if title is None else title)
        if path is not None:
            figure.savefig(content := io.BytesIO(), format=kind, dpi=150)
            write_bytes(path, content.getvalue())
        return figure


def _instance(shop: Any, seed: int, generator: PathLike | Mapping[str, Any] | None) -> Instance:
    if isinstance(shop, str) and shop.lower() in GENERATORS and not os.path.isfile(shop):
        shop = GENERATORS[shop.lower()].open(generator)
    elif generator is not None:
        raise InputError(f"a generator's settings are for {' and '.join(GENERATORS)} only")
    if hasattr(shop, "draw"):
        return instance_of(ShopEnv(shop, exact=True, backend="numpy").sample(seed), f"{shop.name} (seed {seed})")
    if isinstance(shop, Scenario):
        if np.ndim(shop.overflow) or shop.overflow:
            raise InputError("solve takes one whole scenario: this is a batch, or has overflowed its buffers")
        return instance_of(shop)
    return shop if isinstance(shop, Instance) else read_instance(shop)


def _best_of(env: ShopEnv, policy: Policy, scenario: Scenario, key: Key, samples: int) -> State:
    """The last state of the episode with the highest return. One that was truncated comes last."""
    import jax

    size = min(samples, SAMPLES_AT_ONCE)
    copies = tree_map(lambda leaf: np.broadcast_to(leaf, (size, *leaf.shape)), scenario)

    def best(first: int) -> tuple[float, State]:
        played = rollout(env, policy, copies, jax.random.fold_in(key, first))
        returns = np.where(played.state.terminated, played.returns, -np.inf)[: samples - first]
        return returns.max(), take(tree_map(np.asarray, played.state), returns.argmax())

    return max(map(best, range(0, samples, size)), key=lambda pair: pair[0])[1]


def solve(
    shop: PathLike | Instance | Scenario | Source,
    policy: str | Policy = "spt",
    *,
    seed: int = 0,
    key: Key = None,
    samples: int | None = None,
    generator: PathLike | Mapping[str, Any] | None = None,
    **options: Any,
) -> Solution:
    """Play a shop to its end in exact mode, with a rule or any policy that `rollout` takes, and check the result.

    The seed draws a generated shop and the lots of the random rule. A `key` goes to the policy, and `options` to
    `ShopEnv`. With `samples`, the policy plays so often, on keys from the seed, and the best episode counts: by the
    option `reward`, or else the policy's `objective`, or else makespan.
    """
    policy = rule(policy) if isinstance(policy, str) else policy
    if not isinstance(seed, numbers.Integral) or not 0 <= seed < 2**32:
        raise InputError(f"the seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}")
    if samples is not None and not (isinstance(samples, numbers.Integral) and 1 <= samples <= MOST_SAMPLES):
        raise InputError(f"samples must be a whole number from 1 to {MOST_SAMPLES:,}, not {samples!r}")
    instance = _instance(shop, seed, generator)
    sizes = sizes_of(instance.scenario)
    steps = sizes.starts + sizes.events
    if steps * (sizes.jobs * (sizes.operations + 1) + sizes.events) > MOST_EFFORT:
        raise InputError(
            f"{instance.name} is too large to play: its operations and events, times its padded operations and events,"
            f" are past the limit of {MOST_EFFORT:.0e}"
        )
    if isinstance(policy, Rule):
        options = {"backend": "numpy" if steps <= MOST_STEPS_IN_NUMPY else "jax"} | options
    if key is None and (samples or policy == Rule("random")):
        import jax

        key = jax.random.fold_in(jax.random.key(int(seed)), 1)  # apart from the key that drew the shop

    env = ShopEnv(
        instance, **{"exact": True, "reward": getattr(policy, "objective", None)} | options | {"record": True}
    )
    scenario = env.sample(0)
    state = _best_of(env, policy, scenario, key, samples) if samples else rollout(env, policy, scenario, key).state
    if not state.terminated:
        raise InputError(f"the policy did not finish {instance.name}: it was truncated after {state.steps} steps")
    schedule = env.schedule(scenario, state)
    if faults := check_schedule(instance, schedule):
        raise ShockjaxError(f"the schedule of {instance.name} fails its check, a fault of shockjax: {faults[0]}")
    return Solution(instance, schedule, metrics(instance, schedule))
