"""The training loop, on a toy domain: find the mean of the scenarios."""

import csv
import shutil
import struct
from itertools import islice
from types import SimpleNamespace
from typing import NamedTuple

import jax
import numpy as np
import pytest

from shockjax import InputError
from shockjax.core.devices import mean_across, mesh_for
from shockjax.learn.loop import Training, TrainingConfig
from tests.helpers import DATA


class Guess(NamedTuple):
    policy: np.ndarray
    momentum: np.ndarray


class Toy:
    """Both the domain and the method."""

    env = SimpleNamespace(sample=lambda key: 3 + jax.random.normal(key), check=lambda scenarios: None)
    identity, steps_per_update, rate = {"env": "toy"}, 4, 0.1

    def __init__(self, **settings):
        self.config = TrainingConfig(**{"steps": 160, "scenarios": 4, "validation": 6, "checkpoints": 4} | settings)
        self.updates, self.saved = self.config.steps // 4, {}

    def first_policy(self, scenarios, key):
        return jax.random.normal(key)

    def measure(self, policy, scenarios):
        self.validation = scenarios
        return {"error": float(abs(scenarios.mean() - policy))}

    def save(self, folder, policy, steps):
        self.saved[folder.name] = policy

    def start(self, policy, key):
        return Guess(policy, np.float32(0))

    def update(self, learner, scenarios, key):
        miss = mean_across(mesh_for(4), lambda guess, part: (part - guess).mean())(learner.policy, scenarios)
        momentum = 0.5 * learner.momentum + miss + 0.1 * jax.random.normal(key)
        return Guess(learner.policy + self.rate * momentum, momentum), -abs(miss)


def trained(folder=None, **settings):
    toy = Toy(**settings)
    return list(Training(toy, toy, folder))


def curve(folder, *columns):
    with open(folder / "curve.csv") as file:
        return [[row[name] for name in columns] for row in csv.DictReader(file)]


def logged(folder, tag):
    """An event file is a series of records: a length, its checksum, an event, and its checksum."""
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.record_writer import masked_crc32c

    (path,) = folder.iterdir()
    content, points = path.read_bytes(), []
    while content:
        (length,) = struct.unpack("<Q", content[:8])
        for start, end in ((0, 8), (12, 12 + length)):
            assert content[end : end + 4] == masked_crc32c(content[start:end]).to_bytes(4, "little")
        event, content = Event.FromString(content[12 : 12 + length]), content[16 + length :]
        points += [(event.step, value.simple_value) for value in event.summary.value if value.tag == tag]
    return points


def test_a_run_that_stops_and_resumes_ends_as_one_that_never_stopped(tmp_path):
    whole, toy = trained(tmp_path / "whole"), Toy()
    assert [point.steps for point in whole] == [0, 40, 80, 120, 160] and abs(whole[-1].policies[0] - 3) < 0.5
    list(islice(Training(toy, toy, tmp_path / "parts"), 3))
    (tmp_path / "parts" / "curve.csv").unlink()  # the kill came right after the checkpoint
    resumed = trained(tmp_path / "parts")
    assert resumed[0].steps == 80 and resumed[-1].policies == whole[-1].policies
    rows = curve(tmp_path / "parts", "steps", "error", "training_return")
    assert rows == curve(tmp_path / "whole", "steps", "error", "training_return")
    points = logged(tmp_path / "parts" / "tensorboard" / "seed-0", "error")
    np.testing.assert_allclose(points, np.array([row[:2] for row in rows], float), rtol=1e-6)


def test_seeds_side_by_side_learn_what_each_does_alone(tmp_path):
    toy = Toy(seed=5, seeds=2)
    together = list(Training(toy, toy, tmp_path))[-1].policies
    assert together[1] == pytest.approx(trained(seed=6)[-1].policies[0], rel=1e-5) and together[0] != together[1]
    assert toy.saved == {"seed-5": together[0], "seed-6": together[1]}
    assert curve(tmp_path, "seed")[:4] == [["5"], ["6"], ["5"], ["6"]]


def test_every_scenario_is_fresh_and_none_is_a_validation_scenario():
    toy, seen = Toy(seeds=2), []
    toy.env = SimpleNamespace(sample=Toy.env.sample, check=lambda batch: seen.extend(np.ravel(batch)))
    list(Training(toy, toy))
    training = [value for value in seen if value not in toy.validation]
    assert len(set(toy.validation)) == 6 and len(seen) - len(training) == 2 * 6  # drawn once for each seed
    assert len(set(training)) == 2 * 4 * 41 + 2  # and two that were drawn beyond the six


def test_a_stored_checkpoint_resumes_but_not_with_other_settings(tmp_path):
    shutil.copy(DATA / "checkpoint-v1.npz", tmp_path / "checkpoint.npz")
    with pytest.raises(InputError, match="other settings: seed was 0, not 1"):
        trained(tmp_path, seed=1)
    points = trained(tmp_path)
    assert points[0].steps == 40 and abs(points[-1].policies[0] - 3) < 0.5


def test_divergence_is_an_error_and_keeps_the_last_good_checkpoint(tmp_path):
    toy = Toy()
    toy.rate = 1e30
    with pytest.raises(InputError, match="diverged within 40 steps"):
        list(Training(toy, toy, tmp_path))
    assert curve(tmp_path, "steps") == [["0"]] and np.isfinite(list(toy.saved.values())).all()
