"""The contract's observation as arrays. Each has a twin, `<key>.observed`, that says which entries count."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shockjax.contract.feeds import NULL
from shockjax.contract.holdings import FIELDS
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


class ArrayWriter:
    """Every call writes new arrays, so an agent may keep or change them."""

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
        self._in_order: dict[str, Array] = dict.fromkeys(
            name for pair in zip(keys, _twins(keys), strict=True) for name in pair
        )
        self._fixed = [(key, f"{key}.observed", (..., at)) for key, at in packing.places.items() if key in keys]
        self._tables = [(key, shape) for key, shape in packing.shapes.items() if len(shape) > 1]
        whole = {name: [key for key in lists[name] if not key.endswith(".qty")] for name in layout.maxima}
        self._lists = [(name, length, whole[name], _twins(whole[name])) for name, length in layout.maxima.items()]
        self._lists = [entry for entry in self._lists if entry[2]]

    def write(self, reports: Float[Array, "*batch report"], news: Sequence[News], week: int) -> dict[str, Array]:
        """The observation of one episode, or of a batch that is in the same week."""
        viewer, obs, batch = self.viewer, self._in_order.copy(), reports.shape[:-1]
        places: Any = range(batch[0]) if batch else [...]
        members = list(zip(places, np.atleast_2d(reports), news, strict=True))
        rows = [viewer.numbers(report, own, week) for _, report, own in members]
        figures = np.array(rows) if batch else rows[0]
        hidden = np.isnan(figures)
        figures[hidden], seen = 0, (~hidden).view(np.int8)
        for key, twin, at in self._fixed:
            obs[key], obs[twin] = figures[at], seen[at]
        for key, dtype in WHOLE.items():
            obs[key] = obs[key].astype(dtype)
        for key, shape in self._tables:
            for name in (key, f"{key}.observed"):
                obs[name] = obs[name].reshape(batch + shape)
        lit = obs["slot_mask.observed"][..., :1]
        for key, banned in MASKS.items():
            obs[key] = (figures[..., viewer.figures.places[banned]] == 0).view(np.int8)
            obs[f"{key}.observed"] = lit.copy()

        if viewer.layout.grouped:
            lots = viewer.holdings.lot_table(viewer.stepper.report.view(reports, "book"), week)
            obs["queue_lots.qty"], obs["queue_lots.qty.observed"] = lots, (lots > 0).view(np.int8)
        for name, length, keys, twins in self._lists:
            whole, known = (
                np.zeros((len(keys), *batch, length), np.int64),
                np.zeros((len(keys), *batch, length), np.int8),
            )
            obs.update(zip(keys, whole, strict=True))
            obs.update(zip(twins, known, strict=True))
            if name in FIELDS:
                qty = obs[f"{name}.qty"] = np.zeros((*batch, length))
            for member, report, own in members:
                if (found := viewer.rows(name, report, own, week)) is None or not (count := found.whole.shape[1]):
                    continue
                if count > length:
                    raise BufferFullError(
                        f"week {week} has {count} {name}, and room for {length}: raise it with maxima"
                    )
                given = known[:, member, :count] = found.whole != NULL
                whole[:, member, :count] = found.whole * given
                if found.qty is not None:
                    qty[member, :count] = found.qty
            if name in FIELDS:
                obs[f"{name}.qty.observed"] = known[0].copy()
        return obs
