"""The server's check of a zip. Nothing in the zip is run."""

import copy
import hashlib
import io
import re
import stat
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from shockjax.core.files import PathLike
from shockjax.submission.limits import LIMITS, MAX_NAME, SubmissionLimits
from shockjax.submission.refusals import SubmissionError
from shockjax.submission.source import AGENT_FILE, agent_warnings, check_source

RESERVED_NAME = "predictions.json"  # the server's own result file
MAX_PART = 255  # characters in the name of one file or folder
FREE_OF_RATIO = 1 << 20  # a file up to this size may compress as well as it likes
DIRECTORY_BYTES_PER_FILE = 8 << 10  # room for the longest name in a zip's directory
CHUNK = 16 << 10  # small, because zipfile unpacks all the LZMA that it reads


@dataclass(frozen=True)
class Submission:
    """A zip that passed. `files` pairs each path with its size, and `root` is where it was unpacked, if anywhere."""

    sha256: str
    files: tuple[tuple[str, int], ...]
    total_bytes: int
    zip_bytes: int = 0
    root: Path | None = None
    warnings: tuple[str, ...] = ()


class _ModestReader(io.BufferedReader):
    """zipfile reads a zip's directory in one piece: stop it before it builds millions of entries."""

    max_files: int

    def read(self, size: int | None = -1) -> bytes:
        if (size or 0) > max(self.max_files, LIMITS.submission.max_files) * DIRECTORY_BYTES_PER_FILE:
            raise SubmissionError("too_many_files", f"the zip's directory is too long for {self.max_files} entries")
        return super().read(size)


@contextmanager
def _as_refusal(what: str) -> Iterator[None]:
    try:
        yield
    except SubmissionError:
        raise
    except Exception as error:  # zipfile and its three decompressors share no base class
        cause = getattr(error, "strerror", None) or str(error) or "it ends too early"
        raise SubmissionError("not_zip", f"cannot read {what}: {cause}") from None


@contextmanager
def open_zip(path: PathLike, limits: SubmissionLimits) -> Iterator[zipfile.ZipFile]:
    with _as_refusal(f"{path} as a zip"):
        if Path(path).exists() and not Path(path).is_file():
            raise SubmissionError("not_zip", f"{path} is not a file")
        if (size := Path(path).stat().st_size) > limits.max_zip_bytes:
            raise SubmissionError("zip_too_large", f"the zip has {size:,} bytes; the limit is {limits.max_zip_bytes:,}")
        file = _ModestReader(io.FileIO(path))
    with file:
        file.max_files = limits.max_files
        with _as_refusal(f"{path} as a zip"):
            zipped = zipfile.ZipFile(file)
        yield zipped


def _path_fault(name: str) -> str | None:
    parts = name.rstrip("/").split("/")
    faults = {
        "has a backslash, as some Windows tools write between folders": "\\" in name,
        "has a control character": re.search(r"[\x00-\x1f\x7f-\x9f]", name),
        "is absolute": name[:1] == "/" or name[1:2] == ":",
        "has a part that is empty, '.' or '..'": {"", ".", ".."}.intersection(parts),
        f"is over {MAX_NAME} characters long": len(name) > MAX_NAME,
        f"has a part over {MAX_PART} characters long": max(map(len, parts)) > MAX_PART,
    }
    return next((fault for fault, found in faults.items() if found), None)


def _is_file(entry: zipfile.ZipInfo) -> bool:
    """False for a folder. Any other kind of entry is refused."""
    name, kind = entry.filename, stat.S_IFMT(entry.external_attr >> 16)
    if fault := _path_fault(name):
        raise SubmissionError("unsafe_path", f"the path {name[:200]!r} {fault}")
    if kind == stat.S_IFLNK:
        raise SubmissionError("symlink", f"{name!r} is a symbolic link")
    if kind not in (0, stat.S_IFREG, stat.S_IFDIR):
        raise SubmissionError("special_file", f"{name!r} is a device, a pipe or a socket")
    if entry.flag_bits & 1:
        raise SubmissionError("encrypted", f"{name!r} is encrypted")
    return kind != stat.S_IFDIR and not entry.is_dir()


