"""The command `train`, for shops."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from shockjax.cli import shared
from shockjax.core.errors import InputError
from shockjax.shop.env import Instances, ShopEnv
from shockjax.shop.generator import RandomShops
from shockjax.shop.instance import Instance
from shockjax.shop.solving import solve

if TYPE_CHECKING:
    from shockjax.learn.dispatcher import ShopPolicy
    from shockjax.learn.journal import Row

EPISODES, MOST_EPISODES = 256, 2**16


def _episode_count(episodes: str) -> int:
    """A shop has no dev episodes, so the option's default stands for a number of fresh ones."""
    if episodes == "dev":
        return EPISODES
    if not (episodes.isdecimal() and len(episodes) < 9 and 1 <= int(episodes) <= MOST_EPISODES):
        raise InputError(f"for a shop, --episodes is a number from 1 to {MOST_EPISODES:,}, not {episodes!r}")
    return int(episodes)


def _result(shops: RandomShops, named: Instance | None, policy: "ShopPolicy", episodes: int) -> tuple[dict, str]:
    from shockjax.learn.shop_training import against_rules

    standing = against_rules(shops, policy, episodes)
    best, result = standing.rules[standing.best_rule], standing.as_dict()
    text = (
        f"on {episodes} fresh scenarios of {shops.name}: mean {shops.objective} {standing.cost:.1f}\n"
        f"  the best rule, {standing.best_rule}, has {best.cost:.1f}: a saving of {best.saving:z.1f}"
        f" ({shared.interval_text(best.interval)})"
    )
    if named:
        figures = solve(named, policy).metrics
        gap = figures.makespan / named.bounds.upper - 1 if named.bounds else None
        result["instance"] = {"name": named.name, "gap": gap} | figures._asdict()
        text += f"\n  {named.name}: makespan {figures.makespan:.10g}, total tardiness {figures.total_tardiness:.6g}"
        text += f"; {gap:.1%} above the best known makespan, {named.bounds.upper}" if named.bounds else ""
    return result, text


def train_shop(
    env: ShopEnv, config: Path | None, out: Path | None, resume: bool, episodes: str, as_json: bool, **options: Any
) -> None:
    """Train on generated shops. A given shop only sets their size, and is played once at the end."""
    from shockjax.cli.training import follow, report_seeds, run_folder, settings_of
    from shockjax.learn.shop_runs import CONFIGS
    from shockjax.learn.shop_training import ShopDomain, shops_like

    named = env.source.instances[0] if isinstance(env.source, Instances) else None
    shops: Any = shops_like(named) if named else env.source
    count, domain = (
        _episode_count(episodes),
        ShopDomain(shops, settings_of(CONFIGS[shops.objective], config, **options)),
    )

    def note(row: "Row") -> str:
        return f"validation {shops.objective} {row[shops.objective]:.1f}, best rule {row['best_rule']:.1f}"

    training, last = follow(domain, domain.method, run_folder(out, env.name, resume), note)

    def outcome(n: int) -> tuple[dict[str, Any], str]:
        result, text = _result(shops, named, last.policies[n], count)  # type: ignore[arg-type]
        return {"env": shops.name} | result, f"PPO, seed {last.rows[n]['seed']}, {text}"

    report_seeds(training, last, outcome, as_json)
