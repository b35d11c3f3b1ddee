"""Time every interface beside its peer, and print the tables of benchmarks/README.md.

Each part runs in a process of its own. All share one new cache folder, so nothing comes from an earlier run.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

ALONE = ("step", "draws", "shop")  # on one core, while the others rest
IN_PAIRS = ("gymnasium", "rollout", "dsbx", "references", "gymnax", "memory")  # on one core each
ON_ALL_CORES = ("scoring", "training", "stress", "start")
PARTS = (*ALONE, *IN_PAIRS, *ON_ALL_CORES)
README = Path(__file__).resolve().with_name("README.md")


def table_of(part: str, python: str, variables: dict[str, str], core: int | None) -> str | None:
    """Run a part and print its table. The result is None if it fails."""
    module = f"{part}_speed" if part in ("gymnasium", "gymnax", "dsbx") else part  # a file must not hide its peer
    pin = "" if core is None else f"import os; os.sched_setaffinity(0, [{core}]); "
    code, began = f"{pin}from benchmarks import timing, {module}; timing.run({module})", time.perf_counter()
    done = subprocess.run([python, "-c", code], cwd=README.parents[1], env=variables, stdout=subprocess.PIPE, text=True)
    print(f"### {part}\n\n{done.stdout}", flush=True)
    print(
        f"({part} {'FAILED after' if done.returncode else 'took'} {time.perf_counter() - began:.0f} s)\n",
        file=sys.stderr,
    )
    return None if done.returncode else done.stdout


def cores_to_pin() -> list[int | None]:
    """Two cores, on Linux. An accelerator is timed by the wall clock, so it gets one part at a time."""
    backend = subprocess.check_output([sys.executable, "-c", "import jax; print(jax.default_backend())"], text=True)
    return [*os.sched_getaffinity(0)][-2:] if backend.strip() == "cpu" and hasattr(os, "sched_getaffinity") else [None]


def update_readme(part: str, table: str) -> None:
    section = re.compile(rf"(?<=^### {part}\n\n).*?(?=^#)", re.MULTILINE | re.DOTALL)
    README.write_text(section.sub(lambda _: f"{table}\n", README.read_text("utf-8"), 1), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default all")
    parser.add_argument("--gymnax-python", default=sys.executable, help="the interpreter for the gymnax part")
    parser.add_argument("--update-readme", action="store_true", help="put the tables into benchmarks/README.md")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part {min(unknown)!r}: choose from {', '.join(PARTS)}")
    if not (gymnax_python := shutil.which(options.gymnax_python)):
        parser.error(f"{options.gymnax_python} is not a program")

    tables, cores = {}, cores_to_pin()
    with tempfile.TemporaryDirectory() as cache:
        variables = os.environ | {"SHOCKJAX_CACHE": cache, "PYTHONPATH": str(README.parents[1])}
        for name in ("JAX_COMPILATION_CACHE_DIR", "PYTHONDONTWRITEBYTECODE"):
            variables.pop(name, None)

        def work_through(waiting: Iterator[str], core: int | None) -> None:
            for part in waiting:
                python = os.path.abspath(gymnax_python) if part == "gymnax" else sys.executable
                tables[part] = table_of(part, python, variables, core)

        for group, places in ((ALONE, cores[:1]), (IN_PAIRS, cores), (ON_ALL_CORES, [None])):
            waiting = iter([part for part in group if part in (options.parts or PARTS)])
            with ThreadPoolExecutor() as pool:
                list(pool.map(partial(work_through, waiting), places))
            for part in group:
                if options.update_readme and "|" in (table := tables.get(part) or ""):
                    update_readme(part, table)
    if failed := [part for part, table in tables.items() if table is None]:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
