"""A notebook's cells, as grading sees them."""

import functools
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from micrograd_lesson._support.published_lessons import published

MOST_SHOWN = 2000  # characters of a cell's saved output


@dataclass(frozen=True, eq=False)
class Cell:
    is_code: bool
    source: str
    id: str = ""
    role: str = ""  # its tag, such as "exercise:01.slope"
    shown: str = ""  # the text of its saved outputs
    count: int = 0  # its saved execution count, or 0


def cells_of(notebook: Any) -> list[Cell]:
    """Only what grading needs, so that damaged outputs or metadata cost nothing."""
    cells = []
    for cell in notebook["cells"]:
        tags = (cell.get("metadata") or {}).get("tags") or []
        roles = [tag for tag in tags if re.match("exercise:|check:", str(tag))]
        source = "".join(cell.get("source") or "").replace("\r\n", "\n").strip()
        is_code = cell["cell_type"] == "code"
        role, count = roles[0] if roles else "", cell.get("execution_count")
        count = count if isinstance(count, int) else 0
        cells.append(Cell(is_code, source, str(cell.get("id", "")), role, _shown(cell), count))
    return cells


def _shown(cell: Any) -> str:
    """Its beginning and its end, since a verdict may follow much printing."""
    texts = []
    with suppress(TypeError, AttributeError):
        for output in cell.get("outputs") or []:
            text = output.get("text") or (output.get("data") or {}).get("text/plain") or ""
            texts.append("".join(text).rstrip("\n"))
    whole, half = "\n".join(texts), MOST_SHOWN // 2
    return whole if len(whole) <= MOST_SHOWN else f"{whole[:half]}\n{whole[-half:]}"


@functools.cache
def lesson_cells(number: str) -> list[Cell]:
    return cells_of(json.loads(published()[number].read_bytes()))
