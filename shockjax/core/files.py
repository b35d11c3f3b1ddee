"""Files: atomic writes, versioned archives, checked JSON and the cache. Nothing here loads a pickle."""

import hashlib
import io
import json
import math
import os
import uuid
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import platformdirs
import pydantic

from shockjax.core.errors import InputError
from shockjax.core.types import Array

MAX_JSON_BYTES = 32 << 20
MAX_JSON_VALUES = 1_000_000
MAX_JSON_DEPTH = 32
MAX_FAULTS = 50_000  # that are worth a look
MAX_ARCHIVE_BYTES = 1 << 30  # unpacked
MAX_ARCHIVE_ARRAYS = 10_000
MAX_FREE_ENTRIES = 4_000_000  # of an array whose length only the file decides
CACHE_VERSION = 2  # raise it with any change to what a cached computation returns

PathLike = str | os.PathLike[str]
Model = TypeVar("Model", bound=pydantic.BaseModel)


class Section(pydantic.BaseModel):
    """Part of a file that users write: unknown keys, NaN and infinity are refused."""

    model_config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True, defer_build=True)


def data_folder() -> Path:
    """`envs/`: inside the installed package, or beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "envs" if (package / "envs").is_dir() else package.parent / "envs"


def write_bytes(path: PathLike, content: bytes) -> None:
    """Replace the file in one step, so that a reader or a crash never leaves half of it."""
    target = Path(os.path.realpath(path))  # a link stays a link
    if os.path.exists(path) and not os.path.isfile(path):
        raise InputError(f"cannot write {path}: it is a folder, a device or a pipe")
    draft = target.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_json(path: PathLike, content: Any) -> None:
    write_bytes(path, (json.dumps(content, indent=1, allow_nan=False) + "\n").encode())


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content = dict(pairs)
    if len(content) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} appears twice")
    return content


def read_start(path: PathLike, count: int = 4096) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(count)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def read_bytes(path: PathLike, limit: int = MAX_JSON_BYTES) -> bytes:
    if len(content := read_start(path, limit + 1)) > limit:
        raise InputError(f"{path} is larger than the limit of {limit / 2**20:g} MB")
    return content


def read_text(path: PathLike, limit: int = MAX_JSON_BYTES) -> str:
    """UTF-8 text, with any line ends and with or without a byte-order mark."""
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path, limit)), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text; save the file as UTF-8") from error


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_JSON_DEPTH + 1):
        if not (level := [each for each in level if isinstance(each, dict | list)]):
            return False
        level = [inner for each in level for inner in (each.values() if isinstance(each, dict) else each)]
    return True


def parse_json(content: str | bytes, origin: object) -> Any:
    marks: Any = b",[{" if isinstance(content, bytes) else ",[{"  # one stands before each value
    if sum(map(content.count, marks)) > MAX_JSON_VALUES:
        raise InputError(f"{origin} has more than the limit of {MAX_JSON_VALUES:,} values")
    try:
        if not _is_too_deep(value := json.loads(content, object_pairs_hook=_unique_keys)):
            return value
    except RecursionError:
        pass
    except ValueError as error:
        raise InputError(f"{origin} is not valid JSON: {error}") from error
    raise InputError(f"{origin} is nested too deeply: the limit is {MAX_JSON_DEPTH} levels")


def read_json(path: PathLike) -> Any:
    return parse_json(read_bytes(path), path)


def _other_format(origin: object, found: Any, newest: object) -> InputError:
    return InputError(f"{origin} has format {found!r:.40}, and this release reads up to {newest}: upgrade shockjax")


def validate(model: type[Model], content: Any, origin: object) -> Model:
    """Check content against a model; the error says where the first few faults are."""
    try:
        return model.model_validate(content)
    except pydantic.ValidationError as error:
        if error.error_count() > MAX_FAULTS:
            raise InputError(f"{origin} has {error.error_count():,} faults: is it another kind of file?") from None
        faults = error.errors(include_url=False)
    for fault in faults:  # a newer file's other faults only follow from that
        if fault["loc"] in (("version",), ("schema_version",)) and fault["type"] == "literal_error":
            newest = fault["ctx"]["expected"].split()[-1]
            if (found := str(fault["input"])).isdecimal() and float(found) > float(newest.strip("'")):
                raise _other_format(origin, fault["input"], newest)
    listed = (f"{'/'.join(map(str, fault['loc'])) or 'top level':.200}: {fault['msg']}" for fault in faults[:5])
    raise InputError(f"{origin}: {'; '.join(listed)}")


def digest(*parts: Any) -> str:
    """SHA-256 of arrays and of JSON values in canonical form."""
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hashed.update(f"{part.dtype}{part.shape}".encode() + part.tobytes())
        else:
            hashed.update(json.dumps(part, sort_keys=True, separators=(",", ":")).encode())
    return hashed.hexdigest()


@lru_cache(maxsize=1024)
def _layout(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype]:
    """An array's shape, order and dtype. NumPy takes longer to parse these than to read a small array."""
    return np.lib.format.read_array_header_1_0(io.BytesIO(header))


