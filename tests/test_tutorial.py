"""The tutorial, typed in as it stands, in an empty folder."""

import json
import shlex
import subprocess
import sys

import pytest

from tests.browser import opened
from tests.test_docs import ROOT, blocks

TUTORIAL = ROOT / "docs" / "tutorial.md"


@pytest.mark.slow
def test_from_a_network_file_to_a_trained_policy_and_its_report(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "True")  # nearly all of the time is compiling
    monkeypatch.setenv("JAX_OPTIMIZATION_LEVEL", "O0")
    (tmp_path / "coffee.json").write_text(blocks("json", TUTORIAL))
    trained, reported = (
        json.loads(subprocess.check_output([sys.executable, "-m", *shlex.split(line), "--json"], cwd=tmp_path))
        for line in filter(None, blocks("sh", TUTORIAL).splitlines())
    )
    assert trained["score"] > max(trained["untrained_score"], 0)
    assert reported["scores"]["roaster"]["score"] == trained["score"]
    with opened(tmp_path / "coffee.html") as tab:
        named = TUTORIAL.read_text().split("**")[1::2]
        assert len(named) > 3 and set(named) <= set(tab.locator("h2").all_text_contents())
        assert f"{trained['score']:.3f}" in tab.locator("#scores table").inner_text()
        tab.locator("#network input").fill("7")
        assert tab.locator("#node-2 path").evaluate("canal => canal.style.fill") == "rgb(178, 24, 43)"
