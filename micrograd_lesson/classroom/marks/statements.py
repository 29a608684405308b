"""What a cell's statements define, read and may change, found without running them."""

import ast
import functools
import re
import symtable
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

from IPython.core.inputtransformer2 import TransformerManager

UNREADABLE = (SyntaxError, ValueError, RuntimeError, MemoryError)
LONGEST_CELL = 200_000  # characters; a longer one is run, but not looked into
READS_TEXT = {"eval", "exec", "globals", "get_ipython"}  # so any word in a string may be a name
FILE_NAME = re.compile(r"[a-z_][\w/-]*\.[a-z]+")


@dataclass(frozen=True)
class Statement:
    source: str
    targets: frozenset[str]  # `slope`, `Value`, `Value.tanh`; and "*" for `from math import *`
    reads: frozenset[str]  # global names, in its functions too, and the names of files
    is_definition: bool  # an import, a def or a class, which changes nothing that it reads


def statements(cell: str) -> tuple[Statement, ...]:
    """Those at the top level, with an import for each name. A cell that cannot run has none."""
    return _parse(cell) if len(cell) <= LONGEST_CELL else ()


@functools.lru_cache(maxsize=1000)
def _parse(cell: str) -> tuple[Statement, ...]:
    try:
        with warnings.catch_warnings(action="ignore"):
            code = TransformerManager().transform_cell(re.sub(r"\A%%(time|capture)\b.*", "", cell))
            return tuple(_statement(part) for node in ast.parse(code).body for part in _split(node))
    except UNREADABLE:
        return ()


def targets(cell: str) -> set[str]:
    """What a cell defines or assigns outside any function, leaving out what it imports."""
    own = (each for each in statements(cell) if not each.source.startswith(("import ", "from ")))
    return {target for each in own for target in each.targets}


def needs(cell: str) -> set[str]:
    """The names that a cell reads and has not yet defined for itself."""
    needed: set[str] = set()
    defined: set[str] = set()
    for each in statements(cell):
        needed |= each.reads - defined - (each.targets if each.is_definition else set())
        defined |= each.targets
    return needed


def _split(node: ast.stmt) -> list[ast.stmt]:
    if isinstance(node, ast.Import):
        return [ast.Import([alias]) for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [ast.ImportFrom(node.module, [alias], node.level) for alias in node.names]
    return [node]


def _statement(node: ast.stmt) -> Statement:
    source = ast.unparse(node)
    tables = [symtable.symtable(source, "cell", "exec")]
    for table in tables:
        tables += table.get_children()
    symbols = (symbol for table in tables for symbol in table.get_symbols())
    reads = {each.get_name() for each in symbols if each.is_referenced() and each.is_global()}
    if isinstance(node, ast.For):
        reads -= set(_stored(node.target)) - set(re.findall(r"\w+", ast.unparse(node.iter)))
    for part in ast.walk(node):
        if isinstance(part, ast.AugAssign) and isinstance(part.target, ast.Name):
            reads |= {part.target.id} & set(_stored(node))
        elif isinstance(part, ast.Constant) and FILE_NAME.fullmatch(str(part.value)):
            reads.add(str(part.value))
    if reads & READS_TEXT:
        reads |= set(re.findall(r"\w+", source))
    is_definition = isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)
    return Statement(source, frozenset(_stored(node)), frozenset(reads), is_definition)


def _stored(top: ast.AST) -> Iterator[str]:
    nodes = [top]
    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield ast.unparse(node)
        elif not isinstance(node, ast.comprehension):
            nodes += ast.iter_child_nodes(node)
