"""Imports point one way, wherever in a file they stand. docs/architecture.md has the same table."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "shockjax"
LAYERS = [  # a part imports only those in later rows
    "__main__ __init__",
    "cli",
    "page",
    "lab",
    "gym gymnax conformance",
    "kit",
    "registry submission",
    "contract",
    "learn planning",
    "scoring",
    "supply shop",
    "portable",
    "core",
]
DEPTH = {part: depth for depth, row in enumerate(LAYERS) for part in row.split()}


def imported(source, folders):
    """The parts of the package that a file in these folders names in its imports."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = [*folders[: -node.level + 1 or None]] if getattr(node, "level", 0) else []
            start += filter(None, [getattr(node, "module", None)])
            for alias in node.names:
                package, part, *_ = [*".".join([*start, alias.name]).split("."), "__init__"]
                if package == "shockjax":
                    yield part if part in DEPTH else "__init__"


def upward(file, source):
    part, others = file.parts[1].removesuffix(".py"), imported(source, file.parent.parts)
    return sorted({other for other in others if other != part and DEPTH[other] <= DEPTH[part]})


def test_imports_point_down():
    found = {file: upward(file.relative_to(PACKAGE.parent), file.read_text()) for file in PACKAGE.rglob("*.py")}
    assert len(found) > 100 and not {file: parts for file, parts in found.items() if parts}


def test_that_check_sees_every_form_of_import():
    source = """
import shockjax.cli
from shockjax import kit, make
from shockjax.core import files
from ...lab import stress
from ..events import Events
def late():
    from shockjax.shop.env import ShopEnv
"""
    assert upward(Path("shockjax/supply/generator/draw.py"), source) == ["__init__", "cli", "kit", "lab", "shop"]
