"""The two ends of the score's scale, and the policies that have names."""

from collections.abc import Sequence

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.files import cached, digest
from shockjax.core.rollout import Policy
from shockjax.supply.calibration import naive_quantiles, plan_flows
from shockjax.supply.clairvoyant import clairvoyant_cents
from shockjax.supply.env import SupplyEnv
from shockjax.supply.naive import Naive, SendMaximum
from shockjax.supply.network import Network
from shockjax.supply.scenario import Scenario

BASELINES = ("naive", "max")


def baseline(env: SupplyEnv, name: str) -> Policy:
    """The policy `"naive"` or `"max"` for this environment, to pass to `rollout`."""
    if name not in BASELINES:
        raise InputError(f"unknown policy {name!r}: the named ones are {', '.join(BASELINES)}")
    return (
        SendMaximum(env.kernel) if name == "max" else Naive(env.kernel, plan_flows(env.task), naive_quantiles(env.task))
    )


def clairvoyant_costs(net: Network, scenarios: Sequence[Scenario]) -> list[int]:
    """Each scenario's least cost in cents: from the cache, or solved on all cores. HiGHS releases the GIL."""
    from joblib import Parallel, delayed

    def cost(scenario: Scenario) -> int:
        key = digest(net.digest, *map(np.asarray, (*scenario.conditions, scenario.start_stock)))
        return cached("clairvoyant", key, lambda: clairvoyant_cents(net, scenario.conditions, scenario.start_stock))

    return Parallel(n_jobs=-1, prefer="threads")(map(delayed(cost), scenarios))
