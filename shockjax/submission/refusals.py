"""Why the server refuses a submission, by its own codes, and what to do about each."""

from shockjax.core.errors import InputError

REFUSAL_FIXES = {
    "not_zip": "make the zip again, with shockjax.build_submission or any zip tool",
    "zip_too_large": "use smaller weights, and leave out what the agent does not read",
    "too_large": "use smaller weights, and leave out what the agent does not read",
    "too_many_files": "leave out what the agent does not read, such as a virtual environment or logs",
    "ratio": "store the file without compression, as shockjax.build_submission does",
    "size_mismatch": "make the zip again, with shockjax.build_submission or any zip tool",
    "unsafe_path": "use short relative paths with '/' between folders, as shockjax.build_submission does",
    "duplicate": "rename or remove one of the two",
    "reserved_name": "rename the file, or move it into a folder",
    "symlink": "put the file itself in place of the link",
    "special_file": "zip only ordinary files and folders",
    "encrypted": "make the zip without a password",
    "no_agent": "zip the contents of the folder that holds agent.py, not the folder itself",
    "agent_not_utf8": "save agent.py as UTF-8 without a byte order mark",
    "agent_syntax": "correct agent.py, and save it as UTF-8 without a byte order mark",
    "no_agent_class": "define, import or assign Agent in agent.py, outside any if, try or function",
    "no_act": "add the method act(self, observation) to Agent",
}


class SubmissionError(InputError):
    """The server would refuse this submission. `code` names the rule, `reason` the cause and `fix` the way on."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(code, reason)
        self.code, self.reason, self.fix = code, reason, REFUSAL_FIXES[code]

    def __str__(self) -> str:
        return f"{self.code}: {self.reason}. To fix it, {self.fix}."
