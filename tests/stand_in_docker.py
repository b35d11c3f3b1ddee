"""A stand-in for the `docker` command, which reaches no engine: `python stand_in_docker.py STATE_FOLDER ARGUMENTS`.

It "builds" by unpacking the context, and "runs" the Dockerfile's entry point as a plain process on this machine.
The meter's shell script runs for real, on a folder that plays the part of /sys/fs/cgroup.
"""

import csv
import json
import os
import signal
import subprocess
import sys
import tarfile
import time
from pathlib import Path

IMAGE_ID = "sha256:" + "5" * 64


def run(state, arguments):
    dockerfile = (state / "image" / "Dockerfile").read_text()
    _, *entry = json.loads(dockerfile.partition("ENTRYPOINT")[2])
    (fields,) = csv.reader([arguments[arguments.index("--mount") + 1]])
    mount = dict(field.partition("=")[::2] for field in fields)
    settings = arguments[-1].replace(mount["target"], mount["source"])
    (state / "pid").write_text(str(os.getpid()))
    os.execv(sys.executable, [sys.executable, *entry[:-1], str(state / "image"), settings])


def meter(state, script):
    if (state / "no meter").exists():
        sys.exit("exec failed")
    clock = ~int((state / "pid").read_text()) << 3 | 2
    first_version = (state / "cpuacct").exists()
    shell = subprocess.Popen(["sh", "-c", script.replace("/sys/fs/cgroup", str(state))], stdin=subprocess.PIPE)
    for request in sys.stdin.buffer:
        used = time.clock_gettime_ns(clock)
        file, text = ("cpuacct/cpuacct.usage", used) if first_version else ("cpu.stat", f"usage_usec {used // 1000}")
        (state / file).write_text(f"{text}\n")
        os.write(shell.stdin.fileno(), request)


def main(state, command, *arguments):
    with (state / "calls").open("a") as calls:
        print(json.dumps([command, *arguments]), file=calls)
    if (state / "no engine").exists():
        sys.exit("Cannot connect to the Docker daemon. Is the docker daemon running?")
    if command == "build":
        with tarfile.open(fileobj=sys.stdin.buffer, mode="r|") as context:
            context.extractall(state / "image", filter="data")
    elif command == "image":
        print(IMAGE_ID) if (state / "image").exists() else sys.exit("No such image")
    elif command == "run":
        run(state, arguments)
    elif command == "exec":
        meter(state, arguments[-1])
    elif command in ("kill", "ps") and Path("/proc", (state / "pid").read_text()).exists():
        print("0123456789ab") if command == "ps" else os.kill(int((state / "pid").read_text()), signal.SIGKILL)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