class _Members(Mapping[str, Array]):
    """The arrays of an `.npz` file, unpacked when they are asked for."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self.unpacked: dict[str, Array] = {}
        with self._reading(), open(path, "rb") as file:
            if (size := os.fstat(file.fileno()).st_size) > MAX_ARCHIVE_BYTES:
                raise ValueError(f"it is larger than the limit of {MAX_ARCHIVE_BYTES >> 20} MB")
            content = file.read(size or MAX_JSON_BYTES)  # a pipe has no size
            if content.count(b"PK\x01\x02") > MAX_ARCHIVE_ARRAYS:  # each entry of the directory starts so
                raise ValueError(f"it has more than the limit of {MAX_ARCHIVE_ARRAYS:,} arrays")
            self.zipped = zipfile.ZipFile(io.BytesIO(content))
            self.members = {member.filename.removesuffix(".npy"): member for member in self.zipped.infolist()}
            if sum(member.file_size for member in self.members.values()) > MAX_ARCHIVE_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {MAX_ARCHIVE_BYTES >> 20} MB")
            # zipfile unpacks the other methods without a bound, whatever size an entry declares.
            if {member.compress_type for member in self.members.values()} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
                raise ValueError("it is compressed by another method than deflate")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror or error}") from error
        except Exception as error:  # damage makes zipfile, zlib and NumPy's parser raise errors of many kinds
            raise InputError(f"{self.path} is not a readable .npz file: {str(error) or repr(error):.200}") from error

    def __getitem__(self, name: str) -> Array:
        if name not in self.unpacked:
            self.unpacked[name] = self._unpack(self.members[name])
        return self.unpacked[name]

    def _unpack(self, member: zipfile.ZipInfo) -> Array:
        with self._reading(), self.zipped.open(member) as file:
            content = file.read(member.file_size)
            if not content.startswith(np.lib.format.magic(1, 0)):
                return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
            start = 10 + int.from_bytes(content[8:10], "little")
            shape, by_column, dtype = _layout(content[8:start])
            return np.frombuffer(content, dtype, offset=start).reshape(shape, order="F" if by_column else "C").copy()

    def __contains__(self, name: object) -> bool:
        return name in self.members

    def __iter__(self) -> Iterator[str]:
        return iter(self.members)

    def __len__(self) -> int:
        return len(self.members)


class Archive:
    """The arrays of an `.npz` file, each checked as it is taken."""

    def __init__(self, path: PathLike, arrays: Mapping[str, Array] | None = None) -> None:
        self.path, self.arrays = path, _Members(path) if arrays is None else arrays

    def array(self, name: str, shape: tuple[int | None, ...], kinds: str = "f") -> Array:
        """The named array, if it has this shape (None is any length) and one of these NumPy dtype kinds."""
        if name not in self.arrays:
            raise InputError(f"{self.path} has no array {name!r}")
        most = max(MAX_FREE_ENTRIES, math.prod(length or 0 for length in shape))
        too_large = InputError(f"{self.path}: {name!r} is larger than the limit of {most:,} entries")
        if isinstance(self.arrays, _Members) and self.arrays.members[name].file_size > 8 * most + 4096:
            raise too_large
        if (found := self.arrays[name]).size > most:
            raise too_large
        fits = found.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, found.shape, strict=True))
        if not fits or found.dtype.kind not in kinds:
            raise InputError(
                f"{self.path}: {name!r} is {found.dtype}{found.shape}, but should have shape {shape} and"
                f" dtype kind {kinds!r}"
            )
        return found

    def document(self, name: str) -> Any:
        """An array that holds JSON text."""
        return parse_json(self.array(name, (), "SU").item(), f"{self.path}: {name!r}")

    def holds(self, kind: str) -> bool:
        """Whether this is a file of one of our own formats."""
        header = self.document("header") if "header" in self.arrays else None
        return isinstance(header, dict) and header.get("format") == f"shockjax {kind}"

    def header(self, kind: str, version: int, model: type[Model]) -> Model:
        """The header of one of our own formats, which this release reads up to the given version."""
        if not self.holds(kind):
            raise InputError(f"{self.path} is not a shockjax {kind} file")
        header = self.document("header")
        del header["format"]
        if (found := header.pop("version", None)) not in range(1, version + 1):
            raise _other_format(self.path, found, version)
        return validate(model, header, self.path)


def write_archive(path: PathLike, kind: str, version: int, header: Section, arrays: Mapping[str, Array]) -> None:
    text = json.dumps({"format": f"shockjax {kind}", "version": version} | header.model_dump())
    members: dict[str, Any] = {name: np.asarray(array) for name, array in arrays.items()}
    buffer = io.BytesIO()
    np.savez_compressed(buffer, header=np.array(text.encode()), **members)
    write_bytes(path, buffer.getvalue())


def cache_folder() -> Path:
    return Path(os.environ.get("SHOCKJAX_CACHE") or platformdirs.user_cache_dir("shockjax"))


def cached(kind: str, key: str, compute: Callable[[], Any]) -> Any:
    """A JSON value from the disk cache, computed if it is absent or damaged. A read-only cache only costs time.

    An entry carries a checksum of its key and value, since a number with a digit changed is still a number.
    """
    path = cache_folder() / f"{kind}-{CACHE_VERSION}" / f"{key}.json"
    with suppress(InputError):
        match read_json(path):
            case {"value": value, "checksum": checksum} if checksum == digest(kind, key, value):
                return value
    value = compute()
    with suppress(InputError):
        write_json(path, {"value": value, "checksum": digest(kind, key, value)})
    return value
