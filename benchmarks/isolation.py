"""What isolation costs: a simple agent on a network's dev episodes, in this process and in child processes.

    python benchmarks/isolation.py [tiny|small|full]

CPU seconds include the children's. With shockbench-flow installed, both packages' `play_isolated` are timed too.
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import shockjax
from shockjax.contract.game import Game
from shockjax.kit.playing import open_agent, play
from shockjax.supply.definition import Task
from shockjax.supply.episodes import episode

AGENT = """
import numpy as np

class Agent:
    def __init__(self, config):
        self.flows = np.full(config["spaces"]["action"]["flows"]["shape"], 100.0)

    def act(self, observation):
        return {"flows": self.flows * observation["action_mask"]}
"""


@contextmanager
def timed(title: str) -> Iterator[None]:
    clock, cpu = time.perf_counter(), sum(os.times()[:4])
    yield
    print(f"{title}: {time.perf_counter() - clock:.2f} s, {sum(os.times()[:4]) - cpu:.2f} CPU-seconds")


def main(network: str = "small") -> None:
    game = Game(Task.open(f"supply/{network}"))
    scenarios = [episode(game.task, row["episode"]) for row in game.task.shipped["dev"]]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "agent.py").write_text(AGENT)
        for isolated in (False, True):
            title = f"{len(scenarios)} episodes of {network}, {'isolated' if isolated else 'in process'}"
            with timed(title), open_agent(folder, isolated) as entrant:
                assert not any(play(entrant, game, scenario, 0).causes for scenario in scenarios)
        if find_spec("shockbench_flow_agent"):
            import shockbench_flow_agent

            for kit in (shockjax, shockbench_flow_agent):
                kit.play_isolated(folder, network, 0)  # its imports and compilation are not timed
                with timed(f"{kit.__name__}.play_isolated, one episode"):
                    assert not kit.play_isolated(folder, network, 1)["substitutions"]


if __name__ == "__main__":
    main(*sys.argv[1:])