def check_count(entries: int, limits: SubmissionLimits) -> None:
    if entries > limits.max_files:
        raise SubmissionError("too_many_files", f"there are {entries:,} entries; the limit is {limits.max_files:,}")


def check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise SubmissionError("too_large", f"{what} unpacks to {size:,} bytes; the limit is {limit:,}")


def _files(entries: list[zipfile.ZipInfo], limits: SubmissionLimits) -> list[zipfile.ZipInfo]:
    """The rules apply in the server's order, so that a zip with several faults gets the server's code."""
    check_count(len(entries), limits)
    files: list[zipfile.ZipInfo] = []
    taken: dict[str, zipfile.ZipInfo] = {}
    for entry in entries:
        name, is_file = entry.filename, _is_file(entry)
        if (first := taken.setdefault(name.rstrip("/").casefold(), entry)) is not entry:
            raise SubmissionError("duplicate", f"{first.filename!r} and {name!r} are the same path, ignoring case")
        if is_file:
            check_size(repr(name), entry.file_size, limits.max_file_bytes)
            if entry.file_size > max(FREE_OF_RATIO, limits.max_ratio * max(entry.compress_size, 1)):
                raise SubmissionError("ratio", f"{name!r} shrinks over {limits.max_ratio:g} times, like a zip bomb")
            files.append(entry)
    check_size("the submission", sum(entry.file_size for entry in files), limits.max_total_bytes)
    folders = {str(folder) for name in taken for folder in PurePosixPath(name).parents}
    if both := [entry.filename for entry in files if entry.filename.casefold() in folders]:
        raise SubmissionError("duplicate", f"{both[0]!r} is both a file and a folder")
    return files


def _check_bzip2(zipped: zipfile.ZipFile, entry: zipfile.ZipInfo) -> None:
    """zipfile unpacks bzip2 without a bound, and a kilobyte of it can hold gigabytes. So measure it first."""
    import bz2

    packed = copy.copy(entry)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, entry.compress_size
    del packed.CRC
    with bz2.open(zipped.open(packed)) as content:
        room = entry.file_size
        while chunk := content.read(CHUNK):
            if (room := room - len(chunk)) < 0:
                raise SubmissionError("size_mismatch", f"{entry.filename!r} holds more than the zip says")


def chunks(zipped: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Iterator[bytes]:
    """A file's content, which is never longer than the zip says."""
    with _as_refusal(f"{entry.filename!r} in the zip"):
        if entry.compress_type == zipfile.ZIP_BZIP2:
            _check_bzip2(zipped, entry)
        with zipped.open(entry) as content:
            while chunk := content.read(CHUNK):
                yield chunk


def check_zip(zip_path: PathLike, limits: SubmissionLimits = LIMITS.submission) -> Submission:
    """Check a zip as the server does. `SubmissionError` names the first rule that it breaks."""
    with open_zip(zip_path, limits) as zipped:
        files = {entry.filename: entry for entry in _files(zipped.infolist(), limits)}
        if AGENT_FILE not in files:
            near = [name for name in files if PurePosixPath(name).name.lower().startswith(AGENT_FILE)]
            hint = f", but there is {min(near, key=len)!r}" if near else ""
            raise SubmissionError("no_agent", f"there is no file named exactly {AGENT_FILE} at the top{hint}")
        source = b"".join(chunks(zipped, files[AGENT_FILE]))
        check_source(source)
        if any(name.partition("/")[0] == RESERVED_NAME for name in zipped.namelist()):
            raise SubmissionError("reserved_name", f"the server keeps the name {RESERVED_NAME} for itself")
        sizes = {name: sum(map(len, chunks(zipped, entry))) for name, entry in files.items()}
    with open(zip_path, "rb") as file:
        sha256, size = hashlib.file_digest(file, "sha256").hexdigest(), file.tell()
    warnings = tuple(agent_warnings(source, files))
    return Submission(sha256, tuple(sizes.items()), sum(sizes.values()), size, warnings=warnings)
