"""What scoring needs to know about a task. It ships for the built-in ones, and is computed and cached for others."""

import math

import numpy as np

from shockjax.core.files import cached
from shockjax.core.roots import CALIBRATION_ROOT
from shockjax.core.types import Array, Float
from shockjax.supply.definition import Task
from shockjax.supply.episodes import draws, harm_of
from shockjax.supply.nominal import normal_flows

LEVEL_PERCENTILES = (50, 80, 95)
HARM_DRAWS = 2000
QUEUE_DRAWS = 1000


def plan_flows(task: Task) -> Float[Array, " slots"]:
    """The normal plan. Equally cheap plans may differ, so the benchmark's own choice ships with its networks."""
    net = task.network
    return np.array(task.benchmark.get("plan") or cached("plan", net.digest, lambda: normal_flows(net).tolist()))


def compute_queue_quantiles(task: Task) -> list[float]:
    from shockjax.supply.queue_quantiles import open_shares, queue_lengths, queue_quantiles

    flows = plan_flows(task)
    if not task.network.queues.names:
        return []
    lengths = queue_lengths(task.network, flows, open_shares(task, draws(task, CALIBRATION_ROOT, range(QUEUE_DRAWS))))
    return queue_quantiles(task.network, flows, lengths).tolist()


def compute_cut_points(task: Task) -> list[float]:
    harms = sorted(harm_of(task, draw.events) for draw in draws(task, CALIBRATION_ROOT, range(HARM_DRAWS)))
    return [harms[math.ceil(percent * len(harms) / 100) - 1] for percent in LEVEL_PERCENTILES]


def naive_quantiles(task: Task) -> Float[Array, " queues"]:
    shipped = task.shipped.get("queue_quantiles")
    return np.array(shipped or cached("queue-quantiles", task.digest, lambda: compute_queue_quantiles(task)))


def cut_points(task: Task) -> list[float]:
    """The harms, in dollars, that part the four harm levels."""
    return task.shipped.get("cut_points") or cached("cut-points", task.digest, lambda: compute_cut_points(task))
