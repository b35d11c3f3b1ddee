"""One disruption of a what-if, as a mapping or as a sentence such as "Hormuz closed from week 10 for 12 weeks"."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from shockjax.core.errors import InputError
from shockjax.core.files import Section, validate
from shockjax.lab.places import words_of

MAX_TEXT = 500  # characters of a sentence or a name
MAX_OPERATIONS = 100

# Each event's other names, and what it takes besides a start.
_SPAN = "target duration end"
EVENTS = {
    "closed": ("closure, blocked, blockade, shut, militarised closure", f"{_SPAN} severity notice"),
    "down": ("outage, breakdown, broken, material outage, energy shock", f"{_SPAN} severity good"),
    "storm": ("weather closure", f"{_SPAN} severity"),
    "strike": ("port strike", f"{_SPAN} severity"),
    "piracy": ("", f"{_SPAN} severity"),
    "conflict": ("war, regional conflict", f"{_SPAN} severity against"),
    "tariff": ("tariffs", f"{_SPAN} severity good against notice"),
    "sanction": ("sanctions, sanctioned, embargo", f"{_SPAN} good against notice"),
    "demand up": ("demand surge", f"{_SPAN} severity good"),
    "demand down": ("demand drop", f"{_SPAN} severity good"),
    "maintenance": ("serviced", _SPAN),
    "rush order": ("", "like route times due"),
    "cancelled": ("canceled, cancellation", "target"),
    "expedited": ("", "target due"),
}
RATES = ("piracy", "tariff", "demand up", "demand down")  # their severity has no default
ON_MACHINES_AND_JOBS = ("closed", "down", "maintenance", "cancelled", "expedited")
_EVENT_NAMED = {name: event for event, (others, _) in EVENTS.items() for name in (event, *others.split(", ")) if name}
_KEY_NAMED = {"from": "start", "to": "end", "for": "duration", "rate": "severity", "by": "severity", "type": "event"}

_NUMBER = r"[-+]?\.?\d"
_EVENT = re.compile(rf"(?:^|(?<= ))({'|'.join(sorted(_EVENT_NAMED, key=len, reverse=True))})(?= |$)", re.I)
_CLAUSE = re.compile(
    rf" (from|on|against|like|due|by|for|with|(?:to|until|at|in|of)(?= (?:time |weeks? )?{_NUMBER})) ", re.I
)
_CLAUSE_KEY = {
    "until": "end",
    "at": "start",
    "in": "start",
    "of": "severity",
    "on": "good",
    "with": "notice",
} | _KEY_NAMED
_ROUTE = re.compile(r"^(the )?routes? | to |->", re.I)
_UNITS = re.compile(r"^(?:at |time |weeks? )+|(?: ?weeks?'?s?)?(?: of)?(?: notice)?$", re.I)


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"this takes a number, not {value}")
    return _UNITS.sub("", value.strip()) if isinstance(value, str) and len(value) <= MAX_TEXT else value


def _share(value: Any) -> float:
    text = str(_number(value)).strip()
    try:
        share = float(f"{text[:-1].strip()}e-2" if text.endswith("%") else text)
    except ValueError:
        raise ValueError(f"{text!r:.60} is not a share such as 25% or 0.25") from None
    if share > 1 and not text.endswith("%"):
        raise ValueError(f"{text:.60} is ambiguous: write a percentage such as 25%, or a share up to 1 such as 0.25")
    return share


def _name(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("YAML reads this name as yes or no: put it in quotes")
    return str(value) if isinstance(value, int) else value


Time = Annotated[float, Field(ge=0, le=1e15), BeforeValidator(_number)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_TEXT), BeforeValidator(_name)]


class Disruption(Section):
    """A network counts weeks from 1, and `end` is the last week. A shop counts its own time from 0."""

    event: str
    target: Name | None = None
    start: Time | None = None
    duration: Annotated[Time, Field(gt=0)] | None = None
    end: Time | None = None
    severity: Annotated[float, Field(gt=0, le=100), BeforeValidator(_share)] | None = None  # a share lost, or a rate
    good: Name | None = None
    against: Name | None = None
    notice: Time | None = None
    like: Name | None = None
    route: Annotated[tuple[Name, ...], Field(min_length=1, max_length=MAX_OPERATIONS)] | None = None
    times: Annotated[tuple[Time, ...], Field(max_length=MAX_OPERATIONS)] | None = None
    due: Time | None = None

    @model_validator(mode="before")
    @classmethod
    def _in_usual_words(cls, content: Any) -> Any:
        if not isinstance(content, Mapping):
            return content
        keys = [_KEY_NAMED.get(key := str(given).strip().lower(), key) for given in content]
        for key in keys:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r:.60}; {nearest(key, [*cls.model_fields, *_KEY_NAMED])}")
            if keys.count(key) > 1:
                raise ValueError(f"its {key} is given twice")
        content = dict(zip(keys, content.values(), strict=True))
        if empty := [key for key, value in content.items() if value is None]:
            raise ValueError(f"its {empty[0]} is empty: fill it in, or leave the key out")
        if (event := " ".join(words_of(str(content.get("event"))))) not in _EVENT_NAMED:
            raise ValueError(f"unknown event {content.get('event')!r:.60}; {nearest(event, list(EVENTS))}")
        return content | {"event": _EVENT_NAMED[event]}

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        takes, given = EVENTS[self.event][1].split(), self.model_dump(exclude_none=True).keys()
        if unused := [key for key in given if key not in ("event", "start", *takes)]:
            raise ValueError(f"{self.event!r} takes no {unused[0]}, only start, {', '.join(takes)}")
        needs = {"target": "target" in takes, "severity": self.event in RATES, "due": self.event == "expedited"}
        if missing := [key for key, needed in needs.items() if needed and key not in given]:
            raise ValueError(f"{self.event!r} needs its {missing[0]}")
        if {"duration", "end"} <= given:
            raise ValueError("give a duration or an end, not both")
        if (self.severity or 0) > 1 and self.event not in ("tariff", "demand up"):
            raise ValueError(f"the severity of {self.event!r} is at most 100%")
        own_route = self.route is not None and len(self.route) == len(self.times or ())
        if self.event == "rush order" and not (given.isdisjoint({"route", "times"}) if self.like else own_route):
            raise ValueError("a rush order is either like a job, or has a route and as many times")
        return self

    def as_dict(self) -> dict[str, Any]:
        """As a file holds it."""
        content = self.model_dump(mode="json", exclude_none=True)
        return content | ({"severity": f"{self.severity:.12%}"} if self.severity and self.severity > 1 else {})

    def __str__(self) -> str:
        numbers = {"from": self.start, "for": self.duration, "to": self.end, "due": self.due}
        clauses: dict[str, Any] = {"by": self.severity and f"{100 * self.severity:.10g}%", "on": self.good}
        clauses |= {"against": self.against, "like": self.like, "through": self.route and ", ".join(self.route)}
        clauses |= {word: f"{number:.10g}" for word, number in numbers.items() if number is not None}
        clauses["with"] = self.notice and f"{self.notice:.10g} weeks' notice"
        return " ".join(
            filter(None, [self.target, self.event, *(f"{w} {text}" for w, text in clauses.items() if text)])
        )


def nearest(name: str, valid: list[str]) -> str:
    close = get_close_matches(name[:MAX_TEXT], valid)
    return f"the nearest are {', '.join(close)}" if close else f"choose from {', '.join(valid)}"


def _parsed(sentence: str, origin: str) -> dict[str, Any]:
    """The target comes before the event or right after it. Each clause starts with its own word."""
    text = " ".join(sentence.replace(",", " ").replace("\u2019", "'").split()).rstrip(".")
    if not (event := _EVENT.search(text)):
        close = [name for word in text.lower().split() for name in get_close_matches(word, _EVENT_NAMED, 1, 0.75)]
        hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(EVENTS)}"
        raise InputError(f"{origin} names no event: {hint}")
    target = re.sub(r"^(a|an|An|[Tt]he)$|( (is|are|goes|in|under))+$", "", text[: event.start()].strip())
    if target == "A" and _EVENT_NAMED.get(event[1].lower()) not in ON_MACHINES_AND_JOBS:  # which may have that name
        target = ""
    rest, *clauses = _CLAUSE.split(text[event.end() :])
    pairs = list(zip(map(str.lower, clauses[::2]), clauses[1::2], strict=True))
    if not (target or rest):  # "sanctions on Russia" has its target among the clauses
        target = next((pairs.pop(place)[1] for place, (word, _) in enumerate(pairs) if word == "on"), "")
        if target and _EVENT_NAMED[event[1].lower()] == "tariff" and not _ROUTE.search(target):
            raise InputError(
                f"{origin} is ambiguous: name the region that levies the tariff first, as in 'US tariff of 25% against"
                " China', or write 'on route' and a route's name"
            )
    elif not target:
        target, rest = re.sub(r"(?i)^ (at|in|of) ", "", rest), ""
    content = {"event": event[1]} | ({"target": target.strip()} if target else {})
    for word, value in ([("by", rest)] if rest.endswith("%") else []) + pairs:
        is_place = word == "from" and not re.match(_NUMBER, _number(value))
        if (key := "against" if is_place else _CLAUSE_KEY.get(word, word)) in content:
            raise InputError(f"{origin}: its {key} is given twice")
        content[key] = value
    if rest and not rest.endswith("%"):
        raise InputError(f"{origin}: {rest.strip()!r} is not a clause such as 'from 10', 'for 12', 'to 21' or 'by 50%'")
    in_one_week = "in" in dict(pairs) and content.keys().isdisjoint({"end", "duration"})
    return content | ({"duration": "1"} if in_one_week else {})


def disruption(entry: Any, origin: str = "") -> Disruption:
    """From a sentence or a mapping. `origin` starts the message of an error."""
    if isinstance(entry, str):
        if len(entry) > MAX_TEXT:
            raise InputError(f"{origin}this sentence is longer than the limit of {MAX_TEXT} characters")
        origin = f"{origin}{entry!r}"
        entry = _parsed(entry, origin)
    elif not isinstance(entry, Mapping | Disruption):
        raise InputError(f"{origin}a disruption is a sentence or a mapping, not {entry!r:.60}")
    try:
        return validate(Disruption, entry, origin.removesuffix(": ") or "a disruption")
    except InputError as error:
        raise InputError(str(error).replace("top level: ", "").replace("Value error, ", "")) from None
