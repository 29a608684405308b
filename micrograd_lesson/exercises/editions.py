"""Other editions of a lesson, made from the notebook itself so that they cannot drift apart."""

from __future__ import annotations

import copy
import re
import textwrap
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # loading it would add two seconds to every lesson's first cell
    from nbformat import NotebookNode

PYTHON_BLOCK = re.compile(r"^[ \t]*```python[ \t]*\n(.*?)^[ \t]*```[ \t]*$", re.M | re.S)


def tagged(notebook: NotebookNode, role: str) -> dict[str, NotebookNode]:
    """The cells tagged "role:name", by name. The roles: exercise, check, hints and solution."""
    cells = {}
    for cell in notebook.cells:
        for tag in cell.metadata.get("tags", []):
            if tag.startswith(f"{role}:"):
                name = tag.removeprefix(f"{role}:")
                if name in cells:
                    raise ValueError(f"Two cells are tagged {tag}. Remove the tag from one.")
                cells[name] = cell
    return cells


def solution_code(markdown: str) -> str | None:
    block = PYTHON_BLOCK.search(markdown.replace("\r\n", "\n"))
    return textwrap.dedent(block[1]).strip("\n") if block else None


def with_solutions(notebook: NotebookNode) -> NotebookNode:
    """A copy, not yet run, in which each exercise's stub is replaced by its solution."""
    solved = copy.deepcopy(notebook)
    solutions = tagged(solved, "solution")
    for name, stub in tagged(solved, "exercise").items():
        stub.source = solution_code(solutions[name].source if name in solutions else "")
        if stub.source is None:
            raise ValueError(f"{name} needs a cell tagged solution:{name} with a ```python block.")
    for cell in solved.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    return solved


def for_browser(notebook: NotebookNode) -> NotebookNode:
    """A copy in which runs that would be too long there are smaller, each with a note above it.

    Such a cell has the metadata "in_browser": {"replace": {old: new}, "note": "..."}.
    """
    from nbformat.v4 import new_markdown_cell

    edition = copy.deepcopy(notebook)
    cells, edition.cells = edition.cells, []
    for cell in cells:
        if smaller := cell.metadata.pop("in_browser", None):
            for old, new in smaller["replace"].items():
                if cell.source.count(old) != 1:
                    raise ValueError(f"in_browser needs {old!r} once in the cell {cell.id}.")
                cell.source = cell.source.replace(old, new)
            note = f"> **In the browser:** {smaller['note']}"
            edition.cells.append(new_markdown_cell(note, id=f"{cell.id}-note"))
        edition.cells.append(cell)
    return edition


def without_solutions(notebook: NotebookNode) -> NotebookNode:
    """A copy with its stubs, checks, hints and saved outputs, but no solutions."""
    handout = copy.deepcopy(notebook)
    solutions = tagged(handout, "solution").values()
    handout.cells = [cell for cell in handout.cells if cell not in solutions]
    for cell in handout.cells:
        if cell.cell_type == "markdown":
            cell.source = re.sub(r"(?<=hints) and a (folded )?solution", "", cell.source)
    return handout
