"""The training loop, for any domain and method.

A `Domain` says what is learned: it draws scenarios, makes the first policy, measures one and saves one. A `Method`
says how: it improves a learner on a batch of scenarios. The loop owns the rest: seeds, fresh scenarios for every
update, validation on a root of its own, metrics, and checkpoints.

All randomness is a function of the seed and the update's number, and all state is in the learner. That is why a run
that resumes ends as one that never stopped, and why a method must keep nothing that changes on `self`.
"""

import time
from collections.abc import Callable, Iterator
from typing import Annotated, Any, NamedTuple, Protocol

import jax
import numpy as np
from pydantic import Field

from shockjax.core.devices import across, agreed, mesh_for, on_host, whole
from shockjax.core.env import Env
from shockjax.core.errors import InputError
from shockjax.core.files import PathLike, Section
from shockjax.core.rollout import Policy
from shockjax.core.roots import TRAINING_ROOT, VALIDATION_ROOT, episode_keys
from shockjax.core.types import Array, Float, Key, Tree
from shockjax.learn.journal import Journal, Row

Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(gt=0, le=1)]


class TrainingConfig(Section):
    """What the loop reads. A method's settings extend it, and may change its defaults."""

    steps: Count = 6_000_000  # of experience for each seed, rounded up to whole updates
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    seeds: Annotated[int, Field(ge=1, le=1024)] = 1  # so many, from `seed` up, train side by side
    scenarios: Annotated[int, Field(ge=1, le=2**16)] = 32  # fresh ones for each update
    validation: Annotated[int, Field(ge=1, le=2**16)] = 32  # scenarios
    checkpoints: Count = 50  # about so many; each is a point of the learning curve


class Method(Protocol):
    """A learner is a pytree of plain arrays with an attribute `policy`. It holds no PRNG keys.

    To use all devices, `update` plays its scenarios through `across` or `mean_across` of `shockjax.core.devices`, on
    `mesh_for(config.scenarios)`.
    """

    @property
    def config(self) -> TrainingConfig: ...

    @property
    def steps_per_update(self) -> int: ...

    @property
    def updates(self) -> int: ...

    def start(self, policy: Any, key: Key) -> Tree:
        """The first learner."""

    def update(self, learner: Any, scenarios: Tree, key: Key) -> tuple[Tree, Float[Array, ""]]:
        """The next learner, and the mean return of the episodes played. The loop puts it under `jit` and `vmap`."""


class Domain(Protocol):
    """Policies are pytrees whose leaves are their weights."""

    @property
    def env(self) -> Env:
        """Its `sample` draws the scenarios, under `jit` and `vmap`, and its `check` vets them."""

    @property
    def identity(self) -> dict[str, Any]:
        """JSON values that tell this task from others, with its name as `env`. A resumed run must match them."""

    def first_policy(self, scenarios: Tree, key: Key) -> Policy:
        """The policy to start from. It may use these training scenarios to scale its inputs."""

    def measure(self, policy: Any, scenarios: Tree) -> dict[str, float]:
        """Figures on the validation scenarios, which are the same in every call. They share one chart and unit."""

    def save(self, folder: PathLike, policy: Any, steps: int) -> None:
        """Write the policy into this folder, atomically."""


class Checkpoint(NamedTuple):
    """Training so far. `policies` and `rows` have one entry for each seed."""

    policies: list[Policy]
    rows: list[Row]  # of metrics
    steps: int
    total_steps: int


def _stacked(trees: list[Tree]) -> Tree:
    return jax.tree.map(lambda *rows: np.stack(rows), *trees)


def _member(tree: Tree, place: int) -> Tree:
    return jax.tree.map(lambda rows: rows[place], tree)


def _for_each_seed(function: Callable[..., Tree], seeds: int) -> Callable[..., Tree]:
    """`vmap`, except that a single seed keeps the layout that is quickest for it."""
    if seeds > 1:
        return jax.vmap(function)
    return lambda *inputs: jax.tree.map(lambda leaf: leaf[None], function(*_member(inputs, 0)))


