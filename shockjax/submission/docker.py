"""A local copy of the scoring container, built and run through the `docker` command."""

import io
import json
import os
import secrets
import subprocess
import tarfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shockjax.core.errors import InputError
from shockjax.submission.channel import GRACE, Channel
from shockjax.submission.limits import Limits
from shockjax.submission.packages import IMAGE, RUNNER_FOLDER
from shockjax.submission.players import Player
from shockjax.submission.remote import LAUNCH, MAX_ERROR, ONE_THREAD, RUNNER, IsolationError, Remote, Stopped

DOCKER = ("docker",)
DEFAULT_TAG = "sbf-policy:local"
PLATFORM = "linux/amd64"
LIBRARY, MOUNT = "/opt/shockjax", "/submission"  # inside the container
AGENT_USER, METER_USER = "65534:65534", "65533:65533"  # two, so that the agent cannot touch the meter
CALL_SECONDS = 60.0

# Answers each line with the container's CPU time in nanoseconds, under either version of cgroups.
METER = (
    "while read -r _; do"
    " if read -r _ used < /sys/fs/cgroup/cpu.stat; then echo ${used}000;"
    " else read -r used < /sys/fs/cgroup/cpuacct/cpuacct.usage; echo $used; fi;"
    " done"
)


def _call(docker: Sequence[str], *arguments: str, given: bytes = b"", quiet: bool = True) -> str:
    """What the command prints. Only one that is `given` input, a build, may take as long as it needs."""
    seconds = None if given else CALL_SECONDS
    try:
        done = subprocess.run([*docker, *arguments], input=given, capture_output=quiet, timeout=seconds)
    except OSError as error:
        raise IsolationError(f"cannot run {docker[0]}: {error.strerror}") from error
    except subprocess.TimeoutExpired:
        raise IsolationError(f"`docker {arguments[0]}` did not answer within {CALL_SECONDS:g} s") from None
    if done.returncode:
        said = (done.stderr or b"see above").decode(errors="replace").strip()[-MAX_ERROR:]
        raise IsolationError(f"`docker {arguments[0]}` failed: {said}")
    return (done.stdout or b"").decode(errors="replace").strip()


def _require_engine(docker: Sequence[str]) -> None:
    try:
        _call(docker, "version", "--format", "{{.Server.Version}}")
    except IsolationError as error:
        way_on = "Install and start Docker, or use play_isolated, which needs none"
        raise IsolationError(f"no Docker engine answers ({error}). {way_on}.") from None


def image_id(image: str, docker: Sequence[str] = DOCKER) -> str:
    """The ID of a local image."""
    _require_engine(docker)
    try:
        return _call(docker, "image", "inspect", "--format", "{{.Id}}", "--", image)
    except IsolationError as error:
        raise InputError(f"there is no local image {image!r}: make it with build_image() ({error})") from None


def _dockerfile() -> str:
    pins = {name: f"{name}=={version}" for name, version in IMAGE.items()}
    torch, entry = pins.pop("torch"), json.dumps(["python", "-I", "-B", "-u", "-c", LAUNCH, LIBRARY])
    return f"""FROM python:3.13-slim-bookworm
ENV HOME=/tmp PIP_NO_CACHE_DIR=1 {" ".join(f"{name}={value}" for name, value in ONE_THREAD.items())}
RUN pip install --no-deps {" ".join(pins.values())}
ARG TORCH_INDEX=""
RUN pip install ${{TORCH_INDEX:+--index-url "$TORCH_INDEX"}} {torch}
COPY {RUNNER} {LIBRARY}/{RUNNER}
RUN chmod -R a+rX {LIBRARY} && python -I -c "import numpy, scipy, torch"
USER {AGENT_USER}
WORKDIR /tmp
ENTRYPOINT {entry}
"""


