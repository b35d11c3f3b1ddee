"""Fallback weeks, in and out of process, and the transport between the two."""

import io
import json
import pickle
import sys
from types import ModuleType

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from shockjax import InputError, build_submission, load_agent_class, unload_agent
from shockjax.kit.playing import open_agent, play
from shockjax.submission import SubmissionError, check_zip
from shockjax.submission.runner.wire import Observations, line, pack_action, unpack_action
from tests.entrants import THIRD_LINE, agent_folder, played, tiny, weeks_from

BURN = "until = time.process_time() + {}\nwhile time.process_time() < until: pass"
both_ways = pytest.mark.parametrize("isolated", [False, True], ids=["in process", "isolated"])


def by_hand(agent_class, naive_weeks=()):
    game, scenario = tiny()
    agent, episode = agent_class(game.config(7)), game.start(scenario)
    while not episode.done:
        orders = game.orders(agent.act(episode.observation()))
        episode.step(None if episode.week in naive_weeks else orders)
    return episode.cost_cents


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    agent_class = load_agent_class(agent_folder(tmp_path_factory.mktemp("plain")))
    unload_agent()
    return agent_class


def test_every_form_of_an_agent_costs_the_same(plain, tmp_path):
    folder = agent_folder(tmp_path)
    zipped = build_submission(folder, tmp_path / "mine.zip")
    sha256 = check_zip(zipped).sha256
    for agent, isolated, expected in [
        (plain, None, (None, False)),
        (lambda config: plain(config), None, (None, False)),
        (folder / "agent.py", None, (None, False)),
        (folder / "agent.py", True, (None, True)),
        (str(folder), None, (sha256, True)),
        (zipped, None, (sha256, True)),
        (zipped, False, (sha256, False)),
    ]:
        with open_agent(agent, isolated) as entrant:
            result = play(pickle.loads(pickle.dumps(entrant)) if entrant.sha256 else entrant, *tiny(), 7)
        assert (entrant.sha256, entrant.isolated) == expected
        assert (result.cost_cents, result.fallback_weeks, result.first_error) == (by_hand(plain), (), None)
        assert len(result.cpu_seconds) == len(weeks_from(1))


def test_what_is_no_agent_is_refused(plain, tmp_path):
    for agent, isolated, message in [(3, None, "not 3"), (tmp_path / "x", None, "no zip"), (plain, True, "a class")]:
        with pytest.raises(InputError, match=message):
            played(agent, isolated)
    with pytest.raises(SubmissionError, match="no_agent"):
        played(tmp_path)
    with pytest.raises(InputError, match="CPU budget"):
        played(plain, cpu_budget=0)
    with pytest.raises(InputError, match=r"No module named 'absent' \(agent.py, line 3\)"):
        played(agent_folder(tmp_path, top="import absent") / "agent.py")


@both_ways
@pytest.mark.parametrize(
    ("third", "error"),
    [
        ("observation['x']", f"KeyError: 'x' (agent.py, line {THIRD_LINE})"),
        ("import helper; helper.invert()", "LinAlgError: Singular matrix (helper.py, line 2)"),
        ("exit(1)", "SystemExit: 1"),
        ("return flows", "must return a dict"),
        ("return {'flows': flows.astype(object)}", "malformed"),
    ],
)
def test_a_failed_act_costs_one_naive_week(third, error, isolated, plain, tmp_path):
    helper = "import numpy\ndef invert(): numpy.linalg.inv([[0]])"
    result = played(agent_folder(tmp_path, third, helper=helper), isolated)
    assert (result.fallback_weeks, result.causes) == ((3,), ("action",))
    assert result.first_error.startswith("week 3: ")
    assert error in result.first_error
    assert result.cost_cents == by_hand(plain, [3]) != by_hand(plain)


def test_odd_actions_are_judged_alike_in_and_out_of_process(tmp_path):
    top = """
from types import MappingProxyType
def odd(flows, pairs):
    accepted = [flows.astype("f4"), flows.astype("u2"), list(flows), -flows, flows * np.inf, flows.astype(">f8")]
    refused = [flows > 1, flows[1:], flows[None], flows + 0j, flows.astype(str), None, [1, [2]], 1.0]
    yield from ({"flows": value} for value in refused + accepted)
    yield MappingProxyType({"flows": flows, "override_qty": None, "note": object()})
    yield from ({"flows": flows, "release_mode": np.full(pairs, mode)} for mode in (2, 1.5, np.nan))
"""
    init = """pairs, flows = (config["spaces"]["action"][key]["shape"] for key in ("release_mode", "flows"))
actions = odd(self.rng.random(flows) * 99, pairs)
self.act = lambda _: next(actions, {"flows": np.zeros(flows)})"""
    inside, outside = (played(agent_folder(tmp_path, init=init, top=top), isolated) for isolated in (False, True))
    assert inside[:4] == outside[:4]
    assert inside.fallback_weeks == tuple(range(1, 9))
    assert inside.invalid > 0


