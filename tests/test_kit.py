"""`EpisodeSet`, `evaluate` and `report`, and the commands with agents."""

import json
import pickle
import shutil
import time

import jax
import numpy as np
import pytest

import shockjax
from shockjax import EpisodeSet, InputError, evaluate, report
from shockjax.core.files import data_folder
from tests.data.rule_agent import Agent
from tests.helpers import DATA, made
from tests.test_cli import run  # noqa: F401

FILE = DATA / "rule_agent.py"


class Broken:
    def __init__(self, config):
        raise RuntimeError("no weights")


@pytest.fixture(scope="module")
def three():
    return EpisodeSet.build("tiny", [13, 0, 2])


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mine").mkdir()
    shutil.copy(FILE, tmp_path / "mine" / "agent.py")
    return tmp_path / "mine"


def test_every_form_of_an_agent_plays_alike_but_for_the_zips_seed(three, folder):
    costs = three.score(Agent).J_cents
    for form in (FILE, str(FILE), lambda config: Agent(config), lambda anything: Agent(anything)):
        assert three.score(form).J_cents == costs
    zipped = three.score(shockjax.build_submission(folder, folder.with_suffix(".zip")))
    assert zipped.J_cents == three.score(folder, isolated=False).J_cents != costs
    assert zipped.fallback_weeks == 12


def test_workers_and_a_pickled_set_change_no_cost(three):
    three.score("max")  # leaves compiled code, which cannot be pickled
    rows = pickle.loads(pickle.dumps(three)).play(Agent, n_jobs=2)
    assert [row["J_policy_cents"] for row in rows] == three.score(Agent).J_cents
    assert [row["episode"] for row in rows] == [13, 0, 2]


def test_policies_score_as_they_do_outside_the_kit():
    dev = EpisodeSet.build(made("tiny"))
    outside, inside = shockjax.score(made("tiny"), "max"), dev.score("max")
    assert (inside.rss, inside.interval, inside.pooled) == (outside.score, outside.interval, True)
    assert dev.rss(inside.J_cents)["rss"] == inside.rss
    assert dev.rss(row["J_oracle_cents"] for row in dev.references)["rss_by_stratum"] == dict.fromkeys([1, 2, 3, 4], 1)


def test_a_jax_function_is_told_from_a_factory(three):
    result = three.compare(lambda x: jax.numpy.full(20, 0.9) + 0 * x["stock"][0], DATA / "policy-v1.npz")
    assert result.a.fallback_weeks == result.b.fallback_weeks == 0
    assert (result.a.regime, result.b.regime, three.regime) == ("prediction_free", "prediction_free", "standard")
    assert result.a.rss > 0.3 and result.b.rss > 0.3
    with pytest.raises(KeyError):
        three.score(lambda obs: obs["no such field"])
    with pytest.raises(KeyError, match="ban_near"):
        three.score(lambda o: o["path_capacity"] * o["ban_near"].max())
    assert EpisodeSet.build("tiny", 1, regime="standard").score(lambda c: Agent(c)).fallback_weeks == 4


def test_an_agent_that_never_plays_scores_zero_and_is_told_why(three, capsys):
    result = three.score(Broken)
    assert (result.rss, result.fallback_weeks, result.weeks) == (0, 78, 78)
    assert result.first_error.startswith("episode 13, week 0: RuntimeError: no weights")
    for text in (str(result), str(three.compare(Agent, Broken))):
        assert "78 of 78" in text and "no weights" in text
    assert "Traceback" in capsys.readouterr().err


def test_a_week_over_the_cpu_budget_falls_back():
    class Slow(Agent):
        def act(self, observation):
            until = time.process_time() + 0.25 * (self.week == 0)
            while time.process_time() < until:
                pass
            return super().act(observation)

    one = EpisodeSet.build("supply/tiny", 1)
    assert [(r.cpu_weeks, r.fallback_weeks) for r in (one.score(Slow, cpu_budget=b) for b in (0.2, True))] == [
        (1, 5),
        (0, 4),
    ]


def test_a_summary_is_json_and_its_report_names_the_fallback_weeks():
    summary = json.loads(json.dumps(evaluate(Agent, 2), allow_nan=False))
    assert (summary["d9_weeks_total"], summary["rss_pooled"], summary["source"]) == (8, None, "shockbench")
    assert f"Score: {summary['rss_all']:.4f}" in report(summary)
    assert "episode 1, weeks 3-5, 9; first error in week 3: KeyError: 'no such port'" in report(summary)
    assert f"{summary['episodes'][0]['J_policy_cents']:,}" in report(summary, verbose=True)


