"""What passes between the scorer and the agent's process.

A request is a line of JSON and then the 8-byte words of the observation that changed, since most of it is padding.
A reply is one line of JSON, which the scorer does not trust.
"""

import json
from typing import IO, Any

import numpy as np

from .seat import ACTION_KEYS

Arrays = dict[str, np.ndarray]
_NUMBERS = {"b": np.bool_, "i": np.int64, "u": np.uint64, "f": np.float64}


def line(message: dict[str, Any]) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


class Observations:
    """One end's copy of the last observation: every array, each starting on a word, in one buffer."""

    def __init__(self) -> None:
        self._lay_out([])

    def _lay_out(self, layout: list[Any]) -> None:
        sizes = [np.dtype(dtype).itemsize * int(np.prod(shape)) for _, dtype, shape in layout]
        starts = np.cumsum([0, *(-(-size // 8) for size in sizes)])
        self.layout, self.words, self.sent = layout, np.zeros(starts[-1], "<u8"), np.zeros(starts[-1], "<u8")
        self.arrays: Arrays = {
            key: np.ndarray(shape, dtype, self.words, 8 * start)
            for (key, dtype, shape), start in zip(layout, starts, strict=False)
        }

    def request(self, week: int, observation: Arrays) -> bytes:
        header: dict[str, Any] = {"week": week}
        layout = [(key, array.dtype, array.shape) for key, array in observation.items()]
        if layout != self.layout:
            self._lay_out(layout)
            header["layout"] = [(key, dtype.str, shape) for key, dtype, shape in layout]
        for key, array in observation.items():
            self.arrays[key][...] = array
        changed = np.flatnonzero(self.words != self.sent)
        self.sent[changed] = values = self.words[changed]
        return line(header | {"words": len(changed)}) + changed.astype("<u4").tobytes() + values.tobytes()

    def read(self, header: dict[str, Any], stream: IO[bytes]) -> Arrays:
        """The observation whose request began with this header, in arrays that the agent may keep and change."""
        if "layout" in header:
            self._lay_out(header["layout"])
        changed = np.frombuffer(stream.read(4 * header["words"]), "<u4")
        self.words[changed] = np.frombuffer(stream.read(8 * header["words"]), "<u8")
        return {key: array.copy() for key, array in self.arrays.items()}


def pack_action(action: Arrays) -> dict[str, Any]:
    """Keeps what decides whether an action is well formed: the kind of each array, and the numbers exactly."""
    kinds = {key: array.dtype.kind for key, array in action.items()}
    return {
        key: [kind, action[key].astype(_NUMBERS[kind]).tolist() if kind in _NUMBERS else []]
        for key, kind in kinds.items()
    }


def unpack_action(packed: Any) -> Arrays:
    parts = {key: packed[key] for key in ACTION_KEYS if key in packed}
    return {key: np.array(values, _NUMBERS.get(kind, object)) for key, (kind, values) in parts.items()}
