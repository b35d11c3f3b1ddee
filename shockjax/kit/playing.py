"""Play an agent for one episode. The naive rule takes each week in which the agent fails."""

import math
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from shockjax.core.errors import InputError
from shockjax.submission import players
from shockjax.submission.limits import LIMITS, Limits
from shockjax.submission.packages import gather
from shockjax.submission.packing import clean_copy, scratch_folder
from shockjax.submission.players import Allowance, Player
from shockjax.submission.sandbox import Sandbox
from shockjax.submission.source import AGENT_FILE
from shockjax.supply.scenario import Scenario
from shockjax.supply.shipping import Orders

if TYPE_CHECKING:
    from shockjax.contract.game import Game


class Entrant(NamedTuple):
    """An agent that is ready to play. It can be sent to a worker process, and threads can share it if `isolated`."""

    name: str
    sha256: str | None  # of a zip or a folder
    player: Callable[[], AbstractContextManager[Player]]  # gives a fresh one for each episode
    isolated: bool = False
    limits: Limits = LIMITS


class Played(NamedTuple):
    """`causes` has the server's word for each fallback week: action, cpu, timeout, killed, too_long or unparsable."""

    cost_cents: int
    invalid: int
    fallback_weeks: tuple[int, ...]
    causes: tuple[str, ...]
    first_error: str | None  # "week 3: KeyError: 'x' (agent.py, line 9)"; week 0 is the import and Agent(config)
    cpu_seconds: tuple[float | None, ...]  # None once the agent's process is gone
    facts: dict[str, Any]  # the player's own, such as `stderr`


@contextmanager
def open_agent(agent: Any, isolated: bool | None = None, limits: Limits = LIMITS, **options: Any) -> Iterator[Entrant]:
    """A class, a factory, an agent.py, a folder or a zip. The last two are checked, and by default isolated.

    An isolated agent.py goes without the files beside it. `options` are the `python` and `variables` of `Sandbox`.
    """
    if not isinstance(agent, str | os.PathLike):
        if not callable(agent):
            raise InputError(f"an agent is a class, a factory, an agent.py, a folder or a zip, not {agent!r:.80}")
        if isolated:
            raise InputError("only an agent.py, a folder or a zip can be isolated, not a class or a factory")
        name = getattr(agent, "__qualname__", type(agent).__name__)
        yield Entrant(name, None, partial(players.from_factory, agent), False, limits)
        return
    path, name = Path(agent), os.fspath(agent)
    if not (name and os.path.exists(path)):
        raise InputError(f"there is no zip, folder or agent.py at {name!r}")
    lone_file = path.suffix == ".py" and path.is_file()
    if lone_file and not isolated:
        yield Entrant(name, None, partial(players.from_file, path.resolve()), False, limits)
        return
    with scratch_folder() as scratch:
        folder, sha256 = scratch / "submission", None
        if lone_file:
            folder.mkdir()
            shutil.copyfile(path, folder / AGENT_FILE)
        else:
            sha256 = clean_copy(path, folder, limits.submission).sha256
        if isolated is None or isolated:
            packages = gather(scratch / "library", with_image="python" not in options)
            yield Entrant(name, sha256, Sandbox(folder, scratch / "library", packages, limits, **options), True, limits)
        else:
            yield Entrant(name, sha256, partial(players.from_file, folder / AGENT_FILE), False, limits)


def _allowance(limits: Limits, network: str, cpu_budget: float | None) -> Allowance:
    if cpu_budget is None:
        return Allowance(limits.deadline_s, math.inf, math.inf)
    if isinstance(cpu_budget, bool) or not (isinstance(cpu_budget, int | float) and 0 < cpu_budget < math.inf):
        raise InputError(f"the CPU budget is a positive number of seconds, not {cpu_budget!r}")
    return Allowance(limits.deadline_s, cpu_budget, limits.episode_timeout_s.get(network, math.inf))


def play(
    entrant: Entrant,
    game: "Game",
    scenario: Scenario,
    policy_seed: int,
    cpu_budget: float | None = None,
    watch: Callable[[Orders], None] | None = None,
) -> Played:
    """With a `cpu_budget`, in seconds a week, an isolated agent is also held to the network's time for an episode.

    `watch` gets the orders of each week.
    """
    allowance = _allowance(entrant.limits, game.task.name.removeprefix("supply/"), cpu_budget)
    episode, causes, cpu_seconds, first_error = game.start(scenario), {}, [], None
    with entrant.player() as player:
        player.start(game.config(policy_seed), allowance)
        while not episode.done:
            turn, orders = player.turn(episode.week, episode.observation()), None
            if turn.cause is None:
                try:
                    orders = game.orders(turn.action)
                except InputError as error:
                    turn = turn._replace(cause="action", error=f"the action is malformed: {error}")
            if turn.cause:
                causes[episode.week] = turn.cause
                first_error = first_error or f"week {episode.week if turn.started else 0}: {turn.error}"
            cpu_seconds.append(turn.cpu_seconds)
            if watch:
                watch(orders := orders or game.naive_orders(scenario, episode.report))
            episode.step(orders)
    totals = int(episode.cost_cents), int(episode.invalid)
    return Played(*totals, tuple(causes), tuple(causes.values()), first_error, tuple(cpu_seconds), player.facts())
