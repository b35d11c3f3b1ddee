"""The code that a trained policy needs, written once: JAX runs it in training, and NumPy in an exported submission.

This folder is copied into the submission as it is. So at run time it imports only NumPy, the standard library and,
relatively, itself. `ar` is an arithmetic, of which only `xp`, `real`, `scale` and `total` may be used, and a network's
tables are any objects with the right attributes.
"""
