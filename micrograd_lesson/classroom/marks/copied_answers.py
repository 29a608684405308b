"""Notice an answer that only hands back the package's own class or function."""

import ast
import functools
import inspect
import linecache
import pkgutil
from contextlib import suppress
from typing import Any

from micrograd_lesson.nn import Module

NUMBER_TYPES = {"Value", "Tensor", "Dual"}  # making one of these is never the whole answer
PACKAGING = {"super", "list", "tuple", "float", "item", "step"}  # calls that work nothing out


def borrowed(answer: Any, solution: str) -> str | None:
    """The name of what was borrowed, if anything. Our `solution` shows what was to be written."""
    nodes = list(ast.walk(ast.parse(solution)))
    allowed = {_last_name(node.func) for node in nodes if isinstance(node, ast.Call)}
    if not inspect.isclass(answer):
        return _borrowed_function(answer, allowed)
    if _is_ours(answer):
        return answer.__name__
    methods = {
        method: _borrowed_function(getattr(answer, method), allowed, answer)
        for method in _methods_written(nodes) - {"__init__", "__repr__"}
        if hasattr(answer, method) and getattr(answer, method) is not getattr(Module, method, None)
    }
    bases = [base.__name__ for base in answer.__mro__ if _is_ours(base) and base is not Module]
    return min(filter(None, methods.values() if methods else bases), default=None)


def _is_ours(thing: Any) -> bool:
    return str(getattr(thing, "__module__", "")).partition(".")[0] == "micrograd_lesson"


def _is_our_code(thing: Any) -> bool:
    return _is_ours(thing) and (inspect.isroutine(thing) or inspect.isclass(thing))


def _last_name(node: ast.expr) -> str:
    return ast.unparse(node).rpartition(".")[2]


def _methods_written(nodes: list[ast.AST]) -> set[str]:
    """Those in a class statement, and those attached as in `Value.tanh = tanh`."""
    names = set()
    for node in nodes:
        if isinstance(node, ast.ClassDef):
            names |= {item.name for item in node.body if isinstance(item, ast.FunctionDef)}
        elif isinstance(node, ast.Assign) and node.col_offset == 0:
            names |= {target.attr for target in node.targets if isinstance(target, ast.Attribute)}
    return names


def _borrowed_function(function: Any, allowed: set[str], owner: Any = None) -> str | None:
    while isinstance(function, functools.partial):
        function = function.func
    function = inspect.unwrap(function)
    if _is_our_code(function):
        return function.__qualname__
    node = _definition(function)
    call = node and _passed_on(node)
    if not call:
        return None
    name, path = _last_name(call.func), ast.unparse(call.func)
    if path == f"super().{name}" and owner:
        inherited = getattr(super(owner, owner), name, None)
        return name if _is_ours(inherited) else None
    if name in allowed:
        return None
    if isinstance(call.func, ast.Attribute) and function.__name__ == f"my_{name}":
        first = path.partition(".")[0]  # as in my_softmax's `return logits.softmax(axis=1)`
        if first in inspect.signature(function).parameters:
            return name
    callee = _look_up(path, node, function.__globals__)
    return path if _is_our_code(callee) and callee.__name__ not in NUMBER_TYPES else None


def _definition(function: Any) -> Any:
    if not inspect.isfunction(function):
        return None
    code = function.__code__
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse("".join(linecache.getlines(code.co_filename)))):
            if (
                isinstance(node, ast.FunctionDef | ast.Lambda)
                and node.lineno == code.co_firstlineno
            ):
                return node
    return None


def _passed_on(function: Any) -> ast.Call | None:
    """The function's one call, if it works nothing out for itself."""
    body = function.body if isinstance(function.body, list) else [function.body]
    nodes = [node for statement in body for node in ast.walk(statement)]
    work = ast.BinOp | ast.AugAssign | ast.Compare | ast.For | ast.While | ast.comprehension
    if any(isinstance(node, work | ast.Slice | ast.Lambda | ast.FunctionDef) for node in nodes):
        return None
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    calls = [call for call in calls if _last_name(call.func) not in PACKAGING] or calls[:1]
    return calls[0] if len(calls) == 1 else None


def _look_up(path: str, function: ast.AST, namespace: dict[str, Any]) -> Any:
    """What a dotted name means in the function, its own imports included."""
    first, *rest = path.split(".")
    with suppress(LookupError, AttributeError, ImportError, ValueError):
        thing = namespace.get(first)
        for node in ast.walk(function):
            if isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    if (alias.asname or alias.name) == first:
                        thing = pkgutil.resolve_name(f"{node.module}.{alias.name}")
        return functools.reduce(getattr, rest, thing)
    return None
