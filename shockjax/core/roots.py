"""Numbered episodes. A root and a number give a key, and each use has a root of its own, so none sees another's."""

from collections.abc import Sequence

import numpy as np

from shockjax.core.types import Array, Int, Key

TRAINING_ROOT, VALIDATION_ROOT, EVALUATION_ROOT, CALIBRATION_ROOT = range(2**40 + 1, 2**40 + 5)


def key_words(root: int, number: int) -> Int[Array, " 2"]:
    return np.random.SeedSequence(root, spawn_key=(number,)).generate_state(2)


def keys_of(words: Int[Array, "*episodes 2"]) -> Key:
    import jax

    return jax.random.wrap_key_data(jax.numpy.asarray(words), impl="threefry2x32")


def episode_keys(root: int, numbers: Sequence[int]) -> Key:
    return keys_of(np.array([key_words(root, number) for number in numbers]))