class Training:
    """Trains `config.seeds` learners at once. In a folder it keeps a `Journal`, and goes on from its checkpoint."""

    def __init__(self, domain: Domain, method: Method, folder: PathLike | None = None) -> None:
        self.domain, self.method, self.config = domain, method, method.config
        self.seeds = range(self.config.seed, self.config.seed + self.config.seeds)
        settings = domain.identity | {"method": type(method).__name__} | self.config.model_dump(mode="json")
        self.journal = None if folder is None else Journal(folder, settings, self.seeds)
        self._first_policies: list[Policy] = []
        mesh = mesh_for(self.config.scenarios)
        if not agreed(settings, self.journal and self.journal.updates):
            raise InputError("the processes differ in their settings, or do not all see the run's checkpoint")

        def draw(_: None, words: Array) -> Tree:
            return jax.vmap(domain.env.sample)(jax.random.wrap_key_data(words, impl="threefry2x32"))

        def update(learner: Tree, scenarios: Tree, seed: Array, number: Array) -> tuple[Tree, Array]:
            return method.update(learner, scenarios, jax.random.fold_in(self._key(seed, 2), number))

        self._draw = jax.jit(_for_each_seed(across(mesh, draw), len(self.seeds)))
        self._update = jax.jit(_for_each_seed(update, len(self.seeds)), out_shardings=whole(mesh))
        self._everywhere = whole(mesh)

    @staticmethod
    def _key(seed: Array, use: int) -> Key:
        return jax.random.split(jax.random.key(seed), 3)[use]

    def _scenarios(self, root: int, firsts: list[int]) -> Tree:
        """A batch for each seed, from these episode numbers up."""
        keys = [episode_keys(root, range(first, first + self.config.scenarios)) for first in firsts]
        batches = self._draw(None, np.stack([jax.random.key_data(row) for row in keys]))
        self.domain.env.check(batches if jax.process_count() == 1 else on_host(batches))
        return batches

    def _for_update(self, number: int) -> Tree:
        return self._scenarios(TRAINING_ROOT, [(seed << 32) + number * self.config.scenarios for seed in self.seeds])

    def _for_validation(self) -> Tree:
        count, firsts = self.config.validation, range(0, self.config.validation, self.config.scenarios)
        parts = [_member(on_host(self._scenarios(VALIDATION_ROOT, [first] * len(self.seeds))), 0) for first in firsts]
        return jax.tree.map(lambda *rows: np.concatenate(rows)[:count], *parts)

    def first_policies(self) -> list[Policy]:
        """What each seed starts from."""
        if not self._first_policies:
            batches, make = on_host(self._for_update(0)), self.domain.first_policy
            self._first_policies = [make(_member(batches, n), self._key(seed, 0)) for n, seed in enumerate(self.seeds)]
        return self._first_policies

    def __iter__(self) -> Iterator[Checkpoint]:
        """Train. Yields where it starts, at each checkpoint, and at the end."""
        try:
            yield from self._checkpoints()
        finally:
            if self.journal:
                self.journal.close()

    def _checkpoints(self) -> Iterator[Checkpoint]:
        method, journal, began = self.method, self.journal, np.array([time.perf_counter(), time.process_time()])
        pairs = zip(self.first_policies(), self.seeds, strict=True)
        learners = _stacked([method.start(policy, self._key(seed, 1)) for policy, seed in pairs])
        done, learners, curve = journal.restore(learners) if journal else (0, learners, [])
        if curve:
            began -= curve[-1]["seconds"], curve[-1]["cpu_seconds"]
        validation, stride = self._for_validation(), max(method.updates // self.config.checkpoints, 1)
        returns: list[Array] = []
        resumed, learners = bool(curve), jax.device_put(learners, self._everywhere)

        for number in range(done, method.updates + 1):
            if number > done:
                labels = np.array(self.seeds, np.uint32), np.full(len(self.seeds), number, np.uint32)
                learners, gained = self._update(learners, self._for_update(number), *labels)
                returns.append(np.asarray(gained))
            if number % stride and number < method.updates:
                continue
            held, steps = on_host(learners), number * method.steps_per_update
            if any(np.isnan(leaf).any() for leaf in jax.tree.leaves(held.policy)):
                raise InputError(f"training diverged within {steps:,} steps: try a lower learning_rate")
            policies = [_member(held.policy, place) for place in range(len(self.seeds))]
            if number > done or not resumed:
                figures = [self.domain.measure(policy, validation) for policy in policies]
                seconds, cpu_seconds = np.round([time.perf_counter(), time.process_time()] - began, 1).tolist()
                for place, seed in enumerate(self.seeds):
                    row = {"seed": seed, "steps": steps, "seconds": seconds, "cpu_seconds": cpu_seconds}
                    mean_return = float(np.mean(returns, axis=0)[place]) if returns else None
                    curve.append(row | {"training_return": mean_return} | figures[place])
                returns = []
            if journal and jax.process_index() == 0:
                journal.record(number, held, curve)
                for folder, policy in zip(journal.policy_folders, policies, strict=True):
                    self.domain.save(folder, policy, steps)
            yield Checkpoint(policies, curve[-len(policies) :], steps, method.updates * method.steps_per_update)
