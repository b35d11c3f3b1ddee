"""Every reader of files, with a sound sample, and a fuzzer that damages it. For a longer run than the suite's:

python -m tests.readers 1000 [READER ...]
"""

import io
import json
import random
import shutil
import sys
import tempfile
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

import shockjax
from shockjax import lab
from shockjax.cli.training import settings_of
from shockjax.core.files import data_folder
from shockjax.learn.journal import Journal
from shockjax.learn.ppo import PPOConfig
from shockjax.learn.runs import load_run
from shockjax.learn.shop_runs import load_shop_policy
from shockjax.shop import DynamicShops, solve
from shockjax.supply.scenario_files import calm_scenario
from tests.helpers import DATA, made
from tests.test_loop import Guess

EXAMPLES, TINY = data_folder() / "examples", data_folder() / "supply" / "tiny"
ODD_VALUES = [None, True, 0, -1, 1, 2, 0.5, 1e-320, 1e15, 1e300, 2**31, 2**64, 10**400, "", "1", "é\0", [], [[]], {}]
ODD_WORDS = [b"-1", b"0", b"1e999", b"nan", b"99999999999", b".", b",", b"\n", b"#", b'"', b"\xff", b"\0", b"*", b": "]


class Reader(NamedTuple):
    """`read` opens the file and makes a first use of it. `sample` is a path, or a file's name with its text."""

    read: Callable
    sample: Path | tuple[str, str]
    beside: tuple[Path, ...] = ()

    def lay_out(self, folder):
        for file in self.beside:
            shutil.copy(file, folder)
        if isinstance(self.sample, Path):
            return Path(shutil.copy(self.sample, folder))
        (folder / self.sample[0]).write_text(self.sample[1])
        return folder / self.sample[0]


def first_week(env, scenario):
    step = env.step(scenario, env.reset(scenario)[0], np.ones(env.action_space.shape))
    assert np.isfinite(step.reward)
    return env.task.digest, float(step.reward)


def network(path):
    env = shockjax.make(path, backend="numpy")
    return first_week(env, calm_scenario(env.task))


def generator(path):
    task = shockjax.make("supply/tiny", generator=path, backend="numpy").task
    return task.digest, task.generator.cascade.size


def scenario(path):
    env = made("tiny", backend="numpy")
    return first_week(env, env.load(path))


def shop(path):
    return solve(path).metrics.makespan


def middleware(path):
    env = shockjax.make(path, backend="numpy")
    shop = env.sample(0)
    return env.name, env.rules, env.step(shop, env.reset(shop)[0], 1).reward


def what_if(env, path):
    read = lab.what_if(path)
    applied = read.apply(env())
    assert np.isfinite(applied.env.reset(applied.scenarios)[1]["time"]).all()
    return str(read)


def checkpoint(path):
    with np.load(DATA / "checkpoint-v1.npz") as sound:
        settings = json.loads(sound["header"].item())["settings"]
    return Journal(path.parent, settings, [0]).restore(Guess(*np.zeros((2, 1), np.float32)))


def as_checkpoint(path):
    return checkpoint(Path(shutil.copy(path, path.with_name("checkpoint.npz"))))


def indented(name, content):
    return name, json.dumps(content, indent=1)


TAILLARD = "Nb of jobs, Nb of Machines, Time seed\n2 3 7 8 40 33\nTimes\n4 5 6\n1 2 30\nMachines\n1 2 3\n3 1 2\n"
NETWORK_WHAT_IF = """version: 1
name: Trouble
events:
  - Gulf strait closed from week 10 for 12 weeks by 50%
  - US tariff of 25% from week 6 to 9 with 4 weeks' notice
  - {event: conflict, target: TW, against: CN, start: 3, duration: 5, severity: 0.5}
  - {event: demand up, target: US, start: 2, end: 4, severity: 30%}
"""
SHOP_WHAT_IF = """version: 1
events:
  - M1 down from 5 for 10
  - rush order like J0 at 10 due 50
  - {event: rush order, start: 3, route: [M0, M2], times: [4, 2.5]}
  - {event: cancelled, target: J2, start: 20}
"""
MODEL, EVENTS = EXAMPLES / "workshop" / "input_model.json", EXAMPLES / "workshop" / "events.jsonl"
READERS = {
    "network": Reader(network, TINY / "network.json"),
    "small network": Reader(network, EXAMPLES / "corner-shop.json"),
    "generator": Reader(generator, data_folder() / "supply" / "default-generator.json"),
    "scenario": Reader(scenario, DATA / "scenario-v1.npz"),
    "original scenario": Reader(scenario, TINY / "episodes" / "0.npz"),
    "record": Reader(shockjax.replay, DATA / "record-v1.npz"),
    "perceptron": Reader(load_run, DATA / "policy-v1.npz"),
    "graph policy": Reader(load_run, DATA / "policy-v2.npz"),
    "checkpoint": Reader(as_checkpoint, DATA / "checkpoint-v1.npz"),
    "training": Reader(
        partial(settings_of, PPOConfig), indented("ppo.json", {"steps": 1000, "hidden": [8, 8], "clip": 0.25})
    ),
    "planner": Reader(
        lambda path: shockjax.planner(path.parent).settings,
        indented("planner.json", {"version": 1, "window": 12, "search": False, "cover_weeks": 0.5}),
    ),
    "standard": Reader(shop, ("shop.txt", "2 3\n0 4 1 5 2 6\n2 1 0 2 1 30\n")),
    "taillard": Reader(shop, ("tai.txt", TAILLARD)),
    "flexible": Reader(shop, ("shop.fjs", "2 3 1.33\n2 2 1 4 3 7 1 2 5\n1 1 3 2\n")),
    "events": Reader(shop, EVENTS, (MODEL,)),
    "plant": Reader(shop, MODEL, (EVENTS,)),
    "shop scenario": Reader(shop, DATA / "shop-scenario-v1.npz"),
    "shop policy": Reader(load_shop_policy, DATA / "shop-policy-v1.npz"),
    "shop generator": Reader(
        lambda path: DynamicShops.open(path).sizes, indented("shops.json", DynamicShops().settings.model_dump())
    ),
    "middleware": Reader(middleware, EXAMPLES / "jobshoplab.yaml"),
    "what-if": Reader(partial(what_if, partial(made, "tiny", backend="numpy")), ("network.yaml", NETWORK_WHAT_IF)),
    "shop what-if": Reader(
        partial(what_if, partial(shockjax.make, "shop/ft06", backend="numpy")), ("shop.yaml", SHOP_WHAT_IF)
    ),
}


