"""The command `train`."""

from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from shockjax.cli import shared
from shockjax.core.errors import InputError
from shockjax.core.files import read_json, validate, write_json
from shockjax.registry import make
from shockjax.scoring.episode_sets import check_episodes
from shockjax.scoring.evaluation import score_all
from shockjax.supply.information.regimes import DEFAULT_REGIME


def _new_folder(wanted: Path | None, name: str) -> Path:
    """An empty folder for the run. An earlier run is never written over."""
    numbered = (Path("runs", f"{Path(name).stem}-{number}") for number in count(1))
    folder = wanted or next(path for path in numbered if not path.exists())
    try:
        folder.mkdir(parents=True, exist_ok=wanted is not None)
        if any(folder.iterdir()):
            raise InputError(f"{folder} is not empty: choose another --out")
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from error
    return folder


def train(
    env_name: Annotated[str, typer.Argument(metavar="ENV", help=shared.ENV_HELP)],
    out: Annotated[Path | None, typer.Option(help="The run's folder. By default, a new one under runs/.")] = None,
    steps: Annotated[int | None, typer.Option(help="Weeks of experience.")] = None,
    seed: Annotated[int | None, typer.Option(help="Picks the first weights and the training scenarios.")] = None,
    config: Annotated[Path | None, typer.Option(help="A JSON file of PPO settings.")] = None,
    episodes: shared.Episodes = "dev",
    regime: Annotated[str, typer.Option(help="The information regime. The server's is standard.")] = DEFAULT_REGIME,
    intensity: shared.Intensity = None,
    generator: shared.Generator = None,
    as_json: shared.AsJson = False,
) -> None:
    """Train a policy with PPO, save it with its learning curve, and score it."""
    from shockjax.learn import ppo, runs, training

    env = make(env_name, regime=regime, intensity=intensity, generator=generator)
    given = {name: value for name, value in {"steps": steps, "seed": seed}.items() if value is not None}
    from_file = validate(ppo.PPOConfig, read_json(config) if config else {}, config)
    settings = validate(ppo.PPOConfig, from_file.model_dump() | given, "options")
    check_episodes(episodes)
    folder, curve = _new_folder(out, env_name), []
    shared.keep_compiled_code()

    try:
        with shared.progress_bar("Training") as report:
            for point in training.train(env, settings):
                curve.append(point)
                runs.save_policy(folder, env, settings, point)
                report(point.steps, point.total_steps, f"validation cost {point.cost / point.naive_cost:.1%} of naive")
    finally:
        if curve:
            runs.save_curve(folder, env_name, curve)
            typer.echo(f"Saved the run in {folder}", err=True)

    with shared.progress_bar("Scoring") as report:
        policies = {"trained": curve[-1].policy, "untrained": curve[0].policy}
        trained, untrained = score_all(env, policies, episodes, progress=report).values()
    training_facts = {"run": str(folder), "steps": curve[-1].steps, "seconds": round(curve[-1].seconds, 1)}
    result = trained._asdict() | {"untrained_score": untrained.score} | training_facts
    write_json(folder / "score.json", result)
    text = f"{shared.score_text('PPO', trained)}\n  untrained: {untrained.score:z.3f}"
    shared.show(result, text, as_json)
