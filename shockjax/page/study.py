"""What the parts of a report share: the agents, the options, and the episodes that more than one part shows."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from shockjax import lab
from shockjax.core.errors import InputError
from shockjax.core.trees import take, tree_map
from shockjax.core.types import Tree
from shockjax.lab.shop_edits import only_shop
from shockjax.lab.supply_domain import AgentPlayer
from shockjax.lab.sweeps import MOST_EPISODES, check_count, free_name, listed, named, never_vary
from shockjax.page.style import COLOURS, Cast
from shockjax.scoring.episode_sets import is_whole
from shockjax.shop.env import ShopEnv
from shockjax.shop.instance import Instance

EPISODES, FEW_EPISODES = 256, 10  # for policies, and for agents that play one episode at a time
MILD_INTENSITIES = (0.2, 0.4)  # of a network; they are quick to draw
MOST_REPLAYS = 1000
CANDIDATES = 20  # for the episode that is shown
BASELINES = {
    "naive": "the rule that orders each stock up to a fixed level",
    "mwkr": "the rule that starts the job with most work remaining",
    "atc": "the rule of apparent tardiness cost",
}


class Shown(NamedTuple):
    """The episode that is shown in full, with the what-ifs on top."""

    number: int
    scenario: Tree
    name: str  # as a sentence has it
    env: Any  # with room for the jobs that a what-if adds


class Study:
    """The players stay open as long as the stack. `results` and `notes` grow as the parts are made."""

    def __init__(
        self, stack: ExitStack, env: Any, agents: Any, episodes: int | None, episode: int | None, what_ifs: Any
    ) -> None:
        if episodes is not None:
            check_count(episodes, MOST_EPISODES)
        if episode is not None and not (is_whole(episode) and episode < MOST_EPISODES):
            raise InputError(f"the episode is a whole number from 0 and below {MOST_EPISODES:,}, not {episode!r:.60}")
        self.domain = domain = lab.domain_of(env)
        self.what_ifs = [lab.what_if(source) for source in listed(what_ifs)]
        self.what_if = lab.what_if(*self.what_ifs).resolved(domain.env)
        self.agents: dict[str, Any] = {}
        self.players: dict[str, lab.Player] = {}
        self.cast = self._open(stack, agents)
        self.results: dict[str, Any] = {}
        self.notes: list[str] = []
        self.progress: Callable[[int, int], None] = lambda done, total: None

        self.is_shop = isinstance(domain.env, ShopEnv)
        self.cost = getattr(domain, "objective", "cost")
        self.is_slow = any(isinstance(player, AgentPlayer) for player in self.players.values())
        self.is_fixed = never_vary(self.players.values())
        self.episodes = int(episodes or (1 if self.is_fixed else FEW_EPISODES if self.is_slow else EPISODES))
        self.asked_episode = episode
        self.asked_parts: Sequence[str] = ()

    def _open(self, stack: ExitStack, agents: Any) -> Cast:
        def is_baseline(agent: Any) -> bool:
            return isinstance(agent, str) and agent == self.domain.baseline

        if not (given := named(agents)):
            raise InputError("a report needs at least one agent")
        rivals = [pair for pair in given if not is_baseline(pair[1])]
        if len(rivals) > len(COLOURS):
            raise InputError(f"a report has colours for {len(COLOURS)} agents beside the baseline, not {len(rivals)}")
        for name, agent in [*rivals, next((pair for pair in given if is_baseline(pair[1])), (None, None))]:
            agent = self.domain.baseline if agent is None else agent
            player = stack.enter_context(self.domain.open(agent))
            name = free_name(name or player.name, self.players)
            self.agents[name], self.players[name] = agent, player
        return Cast(list(self.players), list(self.players)[-1])

    @property
    def instance(self) -> Instance | None:
        """The shop, if there is only one."""
        return only_shop(self.domain.env) if self.is_shop else None

    @property
    def has_events(self) -> bool:
        return not self.is_shop or self.domain.env.sizes.events > 0

    def mean(self, noun: str) -> str:
        """An axis's title for the mean of something, unless there is only one episode."""
        return f"Mean {noun}" if self.episodes > 1 else noun.capitalize()

    def affords(self, part: str, replays: int = 0) -> bool:
        """Whether a part that plays episodes many times over was asked for by name, or is quick enough anyway."""
        if part in self.asked_parts or not (self.is_slow or replays > MOST_REPLAYS):
            return True
        why = "an agent here plays one episode at a time" if self.is_slow else f"it needs {replays:,} replays"
        self.notes.append(f"the part {part} is left out unless --parts names it, as {why}")
        return False

    def play_stress(self, swept: bool, intensities: Any) -> None:
        """One stress test serves the scores and the curves."""
        if intensities is None:
            intensities = sorted({*self.domain.default_intensities, *(() if self.is_shop else MILD_INTENSITIES)})
        self.results["stress"] = result = lab.stress(
            self.domain,
            self.agents,
            self.episodes,
            intensities=intensities if swept else (),
            events="all" if swept and self.has_events else (),
            what_ifs=self.what_ifs,
            progress=self.progress,
        )
        self.notes += result.notes

    @cached_property
    def shown(self) -> Shown:
        count, domain, number = min(CANDIDATES, self.episodes), self.domain, self.asked_episode
        if number is None and count > 1:
            played = self.players[self.cast.baseline].play(domain.draw(count))
            # A network's costliest episodes are those that begin under many sanctions, and then little happens.
            later = played.strain[:, domain.periods // 4 :]
            rise = (later - np.minimum.accumulate(later, axis=1)).max(axis=1)
            number = int((played.cost if self.is_shop else rise).argmax())
            why = f"{self.cost} is highest" if self.is_shop else "weekly cost rises most"
            name = f"episode {number}, the one of the first {count} in which the baseline's {why}"
        else:
            name = "the whole shop" if self.instance else f"episode {number or 0}"
        env, scenario = domain.env, take(domain.draw([number := int(number or 0)]), 0)
        if self.what_ifs:
            env, scenario = self.what_if.apply(env, scenario)
            name += f", with the what-if “{self.what_if.name}” on top"
        return Shown(number, tree_map(np.asarray, scenario), name, env)
