"""From a folder to a zip, and back."""

import io
import shutil
import stat
import tempfile
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from shockjax.core.errors import InputError
from shockjax.core.files import PathLike, write_bytes
from shockjax.submission.checking import Submission, check_count, check_size, check_zip, chunks, open_zip
from shockjax.submission.limits import LIMITS, SubmissionLimits
from shockjax.submission.refusals import SubmissionError

LITTER = {"__pycache__", ".DS_Store", ".git", ".ipynb_checkpoints", "__MACOSX"}  # and names that start with "._"
UNIX = 3  # the zip format's number for it


def _contents(folder: Path, exclude: Collection[str] = (), prefix: str = "") -> Iterator[tuple[str, Path]]:
    """The files to pack, in the server's order, each with its name in the zip."""
    for path in sorted(folder.iterdir(), key=lambda path: path.name):
        name = prefix + path.name
        if path.name in LITTER or path.name.startswith("._") or name in exclude:
            continue
        if path.is_symlink():
            raise SubmissionError("symlink", f"{name!r} is a symbolic link")
        if path.is_dir():
            yield from _contents(path, exclude, f"{name}/")
        elif path.is_file():
            yield name, path


def _pack(folder: Path, target: Path, exclude: Collection[str], method: int, limits: SubmissionLimits | None) -> Path:
    packed = io.BytesIO()
    try:
        files = {name: path for name, path in _contents(folder, exclude) if path.resolve() != target.resolve()}
        if limits:
            check_count(len(files), limits)
            check_size(str(folder), sum(path.stat().st_size for path in files.values()), limits.max_total_bytes)
        with zipfile.ZipFile(packed, "w") as zipped:
            for name, path in files.items():
                entry = zipfile.ZipInfo(name)  # dated 1980
                entry.create_system, entry.external_attr = UNIX, (stat.S_IFREG | 0o644) << 16
                zipped.writestr(entry, path.read_bytes(), method)
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from error
    except UnicodeEncodeError as error:
        raise SubmissionError("unsafe_path", f"the name {error.object!r} is not UTF-8") from None
    write_bytes(target, packed.getvalue())
    return target


def build_submission(
    src_dir: PathLike, zip_path: PathLike, *, exclude: Collection[str] = (), compress: bool = False
) -> Path:
    """Zip a folder's contents, without the relative paths in `exclude`. The result is not checked.

    The same files give the same bytes, and without `compress` they are those of the zip that the server rebuilds.
    """
    if Path(zip_path).suffix == ".py":
        raise InputError(f"{zip_path} is no name for a zip")
    excluded = {Path(name).as_posix() for name in ([exclude] if isinstance(exclude, str) else exclude)}
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    return _pack(Path(src_dir), Path(zip_path), excluded, method, None)


def _unpack(zipped: zipfile.ZipFile, checked: Submission, root: Path) -> None:
    for name, _ in checked.files:
        target = (root / name).resolve()
        if not target.is_relative_to(root):  # on Windows, a drive can hide in any part
            raise SubmissionError("unsafe_path", f"the path {name!r} leads out of the folder")
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("xb") as file:
            file.writelines(chunks(zipped, zipped.getinfo(name)))
    for path in (root, *root.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)  # a container's user must be able to read them


def extract_submission(zip_path: PathLike, dest: PathLike, limits: SubmissionLimits = LIMITS.submission) -> Submission:
    """Check a zip and unpack its files into a new or empty folder, which a failure leaves empty."""
    checked, root = check_zip(zip_path, limits), Path(dest).resolve()
    if root.exists() and (root.is_file() or any(root.iterdir())):
        raise FileExistsError(f"{root} is not an empty folder")
    root.mkdir(parents=True, exist_ok=True)
    try:
        with open_zip(zip_path, limits) as zipped:
            _unpack(zipped, checked, root)
    except (OSError, SubmissionError) as error:
        for path in root.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        if isinstance(error, OSError):
            raise InputError(f"cannot unpack {zip_path}: {error.strerror}") from error
        raise
    return replace(checked, root=root)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder. Whatever an agent leaves in it, removing it never fails."""
    folder = tempfile.mkdtemp(prefix="shockjax-")
    try:
        yield Path(folder).resolve()
    finally:
        with suppress(RecursionError):
            shutil.rmtree(folder, ignore_errors=True)


def clean_copy(submission: Path, dest: Path, limits: SubmissionLimits) -> Submission:
    """Check a zip or a folder, and put in `dest` what the server would run."""
    if not submission.is_dir():
        return extract_submission(submission, dest, limits)
    with scratch_folder() as scratch:
        packed = _pack(submission, scratch / "submission.zip", (), zipfile.ZIP_STORED, limits)
        return extract_submission(packed, dest, limits)
