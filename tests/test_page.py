"""The report: its figures say what the lab found, and its page works in a browser."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from matplotlib.colors import to_rgb

import shockjax
from shockjax import lab, page
from shockjax.core.files import data_folder
from shockjax.page.document import svg
from shockjax.page.style import amount, number
from shockjax.supply.chart import STATES, Layout
from shockjax.supply.names import Names
from tests.browser import opened
from tests.helpers import NETWORKS, made
from tests.test_cli import run  # noqa: F401
from tests.test_docs import blocks
from tests.test_tutorial import TUTORIAL

pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing from")
SCRIPT, MATH, QUOTES, CJK = "</script><script>x()", r"$\x$ <b>&amp; {{1}}", '"it\'s" <!--', "東京の店"
AGENT = "_<img src=x onerror=x()>$^$"
CLOSURE = {"event": "closed", "target": SCRIPT, "start": 6, "duration": 8}
DRAWN = """() => Object.fromEntries([...document.querySelectorAll('#network g[id] > path')].map(path => {
    const {stroke, strokeWidth, fill, opacity, strokeOpacity} = getComputedStyle(path);
    return [path.parentNode.id, [stroke, parseFloat(strokeWidth), fill, opacity * strokeOpacity]];
}))"""


def renamed(text, names):
    for old, new in names.items():
        text = text.replace(json.dumps(old), json.dumps(new))
    return text


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """The tutorial's network under awkward names."""
    path = tmp_path_factory.mktemp("page") / "network.json"
    names = {"Canal": SCRIPT, "Hill farm": MATH, "Island farm": QUOTES, "Roastery": CJK}
    path.write_text(renamed(blocks("json", TUTORIAL), names))
    return shockjax.make(path, backend="numpy")


@pytest.fixture(scope="module")
def supply(network):
    parts = [part for part in page.PARTS if part != "scores"]  # the tutorial's test has those
    what_if = lab.what_if(CLOSURE, name=MATH)
    return page.report(network, {AGENT: "max"}, parts=parts, episodes=4, intensities=[0.3, 0.62], what_ifs=what_if)


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    for file in (data_folder() / "examples" / "workshop").iterdir():
        (folder / file.name).write_text(renamed(file.read_text(), {"saw": SCRIPT, "old lathe": MATH, "axle": CJK}))
    return folder


@pytest.fixture(scope="module")
def shop(workshop):
    return page.report(shockjax.make(workshop, backend="numpy"), {AGENT: "spt", QUOTES: "lpt"})


def marks(axes):
    """The values that each agent's marks stand at."""
    return [line.get_xdata() for line in axes.lines if line.get_linestyle() == "None"]


