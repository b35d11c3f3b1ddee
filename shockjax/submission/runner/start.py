"""The entry point. Its one argument is JSON: the agent's `folder` and, on Unix outside a container, the `sandbox`."""

import json
import site
import sys


def main() -> None:
    settings, guards = json.loads(sys.argv.pop()), []
    if sandbox := settings.get("sandbox"):
        from .confinement import confine
        from .warden import leave_a_warden

        leave_a_warden()
        guards = confine(settings["folder"], **sandbox)  # before NumPy can start a thread, which would be free
    site.setquit()  # `exit`, which `python -S` lacks and the server has

    from .serve import serve

    serve(settings["folder"], guards)
