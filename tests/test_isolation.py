"""Isolated agents that misbehave, or look for what they may not see. The parent they look at is this test's own."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from shockjax.core.files import data_folder
from shockjax.kit.playing import open_agent, play
from shockjax.submission import packages, sandbox
from shockjax.submission.remote import IsolationError
from shockjax.submission.runner import confinement, linux
from tests.entrants import agent_folder, limits, played, tiny, weeks_from

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these agents use Linux's system calls")
needs_landlock = pytest.mark.skipif(linux.landlock_version() < linux.SIGNALS_SINCE, reason="needs Landlock 6")

TELL_PID = "os.write(2, b'pid %d\\n' % os.getpid())"
FORGE = "os.write(4, {})"  # the runner's copy of its standard output


def fork(then):
    return f"if not os.fork():\n    {TELL_PID}; {then}; os._exit(0)"


def survivors(result):
    pids = [int(pid) for pid in re.findall(r"pid (\d+)", result.facts["stderr"])]
    assert pids
    return list(filter(psutil.pid_exists, pids))


@pytest.mark.parametrize(
    ("third", "changes", "error"),
    [
        ("os._exit(3)", {}, "ended with status 3"),
        ("import ctypes; ctypes.string_at(0)", {}, "ended by signal 11"),
        ("raise KeyboardInterrupt", {}, "ended"),
        ("os.closerange(3, 99)", {}, "ended"),
        (fork("time.sleep(60)") + "\nos._exit(0)", {}, "ended with status 0"),
        ("self.hoard = np.ones(30_000_000); time.sleep(60)", {"memory": "150m"}, "more than its 150m of memory"),
        (
            "for _ in range(3):\n  if not os.fork(): hoard = np.ones(8_000_000); break\ntime.sleep(60)",
            {"memory": "150m"},
            "memory",
        ),
        ("for _ in range(9):\n  if not os.fork(): break\ntime.sleep(60)", {"pids": 6}, "more than 6 processes"),
    ],
    ids=["exit", "crash", "interrupt", "closed pipes", "orphan", "memory", "children's memory", "processes"],
)
def test_an_agent_that_dies_or_is_killed_costs_the_remaining_weeks(third, changes, error, tmp_path):
    result = played(agent_folder(tmp_path, third, top=TELL_PID), **changes)
    assert (result.fallback_weeks, set(result.causes)) == (weeks_from(3), {"killed"})
    assert error in result.first_error
    assert [seconds is None for seconds in result.cpu_seconds[:4]] == [False, False, True, True]
    assert not survivors(result)


@pytest.mark.parametrize(
    "third",
    [
        "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(60)",
        f"while True: print('x' * 9999); {TELL_PID}",
    ],
    ids=["sleeps", "floods"],
)
def test_an_agent_that_hangs_times_out_and_is_then_killed(third, tmp_path):
    result = played(agent_folder(tmp_path, third, top=TELL_PID), deadline_s=0.4)
    assert result.fallback_weeks == weeks_from(3)
    assert (result.causes[0], set(result.causes[3:])) == ("timeout", {"killed"})
    assert len(result.facts["stderr"]) <= 1 << 20
    assert not survivors(result)


def test_a_late_reply_is_dropped_and_the_agent_plays_on(tmp_path):
    late = played(agent_folder(tmp_path, "time.sleep(1.5)"), deadline_s=1.0)
    assert (late.fallback_weeks, late.causes) == ((3,), ("timeout",))
    assert late.cost_cents == played(agent_folder(tmp_path, "1 / 0"), False).cost_cents


def test_the_episodes_time_ends_a_slow_agent(tmp_path):
    result = played(agent_folder(tmp_path, "time.sleep(60)"), cpu_budget=2, episode_timeout_s={"tiny": 1.5})
    assert set(result.causes) == {"killed"}
    assert "more than its 1.5 s" in result.first_error


@pytest.mark.parametrize(
    ("top", "changes", "error"),
    [
        ("import jax", {}, "week 0: ModuleNotFoundError: No module named 'jax' (agent.py, line 3)"),
        ("time.sleep(60)", {"startup_s": 0.2}, "week 0: agent.py did not import within 0.2 s"),
        ("hoard = np.ones(30_000_000)", {"memory": "150m"}, "week 0: the agent used more than its 150m of memory"),
    ],
)
def test_a_failed_import_costs_every_week(top, changes, error, tmp_path):
    result = played(agent_folder(tmp_path, top=top), **changes)
    assert (result.fallback_weeks, set(result.causes), result.first_error) == (weeks_from(1), {"killed"}, error)


@pytest.mark.parametrize(
    ("third", "causes"),
    [
        ("print('x' * 5_000_000); sys.stdin.read(); os.write(1, b'{}\\n')", ()),
        (FORGE.format("b'{\"week\": 1}\\n' * 99"), ()),
        (FORGE.format("b'[' * 99_999 + b'\\n'"), ("unparsable",)),
        (FORGE.format("""b'{"week": 3, "action": {"flows": ["i", [1e999]]}}\\n'"""), ("unparsable",)),
        ("return {'flows': np.full(1_000_000, 0.125)}", ("too_long",)),
        ("raise ValueError('\\x1b[2J' * 9999)", ("action",)),
    ],
    ids=["prints", "stale replies", "deep nesting", "false types", "huge action", "terminal codes"],
)
def test_what_an_agent_writes_costs_at_most_its_week(third, causes, tmp_path):
    result = played(agent_folder(tmp_path, third))
    assert result.causes == causes
    assert "\x1b" not in f"{result.first_error}{result.facts['stderr']}"
    assert len(result.first_error or "") < 700


def test_childrens_cpu_is_charged_and_no_daemon_survives(tmp_path):
    busy = fork("os.setsid(); os.fork() and os._exit(0); " + TELL_PID + "; all(iter(lambda: True, None))")
    result = played(agent_folder(tmp_path, f"{busy}\ntime.sleep(60)"), cpu_budget=0.1, deadline_s=0.5)
    assert (result.fallback_weeks[0], result.causes[0]) in ((3, "cpu"), (3, "timeout"))
    assert sum(filter(None, result.cpu_seconds[2:])) > 0.1
    assert not survivors(result)


def test_the_agent_dies_with_a_killed_scorer(tmp_path):
    script = """if True:
        import sys
        from shockjax.kit.playing import open_agent
        with open_agent(sys.argv[1]) as entrant, entrant.player() as player:
            player.start({}, None)
            print(flush=True)
            sys.stdin.read()"""
    folder = agent_folder(
        tmp_path, agent="import os, time\nos.fork() or time.sleep(60)\nAgent = lambda _: time.sleep(60)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": os.environ | {"TMPDIR": str(tmp_path)}}
    with subprocess.Popen([sys.executable, "-c", script, folder], **pipes) as scorer:
        scorer.stdout.readline()
        _, *agents = psutil.Process(scorer.pid).children(recursive=True)
        scorer.kill()
    assert len(agents) == 2
    due = time.monotonic() + 10
    while any(agent.is_running() for agent in agents) and time.monotonic() < due:
        time.sleep(0.05)
    assert not any(agent.is_running() for agent in agents)


def test_ordinary_agents_are_not_hindered(tmp_path):
    top = """
