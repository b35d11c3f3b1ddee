"""The worst-case search against random search, with the same choices and the same number of episodes.

python benchmarks/worst_case.py [--env supply/small] [--agent naive] [--seeds 8]
"""

import argparse
import time

import numpy as np

from shockjax import lab
from shockjax.core.compile_cache import keep_compiled_code
from shockjax.lab.worst_cases import METHODS

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="supply/small")
    parser.add_argument("--agent", help="by default, the baseline rule")
    parser.add_argument("--among", nargs="+", help="by default, all that can be lost")
    parser.add_argument("--count", type=int, default=3)
    parser.add_argument("--budget", type=int, default=1024)
    parser.add_argument("--seeds", type=int, default=8)
    options = parser.parse_args()
    keep_compiled_code()
    domain, extra = lab.domain_of(options.env), np.zeros((options.seeds, len(METHODS)))
    limits = {"count": options.count, "budget": options.budget, "among": options.among}
    print(f"| Seed | {' | '.join(METHODS)} | CPU seconds of {METHODS[0]} | Its worst case |")
    with lab.open_player(domain, options.agent) as player:
        for seed in range(options.seeds):
            began = time.process_time()
            evolved = lab.worst_case(domain, player, seed=seed, **limits)
            seconds = time.process_time() - began
            sampled = lab.worst_case(domain, player, seed=seed, method="random", **limits)
            assert evolved.played == sampled.played
            extra[seed] = [found.costs.rows[0].extra for found in (evolved, sampled)]
            print(
                f"| {seed} | {extra[seed, 0]:.4g} | {extra[seed, 1]:.4g} | {seconds:.1f} | {evolved.what_ifs[0]} |",
                flush=True,
            )
    (ours, theirs), wins = extra.mean(axis=0), (extra[:, 0] > extra[:, 1]).sum()
    print(f"\nMean extra cost in {domain.unit}: {ours:.4g} against {theirs:.4g}, or {ours / theirs:.2f} times as much.")
    print(f"The search is ahead on {wins} of {options.seeds} seeds.")
