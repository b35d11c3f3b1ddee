"""The scoring image's packages, and a folder in which a child process finds those that are installed here."""

import shutil
import subprocess
import sys
from importlib.util import cache_from_source, find_spec
from pathlib import Path

import numpy as np

from shockjax.submission.remote import RUNNER

IMAGE = {
    "numpy": "2.4.5",
    "scipy": "1.18.1",
    "fastjsonschema": "2.22.2",
    "torch": "2.14.0",
    "filelock": "3.29.0",
    "fsspec": "2026.9.0",
    "jinja2": "3.1.6",
    "markupsafe": "3.0.3",
    "mpmath": "1.3.0",
    "networkx": "3.7",
    "setuptools": "82.0.1",
    "sympy": "1.14.0",
    "typing-extensions": "4.15.0",
    "shockbench-flow": "0.1.2",
}
_COMPANIONS = {
    "torch": ("torchgen", "functorch", "nvidia"),  # a CUDA build does not import without the last
    "setuptools": ("_distutils_hack",),
    "shockbench-flow": ("shockbench_flow_agent",),
}
RUNNER_FOLDER = Path(__file__).parent / "runner"


def _installed(distribution: str) -> list[Path]:
    """Its modules, bundled libraries and metadata. Nothing is imported."""
    module = distribution.replace("-", "_")
    spec = find_spec(module)
    if not (spec and spec.origin):
        return []
    main = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
    beside = [main.with_name(name) for name in (f"{module}.libs", *_COMPANIONS.get(distribution, ()))]
    return [main, *filter(Path.exists, beside), *main.parent.glob(f"{module}-*.dist-info")]


def missing_packages() -> list[str]:
    return sorted(name for name in IMAGE if not _installed(name))


def _leave_bytecode(library: Path) -> None:
    """The child writes none, so where NumPy was installed without any, each episode would compile it again."""
    if not Path(cache_from_source(str(Path(np.__file__).parent / "random" / "__init__.py"))).exists():
        code = "import sys; sys.path.append(sys.argv[1]); import numpy.random"
        subprocess.run([sys.executable, "-I", "-S", "-c", code, library], capture_output=True)


def gather(library: Path, with_image: bool) -> list[Path]:
    """Fill a new folder with the runner and links to the image's packages. Returns where the links lead."""
    shutil.copytree(RUNNER_FOLDER, library / RUNNER)
    paths = [path for name in IMAGE for path in _installed(name)] if with_image else []
    for path in paths:
        try:
            (library / path.name).symlink_to(path.resolve(), path.is_dir())
        except OSError:  # Windows grants links only in developer mode
            (shutil.copytree if path.is_dir() else shutil.copy)(path, library / path.name)
    if with_image:
        _leave_bytecode(library)
    return paths