@pytest.mark.optimised
def test_a_users_network_gets_our_episodes_and_its_own_cache(tmp_path):
    class Idle:
        def __init__(self, config):
            self.flows = np.zeros(config["spaces"]["action"]["flows"]["shape"])

        def act(self, observation):
            return {"flows": self.flows}

    own = EpisodeSet.build(data_folder() / "examples" / "corner-shop.json", quick=True, cache_dir=tmp_path)
    assert (own.source, own.episodes) == ("shockjax", tuple(range(2**31, 2**31 + 4)))
    assert len(list(tmp_path.glob("clairvoyant-*/*.json"))) == 4
    result = own.score(Idle)
    assert result.fallback_weeks == 0 and result.rss < 0
    assert own.score(Broken).rss == 0
    with pytest.raises(InputError, match="in seconds"):
        own.score(Idle, cpu_budget=True)


def test_without_a_cache_nothing_is_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOCKJAX_CACHE", str(tmp_path))
    first = EpisodeSet.build("tiny", [14], cache_dir=False)
    assert first.cache_dir is None and not list(tmp_path.iterdir())
    assert EpisodeSet.build("tiny", [14]).references[0]["J_naive_cents"] == first.references[0]["J_naive_cents"]
    assert list(tmp_path.iterdir())


def test_scenarios_beyond_the_memory_limit_are_loaded_again(three, monkeypatch):
    monkeypatch.setattr("shockjax.scoring.episode_sets.KEPT_BYTES", 1)
    assert EpisodeSet.build("tiny", three.episodes).score(Agent).J_cents == three.score(Agent).J_cents


def test_episodes_beyond_the_size_of_a_batch_cost_the_same(three, monkeypatch):
    whole = three.score("max").J_cents
    monkeypatch.setattr("shockjax.scoring.contestants._batch_size", lambda episodes: 2)
    assert three.score("max").J_cents == whole


def test_settings_that_are_not_kept_count_as_the_leaderboards():
    with pytest.warns(UserWarning, match="fq_replications=50"):
        assert not EpisodeSet.build("tiny", 1, fq_replications=50).quick


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"task": "huge"}, "supply/tiny"),
        ({"task": 3}, "name or file"),
        *(({"episodes": wrong}, "distinct") for wrong in ("all", "3", 0, True, 2.5, [], [1, 1], [-1], 10**12)),
        ({"episodes": [0, 2**31]}, "cannot mix"),
        ({"episodes": [0], "source": "shockjax"}, "come from shockbench"),
        ({"entropy": 5}, "dev split is on root 0"),
        ({"episodes": 1, "entropy": 2**119}, "below 2\\^119"),
        ({"cut_draws": 0}, "harm level"),
        ({"fq_replications": 0}, "from 1"),
        ({"regime": "psychic"}, "standard"),
        ({"n_jobs": 0}, "workers"),
    ],
)
def test_a_set_that_cannot_be_built_says_why(arguments, message):
    with pytest.raises(InputError, match=message):
        EpisodeSet.build(**arguments)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda episodes: episodes.score("absent.zip"), "absent.zip"),
        (lambda episodes: episodes.score(7), "an agent is"),
        (lambda episodes: episodes.score("max", isolated=True), "isolated"),
        (lambda episodes: episodes.score(Agent, level=90), "between 0 and 1"),
        (lambda episodes: episodes.score(Agent, cpu_budget=-1), "positive"),
        (lambda episodes: episodes.compare(Agent, Agent, names="ab"), "two names"),
        (lambda episodes: episodes.rss([1, 2]), "2 costs were given for 3"),
        (lambda episodes: episodes.rss([1, 2, float("nan")]), "finite"),
        (lambda episodes: evaluate(Agent, 1, mode="subprocess"), "isolated"),
        (lambda episodes: evaluate(Agent, 1, mode="docker"), "in_process"),
        (lambda episodes: shockjax.score(made("tiny"), Agent), "EpisodeSet"),
        (lambda episodes: report({}), "summary"),
    ],
)
def test_a_score_that_cannot_be_taken_says_why(three, call, message):
    with pytest.raises(InputError, match=message):
        call(three)


def test_the_commands_take_agents_and_a_regime(run, folder):  # noqa: F811
    noisy = folder.parent / "noisy.py"
    noisy.write_text(FILE.read_text() + "\nprint('hello')\n")
    scored = run("score noisy.py --env supply/tiny --regime prediction_free --json")
    expected = EpisodeSet.build(regime="prediction_free").score(Agent)
    assert (scored["score"], scored["regime"], scored["fallback_weeks"]) == (expected.rss, "prediction_free", 80)
    assert scored["first_error"].startswith("episode 0, week 3: KeyError")
    assert "played 80 weeks instead" in run("compare mine max --env supply/tiny")
    assert "is an agent" in run("score noisy.py --env supply/tiny --record records", status=2)