def build_context() -> bytes:
    """The tar that the image is built from: a Dockerfile and the runner. It holds no episode."""
    files = {"Dockerfile": _dockerfile().encode()}
    files |= {f"{RUNNER}/{path.name}": path.read_bytes() for path in sorted(RUNNER_FOLDER.glob("*.py"))}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def build_image(
    tag: str = DEFAULT_TAG, *, docker: Sequence[str] = DOCKER, quiet: bool = True, torch_index: str | None = None
) -> str:
    """Build the image for `play_container` and return its ID.

    The server has torch's CPU build. Name its package index as `torch_index`, or get pip's default, of several GB.
    """
    _require_engine(docker)
    options = ["--platform", PLATFORM, "--tag", tag, "--build-arg", f"TORCH_INDEX={torch_index or ''}"]
    _call(docker, "build", *options, "-", given=build_context(), quiet=quiet)
    return image_id(tag, docker)


class Contained(Remote):
    """The channel's process is the client of `docker run`. A second client runs the meter inside the container."""

    def __init__(self, channel: Channel, limits: Limits, docker: Sequence[str], name: str) -> None:
        super().__init__(channel, limits)
        self.docker, self.name = docker, name
        self.gauge: Channel | None = None
        self.gone: bool | None = None
        self.meter_errors: list[str] = []

    def meter(self) -> float:
        if self.gauge is None:
            self.gauge = Channel([*self.docker, "exec", "-i", "--user", METER_USER, self.name, "sh", "-c", METER], 64)
        self.gauge.send(b"\n")
        with suppress(ValueError):
            return int(self.gauge.receive(CALL_SECONDS) or b"") / 1e9
        with suppress(subprocess.TimeoutExpired):
            self.channel.process.wait(GRACE)
            raise self.ending()
        self.meter_errors.append(self.gauge.output.strip()[-MAX_ERROR:] or "no reading came")
        raise Stopped(f"the container's CPU meter failed: {self.meter_errors[-1]}")

    def _exists(self) -> bool:
        return bool(_call(self.docker, "ps", "--all", "--quiet", "--filter", f"name={self.name}"))

    def stop(self) -> None:
        if self.gone is not None:
            return
        self.gone = False
        with suppress(IsolationError):  # it has ended already
            _call(self.docker, "kill", self.name)  # killing the client would leave it running
        for channel in filter(None, (self.channel, self.gauge)):
            channel.close()
        with suppress(IsolationError):
            due = time.monotonic() + GRACE
            while (present := self._exists()) and time.monotonic() < due:
                time.sleep(0.1)
            self.gone = not present

    def facts(self) -> dict[str, Any]:
        own = {"watchdog_fired": self.timed_out, "container_gone": self.gone, "meter_errors": self.meter_errors}
        return super().facts() | own


@dataclass(frozen=True)
class Container:
    """How to start the agent in `folder` under the server's flags."""

    folder: Path
    image: str
    limits: Limits
    docker: Sequence[str] = DOCKER

    def _command(self, name: str) -> list[str]:
        caps, source = self.limits.container, os.fspath(self.folder).replace('"', '""')
        flags = {
            "name": name,
            "pull": "never",
            "hostname": "policy",
            "network": "none",
            "ipc": "private",
            "user": AGENT_USER,
            "cap-drop": "ALL",
            "security-opt": "no-new-privileges",
            "cpus": caps.cpus,
            "memory": caps.memory,
            "memory-swap": caps.memory,
            "pids-limit": caps.pids,
            "shm-size": caps.shm,
            "tmpfs": f"/tmp:rw,nosuid,nodev,size={caps.tmpfs}",
            "ulimit": "core=0",
            "log-driver": "none",
            "mount": f'type=bind,"source={source}",target={MOUNT},readonly',  # a CSV record: the path may hold a comma
        }
        options = [word for flag, value in flags.items() for word in (f"--{flag}", str(value))]
        return [*self.docker, "run", "--rm", "-i", "--read-only", *options, self.image, json.dumps({"folder": MOUNT})]

    @contextmanager
    def __call__(self) -> Iterator[Player]:
        """A fresh container for one episode."""
        name = f"shockjax-{secrets.token_hex(8)}"
        contained = Contained(Channel(self._command(name), self.limits.max_reply_bytes), self.limits, self.docker, name)
        try:
            yield contained
        finally:
            contained.stop()
