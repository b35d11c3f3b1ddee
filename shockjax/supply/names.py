"""Names for people: Hormuz for `chk_hormuz`. An id that does not follow the benchmark's pattern is its own name."""

from collections import Counter
from collections.abc import Callable

from shockjax.supply import events as ev
from shockjax.supply.events import Events
from shockjax.supply.schema import Edge, NetworkFile

# For each type of node: how the benchmark's ids begin, and the word that follows the name.
NODE_TYPES = {
    "source": ("src", "source"),
    "material": ("mat", "source"),
    "chokepoint": ("chk", "strait"),
    "terminal": ("term", "terminal"),
    "grid": ("grid", "grid"),
    "fab": ("fab", "fab"),
    "osat": ("osat", "packaging"),
    "sink": ("sink", "market"),
}
PLACES = {
    "au": "Australia", "cn": "China", "de": "Germany", "eu": "EU", "gulf": "Gulf", "in": "India", "jp": "Japan",
    "kr": "Korea", "kz": "Kazakhstan", "my": "Malaysia", "no": "Norway", "ph": "Philippines", "qa": "Qatar",
    "row": "Rest of world", "ru": "Russia", "sea": "SE Asia", "sg": "Singapore", "tw": "Taiwan", "ua": "Ukraine",
    "us": "US", "usau": "US and Australia", "vn": "Vietnam",
}  # fmt: skip
WORDS = PLACES | {"lng": "LNG", "gage": "Ga and Ge", "leading": "leading-edge"}
STRAITS = {"chk_cape": "Cape of Good Hope", "chk_taiwan": "Taiwan Strait", "chk_turkish": "Turkish Straits"}
GOODS = {
    "lng": "LNG",
    "nucfuel": "nuclear fuel",
    "wafer": "wafers",
    "chip_le": "leading-edge chips",
    "chip_le_raw": "raw leading-edge chips",
    "chip_mat": "mature chips",
    "chip_mat_raw": "raw mature chips",
}
EVENTS = (
    "Tariff",
    "Sanction",
    "Outage",
    "Blockade",
    "Conflict",
    "Piracy",
    "Energy shock",
    "Weather closure",
    "Port strike",
)
# What tells apart the edges between two nodes.
_TRAITS: tuple[Callable[[Edge], str], ...] = (
    lambda edge: f" by {edge.mode}",
    lambda edge: " for bulk" if edge.pool == "tb" else " for containers",
    lambda edge: f" in {edge.tau} week{'s' * (edge.tau != 1)}",
)


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _node(name: str, kind: str) -> tuple[str, str]:
    """The name among nodes of its type, and among all."""
    (start, noun), (first, *words) = NODE_TYPES[kind], name.split("_")
    if first != start or not all(words):
        return name, name
    brief = _capital(STRAITS.get(name) or " ".join(WORDS.get(word, word) for word in words))
    whole = brief if brief and kind == "chokepoint" else _capital(f"{brief} {noun}".strip())
    return brief or whole, whole


def _distinct(names: dict[str, str]) -> dict[str, str]:
    """Things that would share a name get their ids too."""
    count = Counter(names.values())
    return {key: name if count[name] == 1 or key == name else f"{name} ({key})" for key, name in names.items()}


class Names:
    """Each table maps ids to names, in the file's order. `brief` is for nodes that stand under their type's heading."""

    def __init__(self, file: NetworkFile) -> None:
        both = {node.id: _node(node.id, node.type) for node in file.nodes}
        self.brief = {key: brief for key, (brief, _) in both.items()}
        self.nodes = _distinct({key: whole for key, (_, whole) in both.items()})
        self.goods = _distinct({good.id: GOODS.get(good.id, good.id) for good in file.commodities})
        self.regions = _distinct({key: PLACES.get(key.lower(), key) if key.isupper() else key for key in file.regions})
        ways = {edge.id: f"{self.nodes[edge.tail]} to {self.nodes[edge.head]}" for edge in file.edges}
        for trait in _TRAITS:
            kinds = Counter(way for way, _ in {(ways[edge.id], trait(edge)) for edge in file.edges})
            ways = {edge.id: ways[edge.id] + trait(edge) * (kinds[ways[edge.id]] > 1) for edge in file.edges}
        self.edges = _distinct(ways)

    def event(self, event: Events) -> str:
        """One row of a table of events, such as "Blockade: Hormuz"."""
        regions, goods = list(self.regions.values()), list(self.goods.values())
        table = {ev.AT_EDGE: self.edges, ev.AT_REGION: self.regions}.get(int(event.target_kind), self.nodes)
        where = list(table.values())[event.region if event.target_kind == ev.AT_REGION else event.target]
        if event.target_kind == ev.AT_REGION and event.counterpart >= 0:
            where += f" {'on' if event.type == ev.TARIFF else 'against'} {regions[event.counterpart]}"
        return f"{EVENTS[event.type]}: {where}" + (f", {goods[event.good]}" if event.good >= 0 else "")