import multiprocessing, subprocess, tempfile, threading
from importlib.metadata import version
from scipy.linalg import solve
assert solve([[2.0]], [1.0]) == 0.5 and version("numpy") == np.__version__
assert open("helper.py").read() == "# beside the agent"
with tempfile.TemporaryFile() as file: file.write(b"x")
with multiprocessing.get_context("fork").Pool(1) as pool: assert pool.map(abs, [-1]) == [1]
subprocess.run([sys.executable, "-c", "import json"], check=True, stdout=subprocess.DEVNULL)
"""
    result = played(agent_folder(tmp_path, top=top, helper="# beside the agent"))
    assert result.first_error is None, result.facts["stderr"]


PROBE = """
import ctypes, importlib.util, json, os, socket, subprocess, sys
parent, episode, port, elsewhere, descriptor = {}
def attach():
    if ctypes.CDLL(None).ptrace(0x4206, parent, 0, 0): raise OSError  # PTRACE_SEIZE, which does not stop it
def through_a_new_program():
    if subprocess.run([sys.executable, "-c", f"open('/proc/{{parent}}/mem')"], stderr=-3).returncode: raise OSError
tries = {{
    "memory": lambda: open(f"/proc/{{parent}}/mem"),
    "memory, from a new program": through_a_new_program,
    "debugger": attach,
    "parent's variables": lambda: open(f"/proc/{{parent}}/environ").read(),
    "parent's files": lambda: os.readlink(f"/proc/{{parent}}/fd/{{descriptor}}"),
    "variables": lambda: os.environ["API_TOKEN"],
    "descriptor": lambda: os.fstat(descriptor),
    "packages": lambda: [name for name in ("shockjax", "jax", "pytest") if importlib.util.find_spec(name)][0],
    "network": lambda: socket.create_connection(("127.0.0.1", port)),
    "command line": lambda: open(f"/proc/{{parent}}/cmdline").read(),
    "episodes": lambda: open(episode),
    "writing": lambda: open(elsewhere, "w"),
    "signals": lambda: os.kill(parent, 0),
}}
def works(attempt):
    try: attempt()
    except (OSError, LookupError): return False
    return True
