"""Learners, and the runs they leave on disk."""
