"""Compiling takes most of the suite's time. So a run shares compiled code between its processes, and leaves out
LLVM's optimisations, which halves that time and makes the code about four times slower.

A test that is marked `optimised` or `slow` compiles as users do, and with `pytest --optimised` all do. Mark those that
compare bits or cents between JAX and NumPy, and those that run much longer than they compile. Bits that are
kept for several tests must all be computed one way.
"""

import gc
import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # each worker has one core, and idle threads spin

import jax
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--optimised", action="store_true", help="Compile every test with all optimisations.")


def pytest_collection_finish():
    """Tracing makes so many objects that the collector would keep walking through every imported module."""
    gc.freeze()
    gc.set_threshold(50_000)


def configure_jax(**options):
    """For this process and those that it starts."""
    for name, value in options.items():
        jax.config.update(f"jax_{name}", value)
        os.environ[f"JAX_{name.upper()}"] = str(value)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """An empty cache, so that tests compute what they check and leave the user's alone."""
    os.environ["SHOCKJAX_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    run = tmp_path_factory.getbasetemp()
    compiled = (run.parent if "PYTEST_XDIST_WORKER" in os.environ else run) / "compiled"
    folder = os.environ.get("JAX_COMPILATION_CACHE_DIR") or str(compiled)
    configure_jax(compilation_cache_dir=folder, persistent_cache_min_compile_time_secs=0.1)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """The level is part of `jit`'s key, so a test never gets code that was compiled the other way."""
    fully = item.config.getoption("optimised") or any(map(item.get_closest_marker, ("optimised", "slow")))
    configure_jax(disable_most_optimizations=not fully, optimization_level="UNKNOWN" if fully else "O0")