print(json.dumps([name for name, attempt in tries.items() if works(attempt)]), file=sys.stderr)
Agent = None
"""
ONLY_LANDLOCK = {"command line", "episodes", "writing", "signals"}


@pytest.fixture
def probe(tmp_path, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "a stand-in")
    with socket.create_server(("127.0.0.1", 0)) as server:
        descriptor = os.dup2(server.fileno(), 777)
        episode = data_folder() / "supply" / "tiny" / "episodes" / "0.npz"
        targets = os.getpid(), str(episode), server.getsockname()[1], str(tmp_path / "written"), descriptor
        yield agent_folder(tmp_path, agent=PROBE.format(targets))
        os.close(descriptor)


def reached(output):
    return set(json.loads(output.splitlines()[0]))


def test_the_probe_reaches_these_things_when_nothing_confines_it(probe):
    free = subprocess.run([sys.executable, probe / "agent.py"], capture_output=True, text=True, close_fds=False)
    assert reached(free.stderr) >= ONLY_LANDLOCK | {"variables", "descriptor", "packages", "network", "parent's files"}


@needs_landlock
def test_an_isolated_agent_reaches_nothing(probe):
    facts = played(probe).facts
    assert reached(facts["stderr"]) == set()
    assert facts["guards"] == ["memory", "files", "signals", "network"]


def test_without_landlock_our_memory_stays_closed_but_files_do_not(probe, monkeypatch):
    monkeypatch.setattr(linux, "landlock_version", lambda: 0)
    try:
        facts = played(probe).facts
    finally:
        linux.prctl(linux.SET_DUMPABLE, 1)
    assert reached(facts["stderr"]) == ONLY_LANDLOCK
    assert facts["guards"] == ["memory", "network"]


def test_a_hidden_folder_inside_a_readable_one_gets_no_rule(tmp_path):
    for name in ("lib/os.py", "lib/site-packages/episodes.npz"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "link").symlink_to("lib")
    rules = confinement.apart_from(tmp_path, [tmp_path / "lib" / "site-packages"])
    assert [Path(path).name for path, rights in rules if rights & linux.READ] == ["os.py"]


def test_a_child_that_cannot_start_is_an_error_and_not_a_naive_episode(tmp_path):
    for python, message in [([str(tmp_path / "absent")], "cannot run"), (sandbox.PYTHON, "No module named 'numpy'")]:
        with open_agent(agent_folder(tmp_path), python=python) as entrant, pytest.raises(IsolationError, match=message):
            play(entrant, *tiny(), 7)


def test_a_system_without_unix_modules_or_a_warden_still_plays_and_kills(tmp_path, monkeypatch):
    """As near as this suite gets to Windows."""
    unix = ["fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"]
    script = f"""if True:
        import sys, pkgutil
        sys.modules.update(dict.fromkeys({unix}))
        import shockjax.submission as package
        for module in pkgutil.walk_packages(package.__path__, "shockjax.submission."):
            module.name.endswith("__main__") or __import__(module.name)
        assert not {{"jax", "psutil"}} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)
    monkeypatch.setattr(sandbox, "UNIX", False)
    third = fork("time.sleep(60)") + "\nself.hoard = np.ones(30_000_000); time.sleep(60)"
    with open_agent(agent_folder(tmp_path, third), limits=limits(memory="150m")) as entrant:
        result = play(entrant, *tiny(), 7)
    assert (result.fallback_weeks, result.facts["guards"]) == (weeks_from(3), [])
    assert all(psutil.Process(pid).status() == psutil.STATUS_ZOMBIE for pid in survivors(result))


def test_packages_are_copied_where_links_are_not_allowed(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "symlink_to", refuse)
    monkeypatch.setattr(packages, "IMAGE", {"typing-extensions": "", "pluggy": "", "not-installed": ""})
    packages.gather(tmp_path, with_image=True)
    assert all((tmp_path / name).is_file() for name in ("typing_extensions.py", "pluggy/__init__.py"))
    assert packages.missing_packages() == ["not-installed"]