def damaged_bytes(content, rng):
    start = rng.randrange(len(content))
    end = start + rng.choice([0, 1, 1, 2, 8, len(content)])
    middle = rng.choice([b"", rng.choice(ODD_WORDS), rng.randbytes(1), 2 * content[start:end]])
    return content[:start] + middle + content[end:]


def _places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from _places(inner)


def damaged_value(value, rng):
    """With one entry removed, or replaced by an odd value or by another that stands under the same key."""
    places = list(_places(value))
    holder, key = rng.choice(places)
    alike = [other[name] for other, name in places if name == key]
    if rng.random() < 0.2:
        del holder[key]
    elif isinstance(holder[key], str) and " " in holder[key]:  # a sentence loses or gains words
        words, place = holder[key].split(), rng.randrange(holder[key].count(" ") + 1)
        words[place : place + rng.randrange(3)] = rng.sample([*words, *map(str, ODD_VALUES), "nan"], rng.randrange(3))
        holder[key] = " ".join(words)
    else:
        holder[key] = json.loads(json.dumps(rng.choice(rng.choice([ODD_VALUES, ODD_VALUES, alike]))))
    return value


def damaged_array(array, rng):
    if array.dtype.kind in "SU" and array.ndim == 0 and array.item()[:1] in ("{", b"{"):
        return np.array(json.dumps(damaged_value(json.loads(array.item()), rng))).astype(array.dtype.kind)
    if array.dtype.kind in "if" and array.size and rng.random() < 0.7:
        whole = [-2, -1, 0, 1, 3, 100, np.iinfo(array.dtype).max] if array.dtype.kind == "i" else None
        array.flat[rng.randrange(array.size)] = rng.choice(whole or [np.nan, np.inf, -1, 0, 1e-30, 1e30])
        return array
    rows = np.atleast_1d(array)
    return rng.choice([rows[1:], rows[:0], rows[..., 1:], array[None], array.T, np.array("x"), np.zeros(array.shape)])


def damaged(content, suffix, rng):
    """Half of the damage leaves the syntax whole, so that it reaches the checks behind the parser."""
    if suffix not in (".json", ".jsonl", ".yaml", ".npz") or rng.random() < 0.3:
        return damaged_bytes(content, rng)
    if suffix == ".npz":
        arrays = dict(np.load(io.BytesIO(content)))
        name = rng.choice([*arrays, *["header"] * (len(arrays) // 3) * ("header" in arrays)])
        array = arrays.pop(name)
        np.savez(packed := io.BytesIO(), **arrays, **({name: damaged_array(array, rng)} if rng.random() < 0.9 else {}))
        return packed.getvalue()
    if suffix == ".jsonl":
        return "\n".join(map(json.dumps, damaged_value(list(map(json.loads, content.splitlines())), rng))).encode()
    load, dump = (json.loads, json.dumps) if suffix == ".json" else (yaml.safe_load, yaml.safe_dump)
    return dump(damaged_value(load(content), rng)).encode()


def fuzz(name, folder, seeds):
    """How many damaged files were refused, and for each seed that went wrong, how."""
    reader = READERS[name]
    path = reader.lay_out(folder)
    reader.read(path)
    content, refused, faults = path.read_bytes(), 0, {}
    for seed in seeds:
        path.write_bytes(damaged(content, path.suffix, random.Random(f"{name} {seed}")))
        try:
            with np.errstate(all="ignore"):
                reader.read(path)
        except shockjax.InputError as error:
            refused += 1
            if str(folder) not in str(error):
                faults[seed] = f"the file is not named: {error}"
        except Exception:
            faults[seed] = traceback.format_exc(limit=-2)
    return refused, faults


if __name__ == "__main__":
    for name in sys.argv[2:] or READERS:
        with tempfile.TemporaryDirectory() as folder:
            refused, faults = fuzz(name, Path(folder), range(int(sys.argv[1])))
        print(f"{name}: {refused} of {sys.argv[1]} refused, {len(faults)} faults", flush=True)
        for fault, seed in {fault: seed for seed, fault in faults.items()}.items():
            print(f"  seed {seed}: {fault}")
