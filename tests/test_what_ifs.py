"""What-ifs: their words and files, and what they do to a scenario."""

from functools import cache

import numpy as np
import pytest

import shockjax
from shockjax import InputError, lab
from shockjax.contract.feeds import episode_feeds
from shockjax.contract.graph_now import graph_now
from shockjax.core.trees import leaves, take, tree_map
from shockjax.lab.editing import editor_of
from shockjax.shop import Instance, rule, solve
from shockjax.shop.naming import instance_of
from shockjax.supply import events as ev
from shockjax.supply.scenario import build_scenario
from shockjax.supply.scenario_files import PRECISE
from tests.helpers import DATA, made, network_json, written

EVERY_KIND = [
    "Hormuz closed by 90% from week 10 for 12 weeks",
    "storm at Malacca in week 10",
    "Hormuz to Suez closed from 10 to 14",
    "Taiwan fabs down by 50% from 10.5 for 3",
    "Malaysia plant down from 10 for 2",
    "Qatar LNG down from 10",
    "Korea grid down by 30% from 10 for 9",
    "EU port closed from 10 for 2",
    "strike in Japan from 10 for 2",
    "piracy at Suez by 10% from 10",
    "war in Taiwan against Japan by 60% from 10.25 for 8",
    "US tariff of 145% on leading-edge chips from Taiwan from week 10",
    "sanctions on Australia from 10 for 5",
    "US demand up 30% from 10 for 4",
]


def network(name="small", **options):
    return made(name, backend="numpy", **options)


@cache
def shop(name="shop/ft06"):
    return shockjax.make(name, backend="numpy", record=True)


def same(one, other):
    return all(np.array_equal(*pair, equal_nan=True) for pair in zip(leaves(one), leaves(other), strict=True))


@pytest.mark.parametrize(
    "words",
    [
        "hormuz",
        "Hormuz closed from week 10 for 12 weeks",
        "The Strait of Hormuz is blocked in weeks 10 to 21.",
        "CLOSURE OF CHK_HORMUZ, FROM 10 TO WEEK 21",
        {"event": "closed", "target": "hormuz", "From": "week 10", "for": 12},
    ],
)
def test_a_closure_covers_just_its_weeks(words):
    env = network()
    _, scenario = lab.what_if(words).apply(env)
    expected = np.ones((52, 7))
    expected[9:21, env.network.straits.index("chk_hormuz")] = 0
    assert np.array_equal(scenario.conditions.strait_open, expected)
    assert np.array_equal(scenario.outlook.strait_open, expected)


def test_an_outage_takes_its_share_of_one_route_or_factory():
    env, net = network(), network().network
    words = ["Hormuz to Suez down by 25% in week 3", "Korea fab down from 3.5 for 1", "Malaysia packaging closed in 52"]
    calm, hit = lab.calm(env).conditions, lab.what_if(words).apply(env).scenarios.conditions
    capacity, fabs, plants = calm.capacity.copy(), calm.fab_capacity.copy(), calm.plant_capacity.copy()
    capacity[2, net.edges.names.index("sea.tb.chk_hormuz.chk_suez")] *= 0.75
    fabs[2:4, net.lines.fab_names.index("fab_kr_memory_1")] *= 0.5
    plants[51, net.lines.plant_names.index("osat_my")] = 0
    expected = calm._replace(capacity=capacity, fab_capacity=fabs, plant_capacity=plants)
    tree_map(lambda one, other: np.testing.assert_allclose(one, other, 1e-6), hit, expected)


