"""A check that an environment, with any parts of your own, keeps the promises of the built-in ones."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from shockjax.core.env import Env, Step
from shockjax.core.errors import ConformanceError, InputError
from shockjax.core.middleware import State
from shockjax.core.spaces import Dict
from shockjax.core.trees import stack, take, tree_map
from shockjax.core.types import Tree
from shockjax.shop.env import ShopEnv
from shockjax.shop.futures import other_futures

TRIES = 200  # for a legal action, where no mask shows one
PROBED_STATES, PROBED_ACTIONS = 24, 32  # of an episode; of each value of a mask


class Episode(NamedTuple):
    scenario: Tree
    states: list[State]
    observations: list[Tree]
    actions: list[Tree]  # one fewer


def _require(holds: Any, check: str, fault: str) -> None:
    if not holds:
        raise ConformanceError(check, fault)


@contextmanager
def _running(check: str, what: str) -> Iterator[None]:
    try:
        yield
    except ConformanceError:
        raise
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0]
        raise ConformanceError(check, f"{what} raises {type(error).__name__}: {first_line}") from error


def _named(tree: Tree) -> dict[str, Any]:
    import jax

    return {jax.tree_util.keystr(path): leaf for path, leaf in jax.tree_util.tree_leaves_with_path(tree)}


def _difference(one: Tree, other: Tree, same: Callable[[Any, Any], Any] = np.array_equal) -> str | None:
    """The name of the first leaf that differs."""
    ours, theirs = _named(one), _named(other)
    differs = (
        name for name in ours | theirs if name not in ours or name not in theirs or not same(ours[name], theirs[name])
    )
    return next((name or "its value" for name in differs), None)


def _type(leaf: Any) -> str:
    weak = getattr(leaf, "weak_type", False) or type(leaf) in (bool, int, float)
    return f"{'weakly typed ' * weak}{np.asarray(leaf).dtype}{np.shape(leaf)}"


def _close(one: Any, other: Any) -> bool:
    """Batches may round otherwise, and what is left of a large sum shows it."""
    one, other = np.asarray(one), np.asarray(other)
    if one.dtype.kind != "f" or one.shape != other.shape:
        return np.array_equal(one, other)
    return np.allclose(one, other, 1e-3, 1e-3 * np.abs(one[np.isfinite(one)]).max(initial=1e-3), equal_nan=True)


def _mask(obs: Tree) -> Any:
    return np.asarray(obs["action_mask"]) if isinstance(obs, Mapping) and "action_mask" in obs else None


def _is_over(state: State) -> bool:
    return bool(state.terminated) or bool(state.truncated)


def _check_observation(env: Env, obs: Tree, step: int) -> None:
    def check(space: Any, value: Tree, name: str) -> None:
        if isinstance(space, Dict):
            fields = sorted(value) if isinstance(value, Mapping) else None
            _require(
                fields == sorted(space), "spaces", f"{name} has the fields {fields}, and its space {sorted(space)}"
            )
            for field in space:
                check(space[field], value[field], f"{name}[{field!r}]")
        elif isinstance(value, Mapping) or not space.contains(found := np.asarray(value)):
            shown = "a dict" if isinstance(value, Mapping) else f"{_type(found)} {np.array2string(found, threshold=12)}"
            raise ConformanceError("spaces", f"at step {step}, {name} is {shown}, which is outside its {space}")

    check(env.observation_space, obs, "obs")
    if (mask := _mask(obs)) is not None:
        _require(mask.any(), "masks", f"at step {step}, the mask allows no action")


def _check_types(first: dict[str, Tree], step: Step, number: int) -> None:
    """The same types after `reset` and every `step`, or else `step` compiles again."""
    before, after = (tree_map(_type, tree) for tree in (first, {"state": step.state, "obs": step.obs}))
    if name := _difference(before, after, str.__eq__):
        was, now = (_named(types).get(name, "absent") for types in (before, after))
        raise ConformanceError("types", f"{name} is {was} after reset, and {now} after step {number}")
    for name, kind, word in (("reward", "f", "float"), ("terminated", "b", "bool"), ("truncated", "b", "bool")):
        value = np.asarray(getattr(step, name))
        _require(value.dtype.kind == kind and not value.shape, "types", f"{name} is {_type(value)}, not one {word}")


class _Player:
    """Plays legal actions at random, or follows a policy."""

    def __init__(self, env: Env, seed: int, policy: Callable[[Tree], Tree] | None) -> None:
        import jax

        self.env, self.policy, self.rng = env, policy, np.random.default_rng(seed)
        self.sample = jax.jit(lambda seed: env.action_space.sample(jax.random.key(seed)))

    def action(self, obs: Tree) -> Tree:
        if self.policy:
            return self.policy(obs)
        if (mask := _mask(obs)) is not None:
            return np.int32(self.rng.choice(np.flatnonzero(mask)))
        return tree_map(np.asarray, self.sample(np.int32(self.rng.integers(2**31))))

    def step(self, scenario: Tree, state: State, obs: Tree) -> tuple[Tree, Step]:
        for _ in range(1 if self.policy or _mask(obs) is not None else TRIES):
            step = self.env.step(scenario, state, action := self.action(obs))
            if not step.info.get("illegal", False):
                break
        return action, step

    def play(self, scenario: Tree) -> Episode:
        env, runs = self.env, "jit" if self.env.arithmetic.jax else "runs"
        with _running(runs, "reset"):
            state, obs = env.reset(scenario)
        episode, first = Episode(scenario, [state], [obs], []), {"state": state, "obs": obs}
        _check_observation(env, obs, 0)
        for number in count(1):
            with _running(runs, f"step {number}"):
                action, step = self.step(scenario, state, obs)
            _check_types(first, step, number)
            _check_observation(env, step.obs, number)
            _require(np.isfinite(step.reward), "rewards", f"the reward of step {number} is {step.reward}")
            state, obs = step.state, step.obs
            for rows, row in zip(episode[1:], (state, obs, action), strict=True):
                rows.append(row)
            if _is_over(state):
                break
            _require(number < env.horizon, "ending", f"the episode goes on past env.horizon, {env.horizon} steps")
        return episode


def _check_masks(env: Env, episode: Episode, rng: np.random.Generator) -> bool:
    """The mask allows just the actions that are not flagged as illegal."""
    if _mask(episode.observations[0]) is None:
        return False
    for number in np.unique(np.linspace(0, len(episode.actions) - 1, PROBED_STATES).astype(int)):
        if env.kernel.finished(episode.scenario, episode.states[number].world):
            break  # the rules should have ended it
        mask = _mask(episode.observations[number])
        for allowed in (True, False):
            for action in rng.permutation(np.flatnonzero(mask == allowed))[:PROBED_ACTIONS].astype(np.int32):
                info = env.step(episode.scenario, episode.states[number], action).info
                if "illegal" not in info:
                    return False
                fault = f"allows the illegal action {action}" if allowed else f"forbids the legal action {action}"
                _require(bool(info["illegal"]) != allowed, "masks", f"at step {number}, the mask {fault}")
    return True


def _check_absorbing(env: Env, episode: Episode) -> None:
    state, obs = episode.states[-1], episode.observations[-1]
    for action in (episode.actions[0], episode.actions[-1]):
        step = env.step(episode.scenario, state, action)
        after = {"state": step.state, "obs": step.obs, "reward": step.reward, "flags": step[3:5]}
        name = _difference({"state": state, "obs": obs, "reward": 0, "flags": state[2:]}, after)
        _require(name is None, "absorbing", f"a step after the end changes {name}")


def _check_ending(env: Env, episodes: list[Episode]) -> None:
    """The rules end an episode, and not just the limit that stands behind them."""
    by_rules = (episode.states[-1].terminated or len(episode.actions) < env.horizon for episode in episodes)
    fault = f"no episode ended within {env.horizon} steps; if random actions cannot end one, pass a policy"
    _require(env.rules.max_steps or any(by_rules), "ending", fault)


def _check_batches(env: Env, episodes: list[Episode]) -> None:
    jax, episodes = env.arithmetic.jax, [episodes[0], episodes[-1]]
    scenarios = stack([episode.scenario for episode in episodes])
    places = [len(episodes[0].actions) // 2, len(episodes[1].actions) - 1]
    states, actions = (
        stack([getattr(episode, rows)[place] for episode, place in zip(episodes, places, strict=True)])
        for rows in ("states", "actions")
    )
    with _running("vmap", "a batch"):
        together = jax.jit(jax.vmap(lambda *inputs: (env.reset(inputs[0]), env.step(*inputs))))
        started, stepped = tree_map(np.asarray, together(scenarios, states, actions))
    for member, (episode, place) in enumerate(zip(episodes, places, strict=True)):
        step = env.step(episode.scenario, episode.states[place], episode.actions[place])
        alone = {"reset": (episode.states[0], episode.observations[0]), "step": step}
        name = _difference(alone, take({"reset": started, "step": stepped}, member), _close)
        _require(name is None, "vmap", f"{name} differs between a batch and its member alone")


def _check_lookahead(env: ShopEnv, episode: Episode) -> bool:
    """The same actions show the same observations, whatever lies beyond the lookahead."""
    times = np.array([state.world.now for state in episode.states[:-1]])
    seen_until, any_future = times + times.dtype.type(env.kernel.lookahead), False
    for last, other in other_futures(tree_map(np.asarray, episode.scenario), seen_until):
        other, any_future = env.arithmetic.put(other), True
        state, obs = env.reset(other)
        for action in episode.actions[:last]:
            state, obs, *_ = env.step(other, state, action)
        name = _difference({"obs": episode.observations[last]}, {"obs": obs})
        fault = f"at time {times[last]:g}, {name} depends on what happens after {seen_until[last]:g}"
        _require(name is None, "lookahead", f"{fault}: read the shop through kernel.view")
    return any_future


def check_env(
    env: Env, scenarios: list[Tree] | None = None, policy: Callable[[Tree], Tree] | None = None, seed: int = 0
) -> list[str]:
    """Play some episodes, and raise `ConformanceError` at the first broken promise. Returns the checks that applied.

    By default it plays two drawn scenarios with random legal actions. A `policy(obs)` plays in their place.
    """
    if not isinstance(env, Env):
        raise InputError(f"check_env takes what shockjax.make returns, not {env!r:.80}")
    if scenarios is not None and not (isinstance(scenarios, list) and scenarios):
        raise InputError("scenarios must be a list of at least one scenario")
    with env.arithmetic.precision():
        player = _Player(env, seed, policy)
        episodes = [player.play(scenario) for scenario in scenarios or (env.sample(seed), env.sample(seed + 1))]
        applied = dict.fromkeys(("types", "spaces", "rewards", "absorbing", "ending"), True)
        applied["masks"] = any([_check_masks(env, episode, player.rng) for episode in episodes])
        _check_ending(env, episodes)
        for episode in episodes:
            _check_absorbing(env, episode)
        if isinstance(env, ShopEnv):
            applied["lookahead"] = any([_check_lookahead(env, episode) for episode in episodes])
        if env.arithmetic.jax:
            _check_batches(env, episodes)
            applied |= {"jit": True, "vmap": True}
    return [check for check, did in applied.items() if did]
