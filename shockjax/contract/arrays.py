"""The contract's observation as arrays. Each has a twin, `<key>.observed`, that says which entries count."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from shockjax.contract.feeds import NULL
from shockjax.contract.holdings import FIELDS, Rows
from shockjax.contract.view import LAST_WEEK, News, Viewer
from shockjax.core.errors import BufferFullError
from shockjax.core.types import Array, Float

LISTS = FIELDS | {
    "messages": (
        *("msg_id", "channel", "kind", "region", "target_kind", "target", "k"),
        *("announced_week", "stated_effective_week"),
    ),
    "pending_prohibitions": ("edge", "k", "effective_week"),
    "closure_end": ("chokepoint", "end_week"),
}
WHOLE = dict.fromkeys(("week", "graph_now.tau", "graph_now.war_risk"), np.int64)
WHOLE |= dict.fromkeys(("graph_now.prohibited", "slot_mask"), np.int8)  # type: ignore[arg-type]
MASKS = {"action_mask": "slot_mask", "override_mask": "override_banned"}


def _twins(keys: Sequence[str]) -> list[str]:
    return [f"{key}.observed" for key in keys]


class PaddedList:
    """One list as an array for each field."""

    def __init__(self, name: str, length: int) -> None:
        self.name, self.length = name, length
        whole = [f"{name}.{field}" for field in LISTS[name] if field != "qty"]
        self.fields, self.split = len(whole), itemgetter(*range(len(whole)))
        self.keys = [*whole, *_twins(whole), *([f"{name}.qty", f"{name}.qty.observed"] if name in FIELDS else [])]

    def write(self, members: Sequence[Rows | None], batch: tuple[int, ...]) -> tuple[Array, ...]:
        """The arrays, in the order of `keys`."""
        shape = (self.fields, *batch, self.length)
        whole, known = np.zeros(shape, np.int64), np.zeros(shape, np.int8)
        qty: Array = np.zeros(shape[1:]) if self.name in FIELDS else None
        for member, rows in enumerate(members):
            if rows is None or not (count := rows.whole.shape[1]):
                continue
            if count > self.length:
                raise BufferFullError(
                    f"there are {count} {self.name}, and room for {self.length}: raise it with maxima"
                )
            at: Any = (..., member, slice(count)) if batch else (..., slice(count))
            known[at] = given = rows.whole != NULL
            whole[at] = rows.whole * given
            if qty is not None:
                qty[at] = rows.qty
        return self.split(whole) + self.split(known) + (() if qty is None else (qty, known[0].copy()))


class ArrayWriter:
    """Every call writes new arrays, so an agent may keep or change them.

    There are some 130 of them, and making them costs as much as the week itself. So they are cut from a few blocks.
    """

    def __init__(self, viewer: Viewer) -> None:
        self.viewer, layout, packing = viewer, viewer.layout, viewer.figures
        lists = {name: [f"{name}.{field}" for field in fields] for name, fields in LISTS.items()}
        lists |= {"queue_lots": ["queue_lots.qty"]} if layout.grouped else {}
        keys = [
            *("week", "stock.qty", "backlog.qty", *lists["pipeline"], *lists["queue_lots"], *lists["wip"]),
            *(key for key in packing.places if key.startswith("graph_now.")),
            *("slot_mask", *LAST_WEEK, "demand_forecast.qty", "warning.score"),
            *(*lists["messages"], *lists["pending_prohibitions"], *lists["closure_end"], *MASKS),
        ]
        self._in_order: dict[str, Array] = {name: None for key in keys for name in (key, *_twins([key]))}
        fixed = {key: at for key, at in packing.places.items() if key in keys}
        self._cut = itemgetter(*fixed.values()), itemgetter(*((..., at) for at in fixed.values()))
        self._lists = [PaddedList(name, length) for name, length in layout.maxima.items()]
        self._written = [*fixed, *_twins(list(fixed)), *(key for padded in self._lists for key in padded.keys)]
        tables = {key: shape for key, shape in packing.shapes.items() if len(shape) > 1}
        self._tables = [*tables.items(), *zip(_twins(list(tables)), tables.values(), strict=True)]

    def write(self, reports: Float[Array, "*batch report"], news: Sequence[News], week: int) -> dict[str, Array]:
        """The observation of one episode, or of a batch that is in the same week."""
        viewer, batch = self.viewer, reports.shape[:-1]
        members = list(zip(reports, news, strict=True)) if batch else [(reports, news[0])]
        rows = [viewer.numbers(report, own, week) for report, own in members]
        figures = np.array(rows) if batch else rows[0]
        hidden, cut = np.isnan(figures), self._cut[len(batch)]
        figures[hidden] = 0
        arrays = cut(figures) + cut((~hidden).view(np.int8))
        for padded in self._lists:
            arrays += padded.write([viewer.rows(padded.name, report, own, week) for report, own in members], batch)

        obs = self._in_order.copy()
        obs.update(zip(self._written, arrays, strict=True))
        for key, dtype in WHOLE.items():
            obs[key] = obs[key].astype(dtype)
        for key, shape in self._tables:
            obs[key] = obs[key].reshape(batch + shape)
        for key, banned in MASKS.items():
            obs[key] = (figures[..., viewer.figures.places[banned]] == 0).view(np.int8)
            obs[f"{key}.observed"] = obs["slot_mask.observed"][..., :1].copy()
        if viewer.layout.grouped:
            lots = viewer.holdings.lot_table(viewer.stepper.report.view(reports, "book"))
            obs["queue_lots.qty"], obs["queue_lots.qty.observed"] = lots, (lots > 0).view(np.int8)
        return obs
