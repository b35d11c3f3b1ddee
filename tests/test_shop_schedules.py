"""`shockjax schedule`, `solve` and the Gantt chart."""

# ruff: noqa: F811

import json

import numpy as np
import pytest

import shockjax
from shockjax import InputError, ShockjaxError
from shockjax.shop import RULES, EventBased, Instance, ShopEnv, gantt, solve, solving
from shockjax.shop.schedule import Work
from tests.random_shops import random_shop
from tests.test_cli import run  # noqa: F401

LATHE, JOB = r"$\lathe{$", "$x^$ <b>"
MACHINES = [{"id": LATHE, "group": "G"}, {"id": "spare", "group": "H"}]
EVENTS = [
    {"time": 0, "event_type": "ARRIVAL", "job_id": JOB, "routing": ["G"], "process_times": [10]},
    {"time": 0, "event_type": "DUE_DATE_SET", "job_id": JOB, "due_date": 11},
    {"time": 4, "event_type": "BREAKDOWN", "machine_id": LATHE, "duration": 3},
    {"time": 5, "event_type": "PREVENTIVE_MAINTENANCE", "machine_id": "spare", "duration": 2},
]


@pytest.fixture
def dsbx_run(tmp_path):
    (folder := tmp_path / "run").mkdir()
    (folder / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in EVENTS))
    (folder / "input_model.json").write_text(json.dumps({"plant": {"machines": MACHINES}, "scale": {"horizon": 20}}))
    return folder


def test_a_run_is_scheduled_with_its_own_ids(run, dsbx_run):
    result = run("schedule --rule EDD --json", dsbx_run)
    own = {"job": JOB, "operation": 0, "machine": LATHE}
    assert result["operations"] == [
        own | {"start": 0, "end": 4, "interrupted": True},
        own | {"start": 7, "end": 13, "interrupted": False},
    ]
    assert result["downtime"] == [
        {"machine": LATHE, "start": 4, "end": 7, "kind": "breakdown"},
        {"machine": "spare", "start": 5, "end": 7, "kind": "maintenance"},
    ]
    assert result["jobs"] == [{"job": JOB, "arrival": 0, "due": 11, "completion": 13, "cancelled_at": None}]
    assert (result["rule"], result["makespan"], result["metrics"]["total_tardiness"]) == ("edd", 13, 2)
    assert run("schedule --json", dsbx_run / "events.jsonl")["operations"] == result["operations"]


def test_a_file_is_scheduled_with_numbers_from_zero(run, tmp_path):
    (tmp_path / "two.txt").write_text("2 2\n0 3 1 2\n0 1 1 4\n")
    rows = [list(row.values())[:5] for row in run("schedule two.txt --rule spt --json")["operations"]]
    assert json.dumps(rows) == "[[1, 0, 0, 0.0, 1.0], [0, 0, 0, 1.0, 4.0], [1, 1, 1, 1.0, 5.0], [0, 1, 1, 5.0, 7.0]]"


def test_the_summary_and_the_charts(run, dsbx_run, tmp_path):
    text = run("schedule shop/ta01 --rule mwkr")
    assert "makespan 1491" in text and "21.1% above the optimum, 1231" in text
    assert "breakdowns 1, maintenance stops 1, interruptions 1" in run("schedule --gantt charts/a.PNG", dsbx_run)
    assert run("schedule --gantt charts/a.svg --json", dsbx_run)["makespan"] == 13
    starts = {path.name: path.read_bytes()[:4] for path in (tmp_path / "charts").iterdir()}
    assert starts == {"a.PNG": b"\x89PNG", "a.svg": b"<?xm"}


def test_a_seed_draws_the_shop_that_the_environment_draws_and_its_saved_copy_plays_alike(run, tmp_path):
    (tmp_path / "small.json").write_text(json.dumps({"jobs": 4, "machines": 3}))
    drawn = run("schedule shop/classic --generator small.json --seed 3 --json")
    env = shockjax.make("shop/classic", generator=tmp_path / "small.json", exact=True, backend="numpy")
    env.save(tmp_path / "saved.npz", env.sample(3))
    assert run("schedule saved.npz --json")["operations"] == drawn["operations"]
    assert solve(env.sample(4)).as_dict()["operations"] != drawn["operations"]


