"""An agent that uses its seed, and in some weeks raises, returns a malformed action or asks for less than 0."""

import numpy as np


class Agent:
    def __init__(self, config):
        static = config["static"]
        self.capacity = np.array(static["edges"]["u0"], float)[static["action_slots"]["edge"]]
        self.random = np.random.default_rng(config["policy_seed"])
        self.week = 0

    def act(self, observation):
        self.week += 1
        if self.week in (3, 4, 5):
            raise KeyError("no such port")
        if self.week == 9:
            return {"flows": [1.0]}
        flows = self.capacity * observation["action_mask"] * self.random.uniform(0.4, 1, len(self.capacity))
        if self.week == 12:
            flows[0] = -1
        return {"flows": flows}
