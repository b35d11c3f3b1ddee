"""The things that a what-if can hit, found by the names that people type."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from shockjax.core.errors import InputError

FILLERS = frozenset(("the", "of", "in", "at", "all", "s"))
KIND_WORDS = {
    "strait": "chokepoint canal",
    "route": "edge",
    "source": "supply supplier",
    "terminal": "port",
    "grid": "power",
    "fab": "plant factory",
    "plant": "factory packaging",
    "market": "",
    "region": "",
    "good": "",
    "machine": "",
    "group": "machine",
    "job": "order",
}
PLURALS = {f"{kind}s": kind for kind in (*KIND_WORDS, "port", "supplier")} | {"factories": "factory"}
OTHER_WORDS = {  # for words of the built-in networks
    "australia": "australian",
    "china": "chinese",
    "crude": "oil",
    "eu": "europe european",
    "germany": "german",
    "gulf": "persian",
    "japan": "japanese",
    "korea": "south korean",
    "norway": "norwegian",
    "qatar": "qatari",
    "russia": "russian",
    "se": "southeast",
    "taiwan": "taiwanese",
    "turkish": "bosporus bosphorus",
    "ukraine": "ukrainian",
    "us": "usa united states america american",
}


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip()


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", folded(name))


def _spelt_out(name: str) -> frozenset[str]:
    return frozenset(word for short in words_of(name) for word in (short, *OTHER_WORDS.get(short, "").split()))


class Place(NamedTuple):
    kind: str
    name: str  # in its file
    number: int
    title: str  # for people
    own: frozenset[str]  # a name for it has one of these words
    further: frozenset[str]  # and may add these

    @property
    def spellings(self) -> tuple[str, ...]:
        return self.name, f"{self.kind} {self.name}", self.title

    def __str__(self) -> str:
        return self.name if self.title == self.name or self.kind == "route" else f"{self.title} ({self.name})"


def place(kind: str, name: str, number: int, title: str = "", region: str = "") -> Place:
    own = _spelt_out(f"{name} {title} {kind} {KIND_WORDS[kind]}")
    return Place(kind, name, number, title or name, own, own | _spelt_out(region))


def _answering(name: str, places: Sequence[Place]) -> list[Place]:
    """Those with this very name, or else those that all its words describe. A route goes by its own name only."""
    for spelling in (str, folded, lambda text: "".join(words_of(text)) or text):
        spelt = spelling(name)
        if found := [p for p in places if spelt in map(spelling, p.spellings)]:
            return found
    words = {PLURALS.get(word, word) for word in words_of(name)} - FILLERS
    named = [one for one in places if one.kind != "route" or words == {"route"}]
    return [one for one in named if words <= one.further and words & one.own]


def _closeness(name: str, one: Place) -> float:
    def ratio(first: str, second: str) -> float:
        return SequenceMatcher(None, first, second).ratio()

    whole, words = (
        ratio(folded(name)[:100], folded(one.name)[:100]),
        [w for w in words_of(name)[:8] if w not in FILLERS],
    )
    if one.kind == "route" or not words:
        return whole
    return max(whole, sum(max(ratio(word[:40], own) for own in one.further) for word in words) / len(words))


def _listed(places: Sequence[Place], most: int) -> str:
    return ", ".join(map(str, places[:most])) + (" ..." if len(places) > most else "")


def find(name: str, places: Sequence[Place], *choices: str) -> list[Place]:
    """The place of this name, or for a plural such as "Taiwan fabs" all of them.

    Each choice lists kinds of place, and the first choice with a match counts.
    """
    tiers = [[one for one in places if one.kind in choice.split()] for choice in choices]
    fitting = [one for tier in tiers for one in tier]
    exact = [one for one in fitting if name in one.spellings[:2]][:1]
    for found in (exact, *(_answering(name, tier) for tier in tiers)):
        if len(found) > 1 and PLURALS.keys().isdisjoint(words_of(name)):
            raise InputError(f"{name!r} could be any of {_listed(found, 8)}: name one, or use a plural for all")
        if found:
            return found
    kinds = " ".join(choices).split()
    if not fitting:
        raise InputError(f"there is no {' or '.join(kinds)} here")
    kind = " or ".join(kinds) if len(kinds) <= 3 else "place"
    fitting.sort(key=lambda one: -_closeness(name, one))
    raise InputError(f"there is no {kind} {name!r}; the nearest are {_listed(fitting[:3], 3)}")


def find_one(name: str, places: Sequence[Place], *choices: str) -> Place:
    if len(found := find(name, places, *choices)) > 1:
        raise InputError(f"{name!r} could be any of {_listed(found, 8)}: name one")
    return found[0]
