"""What a run writes as it trains: a checkpoint to resume from, and its metrics as CSV, a chart and for TensorBoard."""

import csv
import io
import struct
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from pydantic import NonNegativeInt

from shockjax.core.errors import InputError
from shockjax.core.files import Archive, PathLike, Section, write_archive, write_bytes
from shockjax.core.types import Tree

VERSION = 1
CHECKPOINT_FILE = "checkpoint.npz"
PROGRESS = ("seed", "steps", "seconds", "cpu_seconds", "training_return")  # a row's other figures are from validation

Row = dict[str, Any]


class Header(Section):
    settings: dict[str, Any]
    updates: NonNegativeInt
    curve: list[dict[str, int | float | None]]


def _named(tree: Tree) -> dict[str, Any]:
    return {jax.tree_util.keystr(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def _event(**fields: Any) -> bytes:
    """One record of TensorBoard's. Its own writers use a thread, which a full disk ends with a traceback."""
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.record_writer import masked_crc32c

    event = Event(wall_time=time.time(), **fields).SerializeToString()
    return b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in (struct.pack("<Q", len(event)), event))


def _scalars(row: Row) -> bytes:
    figures = {name: value for name, value in row.items() if name not in ("seed", "steps") and value is not None}
    return _event(step=row["steps"], summary={"value": [{"tag": n, "simple_value": x} for n, x in figures.items()]})


class Journal:
    """The checkpoint holds the whole curve, and the other files follow from it. So no kill can lose a row."""

    def __init__(self, folder: PathLike, settings: dict[str, Any], seeds: Sequence[int]) -> None:
        self.folder, self.settings, self.seeds = Path(folder).absolute(), settings, seeds
        self.policy_folders = [Path(folder, f"seed-{seed}" if len(seeds) > 1 else "") for seed in seeds]
        self.curve: list[Row] = []  # as far as it is written
        self._events = f"events.out.tfevents.{time.time():.6f}.shockjax"
        path = Path(folder, CHECKPOINT_FILE)
        self._earlier, self.updates = Archive(path) if path.exists() else None, 0  # that the checkpoint had done
        if self._earlier:
            self._header = self._earlier.header("checkpoint", VERSION, Header)
            before, self.updates = self._header.settings, self._header.updates
            if changed := [name for name in settings | before if settings.get(name) != before.get(name)]:
                listed = "; ".join(f"{name} was {before.get(name)}, not {settings.get(name)}" for name in changed[:3])
                raise InputError(f"{path} belongs to a run with other settings: {listed}")
            rows = self._header.curve
            if not rows or any(
                row.keys() != rows[0].keys() | PROGRESS or None in map(row.get, PROGRESS[:4]) for row in rows
            ):
                raise InputError(f"{path}: its learning curve is incomplete")

    def restore(self, learners: Tree) -> tuple[int, Tree, list[Row]]:
        """The updates done, the learners and the curve, from the checkpoint. Without one, these learners start."""
        if not self._earlier:
            return 0, learners, []
        leaves = [
            self._earlier.array(name, like.shape, like.dtype.kind).astype(like.dtype)
            for name, like in _named(learners).items()
        ]
        return self.updates, jax.tree.unflatten(jax.tree.structure(learners), leaves), list(self._header.curve)

    def record(self, updates: int, learners: Tree, curve: list[Row]) -> None:
        curve = [{name: x if x is not None and np.isfinite(x) else None for name, x in row.items()} for row in curve]
        header = Header(settings=self.settings, updates=updates, curve=curve)
        write_archive(self.folder / CHECKPOINT_FILE, "checkpoint", VERSION, header, _named(learners))
        table = csv.DictWriter(text := io.StringIO(), list(curve[0]), lineterminator="\n")
        table.writeheader()
        table.writerows(curve)
        write_bytes(self.folder / "curve.csv", text.getvalue().encode())
        self._log(curve[len(self.curve) :])
        self.curve = curve

    def _log(self, rows: list[Row]) -> None:
        """Add to each seed's event file. A resumed run starts these anew, so that no point shows twice."""
        try:
            for seed in self.seeds:
                folder = self.folder / "tensorboard" / f"seed-{seed}"
                if not self.curve:
                    for earlier in folder.glob("events.out.tfevents.*"):
                        earlier.unlink()
                    write_bytes(folder / self._events, _event(file_version="brain.Event:2"))
                with open(folder / self._events, "ab") as file:
                    file.write(b"".join(_scalars(row) for row in rows if row["seed"] == seed))
        except OSError as error:
            raise InputError(f"cannot write in {self.folder / 'tensorboard'}: {error.strerror}") from error

    def close(self) -> None:
        """Chart the curve so far."""
        if self.curve:
            self._draw()
        self.curve = []

    def _draw(self) -> None:
        from matplotlib.figure import Figure

        figure, image = Figure(figsize=(7, 4), layout="constrained"), io.BytesIO()
        axes = figure.subplots()
        for colour, name in enumerate(name for name in self.curve[0] if name not in PROGRESS):
            for seed in self.seeds:
                points = np.array([(row["steps"], row[name]) for row in self.curve if row["seed"] == seed], float)
                axes.plot(*points.T, color=f"C{colour}", label=name if seed == self.seeds[0] else None)
        axes.set(xlabel="steps of training", ylabel="mean of the validation episodes")
        axes.set_title(f"{self.settings['method']} on {self.settings['env']}", parse_math=False)
        axes.legend()
        figure.savefig(image, format="png", dpi=120)
        write_bytes(self.folder / "curve.png", image.getvalue())
