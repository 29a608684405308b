"""Find out who handed in what, and which lesson each notebook is."""

import functools
import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from micrograd_lesson._support.published_lessons import published

MOST_BYTES = 50_000_000
MOST_SHOWN = 2000  # characters of a cell's saved output
LITTER = {"__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini"}


@dataclass(frozen=True, eq=False)
class Cell:
    is_code: bool
    source: str
    id: str = ""
    role: str = ""  # its tag, such as "exercise:01.slope"
    shown: str = ""  # the text of its saved outputs
    count: int = 0  # its saved execution count, or 0


@dataclass
class Submission:
    file: str
    lesson: str
    cells: list[Cell]


@dataclass
class Student:
    name: str
    submissions: list[Submission] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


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


def find_students(folder: Path) -> list[Student]:
    """Each folder in `folder` is a student, and so is each file."""
    if not folder.is_dir():
        raise FileNotFoundError(f"{folder} is not a folder. Put the submissions in one, unzipped.")
    students: dict[str, Student] = {}
    for entry in filter(_matters, sorted(folder.iterdir())):
        name = entry.name if entry.is_dir() else _name_in(entry)
        student = students.setdefault(name, Student(name))
        files, unread = _files_in(entry), {}
        for path in files:
            file = path.relative_to(folder).as_posix()
            try:
                cells = _read(path)
                student.submissions.append(Submission(file, _lesson_of(cells, path), cells))
            except ValueError as why:
                unread[path] = f"{file} {why}."
        # Beside a notebook, a picture or a my_work folder needs no remark.
        student.notes += [
            note
            for path, note in unread.items()
            if path.suffix.lower() in (".ipynb", ".zip") or len(unread) == len(files)
        ]
        if not files:
            student.notes.append("Nothing was handed in.")
    return list(students.values())


def _matters(path: Path) -> bool:
    is_results = path.is_dir() and (path / "feedback").is_dir() and (path / "grades.csv").exists()
    return not (path.name.startswith(".") or path.name in LITTER or is_results)


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    inside = [p for p in sorted(path.iterdir()) if _matters(p) and not p.is_symlink()]
    return [file for entry in inside for file in _files_in(entry)]


def _name_in(file: Path) -> str:
    """ada_01_derivatives.ipynb and ada_02_the_value_object.ipynb are both Ada's."""
    lessons = "|".join(path.stem for path in published().values())
    return re.sub(f"[ _-]*({lessons})[ _-]*", " ", file.stem).strip() or file.stem


def _read(path: Path) -> list[Cell]:
    if not path.is_file():
        raise ValueError("is not an ordinary file")
    if path.stat().st_size > MOST_BYTES:
        raise ValueError("is over 50 MB. Clear its outputs and hand it in again")
    try:
        return cells_of(json.loads(path.read_bytes()))
    except OSError as error:
        raise ValueError(f"cannot be read ({error.strerror})") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise ValueError("is not a notebook. Hand in the .ipynb file itself, unzipped") from None


def _lesson_of(cells: list[Cell], path: Path) -> str:
    """The lesson with which it shares most tags and cells. The file's name is a last resort."""

    def marks(cells: list[Cell]) -> set[str]:
        return {mark for cell in cells for mark in (cell.role, cell.source) if mark}

    shared = {number: len(marks(cells) & marks(lesson_cells(number))) for number in published()}
    best = max(shared, key=lambda number: shared[number])
    named = [number for number, file in published().items() if file.stem in path.name]
    if shared[best] < 2 and not named:
        raise ValueError("is a notebook, but not one of the course's lessons")
    return best if shared[best] >= 2 else named[0]
