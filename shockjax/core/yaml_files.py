"""YAML as plain data: no tags, no repeated keys, and limits that hold before anything is built."""

from dataclasses import dataclass, field
from typing import Any

from shockjax.core.errors import InputError
from shockjax.core.files import PathLike, read_text

YAML_SUFFIXES = (".yaml", ".yml")
MAX_BYTES = 1 << 18
MAX_DEPTH = 20
MAX_VALUES = 10_000  # with aliases written out


@dataclass
class _Open:
    """A list or mapping that has not ended."""

    anchor: str | None
    values_before: int
    is_mapping: bool
    entries: int = 0
    keys: set[str] = field(default_factory=set)


def _check(text: str, path: PathLike) -> None:
    import yaml

    around: list[_Open] = []
    values, sizes = 0, dict[str | None, int]()
    for event in yaml.parse(text, yaml.SafeLoader):
        place = f"{path}, line {event.start_mark.line + 1}"
        if isinstance(event, yaml.CollectionEndEvent):
            ended = around.pop()
            sizes[ended.anchor] = values - ended.values_before
        if not isinstance(event, yaml.NodeEvent):
            continue
        if tag := getattr(event, "tag", None):
            raise InputError(f"{place}: the file holds plain data, and no tags such as {tag!r:.80}")
        if around:
            inner = around[-1]
            inner.entries += 1
            if inner.is_mapping and inner.entries % 2 and isinstance(event, yaml.ScalarEvent):
                if event.value in inner.keys:
                    raise InputError(f"{place}: the key {event.value!r:.60} appears twice")
                inner.keys.add(event.value)
        is_alias = isinstance(event, yaml.AliasEvent)
        if is_alias and any(outer.anchor == event.anchor for outer in around):
            raise InputError(f"{place}: this alias lies inside what it stands for")
        if isinstance(event, yaml.CollectionStartEvent):
            around.append(_Open(event.anchor, values, isinstance(event, yaml.MappingStartEvent)))
        values += sizes.get(event.anchor, 1) if is_alias else 1
        if len(around) > MAX_DEPTH:
            raise InputError(f"{place}: this is nested deeper than the limit of {MAX_DEPTH}")
        if values > MAX_VALUES:
            raise InputError(f"{place}: with its aliases, the file passes the limit of {MAX_VALUES:,} values")


def read_yaml(path: PathLike) -> Any:
    import yaml

    text = read_text(path, MAX_BYTES)
    try:
        _check(text, path)
        return yaml.safe_load(text)
    except InputError:
        raise
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: this is not valid YAML: {error.problem}") from error
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
