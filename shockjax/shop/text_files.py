"""Shops as rows of numbers: the standard, Taillard and flexible layouts."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from shockjax.core.errors import InputError
from shockjax.core.files import read_text
from shockjax.shop.events import LATEST
from shockjax.shop.instance import MAX_JOBS
from shockjax.shop.model import MAX_MACHINES

MAX_BYTES = 8 << 20
MAX_LINES = 500_000
FLEXIBLE_SUFFIXES, STANDARD_SUFFIXES = (".fjs", ".fjsp"), (".jss", ".jsp")
NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
Job = list[dict[float, float]]  # each operation's times by machine, as the file numbers them


class Row(NamedTuple):
    """A line that is not empty."""

    line: int
    words: list[str]
    numbers: list[float]  # empty unless every word is one
    mixed: bool  # commas between digits, beside other separators


class Shop(NamedTuple):
    jobs: list[list[dict[int, float]]]
    machines: int


class LineError(Exception):
    def __init__(self, row: Row, cause: str) -> None:
        self.line, self.cause = row.line, cause


def _rows(lines: list[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        line = line.partition("#")[0].replace('"', "").replace("\x1a", "")
        if words := line.replace(",", " ").replace(";", " ").split():
            numbers = list(map(float, words)) if all(map(NUMBER.fullmatch, words)) else []
            mixed = bool(re.search(r"\d,\d", line) and re.search(r"\d[\s;]+[-\d]", line))
            yield Row(number, words, numbers, mixed)


def _label(row: Row) -> str:
    return " ".join(row.words).lower().rstrip(" :")


def _size(row: Row, most_numbers: int) -> tuple[int, int]:
    if not 2 <= len(row.numbers) - row.mixed <= most_numbers or any(n < 1 or n % 1 != 0 for n in row.numbers[:2]):
        raise LineError(row, f"expected the numbers of jobs and machines, and found {' '.join(row.words)!r:.60}")
    jobs, machines = map(int, row.numbers[:2])
    if jobs > MAX_JOBS or machines > MAX_MACHINES:
        raise LineError(row, f"the limits are {MAX_JOBS:,} jobs and {MAX_MACHINES:,} machines")
    return jobs, machines


def _block(rows: list[Row], start: int, count: int) -> Iterator[Row]:
    """A row of numbers for each job."""
    for job in range(count):
        if start + job >= len(rows):
            raise LineError(rows[-1], f"the file ends after {job} of {count} jobs")
        row = rows[start + job]
        if not row.numbers:
            word = next(word for word in row.words if not NUMBER.fullmatch(word))
            raise LineError(row, f"expected job {job + 1} of {count}, but {word!r:.40} is not a number")
        if row.mixed:
            raise LineError(row, "its commas may be separators or decimal marks: use one separator, and decimal points")
        yield row


def _operation(row: Row, pairs: list[float], machines: int) -> dict[float, float]:
    times = dict(zip(pairs[::2], pairs[1::2], strict=True))
    for machine, time in times.items():
        if machine % 1 != 0 or not 0 <= machine <= machines:
            raise LineError(row, f"there is no machine {machine:g} among {machines}")
        if not 0 <= time <= LATEST:
            raise LineError(row, f"a time must lie between 0 and {LATEST:g}, not {time:g}")
    if 2 * len(times) < len(pairs):
        raise LineError(row, "an operation names one machine twice")
    return times


def _is_closed(row: Row) -> bool:
    return row.numbers[-2:] == [-1, -1]


def _standard_job(row: Row, machines: int) -> Job:
    end = len(row.numbers)
    while row.numbers[max(end - 2, 0) : end] == [-1, -1]:
        end -= 2
    if end % 2 or not end:
        raise LineError(row, f"a job is pairs of a machine and a time, and this row has {end} numbers")
    return [_operation(row, row.numbers[place : place + 2], machines) for place in range(0, end, 2)]


def _flexible_job(row: Row, machines: int) -> Job:
    numbers = iter(row.numbers)

    def count(what: str) -> int:
        found = next(numbers, None)
        if found is None or not 1 <= found < len(row.numbers) or found % 1:
            raise LineError(row, f"expected a number of {what}, and found {'the end' if found is None else found}")
        return int(found)

    job = []
    for operation in range(1, count("operations") + 1):
        length = 2 * count(f"machines for operation {operation}")
        if len(pairs := list(islice(numbers, length))) < length:
            raise LineError(row, f"the row ends inside operation {operation}")
        job.append(_operation(row, pairs, machines))
    if next(numbers, None) is not None:
        raise LineError(row, f"the row goes on after its {len(job)} operations")
    return job


def _shop(rows: list[Row], jobs: list[Job], machines: int, first: int) -> Shop:
    """The layout counts machines from `first`. A file that uses every number of the other count is read that way."""
    if {machine for job in jobs for times in job for machine in times} == set(range(1 - first, machines + 1 - first)):
        first = 1 - first
    for row, job in zip(rows, jobs, strict=True):
        if any((stray := 0 if first else machines) in times for times in job):
            raise LineError(row, f"there is no machine {stray}: they run from {first} to {first + machines - 1}")
    return Shop([[{int(m) - first: time for m, time in times.items()} for times in job] for job in jobs], machines)


def _check_lengths(rows: list[Row], machines: int) -> None:
    """Nothing else shows that a standard row was cut short."""
    still_open = [row for row in rows if not _is_closed(row)]
    if len(still_open) == len(rows) > 1 and len({len(row.numbers) for row in rows}) == 1:
        return
    for row in still_open:
        if (count := len(row.numbers) // 2) != machines:
            raise LineError(
                row, f"this job has {count} operations, not {machines}: if that is so, end its row in -1 -1"
            )


def _fits(read: Callable[..., object], *arguments: object) -> bool:
    try:
        read(*arguments)
    except LineError:
        return False
    return True


def _job_by_job(rows: list[Row], start: int, flexible: bool) -> Iterator[Shop]:
    """Every instance from this row on. What follows one and does not begin another is a bound or a solution."""
    read = _flexible_job if flexible else _standard_job

    def begins_instance(place: int) -> bool:
        header, *first = rows[place : place + 2]
        if not (first and len(first[0].numbers) >= 4 and header.numbers and _fits(_size, header, 3)):
            return False
        return _fits(read, first[0], _size(header, 3)[1])

    while start < len(rows):
        count, machines = _size(rows[start], 3)
        jobs = [read(row, machines) for row in _block(rows, start + 1, count)]
        own, end = rows[start + 1 : start + 1 + count], start + 1 + count
        if not flexible:
            _check_lengths(own, machines)
        for row in rows[end : end + 1]:
            alike = flexible or _is_closed(row) or len(row.numbers) == len(own[-1].numbers)
            if alike and _fits(read, row, machines):
                raise LineError(row, f"here is one more job than the {count} of line {rows[start].line}")
        yield _shop(own, jobs, machines, first=int(flexible))
        start = next(filter(begins_instance, range(end, len(rows))), len(rows))


def _taillard(rows: list[Row], header: int, labelled: bool) -> Shop:
    """A table of times, then one of machines."""
    count, machines = _size(rows[header], 6)

    def table(start: int) -> list[Row]:
        found = list(_block(rows, start, count))
        if row := next((row for row in found if len(row.numbers) != machines), None):
            raise LineError(row, f"this row has {len(row.numbers)} numbers, not {machines}")
        return found

    times, middle = table(header + 1 + labelled), header + 1 + labelled + count
    if labelled and (middle >= len(rows) or _label(rows[middle]) != "machines"):
        raise LineError(rows[min(middle, len(rows) - 1)], f"expected 'Machines' after the times of {count} jobs")
    routes, jobs = table(middle + labelled), []
    for route, row in zip(routes, times, strict=True):
        for time in row.numbers:
            _operation(row, [0, time], machines)
        jobs.append([_operation(route, list(pair), machines) for pair in zip(route.numbers, row.numbers, strict=True)])
        if len(set(route.numbers)) < machines:
            raise LineError(route, "this job visits a machine twice, which Taillard's never do")
    return _shop(routes, jobs, machines, first=1)


def _labelled(rows: list[Row], labels: list[int]) -> Iterator[Shop]:
    for label, following in zip(labels, [*labels[1:], None], strict=True):
        shop = _taillard(rows, max(label - 1, 0), labelled=True)
        rest = rows[label + 2 + 2 * len(shop.jobs) : following and following - 1]
        if rest and sorted(rest[0].numbers) == list(range(1, shop.machines + 1)):
            raise LineError(rest[0], f"here is one more job than the {len(shop.jobs)} of line {rows[label - 1].line}")
        if row := next((row for row in rest if _label(row) == "machines"), None):
            raise LineError(row, "these machines have no 'Times' before them")
        if following is None and any(_label(row).startswith("nb of jobs") for row in rest):
            raise LineError(rest[-1], "the file ends before the times of its last instance")
        yield shop


def _shops(rows: list[Row], start: int, suffix: str) -> list[Shop]:
    if labels := [place for place, row in enumerate(rows) if not row.numbers and _label(row) == "times"]:
        return list(_labelled(rows, labels))
    if suffix in FLEXIBLE_SUFFIXES:
        return list(_job_by_job(rows, start, flexible=True))
    readers = [lambda: list(_job_by_job(rows, start, flexible=False))]
    if suffix not in STANDARD_SUFFIXES:
        readers.append(lambda: list(_job_by_job(rows, start, flexible=True)))
    found, faults = [], []
    if len(rows) - start == 1 + 2 * rows[start].numbers[0] and _fits(_taillard, rows, start, False):
        return [_taillard(rows, start, labelled=False)]
    for read in readers:
        try:
            found.append(read())
        except LineError as fault:
            faults.append(fault)
    if len(found) > 1 and len(rows[start].numbers) == 2:
        raise LineError(rows[start], "this reads as both a standard and a flexible shop: name the file .jss or .fjs")
    if not found:  # the layout that got furthest; a third number in the header speaks for the flexible one
        raise max(faults[:: 1 if len(rows[start].numbers) == 2 else -1], key=lambda fault: fault.line)
    return found[-1]


def read_shops(path: Path) -> list[Shop]:
    """Every instance in the file."""
    lines = read_text(path, MAX_BYTES).split("\n")
    if len(lines) > MAX_LINES:
        raise InputError(f"{path} has more than the limit of {MAX_LINES:,} lines")
    rows = list(_rows(lines))
    if (start := next((place for place, row in enumerate(rows) if row.numbers), None)) is None:
        raise InputError(f"{path} is not a shop: no line holds the numbers of jobs and machines")
    try:
        return _shops(rows, start, path.suffix.lower())
    except LineError as fault:
        raise InputError(f"{path}, line {fault.line}: {fault.cause}") from None
