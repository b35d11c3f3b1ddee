"""A YAML file with JobShopLab's keys chooses the parts. It names only what Python has registered, never code."""

import difflib
import inspect
import math
import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeGuard, TypeVar

import pydantic
from pydantic import Field

from shockjax.core.errors import InputError
from shockjax.core.files import PathLike, Section, validate
from shockjax.core.middleware import Rules
from shockjax.core.yaml_files import YAML_SUFFIXES, read_yaml
from shockjax.shop.env import ShopEnv
from shockjax.shop.reading import is_name, is_there
from shockjax.shop.scenario import Sizes

Part = TypeVar("Part")
KEYS = {"rules": "middleware", "action": "action_factory"}
KEYS |= {"observation": "observation_factory", "reward": "reward_factory"}
JOBSHOPLAB = {
    "rules": ("EventBasedBinaryActionMiddleware", "event_based"),
    "action": ("BinaryJobActionFactory", "binary"),
    "observation": ("BinaryActionObservationFactory", "jobshoplab"),
    "reward": ("BinaryActionJsspReward", "jobshoplab"),
}  # its classes, which are a file's defaults, and our names for them
CHECKED_TYPES = (bool, int, float, str, int | None, float | None)
_BUILT_IN = {role: dict(parts) for role, parts in ShopEnv.named_parts.items()}


class Logged(Section):
    loglevel: Any = None


class EnvSection(Logged):
    middleware: str | None = None
    action_factory: str | None = None
    observation_factory: str | None = None
    reward_factory: str | None = None
    max_time_fct: Annotated[float, Field(gt=0)] | None = None
    max_action_fct: Annotated[float, Field(gt=0, le=10_000)] | None = None
    lookahead: Annotated[float, Field(ge=0, allow_inf_nan=True)] = 0.0
    render_backend: Any = None


class Repository(Logged):
    dir: str | Annotated[list[str], Field(min_length=1)] | None = None


class Compiler(Logged):
    repo: str | None = None
    spec_repository: Repository | None = None
    dsl_repository: Any = None
    manipulators: list[str] | None = None
    validator: Any = None


class File(Section):
    title: Any = None
    default_loglevel: Any = None
    render_backend: Any = None
    state_machine: Logged | None = None
    compiler: Compiler | None = None
    env: EnvSection | None = None
    middleware: dict[str, Any] | None = None
    action_factory: dict[str, Any] | None = None
    observation_factory: dict[str, Any] | None = None
    reward_factory: dict[str, Any] | None = None


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


def _names(role: str, parts: dict[str, Any]) -> dict[str, Any]:
    """Every name of each part: the given one, its class's, and JobShopLab's."""
    theirs, ours = JOBSHOPLAB[role]
    return {part.__name__: part for part in _BUILT_IN[role].values()} | {theirs: parts[ours]} | parts


def register(role: str, part: Part, name: str | None = None) -> Part:
    """Let a class of your own be chosen by name, in `make` and in files. By default, that is the class's name."""
    if role not in KEYS:
        raise InputError(f"unknown part {role!r}: the parts are {', '.join(KEYS)}")
    if not isinstance(part, type) or issubclass(part, Rules) != (role == "rules"):
        wanted = "a subclass of EventBased" if role == "rules" else "a class that takes the kernel"
        raise InputError(f"register takes {wanted} as {role}, not {part!r:.80}")
    name = name or part.__name__
    if _plain(name) in map(_plain, _names(role, _BUILT_IN[role])):
        raise InputError(f"{name!r} is the name of a built-in {role}: choose another")
    ShopEnv.named_parts[role][name] = part
    return part


