"""The command `train`."""

from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shockjax.cli import shared
from shockjax.cli.shop_training import train_shop
from shockjax.core.errors import InputError
from shockjax.core.files import Model, read_json, validate, write_json
from shockjax.registry import make
from shockjax.scoring.episode_sets import check_episodes
from shockjax.scoring.evaluation import score_all
from shockjax.shop.env import ShopEnv
from shockjax.supply.env import SupplyEnv

if TYPE_CHECKING:
    from shockjax.learn.journal import Row
    from shockjax.learn.loop import Checkpoint, Domain, Method, Training

ENV_HELP = f"{shared.ENV_HELP} Or a shop: shop/classic, shop/dynamic, a name such as shop/ft06, or a file."


def settings_of(model: type[Model], file: Path | None, **options: Any) -> Model:
    """A method's settings: the options that were given, else the file's, else the defaults."""
    given, from_file = {name: x for name, x in options.items() if x is not None}, read_json(file) if file else {}
    origin = f"{file}, with the options" if file and given else file or "options"
    return validate(model, from_file | given if isinstance(from_file, dict) else from_file, origin)


def run_folder(wanted: Path | None, name: str, resume: bool) -> Path:
    """An empty folder for the run, or the one to resume. An earlier run is never written over."""
    from shockjax.learn.journal import CHECKPOINT_FILE

    if resume and wanted is None:
        raise InputError("--resume needs the run's folder: name it with --out")
    numbered = (Path("runs", f"{Path(name).stem}-{number}") for number in count(1))
    folder = wanted or next(path for path in numbered if not path.exists())
    try:
        folder.mkdir(parents=True, exist_ok=wanted is not None)
        if (folder / CHECKPOINT_FILE).exists():
            if not resume:
                raise InputError(f"{folder} is not empty: choose another --out, or go on with its run by --resume")
        elif any(path.suffix != ".tmp" for path in folder.iterdir()):  # a kill can leave a draft
            raise InputError(f"{folder} is not empty{', and has no checkpoint' * resume}: choose another --out")
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from error
    return folder


def follow(
    domain: "Domain", method: "Method", folder: Path, note: Callable[["Row"], str]
) -> tuple["Training", "Checkpoint"]:
    """Train to the end behind a progress bar, which shows a note on the first seed's latest metrics."""
    from shockjax.learn.loop import Training

    shared.keep_compiled_code()
    training, point = Training(domain, method, folder), None
    try:
        with shared.progress_bar("Training") as report:
            for point in training:
                report(point.steps, point.total_steps, note(point.rows[0]))
    finally:
        if point:
            typer.echo(f"Saved the run in {folder}", err=True)
    assert point
    return training, point


def report_seeds(
    training: "Training", last: "Checkpoint", outcome: Callable[[int], tuple[dict[str, Any], str]], as_json: bool
) -> None:
    """Save and print each seed's result with its training's figures. `outcome` takes the seed's place."""
    import jax

    assert training.journal
    results, texts = [], []
    for n, (folder, row) in enumerate(zip(training.journal.policy_folders, last.rows, strict=True)):
        result, text = outcome(n)
        facts = {name: row[name] for name in ("seed", "steps", "seconds", "cpu_seconds")}
        results.append(result | {"run": str(folder)} | facts)
        if jax.process_index() == 0:
            write_json(folder / "score.json", results[-1])
        texts.append(text)
    shared.show({"seeds": results} if len(results) > 1 else results[0], "\n".join(texts), as_json)


