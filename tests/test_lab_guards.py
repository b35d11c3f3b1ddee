"""The lab loses no result and no file, and says what a reader of its figures must know."""

import io
import os

import pytest

import shockjax
from shockjax import InputError, lab, page
from shockjax.kit.planners import planner
from shockjax.lab.shop_domain import ShopDomain
from shockjax.learn import runs
from shockjax.scoring.references import baseline
from shockjax.shop import rule, solve
from shockjax.shop.instance import Instance
from tests.helpers import made
from tests.test_cli import run as run
from tests.test_stress import AGENTS

DOWN = "M2 down from 5 for 20"


@pytest.fixture(scope="module")
def ft06():
    return shockjax.make("shop/ft06", backend="numpy")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("what-if --csv mine.yaml power-cut", "mine.yaml exists, and --csv writes only over"),
        (f"criticality --csv {os.devnull}", "a device or a pipe"),
        ("criticality --csv mine.yaml/rows.csv", "mine.yaml is no folder"),
        ("worst-case --save mine.yaml/worst", "mine.yaml is no folder"),
        ("report spt -o mine.yaml/page.html", "mine.yaml is no folder"),
    ],
)
def test_a_place_for_results_is_refused_before_the_work(run, tmp_path, line, message):
    (tmp_path / "mine.yaml").write_text("precious")
    printed = run(f"{line} --env shop/ft06", status=2)
    assert printed.startswith("error: ") and message in printed and (tmp_path / "mine.yaml").read_text() == "precious"


def test_a_late_shop_is_played_exactly_and_its_names_reach_an_ascii_terminal(run, tmp_path, monkeypatch):
    (tmp_path / "late.txt").write_text("2 2\n0 20000001 1 3\n1 2 0 2\n")
    (tmp_path / "w.yaml").write_text("version: 1\nname: Störung\nevents: [M0 down from 0 for 1]", encoding="utf-8")
    monkeypatch.setattr("sys.stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    run("what-if w.yaml spt --env late.txt --csv rows.csv")
    assert rb"St\xf6rung" in terminal.buffer.getvalue()
    makespan = solve(tmp_path / "late.txt", "spt").metrics.makespan
    assert f",Störung,what-if,,,,,{makespan},{makespan + 1},1.0," in (tmp_path / "rows.csv").read_text("utf-8")


def test_agents_keep_apart_in_a_what_if(ft06):
    assert [row.agent for row in lab.what_if_costs(ft06, ["spt", "spt"], DOWN).rows] == ["spt", "spt (2)"]
    assert [row.agent for row in lab.what_if_costs(ft06, {"mine": "spt"}, DOWN).rows] == ["mine"]


def test_a_ranking_tells_of_unfinished_episodes():
    env = shockjax.make("shop/ft06", backend="numpy", rules=shockjax.Rules(max_steps=5))
    assert "spt left 2 episodes unfinished" in lab.criticality(env, "spt", among="M1").notes[0]


def test_a_search_tells_of_the_targets_that_it_never_tried(ft06):
    assert "left 4 of 6 targets untried" in lab.worst_case(ft06, "spt", count=2, budget=2).costs.notes[0]


def test_a_given_shop_is_played_once(ft06):
    assert lab.stress(ft06, "mwkr").episodes == 1


def test_jobs_keep_their_names_around_a_rush_order():
    def job(name, time):
        return {"event_type": "ARRIVAL", "time": time, "job_id": name, "routing": ["saw"], "process_times": [4]}

    cancelled = {"event_type": "ORDER_CANCELLATION", "time": 21, "job_id": "desk"}
    shop = Instance("joinery", [{"id": "saw", "group": "saw"}], [job("chair", 0), job("desk", 20), cancelled], 100)
    env, rush = shockjax.make(shop, backend="numpy"), "rush order like chair at 10"
    assert lab.attribute(env, "spt", env.sample(0), what_if=rush, by_job=True).places == ["chair", "new 1", "desk"]
    roomy, scenario = lab.what_if(rush).apply(env)
    assert [row.target for row in lab.event_costs(roomy, "spt", scenario).rows] == ["new 1"]
    roomy, scenario = lab.what_if(rush).apply(env, env.sample(0))
    assert {row.target for row in lab.event_costs(roomy, "spt", scenario).rows} == {"new 1", "desk"}
    bars = page.report(env, "spt", parts="episode", what_ifs=rush).figure("gantt").axes[0].texts
    assert [text.get_text() for text in sorted(bars, key=lambda text: text.get_position())][:2] == ["chair", "new 1"]


def test_a_run_that_sees_more_than_is_usual_is_named(monkeypatch):
    env = made("tiny", backend="numpy", exact=True)
    policy = baseline(env, "max")
    monkeypatch.setattr(runs, "load_run", lambda path, env_in: (env_in("clairvoyant"), policy))
    seer, what_if = AGENTS / "ppo-tiny", "Taiwan grid down in week 3"
    assert lab.what_if_costs(env, seer, what_if).notes == [
        "ppo-tiny plays in the regime that it was trained in, clairvoyant"
    ]
    assert not lab.what_if_costs(env, seer, what_if, regime="clairvoyant").notes


def test_what_belongs_to_the_other_domain_is_refused(ft06):
    tiny = made("tiny", backend="numpy", exact=True)
    for call, message in (
        (lambda: lab.play(tiny, "max", ft06.sample(0)), "plays only in a shop"),
        (lambda: lab.criticality(ft06, "spt", lab.calm(tiny)), "plays only in a shop"),
        (lambda: lab.criticality(ft06, "spt", []), "a scenario or a batch"),
        (lambda: lab.criticality(tiny, rule("spt")), "schedules shops"),
        (lambda: lab.stress(ft06, planner()), "a shop is played by"),
        (lambda: lab.stress(ft06, AGENTS / "pulse-planner"), "neither a run's folder nor one of spt"),
    ):
        with pytest.raises(InputError, match=message):
            call()


def test_a_shops_default_sweep_keeps_to_intensities_that_it_can_draw(ft06, monkeypatch):
    monkeypatch.setattr(ShopDomain, "draw", lambda self, count: ft06.source.scenarios)  # which spares compiling
    assert lab.domain_of(shockjax.make("shop/dynamic", intensity=3)).default_intensities == (1.5, 3, 6)


def test_until_is_to():
    assert lab.what_if("M2 down until 9").disruptions == lab.what_if("M2 down to 9").disruptions


def test_a_configuration_chooses_tardiness(tmp_path):
    (tmp_path / "late.yaml").write_text("env:\n  reward_factory: tardiness")
    result = lab.stress(shockjax.make("shop/ft06", config=tmp_path / "late.yaml", backend="numpy"), "spt")
    assert result.baseline == "atc"
    assert result.find("spt", "mean").value == solve("shop/ft06", "spt").metrics.total_tardiness
