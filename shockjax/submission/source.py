"""What the text of agent.py shows without being run: faults that the server refuses, and likely mistakes."""

import ast
import sys
import warnings
from collections.abc import Iterable, Iterator

from shockjax.submission.refusals import SubmissionError

AGENT_FILE, AGENT_CLASS = "agent.py", "Agent"
IMAGE_PACKAGES = ("numpy", "scipy", "torch")  # what the server promises to agents
_CATCH_A_FAILED_IMPORT = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}

Function = ast.FunctionDef | ast.AsyncFunctionDef


def _parse(source: bytes) -> ast.Module:
    try:
        text = source.decode()
    except UnicodeDecodeError as error:
        line = source.count(b"\n", 0, error.start) + 1
        cause = "it is UTF-16" if source[:2] in (b"\xff\xfe", b"\xfe\xff") else f"see line {line}"
        raise SubmissionError("agent_not_utf8", f"{AGENT_FILE} is not UTF-8: {cause}") from None
    if text.startswith("\ufeff"):
        reason = f"{AGENT_FILE} starts with a byte order mark (BOM), which Python runs but the server refuses"
        raise SubmissionError("agent_syntax", reason)
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text, AGENT_FILE)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        python = "{}.{}".format(*sys.version_info)
        raise SubmissionError("agent_syntax", f"Python {python} cannot parse {AGENT_FILE}: {error}") from None


def _names_bound(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.ClassDef(name=name) | ast.AnnAssign(target=ast.Name(id=name)):
            return [name]
        case ast.Assign(targets=targets):
            return [target.id for target in targets if isinstance(target, ast.Name)]
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            return [alias.asname or alias.name.partition(".")[0] for alias in aliases]
    return []


def _methods(module: ast.Module) -> dict[str, Function] | None:
    """All of Agent's methods, or None if some may be defined elsewhere."""
    agent = next((statement for statement in module.body if AGENT_CLASS in _names_bound(statement)), None)
    if agent is None:
        raise SubmissionError("no_agent_class", f"{AGENT_FILE} has no {AGENT_CLASS} at its top level")
    if not isinstance(agent, ast.ClassDef) or agent.bases:
        return None
    return {method.name: method for method in agent.body if isinstance(method, Function)}


def check_source(source: bytes) -> None:
    methods = _methods(_parse(source))
    if methods is not None and "act" not in methods:
        raise SubmissionError("no_act", f"the class {AGENT_CLASS} in {AGENT_FILE} has no method act")


def _forgives_imports(handler: ast.ExceptHandler) -> bool:
    caught = ast.walk(handler.type) if handler.type else None
    return caught is None or any(isinstance(node, ast.Name) and node.id in _CATCH_A_FAILED_IMPORT for node in caught)


def _required_packages(module: ast.Module) -> Iterator[str]:
    pending: list[ast.AST] = [module]
    while pending:
        node = pending.pop()
        inside = list(ast.iter_child_nodes(node))
        match node:
            case ast.Import(names=aliases):
                yield from (alias.name.partition(".")[0] for alias in aliases)
            case ast.ImportFrom(module=str(name), level=0):
                yield name.partition(".")[0]
            case ast.Try() | ast.TryStar() if any(map(_forgives_imports, node.handlers)):
                inside = inside[len(node.body) :]
        pending += reversed(inside)


def missing_imports(source: bytes, files: Iterable[str] = ()) -> list[str]:
    """The packages that agent.py needs, and that neither the server nor the submission's `files` provide."""
    own = {name.partition("/")[0].removesuffix(".py") for name in files if "/" in name or name.endswith(".py")}
    present = {*sys.stdlib_module_names, *IMAGE_PACKAGES, *own}
    try:
        return [name for name in dict.fromkeys(_required_packages(_parse(source))) if name not in present]
    except SubmissionError:
        return []


def _method_mistakes(method: Function, argument: str) -> Iterator[str]:
    parameters = [parameter.arg for parameter in method.args.posonlyargs + method.args.args]
    if len(parameters) < 2 and not method.args.vararg:
        yield f"{method.name} cannot take the {argument}: write def {method.name}(self, {argument})"
    for node in ast.walk(method):
        match node:
            case ast.Subscript(value=ast.Name(id=name), slice=ast.Constant(value=int(index))):
                if [name] == parameters[1:2]:
                    yield f"line {node.lineno} reads {name}[{index}], but the {argument} is a dict with names as keys"
                    return


def agent_warnings(source: bytes, files: Iterable[str] = ()) -> list[str]:
    """Mistakes that the server accepts, after which the naive rule plays in the agent's place."""
    promised = ", ".join(IMAGE_PACKAGES)
    found = [
        f"{AGENT_FILE} imports {name}, but the server promises only the standard library, {promised}"
        for name in missing_imports(source, files)
    ]
    try:
        methods = _methods(_parse(source)) or {}
    except SubmissionError:
        return found
    for name, argument in (("__init__", "config"), ("act", "observation")):
        if name in methods:
            found += _method_mistakes(methods[name], argument)
    return found
