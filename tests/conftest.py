import os

import jax
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """An empty cache, so that tests compute what they check and leave the user's alone.

    Only compiled code is shared between the workers of a run, as compiling takes most of its time.
    """
    folder = tmp_path_factory.mktemp("cache")
    os.environ["SHOCKJAX_CACHE"] = str(folder)
    run = tmp_path_factory.getbasetemp()
    compiled = str((run.parent if "PYTEST_XDIST_WORKER" in os.environ else run) / "compiled")
    jax.config.update("jax_compilation_cache_dir", compiled)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
