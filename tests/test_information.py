"""The information regimes: what each shows, what it hides, and that none but the clairvoyant tells the future."""

import chex
import jax
import numpy as np
import pytest

import shockjax
from shockjax.contract import feeds
from shockjax.contract.graph_now import graph_now
from shockjax.core.trees import leaves, take, tree_map
from shockjax.supply import events as ev
from shockjax.supply.information import threads as th
from shockjax.supply.information.regimes import FALSE_SHARES, REGIMES
from shockjax.supply.scenario import alike, build_scenario
from shockjax.supply.scenario_files import calm_scenario
from tests.helpers import made


def exact(name, regime, observation="levels"):
    return made(name, regime=regime, observation=observation, exact=True, backend="numpy")


def in_week(env, scenario, week):
    """The starting holdings, as this week starts."""
    return env.kernel.start(scenario)._replace(week=np.int32(week - 1))


def shown(env, scenario, world):
    """Both observations, and the orders that an action becomes."""
    compact = exact(env.task.folder.name, env.regime.name, "compact")
    orders = env.action(scenario, world, np.full(env.action_space.shape, 0.5))
    return [
        leaf.tobytes()
        for leaf in leaves((env.observation(scenario, world), compact.observation(scenario, world), orders))
    ]


def rows_of(listing, week, cumulative=False):
    rows = (listing.first <= week) & (cumulative | (week <= listing.last))
    table = np.stack(list(listing.columns.values()), axis=1)[rows].tolist()
    return [dict(zip(listing.columns, row, strict=True)) for row in table]


def fed_until(env, scenario, last):
    fed, weeks = feeds.episode_feeds(env.task, scenario, env.regime), range(1, last + 1)
    tables = [
        table[:last].tobytes() for table in (*fed[:3], *graph_now(env.task, scenario).values()) if table is not None
    ]
    lists = [rows_of(listing, week) for listing in fed[3:] if listing for week in weeks]
    return tables, lists, fed.messages and rows_of(fed.messages, last, cumulative=True)


def joined(*tables):
    return tree_map(lambda *columns: np.concatenate(columns), *map(ev.unpadded, tables))


def another_future(env, scenario, donor, now, rng):
    """The same up to the time `now`. Of what is announced and yet to come, the real turns false and the false real."""
    events, information = ev.unpadded(scenario.events), scenario.information
    threads, fresh = ev.unpadded(information.threads), ev.unpadded(donor.information.threads)
    heard = [threads.onset - lead <= now for lead in (threads.lead, threads.second_lead)]
    coming, rows = threads.onset > now, len(threads.type)
    threads = threads._replace(
        decoy=threads.decoy ^ coming,
        counterpart=np.where(coming, rng.integers(10, size=rows, dtype=np.int32), threads.counterpart),
        second_lead=np.where(coming & ~heard[1], (threads.onset - now) * rng.random(rows), threads.second_lead),
    )
    onset, rows = now + rng.uniform(0.01, 0.99, len(fresh.type)) * (env.horizon - now), len(fresh.type)
    fresh = fresh._replace(onset=onset, lead=(onset - now) * rng.random(rows), second_lead=np.zeros(rows))
    threads = joined(take(threads, ~coming | heard[0] | heard[1]), fresh)

    real = take(threads, (threads.onset > now) & ~threads.decoy)
    half, zero = np.full(len(real.type), 0.5), np.zeros(len(real.type))
    events = take(events, events.onset <= now)
    longer = (events.onset + events.duration > now) & (events.type != ev.CONFLICT)
    events = joined(
        events._replace(duration=events.duration + 5 * longer), ev.Events(*real[:8], half, half, zero, zero)
    )

    def from_row(row, ours, theirs):
        return np.concatenate([ours[:row], theirs[row:]])

    other, known = donor.information, now + 2 - (env.regime.lag or 0)
    information = information._replace(
        threads=ev.padded(take(threads, rng.permutation(len(threads.type))), 0),
        forecast=from_row(now + 1, information.forecast, other.forecast),
        risk=from_row(known, information.risk, other.risk),
        noise=from_row(known, information.noise, other.noise),
        blackouts=information.blackouts + 2 * (information.blackouts > now + 1),
    )
    demand, task = from_row(now, scenario.conditions.demand, donor.conditions.demand), env.task
    return build_scenario(
        env.arithmetic,
        task.atlas,
        task.settings.effects,
        ev.padded(events, 0),
        demand,
        task.start_stock,
        False,
        information,
    )


