"""`python -m shockjax.submission ZIP` is `shockjax check ZIP`."""

import argparse
import json
import sys

from shockjax.submission.verdict import REFUSED, verdict

parser = argparse.ArgumentParser("python -m shockjax.submission", description="Check a zip as the server does.")
parser.add_argument("zip")
parser.add_argument("--json", action="store_true", help="print the result as JSON")
try:
    arguments = parser.parse_args()
except SystemExit as stop:
    sys.exit(stop.code and 64)  # argparse's status for a usage error would read as a refusal
result, text = verdict(arguments.zip)
print(json.dumps(result) if arguments.json else text)
sys.exit(0 if result["ok"] else REFUSED)