@both_ways
def test_a_failed_constructor_leaves_every_week_to_the_naive_rule(isolated, plain, tmp_path):
    result = played(agent_folder(tmp_path, init="1 / 0"), isolated)
    assert (result.fallback_weeks, set(result.causes)) == (weeks_from(1), {"action"})
    assert result.first_error == "week 0: ZeroDivisionError: division by zero (agent.py, line 7)"
    assert result.cost_cents == by_hand(plain, weeks_from(1))
    assert "Traceback" in result.facts["stderr"]


@both_ways
def test_cpu_over_the_budget_is_charged_to_the_weeks_that_follow(isolated, plain, tmp_path):
    result = played(agent_folder(tmp_path, BURN.format(0.85), init=BURN.format(0.35)), isolated, cpu_budget=0.3)
    assert (result.fallback_weeks, set(result.causes)) == ((1, 3, 4), {"cpu"})
    assert result.cost_cents == by_hand(plain, [1, 3, 4])
    assert result.cpu_seconds[0] > 0.3 > result.cpu_seconds[1]


def test_in_process_the_clock_counts_only_with_a_cpu_budget(tmp_path):
    folder = agent_folder(tmp_path, "time.sleep(0.4)")
    assert played(folder, False, deadline_s=0.3).causes == ()
    assert played(folder, False, cpu_budget=9, deadline_s=0.3).causes == ("timeout",)


@both_ways
def test_no_episode_inherits_the_last_ones_state(isolated, tmp_path):
    folder = agent_folder(tmp_path, top="import helper", init="helper.seen.remove(1)", helper="seen = [1]")
    with open_agent(folder, isolated) as entrant:
        assert [play(entrant, *tiny(), 7).first_error for _ in range(2)] == [None, None]


def test_an_agents_modules_displace_ours_only_while_it_is_loaded(tmp_path, monkeypatch):
    ours, path = ModuleType("helper"), list(sys.path)
    monkeypatch.setitem(sys.modules, "helper", ours)
    for name in ("one", "other"):
        folder = agent_folder(tmp_path / name, agent="from helper import Agent", helper=f"Agent = {name!r}")
        (folder / "numpy").mkdir()
        (folder / "numpy" / "notes.py").touch()
        assert load_agent_class(folder) == name
        assert sys.modules["numpy"] is np
    unload_agent()
    assert (sys.modules["helper"], sys.path) == (ours, path)


SHAPES = arrays.array_shapes(min_dims=0, min_side=0, max_side=5)
KINDS = st.sampled_from(["f8", "f4", "i8", "i1", "?"])


@given(st.lists(st.dictionaries(st.text(max_size=3), st.tuples(KINDS, SHAPES)), max_size=3), st.data())
def test_observations_arrive_bit_for_bit(layouts, data):
    sender, receiver = Observations(), Observations()
    for layout in (layout for layout in layouts for _ in range(3)):
        sent = {key: data.draw(arrays.arrays(*form)) for key, form in layout.items()}
        stream = io.BytesIO(sender.request(1, sent))
        received = receiver.read(json.loads(stream.readline()), stream)
        facts = [[(key, a.dtype, a.shape, a.tobytes()) for key, a in one.items()] for one in (sent, received)]
        assert facts[0] == facts[1]
        for array in received.values():
            array[...] = 1  # an agent may do this


def test_padding_is_not_sent():
    sender, observation = Observations(), {"padded": np.zeros(100_000)}
    observation["padded"][5] = 1
    assert len(sender.request(1, observation)) < 100


@given(arrays.arrays(st.sampled_from(["f8", "f4", "i8", "u8"]), st.integers(0, 9)))
def test_quantities_come_back_exactly(flows):
    back = unpack_action(json.loads(line(pack_action({"flows": flows}))))
    np.testing.assert_array_equal(back["flows"], flows)


def test_an_agent_finds_its_files_as_a_module_does(tmp_path):
    (tmp_path / "weights.txt").write_text("7")
    (tmp_path / "agent.py").write_text(
        "import pkgutil\nclass Agent:\n    weights = pkgutil.get_data(__name__, 'weights.txt')"
    )
    assert load_agent_class(tmp_path).weights == b"7"
    unload_agent()
