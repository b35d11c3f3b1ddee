"""The check's outcome, for `shockjax check` and `python -m shockjax.submission`."""

from typing import Any

from shockjax.core.files import PathLike
from shockjax.submission.checking import check_zip
from shockjax.submission.refusals import SubmissionError

REFUSED = 2  # the exit status


def verdict(zip_path: PathLike) -> tuple[dict[str, Any], str]:
    """The outcome as JSON values, and in words."""
    try:
        passed = check_zip(zip_path)
    except SubmissionError as error:
        refusal = {"ok": False, "code": error.code, "reason": error.reason, "fix": error.fix}
        return refusal, f"REFUSED: {error.code}: {error.reason}\nwhat to fix: {error.fix}"
    lines = [
        f"OK: {zip_path} passes the server's checks",
        f"files: {len(passed.files)}, with {passed.total_bytes:,} bytes ({passed.zip_bytes:,} zipped)",
        f"sha256 {passed.sha256} (the policy seed depends on it)",
        *(f"WARNING: {warning}" for warning in passed.warnings),
    ]
    return {"ok": True} | {key: value for key, value in vars(passed).items() if key != "root"}, "\n".join(lines)
