"""The time and peak memory of `shockjax stress`, from start to end and with nothing compiled before. Linux only.

python benchmarks/stress.py [--agent agents/gradient-small] [--episodes 10000 100000] [-- further options]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time

COLUMNS = ("Agent", "Environment", "Episodes at each point", "Wall time, s", "CPU time, s", "Peak memory, MB")


def stress_row(agent: str, episodes: int, options: list[str], warm: bool) -> str:
    command = [sys.executable, "-m", "shockjax", "stress", agent, "--episodes", str(episodes), "--json", *options]
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile() as printed:
        fresh = {name: value for name, value in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
        began = time.perf_counter()
        child = subprocess.Popen(command, stdout=printed, env=None if warm else fresh | {"SHOCKJAX_CACHE": cache})
        _, status, used = os.wait4(child.pid, 0)
        child.returncode, seconds = os.waitstatus_to_exitcode(status), time.perf_counter() - began
        if child.returncode:
            sys.exit(child.returncode)
        printed.seek(0)
        result = json.load(printed)
    figures = f"{seconds:,.0f} | {used.ru_utime + used.ru_stime:,.0f} | {used.ru_maxrss / 1024:,.0f}"
    return f"| {result['agents'][0]} | {result['env']} | {episodes:,} | {figures} |"


def measure() -> None:
    print(stress_row("agents/gradient-small", 500, [], warm=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agent", default="agents/gradient-small")
    parser.add_argument("--episodes", nargs="+", type=int, default=[10_000, 100_000])
    parser.add_argument("--warm", action="store_true", help="use the compiled code of earlier runs")
    parser.add_argument("options", nargs="*", help="for shockjax stress")
    given = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print(f"| {' | '.join(COLUMNS)} |")
    print("|---|---|--:|--:|--:|--:|")
    for episodes in given.episodes:
        print(stress_row(given.agent, episodes, given.options, given.warm), flush=True)


if __name__ == "__main__":
    main()