def alike_until(env, one, other, week):
    """Whether the feeds, and the native observations, are the same up to this week."""
    natives = [[shown(env, each, in_week(env, each, w)) for w in (1, week // 2, week)] for each in (one, other)]
    return fed_until(env, one, week) == fed_until(env, other, week), natives[0] == natives[1]


@pytest.mark.parametrize("regime", REGIMES)
def test_only_the_clairvoyant_sees_what_has_not_been_announced(regime):
    rng = np.random.default_rng(list(REGIMES).index(regime))
    for name in ("tiny", "small", "small", "full") if REGIMES[regime].warns else ("small",):
        env = exact(name, regime)
        one, donor = (env.episode(number) for number in rng.choice(32, 2, replace=False))
        now = int(rng.integers(2, env.horizon // 2))
        other = another_future(env, one, donor, now, rng)
        assert alike_until(env, one, other, now + 1) == (regime != "clairvoyant",) * 2
        assert not alike_until(env, one, other, env.horizon)[0]


@pytest.mark.parametrize("channel", FALSE_SHARES)
def test_a_decoy_looks_real_until_it_is_withdrawn(channel):
    env = exact("small", "standard")
    for scenario in map(env.episode, range(32)):
        threads = scenario.information.threads
        early = (threads.lead > 1) & (threads.onset > 2) & (threads.onset < 50)
        if (flip := early & (threads.channel == th.CHANNELS.index(channel))).any():
            break
    flipped = scenario.information._replace(threads=threads._replace(decoy=threads.decoy ^ flip))
    parts = (env.task.atlas, env.task.settings.effects, scenario.events, scenario.conditions.demand)
    other = build_scenario(env.arithmetic, *parts, scenario.start_stock, False, flipped)
    last = int(np.ceil(threads.onset[flip].min()))
    assert alike_until(env, scenario, other, last) == (True, True)
    assert not alike_until(env, scenario, other, last + 1)[0]


def news_from_feeds(env, fed, week):
    """The native signals, from nothing but the week's lists and the network's file."""
    file, net = env.network.file, env.network
    region = {node.id: file.regions.index(node.region) for node in file.nodes}
    goods, nodes = list(net.graph.goods), list(net.graph.nodes)
    live, bans = rows_of(fed.messages, week), rows_of(fed.pending_prohibitions, week)
    published = {row["msg_id"] for row in live if row["channel"] == th.LEGAL}
    threats = [row for row in live if row["kind"] == feeds.THREAT and row["msg_id"] not in published]
    tariffs = [row for row in live if row["channel"] <= th.FINAL]
    news = {"ban_in": [], "tariff_in": [], "ban_threat_age": []}

    def age(channel, targets):
        aimed = [row for row in threats if row["channel"] == channel and row["target"] in targets]
        return min((min(week + 1 - row["announced_week"], 255) for row in aimed), default=0)

    for slot in net.slots:
        path, good = net.graph.path(slot), goods.index(slot.good)
        edges = [file.edges.index(edge) for edge in path]
        entered = [region[edge.head] for edge in path if region[edge.head] != region[edge.tail]]
        banned = [row["effective_week"] for row in bans if row["edge"] in edges and row["k"] == good]
        taxed = [row["stated_effective_week"] for row in tariffs if row["target"] in entered and row["k"] == good]
        news["ban_in"].append(min(banned, default=week) - week)
        news["tariff_in"].append(min(taxed, default=week) - week)
        news["ban_threat_age"].append(age(th.SANCTION_THREAT, edges))
    straits = [nodes.index(name) for name in net.straits]
    news["closure_threat_age"] = [age(th.BLOCKADE_THREAT, [strait]) for strait in straits]
    if fed.closure_end:
        ends = [[row["end_week"] for row in rows_of(fed.closure_end, week) if row["chokepoint"] == s] for s in straits]
        news["reopens_in"] = [min(max(weeks, default=week) - week, 255) for weeks in ends]
    return news | {"warning": fed.warning[week - 1], "forecast": np.nan_to_num(fed.forecast[week - 1])}


@pytest.mark.parametrize("regime", ["standard", "clairvoyant"])
def test_the_native_signals_say_what_the_feeds_say(regime):
    env, used = exact("small", regime), {}
    for row in env.task.shipped["dev"][-4:]:
        scenario = env.episode(row["episode"])
        fed = feeds.episode_feeds(env.task, scenario, regime)
        for week in range(1, 53, 17):
            signals, expected = (
                env.kernel.signals(scenario, in_week(env, scenario, week)),
                news_from_feeds(env, fed, week),
            )
            assert signals.keys() == expected.keys()
            for name, values in signals.items():
                np.testing.assert_array_equal(values, expected[name], name)
                used[name] = used.get(name, False) or values.any()
    assert all(used.values())


def test_in_a_blackout_any_two_scenarios_look_and_act_alike():
    env = exact("small", "blackout_11w")
    one, other = env.episode(0), env.episode(1)
    other = other._replace(information=other.information._replace(blackouts=one.information.blackouts))
    worlds = [in_week(env, one, week) for week in range(1, 53)]
    same = [shown(env, one, world) == shown(env, other, world) for world in worlds]
    assert sum(same) == 11 and same == feeds.episode_feeds(env.task, one, env.regime).blackout.tolist()
    assert same == [env.observation(one, world)["blackout"] for world in worlds]


@pytest.mark.parametrize("hops", range(3))
def test_what_lies_beyond_coverage_changes_no_observation_or_order(hops):
    env, free = exact("small", f"coverage_{hops}"), exact("small", "prediction_free")
    scenario = env.episode(0)
    stocked = in_week(env, scenario, 9)
    world = tree_map(np.zeros_like, stocked)._replace(week=stocked.week, stock=stocked.stock * (np.arange(59) == 0))
    obs, now = env.observation(scenario, world), scenario.outlook
    assert 0 < obs["edge_seen"].sum() < len(obs["edge_seen"])

    def changed(edges, straits):
        outlook = now._replace(capacity=now.capacity * (1 - edges / 2), strait_open=now.strait_open * (1 - straits / 2))
        outlook = outlook._replace(war_risk=(now.war_risk + straits) % 3, path_open=0 * now.path_open)
        outlook = outlook._replace(path_capacity=0 * now.path_capacity, path_price=0 * now.path_price)
        week = scenario.conditions._replace(freight=scenario.conditions.freight + edges, war_risk=outlook.war_risk)
        return shown(env, scenario._replace(outlook=outlook, conditions=week), world)

    assert changed(~obs["edge_seen"], ~obs["strait_seen"]) == shown(env, scenario, world)
    assert changed(obs["edge_seen"], ~obs["strait_seen"]) != shown(env, scenario, world)
    everywhere = tree_map(np.ones_like, stocked)._replace(week=stocked.week)
    chex.assert_trees_all_equal(env.kernel.outlook(scenario, everywhere), free.kernel.outlook(scenario, everywhere))


@pytest.mark.parametrize("regime", ["clairvoyant", "standard", "coverage_0", "blackout_11w"])
def test_jax_shows_what_numpy_shows_in_a_batch_and_every_signal_moves(regime):
    env, plain = made("tiny", regime=regime), made("tiny", regime=regime, backend="numpy")
    batch = shockjax.stack(alike([plain.episode(number) for number in range(32)]))
    worlds = [in_week(plain, take(batch, 0), week) for week in range(1, 27, 5)]
    worlds.append(tree_map(np.zeros_like, worlds[0]))
    observe = jax.jit(jax.vmap(env.observation))
    seen = shockjax.stack([observe(batch, shockjax.stack([world] * 32)) for world in worlds])
    expected = [plain.observation(take(batch, 7), world) for world in worlds]
    chex.assert_trees_all_close(take(seen, (slice(None), 7)), shockjax.stack(expected), atol=1e-6)
    assert all(map(plain.observation_space.contains, expected))
    levels = plain.with_parts(observation="levels")
    assert levels.observation_space.contains(levels.reset(take(batch, 7))[1])
    for name in seen.keys() - set(made("tiny", backend="numpy").observation_space) | {"forecast", "forecast_ahead"}:
        assert np.ptp(seen[name], axis=(0, 1)).any(), name


def test_a_score_is_played_in_its_regime_against_the_naive_rule_that_sees_all():
    assert shockjax.score(made("tiny", regime="blackout_to_end", backend="numpy"), "naive").score != 0


def test_a_scenario_that_lacks_what_a_regime_shows_is_refused():
    env = made("tiny", backend="numpy")
    calm, no_dyads = calm_scenario(env.task), {"regimes": {"dyads": []}}
    assert env.with_regime("coverage_1").reset(calm)
    for call, message in [
        (lambda: env.with_regime("standard").reset(calm), "no warnings, announcements or blackouts"),
        (lambda: feeds.episode_feeds(env.task, calm, "blackout_3w"), "no warnings, announcements or blackouts"),
        (lambda: shockjax.make("supply/tiny", regime="informed", generator=no_dyads).reset(env.episode(0)), "dyads"),
        (lambda: env.with_regime(["standard"]), "choose from clairvoyant, informed, standard"),
    ]:
        with pytest.raises(shockjax.InputError, match=message):
            call()
