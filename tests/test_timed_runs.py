"""`play_isolated`, and `build_image` and `play_container` against a stand-in for Docker. No engine is ever called."""

import inspect
import json
import re
import sys
from itertools import pairwise
from pathlib import Path

import pytest

import shockjax
from shockjax import LIMITS, InputError, build_image, play_container, play_isolated
from shockjax.submission.packages import IMAGE
from shockjax.submission.remote import IsolationError
from tests import stand_in_docker
from tests.entrants import agent_folder, limits, played, weeks_from

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the stand-in reads Linux's CPU clocks")


@pytest.fixture
def docker(tmp_path):
    return sys.executable, "-I", "-S", stand_in_docker.__file__, str(tmp_path)


@pytest.fixture
def original():
    return pytest.importorskip("shockbench_flow_agent")


def flags(words):
    pairs = pairwise(words)
    return {word: None if value.startswith("-") else value for word, value in pairs if word.startswith("-")}


def test_signatures_and_packages_are_the_originals(original):
    for name in ("play_isolated", "play_container", "build_image", "build_submission", "load_agent_class"):
        ours, theirs = (inspect.signature(getattr(kit, name)).parameters.values() for kit in (shockjax, original))
        for mine, model in zip(list(ours)[: len(theirs)], theirs, strict=True):
            assert (mine.name, mine.kind) == (model.name, model.kind)
            assert mine.default == model.default or mine.name == "limits"
    pins = {name: version.removesuffix("+cpu") for name, version in original.image_distributions().items()}
    assert pins | {"shockbench-flow": "0.1.2"} == IMAGE


@pytest.mark.parametrize(
    "parts",
    [
        {"third": "1 / 0", "top": "from shockbench_flow.instance import load_instance"},
        {"third": "os._exit(1)"},
        {"init": "1 / 0"},
        {"top": "import jax"},
    ],
    ids=["act", "exit", "constructor", "import"],
)
def test_play_isolated_reports_what_the_original_does(parts, original, tmp_path):
    folder = agent_folder(tmp_path, **parts)
    ours, theirs = (kit.play_isolated(folder, "tiny", 1) for kit in (shockjax, original))
    assert ours.keys() >= theirs.keys()
    for key in theirs.keys() - {"cpu_s", "ready_s", "stderr"}:
        assert ours[key] == theirs[key], key
    assert [seconds is None for seconds in ours["cpu_s"]] == [seconds is None for seconds in theirs["cpu_s"]]


def test_play_isolated_takes_variables_an_interpreter_and_limits(tmp_path):
    folder = agent_folder(tmp_path, "while True: pass", init="print(os.environ['WORD'], config['policy_seed'])")
    tight = limits(cpu_budget_s={"tiny": 0.05})
    python = [sys.executable, "-I"]
    result = play_isolated(folder, python_argv=python, env={"WORD": "given"}, policy_seed=5, limits=tight)
    assert result["stderr"] == "given 5\n"
    assert result["over_budget"] == list(weeks_from(3))
    assert json.loads(json.dumps(result)) == result
    with pytest.raises(InputError, match="only for tiny, small, full"):
        play_isolated(folder, "huge")


def test_without_an_engine_or_an_image_the_error_says_so(docker, tmp_path):
    folder = agent_folder(tmp_path)
    with pytest.raises(InputError, match="no local image 'mine'"):
        play_container(folder, "mine", "tiny", docker=docker)
    (tmp_path / "no engine").touch()
    for command, cause in [(docker, "daemon running"), ([str(tmp_path / "absent")], "cannot run")]:
        with pytest.raises(IsolationError, match=f"no Docker engine.*{cause}.*play_isolated"):
            build_image(docker=command)
        with pytest.raises(IsolationError, match="no Docker engine"):
            play_container(folder, "mine", "tiny", docker=command)


@on_linux
@pytest.mark.parametrize("cgroups", [1, 2])
def test_a_container_plays_as_a_child_does(cgroups, docker, tmp_path):
    if cgroups == 1:
        (tmp_path / "cpuacct").mkdir()
    folder = agent_folder(tmp_path, "until = time.process_time() + 0.3\nwhile time.process_time() < until: pass")
    assert build_image("mine", docker=docker) == stand_in_docker.IMAGE_ID
    tight = limits(cpu_budget_s={"tiny": 0.25})
    result = play_container(folder, "mine", "tiny", policy_seed=7, limits=tight, docker=docker)
    assert (result["substitutions"], result["meter_errors"]) == ([[3, "cpu"]], [])
    assert 0.3 < sum(result["cpu_s"]) < 0.6
    assert (result["container_gone"], result["watchdog_fired"], result["episode_timeout_s"]) == (True, False, 510)
    assert result["cost_cents"] == played(agent_folder(tmp_path, "1 / 0"), False).cost_cents


@on_linux
@pytest.mark.parametrize(
    ("third", "error"), [("time.sleep(60)", "more than its 2 s"), ("os._exit(3)", "status 3"), ("pass", "meter failed")]
)
def test_a_container_is_removed_whatever_goes_wrong(third, error, docker, tmp_path, monkeypatch):
    if third == "pass":
        (tmp_path / "no meter").touch()
        monkeypatch.setattr("shockjax.submission.docker.GRACE", 0.2)
    image, timer = build_image(docker=docker), 2 if "sleep" in third else None
    result = play_container(agent_folder(tmp_path, third), image, "tiny", episode_timeout_s=timer, docker=docker)
    assert error in result["first_error"]
    assert (result["watchdog_fired"], bool(result["meter_errors"])) == (bool(timer), third == "pass")
    assert result["substitutions"][-1] == [26, "killed"]
    assert result["container_gone"]


@on_linux
def test_the_containers_flags_and_fields_are_the_originals(docker, tmp_path, original):
    from shockbench_flow.hosting.docker import docker_run_argv

    result = play_container(agent_folder(tmp_path), build_image(docker=docker), "tiny", docker=docker)
    assert result.keys() >= set(re.findall(r'^ +"(\w+)": ', inspect.getsource(original.play_container), re.M))
    (run,) = (call for call in map(json.loads, (tmp_path / "calls").read_text().splitlines()) if call[0] == "run")
    ours = flags([word.replace('"', "") for word in run])
    source = Path(ours["--mount"].split(",")[1].removeprefix("source="))
    assert ours == flags(docker_run_argv("image", source, ours["--name"], LIMITS.container))