def _unknown(name: str, known: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(name[:100], list(known), 1, 0.8)
    hint = f"did you mean {nearest[0]}?" if nearest else f"choose from {', '.join(known)}, or register your own"
    return f"shockjax has no {name!r:.60}: {hint}"


def _parameters(part: type, given: dict[str, Any], origin: str) -> dict[str, Any]:
    """The values, checked against the class's own signature."""
    fields: dict[str, Any] = {}
    for name, own in list(inspect.signature(part).parameters.items())[not issubclass(part, Rules) :]:
        if own.kind not in (own.VAR_POSITIONAL, own.VAR_KEYWORD):
            guessed = float if isinstance(own.default, float) else Any
            default = ... if own.default is own.empty else own.default
            kind = own.annotation if own.annotation in CHECKED_TYPES else guessed
            fields[f"field_{name}"] = (kind, Field(default, alias=name))  # a model reserves some names
    model = pydantic.create_model("Parameters", __base__=Section, **fields)
    return validate(model, given, origin).model_dump(by_alias=True, exclude_unset=True)


def _chosen(role: str, name: str | None, sections: dict[str, Any], path: PathLike) -> tuple[type, dict[str, Any]]:
    """The part for a role, with its parameters. Those of the parts that are not chosen are checked too."""
    key, names = KEYS[role], _names(role, ShopEnv.named_parts[role])
    parts = {_plain(known): part for known, part in names.items()}
    if (chosen := parts.get(_plain(JOBSHOPLAB[role][0] if name is None else name))) is None:
        raise InputError(f"{path}, env/{key}: {_unknown(str(name), names)}")
    given: dict[type, dict[str, Any]] = {}
    for title, section in sections.items():
        origin = f"{path}, {key}/{title}"
        if title == "loglevel" or section is None:
            continue
        if not isinstance(section, dict):
            raise InputError(f"{origin}: parameters go one level down, under the name of their part")
        if not (section := {parameter: value for parameter, value in section.items() if parameter != "loglevel"}):
            continue
        if (part := parts.get(_plain(title))) is None:
            raise InputError(f"{origin}: {_unknown(title, names)}")
        if part in given:
            raise InputError(f"{origin}: {part.__name__} has its parameters under another name already")
        if name is None and part is not chosen:
            raise InputError(f"{origin}: this part is not used unless env/{key} names it")
        given[part] = _parameters(part, section, origin)
    return chosen, given.get(chosen) or _parameters(chosen, {}, f"{path}, {key}/{name}")


class Config(NamedTuple):
    path: Path
    file: File

    def shops(self) -> str | list[str]:
        """What `compiler/spec_repository/dir` names. A path counts from the file's folder, else the current one."""
        compiler = self.file.compiler or Compiler()
        if compiler.repo not in (None, "SpecRepository"):
            raise InputError(f"{self.path}, compiler/repo: shockjax has SpecRepository, and not {compiler.repo!r:.60}")
        if (named := (compiler.spec_repository or Repository()).dir) is None:
            raise InputError(f"{self.path} names no shop: set compiler/spec_repository/dir, or use make(shop, config=)")

        def found(name: str) -> str:
            if name and is_there(beside := os.path.join(self.path.parent, name)):
                return beside
            if not (is_name(name) or (name and is_there(name))):
                raise InputError(f"{self.path}, compiler/spec_repository/dir: there is no file {name!r:.200}")
            return name

        return found(named) if isinstance(named, str) else list(map(found, named))

    def options(self, sizes: Sizes) -> dict[str, Any]:
        """The arguments of `ShopEnv`."""
        env = self.file.env or EnvSection()
        options: dict[str, Any] = {"lookahead": env.lookahead}
        for role, key in KEYS.items():
            part, parameters = _chosen(role, getattr(env, key), getattr(self.file, key) or {}, self.path)
            options[role] = partial(part, **parameters)
        limits = dict(options["rules"].keywords)
        if env.max_action_fct:
            limits["max_steps"] = min(
                math.ceil(env.max_action_fct * sizes.starts), limits.get("max_steps") or 2**31 - 1
            )
        if env.max_time_fct:
            limits["max_time_fct"] = min(env.max_time_fct, limits.get("max_time_fct") or math.inf)
        try:
            return options | {"rules": options["rules"](**limits)}
        except (InputError, TypeError) as error:
            raise InputError(f"{self.path}, middleware: {error}") from error


def is_config(name: Any) -> TypeGuard[PathLike]:
    return isinstance(name, str | os.PathLike) and Path(name).suffix.lower() in YAML_SUFFIXES


def read_config(path: PathLike) -> Config:
    if not isinstance(content := read_yaml(path), dict):
        raise InputError(f"{path} is not a configuration: it has no sections, such as env and compiler")
    file = validate(File, content, path)
    if lacking := sorted(set((file.compiler or Compiler()).manipulators or ()) - {"DummyManipulator"}):
        raise InputError(f"{path}, compiler/manipulators: shockjax has none, so not {lacking[0]!r:.60}")
    return Config(Path(path), file)
