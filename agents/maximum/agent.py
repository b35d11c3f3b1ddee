"""Asks for the whole capacity of every edge, every week."""

import numpy as np


class Agent:
    def __init__(self, config: dict) -> None:
        static = config["static"]
        self.capacity = np.array(static["edges"]["u0"], float)[static["action_slots"]["edge"]]

    def act(self, observation: dict) -> dict:
        return {"flows": self.capacity * observation["action_mask"]}
