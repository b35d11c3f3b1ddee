"""The manual's Python examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("[ab]*/README.md"))]


def examples(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, monkeypatch):
    if "import gymnax" in examples(page):
        pytest.importorskip("gymnax", reason="needs the gymnax extra")
    monkeypatch.chdir(ROOT)
    exec(compile(examples(page), page.name, "exec"), {})


def test_links_lead_to_files_and_headings():
    links = [(page, *link) for page in PAGES for link in re.findall(r"\]\(([^:#)]*)#?([^:)]*)\)", page.read_text())]
    assert links
    for page, file, heading in links:
        target = page.parent / (file or page.name)
        assert target.exists(), (page.name, file)
        if heading:
            assert re.search(f"^#+ {heading.replace('-', ' ')}$", target.read_text(), re.I | re.M), (page.name, heading)
