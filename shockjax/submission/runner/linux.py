"""The means by which any Linux process can give up rights for good: capabilities, Landlock and seccomp."""

import ctypes
import errno
import os
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

SET_DUMPABLE, SET_SECCOMP, SET_CHILD_SUBREAPER, SET_NO_NEW_PRIVS = 4, 22, 36, 38

# Landlock's rights, and the versions of its interface that brought the later ones.
EXECUTE, WRITE, READ, LIST, REMOVE, CREATE, MOVE, TRUNCATE = (1 << bit for bit in (0, 1, 2, 3, 5, 8, 13, 14))
EVERYTHING = (1 << 15) - 1
MOVE_SINCE, TRUNCATE_SINCE, SIGNALS_SINCE = 2, 3, 6
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446

# Per machine: its number for seccomp; socket, ptrace, process_vm_readv and _writev, perf_event_open, io_uring_setup
# and pidfd_getfd, which are refused; setsid and setpgid, which do nothing.
_SYSTEM_CALLS = {
    "x86_64": (0xC000003E, (41, 101, 310, 311, 298, 425, 438), (112, 109)),
    "aarch64": (0xC00000B7, (198, 117, 270, 271, 241, 425, 438), (157, 154)),
}


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: int | bytes | None) -> int:
    result = getattr(_libc(), function)(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def prctl(option: int, value: int, data: bytes | None = None) -> None:
    _call("prctl", option, value, data, 0, 0)


def drop_privileges() -> None:
    """Lose every capability, and the means to regain one by running a program. Root keeps only its own files."""
    prctl(SET_NO_NEW_PRIVS, 1)
    _call("capset", struct.pack("=Ii", 0x20080522, 0), bytes(24))


def landlock_version() -> int:
    """0 where there is no Landlock."""
    with suppress(OSError):
        return _call("syscall", _CREATE_RULESET, None, 0, 1) if sys.platform == "linux" else 0
    return 0


def restrict_files(rules: Iterable[tuple[str, int]], version: int) -> None:
    """Keep only these rights, each on a path and all below it. This also closes other processes' memory to us."""
    known = EVERYTHING & ~(MOVE * (version < MOVE_SINCE) | TRUNCATE * (version < TRUNCATE_SINCE))
    signals_and_sockets = 0b11 * (version >= SIGNALS_SINCE)
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("=QQQ", known, 0, signals_and_sockets), 24, 0)
    for path, rights in rules:
        if os.path.exists(path):
            fitting = known if os.path.isdir(path) else known & (EXECUTE | WRITE | READ | TRUNCATE)
            place = os.open(path, os.O_PATH)
            _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights & fitting, place), 0)
            os.close(place)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def restrict_system_calls() -> bool:
    """Refuse sockets and debugging, and keep all descendants in our process group. False if this machine cannot."""
    if os.uname().machine not in _SYSTEM_CALLS or struct.calcsize("P") != 8:
        return False
    machine, refused, ignored = _SYSTEM_CALLS[os.uname().machine]
    load, if_equal, if_at_least, answer = 0x20, 0x15, 0x35, 0x06
    allow, ignore, refuse = ((answer, 0, 0, verdict) for verdict in (0x7FFF0000, 0x50000, 0x50000 | errno.EPERM))
    program = [(load, 0, 0, 4), (if_equal, 1, 0, machine), refuse]  # an operation, two jumps and a constant
    program += [(load, 0, 0, 0), (if_at_least, 0, 1, 1 << 30), refuse]  # the x32 numbering
    for number in refused + ignored:
        program += [(if_equal, 0, 1, number), refuse if number in refused else ignore]
    program.append(allow)
    code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *step) for step in program))
    with suppress(OSError):
        prctl(SET_SECCOMP, 2, struct.pack("HP", len(program), ctypes.addressof(code)))
        return True
    return False
