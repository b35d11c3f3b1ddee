"""New processes, up to their first result."""

import os
import tempfile

from benchmarks.timing import COMMANDS, command_row, installed

COLUMNS = COMMANDS
FIRST_STEP = """
import numpy, shockjax
env = shockjax.make("supply/small", backend="{}")
scenario = env.episode(0)
float(env.step(scenario, env.reset(scenario)[0], numpy.ones(env.action_space.shape)).reward)
"""
KEEP = "from shockjax.core.compile_cache import keep_compiled_code; keep_compiled_code()"


def measure() -> None:
    command_row("", "`shockjax --help`", ["-m", "shockjax", "--help"], repeats=5)
    for statement in ("import shockjax", "from shockjax import make", "import jax"):
        command_row("", f"`{statement}`", ["-c", statement], repeats=3)
    if installed("shockbench_flow"):
        command_row("", "`import shockbench_flow_gym`", ["-c", "import shockbench_flow_gym"], repeats=3)
    command_row("small", "`make`, `reset` and a step in NumPy", ["-c", FIRST_STEP.format("numpy")])
    with tempfile.TemporaryDirectory() as folder:
        for what in ("The same in JAX", "The same, with its compiled code kept"):
            code = KEEP + FIRST_STEP.format("jax")
            command_row("small", what, ["-c", code], env=os.environ | {"SHOCKJAX_CACHE": folder})
