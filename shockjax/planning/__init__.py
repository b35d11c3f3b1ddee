"""Agents that plan: a linear program over the coming weeks, solved again every week.

Exported planners carry this folder as it is. So at run time it imports only NumPy, SciPy, the standard library and,
relatively, the few other files that they carry. The exception is `search.py`, which stays behind.
"""
