"""The page: panels of figures and tables, as one HTML file that needs nothing else."""

import base64
import hashlib
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from importlib import resources
from typing import TYPE_CHECKING, Any, NamedTuple
from xml.etree import ElementTree

import jinja2
from markupsafe import Markup

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FONTS = "font-family: 'DejaVu Sans', Verdana, sans-serif"  # the first is what matplotlib measures


class Table(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]  # a cell's second line is set in small type


class Panel(NamedTuple):
    """A figure with its title and a `guide` to reading it.

    If there are `agents`, the reader chooses one, and `draw` takes its name. `weeks` is the data for a week control.
    """

    title: str
    guide: str
    draw: Callable[..., "Figure"]
    table: Table | None = None
    agents: Sequence[str] = ()
    weeks: Mapping[str, Any] | None = None


def svg(figure: "Figure", name: str) -> Markup:
    """The figure as an element of a page. Its text stays text, which the browser sets in any script."""
    from matplotlib import rc_context

    with rc_context({"svg.fonttype": "none", "svg.hashsalt": name}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from|Matplotlib currently does not support")
        figure.savefig(content := io.BytesIO(), format="svg")
    root, own = ElementTree.fromstring(content.getvalue()), {part.get_gid() for part in figure.findobj()}
    for element in list(root.iter()):
        element[:] = [child for child in element if not child.tag.endswith(("}metadata", "}style"))]
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {key.rpartition("}")[2]: " ".join(value.split()) for key, value in element.items()}
        element.tail, element.text = None, element.text if element.tag in ("text", "tspan") else None
        if element.tag == "g" and element.get("id") not in own - {None}:  # matplotlib's own repeat in each figure
            element.attrib.pop("id", None)
        if element.tag == "text":
            rules = element.get("style", "").split("; ")
            element.set("style", "; ".join(rule for rule in rules if not rule.startswith("font-family")))
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "style": FONTS}
    return Markup(ElementTree.tostring(root, "unicode"))  # which has escaped every text


def _pictures(name: str, panel: Panel) -> list[Markup]:
    """One for each agent, unless the page's script restyles a single one."""
    if panel.weeks:
        return [svg(panel.draw(titled=False), name)]
    if panel.agents:
        return [svg(panel.draw(agent=agent), f"{name}-{number}") for number, agent in enumerate(panel.agents)]
    return [svg(panel.draw(), name)]


def html(title: str, summary: Sequence[str], panels: Mapping[str, Panel], notes: Sequence[str]) -> str:
    files = resources.files(__package__)
    template, style, script = (files.joinpath(name).read_text("utf-8") for name in ("page.html", "page.css", "page.js"))
    jinja = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return jinja.from_string(template).render(
        title=title,
        summary=summary,
        panels=panels,
        pictures={name: _pictures(name, panel) for name, panel in panels.items()},
        notes=notes,
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