@pytest.mark.parametrize("words", EVERY_KIND)
def test_nothing_shows_before_the_start_and_the_result_follows_from_its_events(words, tmp_path):
    env = network(exact=True)
    base = env.episode(3)
    _, new = lab.what_if(words).apply(env, base)
    weekly = [
        (s.conditions, s.outlook, s.bulletins, s.information.forecast, graph_now(env.task, s)) for s in (base, new)
    ]
    assert same(*(take(arrays, slice(9)) for arrays in weekly))
    assert not same(base.conditions, new.conditions)
    assert same(base.information._replace(forecast=None), new.information._replace(forecast=None))
    if "10." in words:  # it starts in mid-week, so the week's opening does not show it either
        assert same(take(base.outlook, 9), take(new.outlook, 9))

    task, parts = env.task, (new.events, new.conditions.demand, new.start_stock, False, new.information)
    anew = build_scenario(PRECISE, task.atlas, task.settings.effects, *parts)
    tree_map(lambda one, other: np.testing.assert_allclose(one, other, 1e-9, 1e-9), new, anew)
    assert (np.diff(ev.unpadded(new.events).onset) >= 0).all()
    env.save(tmp_path / "new.npz", new)
    assert same(env.load(tmp_path / "new.npz").conditions, new.conditions)


def test_the_rest_of_a_batch_stays_to_the_bit():
    env = network()
    base = shockjax.stack([env.episode(number).padded(128, 128) for number in range(4)])
    _, new = lab.what_if("Korea grid down by 30% from 10 for 9").apply(env, base)
    changed = np.zeros_like(base.conditions.generation, bool)
    changed[:, 9:18, env.network.grids.names.index("grid_kr")] = True
    assert np.array_equal(new.conditions.generation != base.conditions.generation, changed)

    def rest(scenario):
        weekly = (part._replace(generation=None) for part in (scenario.conditions, scenario.outlook))
        return *weekly, scenario.bulletins, scenario.information, scenario.start_stock

    assert same(rest(new), rest(base))


def test_notice_announces_it_and_removing_the_event_takes_that_back():
    env = network(regime="standard")
    editor, calm = editor_of(env), lab.calm(env)
    _, new = lab.what_if("Hormuz closed from 10 for 2 with 3 weeks' notice").apply(env)
    assert new.bulletins.public.closure_threat_age[5:8, 0].tolist() == [0, 1, 2]
    assert episode_feeds(env.task, new, "standard").messages.first.tolist() == [7]
    assert same(editor.removed(new, 0)._replace(harm=None), calm._replace(harm=None))


def test_a_removed_event_leaves_decoys_warnings_and_other_threads():
    env = network(exact=True)
    base = env.episode(3)
    events, threads = base.events, ev.unpadded(base.information.threads)
    row = np.flatnonzero(np.isin(events.onset, threads.onset[~threads.decoy]) & (events.type != ev.NONE))[0]
    new = editor_of(env).removed(base, row)
    assert same(ev.unpadded(new.information.threads), take(threads, threads.onset != events.onset[row]))
    assert same(new.information._replace(threads=None), base.information._replace(threads=None))
    task, parts = env.task, (new.events, new.conditions.demand, new.start_stock, False, new.information)
    anew = build_scenario(PRECISE, task.atlas, task.settings.effects, *parts)
    tree_map(lambda one, other: np.testing.assert_allclose(one, other, 1e-9, 1e-9), new, anew)


def test_full_buffers_grow():
    env, weekly = network("tiny"), lab.what_if(["US tariff of 1% in week 5 with 1 week's notice"] * 64)
    _, full = weekly.apply(env)
    _, more = weekly.apply(env, full)
    assert len(full.events.type) == 64
    assert [len(ev.unpadded(table).type) for table in (more.events, more.information.threads)] == [128, 128]
    np.testing.assert_allclose(more.conditions.tariff, 2 * full.conditions.tariff, 1e-6)


def test_a_scenario_that_was_edited_by_hand_is_not_overwritten():
    env = network("tiny")
    calm = lab.calm(env)
    edited = calm._replace(conditions=calm.conditions._replace(strait_open=calm.conditions.strait_open / 2))
    with pytest.raises(InputError, match="strait_open does not follow from its events"):
        lab.what_if("strait closed by 10% from 3").apply(env, edited)


def test_a_node_may_share_its_id_with_a_region(tmp_path):
    import json

    content = json.loads(json.dumps(network_json("tiny")).replace('"mat_jp"', '"JP"'))
    env = shockjax.make(written(tmp_path, content), backend="numpy")
    kinds = [
        lab.what_if(f"sanction on {name}").apply(env).scenarios.events.target_kind[0] for name in ("JP", "source JP")
    ]
    assert kinds == [ev.AT_REGION, ev.AT_NODE]


