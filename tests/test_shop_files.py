"""Shops by name and from files."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shockjax
from shockjax import InputError, shop
from shockjax.core.files import Section, data_folder, write_archive
from shockjax.core.trees import leaves
from shockjax.shop import Instance, read_instance
from tests.helpers import DATA, SHARED

WILD = SHARED.parent / "shop"
needs_wild = pytest.mark.skipif(not WILD.is_dir(), reason="other people's shop files are not at hand")
WORKSHOP = data_folder() / "examples" / "workshop"
STANDARD = "2 3\n0 4 1 5 2 6\n2 1 0 2 1 30\n"
TAILLARD = "Nb of jobs, Nb of Machines, Time seed\n2 3 7 8 40 33\nTimes\n4 5 6\n1 2 30\nMachines\n1 2 3\n3 1 2\n"
FLEXIBLE = "2 3 1.33\n2 2 1 4 3 7 1 2 5\n1 1 3 2\n"
JOBS = [[{0: 4}, {1: 5}, {2: 6}], [{2: 1}, {0: 2}, {1: 30}]]
FLEXIBLE_JOBS = [[{0: 4, 2: 7}, {1: 5}], [{2: 2}]]


def same(one, other):
    pairs = zip(leaves(one), leaves(other), strict=True)
    return all(np.array_equal(a, b) and a.dtype == b.dtype for a, b in pairs)


def saved(folder, text, name="shop.txt"):
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder / name


def holds(path, jobs, machines=3):
    return same(read_instance(path).scenario, Instance.of_jobs("", jobs, machines).scenario)


def plain(name, **options):
    return shockjax.make(name, backend="numpy", **options)


def makespan(env, scenario=None):
    played = shockjax.rollout(env, shop.rule("spt"), env.sample(0) if scenario is None else scenario)
    return float(played.state.world.makespan)


@pytest.mark.parametrize(
    ("text", "jobs"),
    [
        (STANDARD, JOBS),
        ("\ufeff# a comment\r\nMy 2x3 shop\r\n\r\n" + STANDARD.replace(" ", "\t").replace("\n", " \r\n\r\n"), JOBS),
        (STANDARD.replace(" ", ";").replace("\n", ";;\r"), JOBS),
        (STANDARD.replace(" ", ","), JOBS),
        (STANDARD + "37\n", JOBS),
        (STANDARD + "37 37\n0 4 9\n0 4 9\n", JOBS),
        (STANDARD + "Solution\n0 0 1 4 2 9\n2 0 0 4 1 9\n", JOBS),
        ("2 3\n1 4 2 5 3 6\n3 1 1 2 2 30", JOBS),
        ("2 3\n0 4.5 -1 -1\n2 1 0 2 1 3 2 4 -1 -1\n", [[{0: 4.5}], [{2: 1}, {0: 2}, {1: 3}, {2: 4}]]),
        (TAILLARD, JOBS),
        (TAILLARD.upper().replace("TIMES", "TIMES:"), JOBS),
        ("2 3\n4 5 6\n1 2 30\n1 2 3\n3 1 2\n", JOBS),
        (FLEXIBLE, FLEXIBLE_JOBS),
        (FLEXIBLE.replace(" 1.33", ""), FLEXIBLE_JOBS),
        (FLEXIBLE.replace("1.33", "1,33"), FLEXIBLE_JOBS),
        ("2 3\n2 2 0 4 2 7 1 1 5\n1 1 2 2\n", FLEXIBLE_JOBS),
    ],
)
def test_layouts_are_told_apart_by_content(tmp_path, text, jobs):
    assert holds(saved(tmp_path, text), jobs)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (STANDARD.replace("2 3", "3 3"), "line 3: the file ends after 2 of 3 jobs"),
        (STANDARD.replace("2 3", "1 3"), "line 3: here is one more job"),
        (STANDARD.removesuffix(" 30\n"), "line 3: .* 5 numbers"),
        (STANDARD.removesuffix(" 1 30\n"), "line 3: this job has 2 operations"),
        (STANDARD.replace("2 6", "3 6"), "line 2: there is no machine 3"),
        (STANDARD.replace("30", "-30"), "line 3: a time must"),
        (STANDARD.replace("30", "1e999"), "line 3: a time must"),
        (STANDARD.replace("30", "nan"), "line 3: .*'nan' is not a number"),
        (STANDARD.replace("30", "3,0"), "line 3: its commas"),
        (STANDARD[4:], "line 1: expected the numbers of jobs and machines"),
        ("1 99999999999\n0 1 -1 -1\n", "line 1: the limits"),
        ("2 3\n1 1 2 5\n1 1 3 2\n", "line 1: this reads as both"),
        (TAILLARD.removesuffix("3 1 2\n"), "line 7: the file ends after 1 of 2 jobs"),
        (TAILLARD.removesuffix(" 2\n"), "line 8: this row has 2 numbers"),
        (TAILLARD.replace("3 1 2", "3 1 1"), "line 8: this job visits a machine twice"),
        (TAILLARD.replace("2 3 7", "1 3 7"), "line 5: expected 'Machines'"),
        (TAILLARD + "2 1 3\n", "line 9: here is one more job"),
        (TAILLARD + TAILLARD[:50], "line 10: the file ends before"),
        (FLEXIBLE.removesuffix(" 2\n"), "line 3: the row ends inside operation 1"),
        (FLEXIBLE.replace("2 5", "2 5 9"), "line 2: the row goes on"),
        (FLEXIBLE.replace("3 7", "1 7"), "line 2: an operation names one machine twice"),
        (FLEXIBLE.replace("3 7", "0 7"), "line 2: there is no machine 0"),
        ("", "is not a shop"),
        (STANDARD.encode("utf-16"), "line 1: this is not UTF-8"),
        pytest.param(" " * (9 << 20), "limit of 8 MB", id="large"),
    ],
)
def test_a_damaged_text_file_is_refused_with_its_line(tmp_path, text, fault):
    with pytest.raises(InputError, match=f"shop.txt.*{fault}"):
        read_instance(saved(tmp_path, text))


def test_the_suffix_settles_a_file_that_reads_both_ways(tmp_path):
    text = "2 3\n1 1 2 5\n1 1 3 2\n"
    assert holds(saved(tmp_path, text, "a.FJS"), [[{1: 5}], [{2: 2}]])
    assert holds(saved(tmp_path, text, "a.jss"), [[{0: 1}, {1: 5}], [{0: 1}, {2: 2}]])


@pytest.mark.parametrize("text", [TAILLARD, "+++\ninstance a\n" + STANDARD, "# a\n" + STANDARD])
def test_one_of_several_instances_must_be_chosen(tmp_path, text):
    path = saved(tmp_path, text.replace("30", "99") + text)
    assert holds(f"{path}#2", JOBS) and not holds(f"{path}#1", JOBS)
    assert plain(f"{path}#2").name == f"{path}#2"
    for name, fault in [(path, "holds 2 instances"), (f"{path}#3", "no instance 3"), (f"{path}#0", "no instance 0")]:
        with pytest.raises(InputError, match=fault):
            read_instance(name)


operations = st.dictionaries(st.integers(0, 3), st.integers(1, 9), min_size=1)


@given(st.lists(st.lists(operations, min_size=1, max_size=3), min_size=1, max_size=3))
def test_any_flexible_shop_reads_back_as_text_and_as_a_scenario(tmp_path_factory, jobs):
    folder = tmp_path_factory.mktemp("flexible")
    text = f"{len(jobs)} 4"
    for job in jobs:
        text += f"\n{len(job)}"
        for times in job:
            text += f" {len(times)}" + "".join(f" {machine + 1} {time}" for machine, time in times.items())
    path = saved(folder, text, "a.fjs")
    assert holds(path, jobs, 4)
    (env := plain(path)).save(folder / "a.npz", env.sample(0))
    assert makespan(plain(folder / "a.npz")) == makespan(env)
    for length in range(len(text)):
        with pytest.raises(InputError):
            read_instance(saved(folder, text[:length], "a.fjs"))


@needs_wild
def test_the_classics_are_those_of_other_collections():
    for path in (WILD / "instances").glob("[flt]*.txt"):
        assert same(read_instance(path).scenario, read_instance(f"shop/{path.name[:4]}").scenario), path.name
    best = json.loads((WILD / "instances" / "bounds.json").read_text())["instances"]
    for name in (name for name in best if not name.startswith("mk")):
        lower, upper = read_instance(name).bounds
        assert lower <= best[name]["best_known"] <= upper
    mk01 = read_instance(WILD / "instances" / "mk01.fjs")
    assert (len(mk01.job_ids), len(mk01.machines), mk01.scenario.jobs.routes.length.sum()) == (10, 6, 55)


def test_classics_by_name():
    assert len(shop.classic_names()) == 162
    assert read_instance("shop/ft06").bounds == (55, 55) and read_instance("TA41").bounds == (1906, 2005)
    assert makespan(plain("shop/ta01")) == 1462
    for wrong, near in [("shop/ta1", "shop/ta01"), ("ft6", "shop/ft06"), ("shop/dynamc", "shop/dynamic")]:
        with pytest.raises(InputError, match=f"nearest are {near}"):
            shockjax.make(wrong)


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(WORKSHOP, tmp_path / "run")


def test_a_run_opens_by_any_of_its_paths(run):
    expected, events = read_instance(WORKSHOP).scenario, run / "events.jsonl"
    lines = events.read_text().replace("ARRIVAL", "arrival").splitlines()
    saved(run, "\ufeff" + "\r\n\r\n".join([*lines[3:], *lines[:3]]), events.name)
    (run / "input_model.json").rename(run / "input.json")
    for path in (run, str(events), run / "input.json", shutil.copy(events, run / "log.txt")):
        assert same(plain(path).source.instances[0].scenario, expected)
    model, loaded = shop.load_instance_from_directory(str(run))
    assert (model.plant.machines[2].speed, model.scale.horizon, model.meta.seed) == (2, 40, 7)
    assert loaded == shop.load_events_from_jsonl(str(events)) and [event.time for event in loaded[:4]] == [0, 0, 0, 2]
    assert same(Instance.of_model(model.model_dump(), [event.model_dump() for event in loaded]).scenario, expected)
    assert shop.find_instance_directory(str(events)) == run.resolve()
    for load in (shop.find_instance_directory, shop.load_events_from_jsonl, shop.load_instance_from_directory):
        with pytest.raises(FileNotFoundError, match="absent"):
            load(run / "absent")


def test_a_missing_plant_is_inferred(run):
    plant = json.loads((run / "input_model.json").read_text())["plant"]
    (run / "input_model.json").unlink()
    with pytest.raises(InputError, match=r"line 4: .*input_model\.json.* no machine or group 'saw'"):
        read_instance(run)
    saved(run, json.dumps(plant), "static_machines.json")
    assert read_instance(run).machine_ids == ["saw", "old lathe", "new lathe"]
    (run / "static_machines.json").unlink()
    text = (run / "events.jsonl").read_text().replace('"saw"', '"cutting"').replace(": 14}", ": 140}")
    found = read_instance(saved(run, text, "events.jsonl"))
    assert [(m.id, m.group) for m in found.machines] == [("M1", "cutting"), ("M2", "turning")] and found.horizon == 210
    clashing = read_instance(saved(run, text.replace("cutting", "M0").replace("turning", "M1"), "events.jsonl"))
    assert same(clashing.scenario, found.scenario)


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ('{"time": 1, "event_type": "BREAK', "is not valid JSON"),
        ("[1]", "needs an event_type"),
        ("[" * 100_000, "nested too deeply"),
        ('{"time": 1, "event_type": "STRIKE"}', "needs an event_type"),
        ('{"time": 1, "event_type": "BREAKDOWN", "machine_id": "saw"}', "duration: Field required"),
        ('{"time": NaN, "event_type": "REPAIR_COMPLETION", "machine_id": "saw"}', "time"),
        ('{"time": 1, "event_type": "REPAIR_COMPLETION", "machine_id": "drill"}', "no machine or group 'drill'"),
        ('{"time": 1, "event_type": "ARRIVAL", "job_id": "z", "routing": ["x"], "process_times": [1]}', "group 'x'"),
        ('{"time": 1, "event_type": "ARRIVAL", "job_id": "z", "routing": ["saw"], "process_times": []}', "0 times"),
        ('{"time": 0, "event_type": "ARRIVAL", "job_id": "crank", "routing": ["saw"], "process_times": [1]}', "second"),
        ('{"time": 9, "event_type": "ORDER_CANCELLATION", "job_id": "Axle "}', "but 'axle' does"),
    ],
    ids=range(11),
)
def test_a_bad_event_is_refused_with_its_line(run, line, fault):
    saved(run, (run / "events.jsonl").read_text() + "\n" + line, "events.jsonl")
    with pytest.raises(InputError, match=f"events.jsonl, line 15.*{fault}"):
        shop.load_instance_from_directory(run)


def test_a_misspelt_group_does_not_leave_its_machine_idle(run):
    saved(run, (run / "input_model.json").read_text().replace("turning", "Turning", 1), "input_model.json")
    with pytest.raises(InputError, match="no route uses the group 'Turning'"):
        read_instance(run)


@needs_wild
def test_a_run_of_dsbx_keeps_every_section_and_event():
    folder = WILD / "dsbx-runs" / "all_medium"
    model, events = shop.load_instance_from_directory(folder)
    assert model.model_dump() == json.loads((folder / "input_model.json").read_text())
    lines = map(json.loads, (folder / "events.jsonl").read_text().splitlines())
    assert [event.model_dump() for event in events] == sorted(lines, key=lambda line: line["time"])


def test_shops_of_mixed_sizes_play_as_they_do_alone(tmp_path):
    shops = ["shop/ft06", WORKSHOP, read_instance(flexible := saved(tmp_path, FLEXIBLE))]
    env = plain(shops)
    for name in ("shop/ft06", WORKSHOP, flexible):
        assert makespan(env, env.load(name)) == makespan(plain(name))
    with pytest.raises(InputError, match="10 jobs"):
        env.load("shop/la01")


@pytest.mark.parametrize(
    ("call", "fault"),
    [
        (lambda: plain("shop/ft06", regime="standard"), "regime is an option of supply networks"),
        (lambda: plain("shop/ft06", generator={}), "generator is an option"),
        (lambda: plain("supply/tiny", lookahead=0), "lookahead is an option of shops"),
        (lambda: plain("supply/tiny", config="a.yaml"), "config is an option of shops"),
        (lambda: plain("shop/ft06", lookahead="far"), "lookahead must be"),
        (lambda: plain([]), "at least one shop"),
        (lambda: plain(3), "name or path"),
        (lambda: plain(DATA / "scenario-v1.npz"), "not a shockjax shop scenario"),
        (lambda: shockjax.score(plain("shop/ft06"), "naive"), "is a job shop"),
        (lambda: shockjax.compare(plain("shop/ft06"), "naive", "max"), "is a job shop"),
        (lambda: shockjax.baseline(plain("shop/ft06"), "naive"), "is a job shop"),
        (lambda: shockjax.EpisodeSet.build("shop/ft06"), "is a job shop"),
        (lambda: shockjax.EpisodeSet.build(plain("shop/ft06")), "is a job shop"),
        (lambda: Instance.of_jobs("wide", JOBS, 10_001), "limit of 10,000"),
    ],
)
def test_what_does_not_go_together_is_refused(call, fault):
    with pytest.raises(InputError, match=fault):
        call()


def test_a_shop_policy_is_not_exported(tmp_path):
    write_archive(tmp_path / "policy.npz", "shop policy", 1, Section(), {})
    with pytest.raises(InputError, match="trained on job shops"):
        shockjax.export_submission(tmp_path, tmp_path / "agent.zip")


def test_the_first_scenario_format_still_opens():
    env, path = plain(WORKSHOP), DATA / "shop-scenario-v1.npz"
    assert same(env.load(path), env.sample(0)) and same(plain(path).sample(0), env.sample(0))
    assert read_instance(path).job_ids == ["J0", "J1", "J2", "J3"]


def test_a_drawn_scenario_comes_back_exactly(tmp_path):
    env, path = plain("shop/dynamic", generator={"jobs": 12, "route_change_rate": 0.9}, exact=True), tmp_path / "drawn"
    env.save(path, scenario := env.sample(1))
    assert same(env.load(path), scenario)
    alone = plain(path, exact=True)
    assert alone.sizes.events < env.sizes.events and same(alone.load(path), alone.sample(0))
    assert makespan(alone) == makespan(env, scenario)
    late = np.where(scenario.events.time < np.inf, scenario.events.time + 1000, np.inf)
    with pytest.raises(InputError, match="no room for its route changes"):
        env.save(path, scenario._replace(events=scenario.events._replace(time=late)))
    with pytest.raises(InputError, match="not a batch"):
        env.save(path, shockjax.stack([scenario]))


@pytest.mark.parametrize(
    ("name", "place", "value", "fault"),
    [
        ("groups.machine", (1, 1), 3, "group 1 has an unknown machine"),
        ("groups.speed", (0, 0), 0, "impossible speed"),
        ("machine_exists", 0, False, "padding before it"),
        ("arrival", 0, 7, "out of order"),
        ("routes.group", (2, 0), -1, "job 2 has an unknown group"),
        ("routes.length", 0, 5, "cannot hold"),
        ("routes.work", (0, 0), np.nan, "not a number"),
        ("routes.work_left", (0, 0), 1, "do not add up"),
        ("reroutes.group", (0, 0), 2, "new route 0 has an unknown group"),
        ("due", 0, np.nan, "due date"),
        ("cancelled_at", 0, 1, "cancellation"),
        ("events.time", -1, 99, "no padding"),
        ("events.kind", 0, 8, "unknown kind"),
        ("events.target", 0, 3, "event 0 has an unknown job or machine"),
        ("events.target", -1, 9, "unknown job or machine"),
        ("events.value", 0, -1, "impossible value"),
        ("events.route", 0, 1, "unknown route"),
        ("events.kind", 5, 2, "job 2 has no room"),
        ("overflow", (), True, "incomplete"),
        ("priority", None, np.zeros(3), "should have shape"),
        ("header", None, np.array(b'{"format": "shockjax shop scenario", "version": 2}'), "upgrade"),
    ],
)
def test_a_damaged_scenario_never_reaches_the_kernel(tmp_path, name, place, value, fault):
    arrays = dict(np.load(DATA / "shop-scenario-v1.npz"))
    if place is None:
        arrays[name] = value
    else:
        arrays[name][place] = value
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=fault):
        plain(WORKSHOP).load(tmp_path / "a.npz")
