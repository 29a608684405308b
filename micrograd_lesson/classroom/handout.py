"""Write a set of lessons that makes sense on its own, without solutions or solved."""

import re
from collections.abc import Collection
from pathlib import Path

import nbformat

from micrograd_lesson._support.files import make_empty
from micrograd_lesson._support.published_lessons import published
from micrograd_lesson.classroom.install_cell import install_cell
from micrograd_lesson.classroom.originals import original
from micrograd_lesson.exercises.editions import with_solutions, without_solutions

# Code comes first, so that `layers[0](x)` is not taken for a link.
CODE_OR_LINK = re.compile(
    r"(?s:```.*?```)|`[^`\n]*`|"
    r"\[(?P<text>[^\[\]\n]*)\]\((?P<file>\.\./[^)#\s]+|[\dP]\d_\w+\.ipynb)[^)]*\)"
)


def write_handout(
    folder: Path, numbers: Collection[str], solved: bool = False, install: str | None = None
) -> None:
    edition = with_solutions if solved else without_solutions
    notebooks = {published()[number].name: edition(original(number)) for number in numbers}
    if install is not None:
        for notebook in notebooks.values():
            notebook.cells.insert(0, install_cell(notebook, install))
    make_empty(folder)
    for name, notebook in notebooks.items():
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = _without_dead_links(cell.source, notebooks)
        (folder / name).write_text(nbformat.writes(notebook) + "\n", encoding="utf-8")


def _without_dead_links(markdown: str, present: Collection[str]) -> str:
    def reword(match: re.Match[str]) -> str:
        text, file = match["text"], match["file"]
        if file is None or file in present:
            return match[0]
        if file.startswith("../"):
            return f"{text} (`{file[3:]}` in the course's repository)"
        return text

    return CODE_OR_LINK.sub(reword, markdown)