def test_the_random_rule_follows_its_seed(run):
    first, again, other = (run(f"schedule shop/ft06 --rule random --seed {seed} --json") for seed in (1, 1, 2))
    assert first == again and first["operations"] != other["operations"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--rule fastest", f"choose from {', '.join(RULES)}"),
        ("--gantt chart.txt", "must end in .png, .svg, .pdf"),
        ("--gantt folder.png", "it is a folder"),
        ("--gantt file/chart.png", "Not a directory"),
        (f"--gantt {'x' * 300}.png", "File name too long"),
        ("--seed -1", "the seed must be"),
        ("--generator file", "shop/dynamic only"),
        ("", "is neither a file nor"),
    ],
)
def test_a_bad_option_is_refused_before_the_shop_is_read(run, tmp_path, options, words):
    (tmp_path / "folder.png").mkdir()
    (tmp_path / "file").touch()
    assert words in run(f"schedule absent.txt {options}", status=2)


def test_solve_takes_any_policy_and_a_padded_scenario():
    def longest(obs):
        return np.argmax(np.where(obs["ready"], obs["duration"], -1))

    shop = random_shop(4)
    expected = solve(shop, "lpt").metrics
    assert solve(shop, longest, backend="numpy").metrics == expected != solve(shop).metrics
    assert solve(ShopEnv([shop, random_shop(5, 12)], backend="numpy").adopt(shop), "lpt").metrics == expected


def test_solve_refuses_what_it_cannot_finish_or_vouch_for(monkeypatch):
    with pytest.raises(InputError, match="truncated after 5 steps"):
        solve("shop/ft06", rules=EventBased(max_steps=5))
    spoilt = solve("shop/ft06").schedule._replace(makespan=1)
    monkeypatch.setattr(ShopEnv, "schedule", lambda *_: spoilt)
    with pytest.raises(ShockjaxError, match=r"fails its check.*the makespan is 1,"):
        solve("shop/ft06")
    monkeypatch.setattr(solving, "MOST_EFFORT", 1000)
    with pytest.raises(InputError, match="too large to play"):
        solve("shop/ft06")


def test_the_chart_draws_each_row_where_it_belongs():
    figure = solve(Instance("$a", MACHINES, EVENTS, 20)).gantt()
    figure.canvas.draw()
    (axes,) = figure.axes
    boxes = {bars.get_label(): [path.get_extents() for path in bars.get_paths()] for bars in axes.collections}
    assert {kind: [(box.x0, box.x1, round(box.intervaly.mean())) for box in rows] for kind, rows in boxes.items()} == {
        "Work": [(0, 4, 0), (7, 13, 0)],
        "Breakdown": [(4, 7, 0)],
        "Maintenance": [(5, 7, 1)],
    }
    assert len({bars.get_hatch() for bars in axes.collections}) == 3
    assert axes.lines[0].get_xydata().tolist() == [[4, 0]]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("Time", "Machine")
    assert [text.get_text() for text in (*axes.get_yticklabels(), *axes.texts)] == [LATHE, "spare", JOB, JOB]
    assert [text.get_text() for text in figure.legends[0].texts][1:] == ["Interrupted", "Breakdown", "Maintenance"]


def test_the_chart_takes_empty_and_crowded_schedules():
    env = shockjax.make("shop/ft06", backend="numpy", record=True)
    empty = env.schedule(env.sample(0), env.reset(env.sample(0))[0])
    assert len(gantt(empty, 6).axes[0].get_yticks()) == 6
    job = np.arange(6000)
    work = Work(job // 4, job % 4, job % 10, job // 10 * 1.0, job // 10 + 1.0, job < 0)
    crowded = empty._replace(work=work, now=600, makespan=600)
    panels = gantt(crowded).axes
    assert len(panels) == 5 and sum(len(axes.texts) for axes in panels) <= 400
    assert sum(len(axes.collections[0].get_paths()) for axes in panels) >= 6000
    assert len(gantt(crowded, panels=1).axes) == 1
    with pytest.raises(InputError, match="at least 10 machines"):
        gantt(crowded, ["one"])
