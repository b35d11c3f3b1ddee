"""The manual's examples run outside the checkout, and its links lead somewhere."""

import functools
import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest

from shockjax import cli
from tests.test_cli import run  # noqa: F401

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("[ab]*/README.md"))]
QUICK = re.compile(r"shockjax (examples|export agents/|schedule (?!.*(--policy|shop/dynamic|shop/classic)))")


def blocks(language, page):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))


def commands():
    text = "\n".join(blocks("sh", page) for page in PAGES).replace("\\\n", " ")
    return sorted({shlex.join(shlex.split(line, comments=True)) for line in re.findall("^shockjax .*", text, re.M)})


@pytest.fixture
def elsewhere(run):  # noqa: F811
    """A new folder, with what `shockjax examples` copies."""
    run("examples")
    return run


@pytest.mark.parametrize("page", [page for page in PAGES if blocks("python", page)], ids=lambda page: page.name)
def test_examples_run(page, elsewhere):
    if "import gymnax" in blocks("python", page):
        pytest.importorskip("gymnax", reason="needs the gymnax extra")
    exec(compile(blocks("python", page), page.name, "exec"), {})


def test_quick_commands_run_and_the_others_take_their_options(elsewhere, monkeypatch):
    assert sum(bool(QUICK.match(line)) for line in commands()) >= 4
    for line in commands():
        _, name, *arguments = shlex.split(line)
        shipped = [word for word in arguments if word.startswith(("envs/", "agents/"))]
        assert all(Path(word).exists() for word in shipped), line
        with monkeypatch.context() as patch:
            if not QUICK.match(line):
                module, function = import_module(f"shockjax.cli.{cli.COMMANDS[name][0]}"), name.replace("-", "_")
                patch.setattr(module, function, functools.wraps(getattr(module, function))(lambda **options: None))
            elsewhere(name, *arguments)


def test_the_examples_replace_no_file(elsewhere):
    Path("envs/examples/corner-shop.json").write_text("mine")
    Path("envs/examples/jobshoplab.yaml").unlink()
    assert elsewhere("examples --json")["copied"] == ["envs/examples/jobshoplab.yaml"]
    assert Path("envs/examples/corner-shop.json").read_text() == "mine"


def test_links_lead_to_files_and_headings():
    links = [(page, *link) for page in PAGES for link in re.findall(r"\]\(([^:#)]*)#?([^:)]*)\)", page.read_text())]
    assert links
    for page, file, heading in links:
        target = page.parent / (file or page.name)
        assert target.exists(), (page.name, file)
        if heading:
            assert re.search(f"^#+ {heading.replace('-', ' ')}$", target.read_text(), re.I | re.M), (page.name, heading)