def labels(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


def rgb(colour):
    return f"rgb({', '.join(str(round(255 * part)) for part in to_rgb(colour))})"


def texts(tab, where):
    return tab.locator(f"{where} svg text").all_text_contents()


def test_a_networks_page_works_in_a_browser(supply, tmp_path):
    supply.save(path := tmp_path / "report.html")
    assert path.stat().st_size < 300_000 and str(tmp_path.parent) not in path.read_text()
    with opened(path) as tab:
        assert tab.locator("section").evaluate_all("all => all.map(one => one.id)") == supply.figures
        assert tab.locator("img, b").count() == 0 and tab.locator("script").count() == 2
        ids = tab.locator("[id]").evaluate_all("all => all.map(one => one.id)")
        assert len(ids) == len(set(ids))
        assert {SCRIPT, MATH, QUOTES, CJK} <= set(texts(tab, "#network")) and MATH in texts(tab, "#what-ifs")
        assert AGENT in texts(tab, "#intensity") and AGENT in tab.locator("h1 ~ p, #components th").all_text_contents()

        own, naive = (np.array(one["codes"]["edge"]) for one in supply.panels["network"].weeks["agents"])
        seen, differing = [], int((own != naive).argmax()) + 1
        for agent, week in ((AGENT, 5), (AGENT, 6), ("naive", 20), ("naive", differing), (AGENT, differing)):
            tab.locator("#network select").select_option(label=agent)
            tab.locator("#network input").fill(str(week))
            assert tab.locator("#network output").inner_text() == f"{week} of 20"
            assert (f"New — Blockade: {SCRIPT}" in tab.locator(".news").inner_text()) == (week == 6)
            seen.append(drawn := tab.evaluate(DRAWN))
            patches = supply.figure("network", agent=agent, week=week).axes[0].patches
            assert len(patches) == len(drawn) == 4 + 2 * 4
            for patch in patches:
                stroke, width, fill, opacity = drawn[patch.get_gid()]
                assert (stroke, width) == (rgb(patch.get_edgecolor()), pytest.approx(patch.get_linewidth()))
                assert fill == (rgb(patch.get_facecolor()) if patch.get_fill() else "none")
                assert opacity == pytest.approx(patch.get_edgecolor()[3])
        assert [one["node-2"][2] == rgb(STATES["Closed or banned"]) for one in seen[:3]] == [False, True, False]
        assert seen[3] != seen[4]

        tab.locator("#network input").fill("18")
        tab.get_by_role("button", name="Play").click()
        tab.locator("#network output", has_text="20 of 20").wait_for()
        assert tab.locator("#network button").inner_text() == "Play"


def test_a_shops_page_works_in_a_browser(shop, tmp_path):
    shop.save(path := tmp_path / "report.html")
    with opened(path) as tab:
        assert tab.locator("img, b").count() == 0 and tab.locator("script").count() == 1
        assert tab.locator("#scores tbody th").all_text_contents() == [AGENT, QUOTES, "mwkr"]
        for agent in (AGENT, QUOTES):
            tab.locator("#gantt select").select_option(label=agent)
            shown = texts(tab, "#gantt .picture:visible")
            assert {SCRIPT, MATH, CJK} <= set(shown) and sum(text.startswith(f"{agent}: makes") for text in shown) == 1


def test_every_figure_has_labelled_axes_and_draws_names_as_text(supply, shop):
    shared = {"components", "places", "event-types", "timeline", "event-costs", "criticality"}
    assert set(supply.figures) == shared | {"intensity", "what-ifs", "network"}
    assert set(shop.figures) == shared | {"scores", "gantt"}
    for report, name in [(supply, name) for name in supply.figures] + [(shop, "scores"), (shop, "gantt")]:
        figure = report.figure(name)
        figure.savefig(io.BytesIO(), format="raw", dpi=30)  # as mathematics, the names would not parse
        assert name == "network" or any("(" in axes.get_xlabel() + axes.get_ylabel() for axes in figure.axes)
    assert svg(shop.figure("scores"), "a") == svg(shop.figure("scores"), "a")
    json.dumps(supply.as_dict(), allow_nan=False)


def test_a_networks_figures_show_what_the_lab_finds(network, supply):
    domain = lab.domain_of(network)
    own, naive = (lab.play(network, agent, domain.draw(4)).cost.mean() for agent in ("max", "naive"))
    for name in ("components", "places"):
        costs, savings = supply.figure(name).axes
        assert "thousand dollars" in costs.get_xlabel()
        assert [1e3 * row.sum() for row in marks(costs)] == pytest.approx([own, naive], 1e-4)
        size = 1e3 if "thousand" in savings.get_xlabel() else 1
        assert size * marks(savings)[0].sum() == pytest.approx(naive - own, 1e-3)
    assert 1e3 * supply.figure("intensity").axes[0].lines[1].get_ydata()[1] == pytest.approx(naive, 1e-4)

    (axes,) = supply.figure("criticality").axes
    for agent, drawn in zip(("max", "naive"), marks(axes), strict=True):
        extra = {row.name: row.extra / 1e3 for row in lab.criticality(network, agent).rows}
        assert drawn == pytest.approx([extra[name] for name in labels(axes)]) and max(drawn) == max(extra.values())

    events = supply.figure("timeline").axes[0]
    (bar,) = events.collections[labels(events).index(f"Blockade: {SCRIPT}")].get_paths()
    assert bar.get_extents().intervalx == pytest.approx([5.5, 13.5])  # weeks 6 to 13


def test_a_shops_figures_show_the_checked_schedule(workshop, shop):
    makespans = [shockjax.shop.solve(workshop, rule).metrics.makespan for rule in ("spt", "lpt", "mwkr")]
    assert np.concatenate(marks(shop.figure("scores").axes[0])) == pytest.approx(makespans)
    assert [row.sum() for row in marks(shop.figure("places").axes[0])] == pytest.approx(makespans)
    assert shop.figure("gantt", agent=QUOTES).axes[0].get_title("left") == f"{QUOTES}: makespan {makespans[1]:g}"


def test_a_what_if_may_add_jobs_to_the_shop_that_is_shown():
    shop = shockjax.make("shop/ft06", backend="numpy")
    what_ifs = ["rush order like J0 at 10", "M2 down from 5 to 25"]
    report = page.report(shop, "spt", parts=["episode", "event-costs"], what_ifs=what_ifs)
    assert "new 1" in [text.get_text() for text in report.figure("gantt").axes[0].texts]
    assert labels(report.figure("event-costs").axes[0]) == ["Breakdown: M2 (at 5)"]


def test_the_command(run):  # noqa: F811
    result = run("report spt mwkr --env shop/ft06 --parts scores --parts stress -o out/ft06.html --json")
    assert result["figures"] == ["scores"] and result["stress"]["agents"] == ["spt", "mwkr"]
    assert ">optimum<" in Path(result["page"]).read_text()


def test_an_agent_that_plays_one_episode_at_a_time_gets_few(network, monkeypatch):
    monkeypatch.delitem(page.PARTS, "scores")
    report = page.report(network, data_folder().parent / "agents" / "maximum", episodes=2)
    assert report.figures == ["components", "places", "timeline", "network"] and "criticality" in report.notes[2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda report: report.figure("gant"), "no figure 'gant': choose from components"),
        (lambda report: report.figure("network", week=21), "run from 1 to 20"),
        (lambda report: report.figure("network", week=0), "run from 1 to 20"),
        (lambda report: report.figure("network", agent="spt"), "choose from _<img"),
        (lambda report: report.figure("places", agent="naive"), "shows all agents"),
        (lambda report: report.figure("places", week=1), "not drawn week by week"),
        (lambda report: report.save("network.json"), "must end in .html"),
        (lambda _: page.report("shop/ft06", []), "at least one agent"),
        (lambda _: page.report("shop/ft06", ["spt"] * 8), "colours for 7 agents"),
        (lambda _: page.report("shop/ft06", "spt", parts=["score"]), "no part 'score'"),
        (lambda _: page.report("shop/ft06", "spt", episodes=0), "whole number from 1"),
        (lambda _: page.report("shop/ft06", "spt", episode=-1), "whole number from 0"),
    ],
)
def test_bad_input_is_named(supply, call, message):
    with pytest.raises(shockjax.InputError, match=message):
        call(supply)


@pytest.mark.parametrize("name", NETWORKS)
def test_built_in_networks_have_readable_names_and_room_for_them(name):
    net = made(name, backend="numpy").network
    names, layout = Names(net.file), Layout(net)
    for table in (names.nodes, names.edges, names.goods, names.regions):
        assert len(set(table.values())) == len(table) and not any("_" in text for text in table.values())
    assert names.nodes.get("chk_hormuz", "Hormuz") == "Hormuz" and names.nodes["grid_tw"] == "Taiwan grid"
    places = np.array(list(layout.places.values()))
    gaps = np.linalg.norm(places[:, None] - places, axis=-1) + np.eye(len(places))
    assert gaps.min() > 0.25 and layout.sides.keys() == net.graph.nodes.keys()


def test_numbers_read_well():
    assert list(map(number, (0, -1e-9, 0.8564, 24.04, 1234567.8))) == ["0", "0.0000", "0.856", "24.0", "1,234,568"]
    assert [amount(value, "dollars") for value in (9500, 2.68e12)] == ["9,500 dollars", "2.68 trillion dollars"]
