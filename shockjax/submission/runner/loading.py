"""Import an agent.py so that its own modules do not mix with this process's, or with the last agent's."""

import importlib.util
import os
import sys
from contextlib import ExitStack
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

_undo = ExitStack()


def _modules_named(names: set[str]) -> dict[str, ModuleType]:
    return {name: module for name, module in list(sys.modules.items()) if name.partition(".")[0] in names}


def _own_names(folder: Path) -> set[str]:
    """What the agent would import from its folder, apart from what this process has imported from there itself."""
    names = set()
    for path in (*folder.glob("*.py"), *{path.parent for path in folder.glob("*/*.py")}):
        name, file = (path.name, path / "__init__.py") if path.is_dir() else (path.stem, path)
        loaded = getattr(sys.modules.get(name), "__file__", None)
        if not loaded or (file.exists() and Path(loaded).resolve() != file.resolve()):
            names.add(name)
    return names - {"__main__", *sys.builtin_module_names}


def _restore(folder: Path, names: set[str], displaced: dict[str, ModuleType]) -> None:
    for name in _modules_named(names):
        del sys.modules[name]
    sys.modules.update(displaced)
    if str(folder) in sys.path:
        sys.path.remove(str(folder))


def unload_agent() -> None:
    """Forget the last agent's modules, and bring back any that they displaced."""
    _undo.close()


def load_agent_class(path: str | os.PathLike[str], module_name: str = "agent") -> Any:
    """Run an agent.py, given as the file or its folder, in this process and return its `Agent`."""
    unload_agent()
    file = (Path(path, "agent.py") if Path(path).is_dir() else Path(path)).resolve()
    folder, code = file.parent, compile(file.read_bytes(), file, "exec", dont_inherit=True)
    names = _own_names(folder) | {module_name}
    displaced = {name: sys.modules.pop(name) for name in _modules_named(names)}
    _undo.callback(_restore, folder, names, displaced)
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    spec: Any = importlib.util.spec_from_file_location(
        module_name, file, loader=SourceFileLoader(module_name, str(file))
    )
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    try:
        exec(code, vars(module))
        if not hasattr(module, "Agent"):
            raise AttributeError(f"{file.name} defines no Agent")
    except BaseException:
        unload_agent()
        raise
    return module.Agent
