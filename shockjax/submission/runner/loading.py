"""Import an agent.py so that its own modules do not mix with this process's, or with the last agent's."""

import importlib
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType
from typing import Any

_undo = ExitStack()


def _modules_named(names: set[str]) -> dict[str, ModuleType]:
    return {name: module for name, module in list(sys.modules.items()) if name.partition(".")[0] in names}


def _is_from(folder: Path, name: str) -> bool:
    file = getattr(sys.modules.get(name), "__file__", None)
    return bool(file) and Path(file or "").resolve().parent in (folder, folder / name)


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
    beside = {path.stem for path in folder.glob("*.py")} | {path.parent.name for path in folder.glob("*/*.py")}
    names = {name for name in beside - {"__main__"} if not _is_from(folder, name)} | {module_name}
    displaced = {name: sys.modules.pop(name) for name in _modules_named(names)}
    _undo.callback(_restore, folder, names, displaced)
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    module = sys.modules[module_name] = ModuleType(module_name)
    module.__file__ = str(file)
    try:
        exec(code, vars(module))
        if not hasattr(module, "Agent"):
            raise AttributeError(f"{file.name} defines no Agent")
    except BaseException:
        unload_agent()
        raise
    return module.Agent
