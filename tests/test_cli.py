"""The commands, from training to replay."""

import json

import numpy as np
import pytest

from shockjax import cli
from shockjax.learn.ppo import advantages
from tests.helpers import DATA


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def command(line, *paths, status=0):
        monkeypatch.setattr("sys.argv", ["shockjax", *line.split(), *map(str, paths)])
        with pytest.raises(SystemExit) as exit:
            cli.main()
        printed = capsys.readouterr()
        assert exit.value.code == status, printed.err
        return json.loads(printed.out) if "--json" in line else printed.out + printed.err

    return command


def test_training_learns_and_its_run_scores_and_replays(run, tmp_path):
    (tmp_path / "quick.json").write_text('{"scenarios": 8, "validation": 8, "checkpoints": 2, "hidden": [64, 64]}')
    trained = run("train supply/tiny --steps 100000 --config quick.json --regime standard --json")
    assert trained["score"] > trained["untrained_score"] + 0.2
    assert {path.name for path in (tmp_path / trained["run"]).iterdir()} == {
        "policy.npz",
        "curve.csv",
        "curve.png",
        "score.json",
        "checkpoint.npz",
        "tensorboard",
    }
    curve = np.genfromtxt(tmp_path / trained["run"] / "curve.csv", delimiter=",", names=True)
    assert curve["steps"][0] == 0 and curve["cost_usd"][-1] < curve["cost_usd"][0]

    scored = run(f"score {trained['run']} --record records --json")
    assert scored["score"] == pytest.approx(trained["score"], abs=1e-5)
    for row in scored["rows"]:
        assert set(row) == {"episode", "stratum", "J_policy_cents", "J_naive_cents", "J_clairvoyant_cents"}
        replayed = run(f"replay records/episode-{row['episode']}.npz --json")
        assert (replayed["identical"], replayed["cost_cents"]) == (True, row["J_policy_cents"])
    assert trained["regime"] == scored["regime"] == "standard"
    assert run(f"export {trained['run']} -o agent.zip --json")["ok"]
    assert run("score agent.zip --env supply/tiny --json")["score"] == pytest.approx(trained["score"], abs=1e-4)
    assert "exists already" in run(f"score {trained['run']} --record records", status=2)
    assert "not empty" in run(f"train supply/tiny --out {trained['run']}", status=2)
    assert "trained on supply/tiny" in run(f"score {trained['run']} --env supply/small", status=2)


def test_fresh_episodes_are_paired_and_name_their_source(run):
    result = run("compare max naive --env supply/tiny --episodes 23 --json")
    first, second = result["first"], result["second"]
    assert (first["source"], len(first["rows"]), second["score"]) == ("shockjax", 23, 0)
    assert result["interval"][0] < result["difference"] == first["score"] < result["interval"][1]
    assert all(row["J_clairvoyant_cents"] < row["J_policy_cents"] for row in first["rows"])


def test_a_replay_that_differs_exits_with_one(run, tmp_path):
    arrays = dict(np.load(DATA / "record-v1.npz"))
    arrays["orders.flows"][3] = 0
    np.savez(tmp_path / "edited.npz", **arrays)
    assert "differs from the record in week 4" in run("replay edited.npz", status=1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score naive", "--env"),
        ("score best --env supply/tiny", "neither a run's folder nor"),
        ("score max --env supply/huge", "supply/full, supply/small, supply/tiny"),
        ("score max --env supply/tiny --episodes 0", "'dev' or a count"),
        ("train supply/tiny --episodes many", "'dev' or a count"),
        ("train supply/tiny --steps 0", "steps"),
        ("train supply/tiny --regime psychic", "unknown information regime"),
        ("train supply/tiny --method magic", "ppo, gradient, evolution"),
        ("train supply/tiny --method evolution", "--from"),
        ("train supply/tiny --resume", "--out"),
        ("train supply/tiny --processes 2", "--coordinator"),
        ("export absent", "neither a run's folder nor"),
        ("replay absent.npz", "cannot read absent.npz"),
    ],
)
def test_bad_input_is_one_clear_line_and_leaves_nothing(run, line, message, tmp_path):
    assert message in run(line, status=2).splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_advantages_worked_by_hand():
    # The surprises are 1 + 0.5 * 2 - 1 and 4 - 2, and the first gains a quarter of the second.
    assert advantages(np.float32([1, 4]), np.float32([1, 2]), discount=0.5, trace=0.5).tolist() == [1.5, 2]
