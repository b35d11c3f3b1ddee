"""The ShockBench supply network: its data, its week, its disruptions and its reference policies."""