def test_a_machine_is_down_for_just_that_time_and_nothing_shows_before():
    env, scenario = lab.what_if("machine M2 down from 20 to 45").apply(shop())
    keep = lambda state, obs, action, step: (state.world.now, obs)  # noqa: E731
    played, usual = (
        shockjax.rollout(*world, rule("spt"), s, keep=keep)
        for *world, s in ((env, scenario), (shop(), shop().sample(0)))
    )
    down = env.schedule(scenario, played.state).downtime
    assert (down.machine.tolist(), down.start.tolist(), down.end.tolist()) == ([2], [20], [45])
    before = slice(int(((played.kept[0] < 20) & played.played).sum()))
    assert before.stop > 5
    assert same(take(played.kept, before), take(usual.kept, before))


def test_a_shop_plays_as_if_its_file_had_the_events():
    words = [
        "turning down from 3 for 4",
        "saw maintenance at 1 for 2",
        "bolt cancelled at 5",
        "job crank expedited at 0 due 9",
        {"event": "rush order", "start": 1, "route": ["cutting", "turning"], "times": [2, 3], "due": 8},
    ]
    own = shop("envs/examples/workshop")
    given = own.source.instances[0]
    crank = given.arrivals[given.job_ids.index("crank")].time
    more = [
        {"time": 3, "event_type": "BREAKDOWN", "machine_id": "turning", "duration": 4},
        {"time": 1, "event_type": "PREVENTIVE_MAINTENANCE", "machine_id": "saw", "duration": 2},
        {"time": 5, "event_type": "ORDER_CANCELLATION", "job_id": "bolt"},
        {"time": crank, "event_type": "DUE_DATE_CHANGE", "job_id": "crank", "new_due_date": 9},
        {"time": 1, "event_type": "ARRIVAL", "job_id": "r", "routing": ["cutting", "turning"], "process_times": [2, 3]},
        {"time": 1, "event_type": "DUE_DATE_SET", "job_id": "r", "due_date": 8},
        {"time": 1, "event_type": "PRIORITY_CHANGE", "job_id": "r", "new_priority": -1},
    ]
    expected = solve(Instance("by hand", given.machines, given.events + more, given.horizon), rule("edd"))
    _, scenario = lab.what_if(words).apply(own, own.sample(0))
    found = solve(instance_of(scenario), rule("edd"))
    assert found.metrics == expected.metrics != solve(given, rule("edd")).metrics
    assert same(found.schedule.work, expected.schedule.work)
    assert lab.play(own, "edd", scenario).cost == [expected.metrics.makespan]


def test_the_early_repair_of_another_breakdown_does_not_end_it():
    events = [
        {"time": 0, "event_type": "ARRIVAL", "job_id": "j", "routing": ["A"], "process_times": [10]},
        {"time": 1, "event_type": "BREAKDOWN", "machine_id": "A", "duration": 100},
        {"time": 5, "event_type": "REPAIR_COMPLETION", "machine_id": "A"},
    ]
    env = shockjax.make(Instance("one", [{"id": "A", "group": "A"}], events, 50), backend="numpy")
    roomy, scenario = lab.what_if("A down from 3 to 20").apply(env, env.sample(0))
    assert shockjax.rollout(roomy, rule("spt"), scenario).returns == -29


def test_a_rush_order_is_unseen_until_it_arrives():
    keep = lambda state, obs, action, step: (state.world.now, obs)  # noqa: E731
    both = [lab.what_if(words).apply(shop()) for words in ("rush order like J0 at 20", "A rush order like J1 at 30")]
    assert both[0].env is both[1].env
    one, other = (shockjax.rollout(env, rule("spt"), scenario, keep=keep) for env, scenario in both)
    before = int(((one.kept[0] < 20) & one.played).sum())
    assert same(take(one.kept, slice(before)), take(other.kept, slice(before)))
    assert not same(take(one.kept, before), take(other.kept, before))