def train(
    env_name: Annotated[str, typer.Argument(metavar="ENV", help=ENV_HELP)],
    method: Annotated[str, typer.Option(help="ppo, gradient (through the simulator) or evolution.")] = "ppo",
    earlier: Annotated[Path | None, typer.Option("--from", help="A run whose policy to start from.")] = None,
    out: Annotated[Path | None, typer.Option(help="The run's folder. By default, a new one under runs/.")] = None,
    steps: Annotated[int | None, typer.Option(help="Steps of experience, for each seed.")] = None,
    seed: Annotated[int | None, typer.Option(help="Picks the first weights and the training scenarios.")] = None,
    seeds: Annotated[int | None, typer.Option(help="Train so many seeds side by side, from --seed up.")] = None,
    config: Annotated[Path | None, typer.Option(help="A JSON file of the method's settings.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint in --out.")] = False,
    episodes: shared.Episodes = "dev",
    regime: Annotated[str | None, typer.Option(help="The information regime. The server's is standard.")] = None,
    intensity: shared.Intensity = None,
    intensities: Annotated[
        str | None, typer.Option(help="Train on a mix of these intensities, such as 0.62,0.79,0.95.")
    ] = None,
    tail: Annotated[
        float | None, typer.Option(help="Minimise CVaR: the mean cost of this share of scenarios, the worst.")
    ] = None,
    tail_weight: Annotated[float | None, typer.Option(help="The weight of that CVaR beside the mean, up to 1.")] = None,
    generator: shared.Generator = None,
    devices: Annotated[int | None, typer.Option(help="Devices to make of the CPU's cores.")] = None,
    coordinator: Annotated[
        str | None, typer.Option(help="To train on several machines: host:port of the first.")
    ] = None,
    processes: Annotated[int, typer.Option(help="How many processes meet at the coordinator.")] = 1,
    process: Annotated[int, typer.Option(help="This one's number, from 0.")] = 0,
    as_json: shared.AsJson = False,
) -> None:
    """Train a policy, save it with its learning curve, and score it."""
    from shockjax.core.devices import join, use_cores
    from shockjax.learn.runs import load_run
    from shockjax.learn.training import METHODS, SupplyDomain

    if (coordinator or processes != 1 or process) and not (coordinator and out):
        raise InputError("several processes need --coordinator and --out")
    use_cores(devices)
    if coordinator:
        join(coordinator, processes, process)

    if method not in METHODS:
        raise InputError(f"unknown method {method!r}: choose from {', '.join(METHODS)}")
    env, (learner, model) = make(env_name, regime=regime, intensity=intensity, generator=generator), METHODS[method]
    options: dict[str, Any] = {"steps": steps, "seed": seed, "seeds": seeds, "tail": tail, "tail_weight": tail_weight}
    options |= {"intensities": None if intensities is None else intensities.split(",")}
    if isinstance(env, ShopEnv):
        if method != "ppo" or earlier or coordinator:
            raise InputError("a shop trains with PPO, from new weights, in one process")
        return train_shop(env, config, out, resume, episodes, as_json, **options)
    settings = settings_of(model, config, **options)
    check_episodes(episodes)
    domain = SupplyDomain(env, settings, load_run(earlier, env)[1] if earlier else None)
    training, last = follow(domain, learner(domain.env, settings), run_folder(out, env_name, resume), _against_naive)
    _score(env, learner.__name__, training, last, episodes, as_json)


def _against_naive(row: "Row") -> str:
    return f"validation cost {row['cost_usd'] / row['naive_cost_usd']:.1%} of naive"


def _score(env: SupplyEnv, title: str, training: "Training", last: "Checkpoint", episodes: str, as_json: bool) -> None:
    """Score each seed's policy beside the one that it started from."""
    policies = {f"trained {n}": policy for n, policy in enumerate(last.policies)}
    policies |= {f"untrained {n}": policy for n, policy in enumerate(training.first_policies())}
    with shared.progress_bar("Scoring") as report:
        scores = score_all(env, policies, episodes, progress=report)

    def outcome(n: int) -> tuple[dict[str, Any], str]:
        trained, untrained = scores[f"trained {n}"], scores[f"untrained {n}"].score
        name = f"{title}, seed {last.rows[n]['seed']}," if len(last.rows) > 1 else title
        text = f"{shared.score_text(name, trained)}\n  untrained: {untrained:z.3f}"
        return trained._asdict() | {"untrained_score": untrained}, text

    report_seeds(training, last, outcome, as_json)
