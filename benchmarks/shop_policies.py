"""The shipped shop policies against the optima of ta01 to ta10, and against the rules on fresh dynamic shops.

python benchmarks/shop_policies.py [makespan] [tardiness] [sizes]
"""

import argparse
from pathlib import Path

import numpy as np

from shockjax.core.compile_cache import keep_compiled_code
from shockjax.learn.shop_runs import load_shop_policy
from shockjax.learn.shop_training import against_rules
from shockjax.shop import DynamicShops, read_instance, solve

AGENTS = Path(__file__).parents[1] / "agents"
TAILLARD = [f"ta{number:02}" for number in range(1, 11)]
OTHER_SIZES = ["ft06", "la16", "ta21", "ta41", "ta71"]


def classics(run: Path, names: list[str], samples: int) -> None:
    """Every schedule that is reported has passed the feasibility check."""
    policy, gaps = load_shop_policy(run), []
    columns = {"MWKR": ("mwkr", None), "Greedy": (policy, None)}
    columns |= {f"Best of {samples}": (policy, samples)} if samples else {}
    print(f"| Instance | Best known | {' | '.join(columns)} |")
    for name in names:
        instance = read_instance(name)
        found = [solve(instance, player, samples=count).metrics.makespan for player, count in columns.values()]
        gaps.append(np.array(found) / instance.bounds.upper - 1)
        print(f"| {name} | {instance.bounds.upper} | {' | '.join(f'{span:.0f}' for span in found)} |", flush=True)
    print(f"| Mean gap | | {' | '.join(f'{gap:.2%}' for gap in np.mean(gaps, axis=0))} |\n")


def dynamic(run: Path, episodes: int) -> None:
    standing = against_rules(DynamicShops(), load_shop_policy(run), episodes)
    print(f"The policy's total tardiness is {standing.cost:.1f}.\n")
    print("| Rule | Total tardiness | The policy saves | 90% interval |")
    for name, (cost, saving, (low, high)) in sorted(standing.rules.items(), key=lambda item: item[1].cost):
        print(f"| {name} | {cost:.1f} | {saving:.1f} | {low:.1f} to {high:.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["makespan", "tardiness", "sizes"])
    parser.add_argument("--makespan-run", type=Path, default=AGENTS / "shop-makespan")
    parser.add_argument("--tardiness-run", type=Path, default=AGENTS / "shop-tardiness")
    parser.add_argument("--samples", type=int, default=512)
    parser.add_argument("--episodes", type=int, default=256)
    options = parser.parse_args()
    keep_compiled_code()
    parts = {
        "makespan": lambda: classics(options.makespan_run, TAILLARD, options.samples),
        "tardiness": lambda: dynamic(options.tardiness_run, options.episodes),
        "sizes": lambda: classics(options.makespan_run, OTHER_SIZES, 0),
    }
    if unknown := set(options.parts) - set(parts):
        parser.error(f"unknown part {min(unknown)!r}: choose from {', '.join(parts)}")
    for part in options.parts:
        parts[part]()
