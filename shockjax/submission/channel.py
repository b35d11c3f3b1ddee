"""Pipes to a program that may never read, never answer or never stop writing.

A thread serves each pipe, which works on every system, so the caller never blocks for longer than it chose.
"""

import queue
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

KEPT_OUTPUT = 1 << 20  # bytes from the end of the standard error
CLOSED = b""
GRACE = 5.0  # seconds for a program or a thread that has been told to end


class Channel:
    """A line longer than `max_line` arrives cut to one byte more. `options` are those of `subprocess.Popen`."""

    def __init__(self, command: Sequence[str], max_line: int, **options: Any) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, **options)
        self._max_line, self._output, self._closing = max_line, bytearray(), False
        self._requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._lines: queue.Queue[bytes] = queue.Queue(maxsize=4)
        jobs = {self._write: self.process.stdin, self._read: self.process.stdout, self._keep: self.process.stderr}
        self._threads = [threading.Thread(target=job, args=[stream], daemon=True) for job, stream in jobs.items()]
        for thread in self._threads:
            thread.start()

    def _write(self, stream: IO[bytes]) -> None:
        with suppress(OSError), stream:
            for request in iter(self._requests.get, CLOSED):
                stream.write(request)
                stream.flush()

    def _read(self, stream: IO[bytes]) -> None:
        with stream:
            at_start = True
            while not self._closing:
                piece = stream.readline(self._max_line + 1)
                if at_start or piece == CLOSED:
                    self._lines.put(piece)
                if piece == CLOSED:
                    return
                at_start = piece.endswith(b"\n")

    def _keep(self, stream: Any) -> None:
        with stream:
            while piece := stream.read1(1 << 16):
                self._output += piece
                del self._output[:-KEPT_OUTPUT]

    def send(self, request: bytes) -> None:
        self._requests.put(request)

    def receive(self, seconds: float) -> bytes | None:
        """The next line; None if none comes in time, and CLOSED once when none ever will."""
        try:
            return self._lines.get(timeout=max(seconds, 0))
        except queue.Empty:
            return None

    @property
    def output(self) -> str:
        return bytes(self._output).decode(errors="replace")

    def close(self) -> None:
        """End the program's input and wait for it; kill it if that takes long."""
        if self._closing:
            return
        self._closing = True
        self.send(CLOSED)
        while self.receive(0) is not None:  # make room for the reader's last line
            pass
        try:
            self.process.wait(GRACE)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        for thread in self._threads:
            thread.join(GRACE)
