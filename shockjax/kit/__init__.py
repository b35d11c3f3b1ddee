"""The agent kit: play and score agents that follow ShockBench's contract."""