def test_all_that_ship_apply():
    for_shops = {"machine-down", "power-cut", "rush-orders"}
    assert for_shops < set(lab.what_if_names())
    for name in lab.what_if_names():
        for env in [shop()] if name in for_shops else [network(), network("full")]:
            roomy, scenario = lab.what_if(name).apply(env)
            roomy.check(scenario)
            assert len(editor_of(roomy).events(scenario)) >= len(lab.what_if(name).disruptions)


def test_the_first_format_opens_and_what_is_saved_reads_back(tmp_path):
    old = lab.what_if(DATA / "what-if-v1.yaml")
    assert (old.name, str(old.resolved(network("tiny")))) == (
        "A bad spring",
        "chk closed from 10 for 4 with 2 weeks' notice; US tariff by 25% on chip_le from 6 for 4;"
        " grid_tw down by 40% from 3 for 2.5",
    )
    rush = {"event": "rush order", "route": ["no", "1"], "times": [1e-7, 2]}
    everything = lab.what_if(old, EVERY_KIND, rush, name="=yes: #1")
    everything.save(tmp_path / "saved.yaml")
    again = lab.what_if(tmp_path / "saved.yaml")
    assert (again.name, again.disruptions) == (everything.name, everything.disruptions)
    assert lab.what_if(list(map(str, everything.disruptions[:-1]))).disruptions == everything.disruptions[:-1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("Hormus closed", r"no place 'Hormus'; the nearest are Hormuz \(chk_hormuz\)"),
        ("Tiawan grid down", r"nearest are Taiwan grid \(grid_tw\)"),
        ("Taiwan down", "could be any of Taiwan terminal"),
        ("Hormuz clsed", "did you mean 'closed'"),
        ("hormus", "the nearest are hormuz"),
        ("Hormuz to Panama closed", "no route goes from 'Hormuz' to 'Panama', but to chk_malacca"),
        ("Hormuz closed from week 0", "run from 1 to 52"),
        ("Hormuz closed from 53", "run from 1 to 52"),
        ("Hormuz closed from 9 to 8", "ends before it starts"),
        ("Hormuz closed from 9 to 12 for 2", "a duration or an end"),
        ("Hormuz closed for 3 months", "duration: Input should be a valid number"),
        ("Hormuz closed soon", "'soon' is not a clause"),
        ("Hormuz closed by 120%", "at most 100%"),
        ("Hormuz closed against China", "takes no against"),
        ("US tariff of 25", "25 is ambiguous"),
        ("tariff of 25% on China", "name the region that levies the tariff first"),
        ("US tariff", "needs its severity"),
        ("US tariff of 5% on LNG", "nothing that this would hit"),
        ("Korea fab closed with 2 weeks' notice", "only a strait's closure is announced"),
        ("rush order like J1", "happens in a shop"),
        ({"event": "closed", "target": "Hormuz", "strat": 3}, "unknown key 'strat'; the nearest are start"),
        ("M9 down for 5", "no machine or group 'M9'; the nearest are M"),
        ("M2 down from 40", "needs a duration"),
        ("M2 down by 50% for 5", "stops wholly"),
        ("M2 tariff of 5%", "happens on a network"),
    ],
)
def test_faults_are_named(words, message):
    with pytest.raises(InputError, match=message):
        lab.what_if(words).apply(shop() if str(words)[0] == "M" else network())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- Hormuz closed", "has the keys `version: 1` and `events`"),
        ("events: [Hormuz closed]", "add `version: 1`"),
        ("version: 2\nevents: []", "reads 1, not 2"),
        ("version: 1\nevents: [Hormuz closed, Sues closed]", r"bad.yaml, event 2: .* nearest are Suez"),
        ("version: 1\nevents: [{event: war, target: NO}]", "event 1: target: .* put it in quotes"),
        ("version: 1\nevents: [{event: war, target: EU, start: }]", "event 1: its start is empty"),
        ("version: 1\nevents: [" + "a, " * 201 + "]", "at most 200"),
        ("version: 1\nevents: [" + "a " * 300 + "]", "limit of 500 characters"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused(text, message, tmp_path):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        lab.what_if(tmp_path / "bad.yaml").resolved(network())
