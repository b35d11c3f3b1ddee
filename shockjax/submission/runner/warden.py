"""A parent for the agent's process, which ends all that the agent started, even if the scorer is killed."""

import os
import signal
import sys
from contextlib import suppress

from .linux import SET_CHILD_SUBREAPER, prctl

WATCH_SECONDS = 0.25  # between looks at whether the scorer lives


def leave_a_warden() -> None:
    """Fork. The child returns, as the leader of a process group; the parent exits when that group is gone.

    Its exit status is the child's, or 128 plus the signal that ended the child. SIGTERM asks it to end the group.
    """
    scorer = os.getppid()
    if sys.platform == "linux":
        prctl(SET_CHILD_SUBREAPER, 1)  # orphans come to us, so that they are metered and reaped
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    if not (agent := os.fork()):
        os.setpgid(0, 0)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        return

    def end_group(*_: object) -> None:
        with suppress(OSError):
            os.killpg(agent, signal.SIGKILL)

    with suppress(OSError):
        os.setpgid(agent, agent)  # whichever of the two runs first
    signal.signal(signal.SIGTERM, end_group)
    signal.signal(signal.SIGALRM, lambda *_: None if os.getppid() == scorer else end_group())
    signal.setitimer(signal.ITIMER_REAL, WATCH_SECONDS, WATCH_SECONDS)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    code = 1
    with suppress(ChildProcessError):
        while True:
            pid, status = os.wait()
            if pid == agent:
                code = os.waitstatus_to_exitcode(status)
                end_group()
    os._exit(code if code >= 0 else 128 - code)
