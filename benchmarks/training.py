"""Training on one core and on two, and the memory of a gradient. Linux only, because it pins itself to cores.

python benchmarks/training.py [--env supply/small] [--methods gradient evolution ppo] [--cores 1 2] [--seconds 20]
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time


def measure(name: str, method_name: str, cores: int, seconds: float) -> dict[str, float]:
    """Whole updates with the default settings, fresh scenarios included, once they are compiled."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    import shockjax
    from shockjax.core.compile_cache import keep_compiled_code
    from shockjax.core.devices import use_cores
    from shockjax.learn.loop import Training
    from shockjax.learn.runs import load_run
    from shockjax.learn.training import METHODS, SupplyDomain

    use_cores(cores)
    keep_compiled_code()
    env, (learner, model) = shockjax.make(name), METHODS[method_name]
    config = model(steps=10**10, checkpoints=10**10)  # it reports after every update
    earlier = load_run("agents/gradient-small", env)[1] if method_name == "evolution" else None
    domain = SupplyDomain(env, config, earlier)
    domain.measure = lambda policy, scenarios: {}  # a run validates only now and then
    points = iter(Training(domain, learner(domain.env, config)))
    first = [next(points) for _ in range(4)][-1]
    began, cpu_began = time.perf_counter(), time.process_time()
    last = next(point for point in points if time.perf_counter() - began > seconds)
    taken = time.perf_counter() - began
    return {
        "rate": (last.steps - first.steps) / taken,
        "busy": (time.process_time() - cpu_began) / taken,
        "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="supply/small")
    parser.add_argument("--methods", nargs="+", default=["gradient", "evolution", "ppo"])
    parser.add_argument("--cores", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--here", action="store_true", help="measure one case in this process, and print JSON")
    options = parser.parse_args()
    if max(options.cores) > len(os.sched_getaffinity(0)):
        parser.error(f"this process may use only {len(os.sched_getaffinity(0))} cores")
    if options.here:
        print(json.dumps(measure(options.env, options.methods[0], options.cores[0], options.seconds)))
        return

    print("| Network | Method | Cores | Weeks a second | Times the first | Cores busy | Peak memory, MB |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for method in options.methods:
        first = None
        for cores in options.cores:
            case = ["--env", options.env, "--methods", method, "--cores", str(cores), "--seconds", str(options.seconds)]
            run = subprocess.run([sys.executable, __file__, "--here", *case], check=True, stdout=subprocess.PIPE)
            found = json.loads(run.stdout)
            first = first or found["rate"]
            figures = f"{found['rate']:,.0f} | {found['rate'] / first:.2f} | {found['busy']:.2f}"
            print(f"| {options.env} | {method} | {cores} | {figures} | {found['megabytes']:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
