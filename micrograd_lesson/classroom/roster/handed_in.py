"""Read a download once, and find its notebooks and which lesson each is."""

import functools
import hashlib
import json
import os
import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from micrograd_lesson._support.published_lessons import published
from micrograd_lesson.classroom.archives import DAMAGE, File, walk, why_unread
from micrograd_lesson.classroom.marks.cell_matching import lesson_by_answers
from micrograd_lesson.classroom.marks.submissions import Cell, cells_of, lesson_cells

MOST_BYTES = 50_000_000
OTHER_ARCHIVES = (".7z", ".rar", ".tar", ".gz", ".tgz", ".bz2", ".xz")
NOT_A_NOTEBOOK = "is not a notebook. Hand in the .ipynb file itself"


@dataclass(frozen=True)
class Notebook:
    lesson: str
    is_worked: bool  # whether any stub has been changed
    digest: str
    cells: Callable[[], list[Cell]]


@dataclass(eq=False, slots=True)
class Entry:
    """A file, or a folder or zip with what is inside it."""

    path: str
    inside: list["Entry"] | None = None
    notebook: Notebook | None = None
    trouble: str = ""  # why what may hold work cannot be graded; completes "The file ..."
    first_line: str = ""  # of a .txt file, which may be Blackboard's receipt

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def files(self) -> Iterator["Entry"]:
        if self.inside is None:
            yield self
        for entry in self.inside or []:
            yield from entry.files()

    def lessons(self) -> set[str]:
        return {file.notebook.lesson for file in self.files() if file.notebook}


@dataclass
class Shelf:
    """Keeps cells in a temporary file, so that a larger class needs no more memory."""

    file: IO[bytes]
    turn: threading.Lock = field(default_factory=threading.Lock)

    def put(self, cells: list[Cell]) -> Callable[[], list[Cell]]:
        place = self.file.seek(0, os.SEEK_END)
        self.file.write(json.dumps([vars(cell) for cell in cells]).encode() + b"\n")
        return functools.partial(self._take, place)

    def _take(self, place: int) -> list[Cell]:
        with self.turn:
            self.file.seek(place)
            return [Cell(**fields) for fields in json.loads(self.file.readline())]


def read_download(top: Path, shelf: Shelf, left_out: Callable[[Path], bool]) -> Entry:
    if not top.exists():
        raise FileNotFoundError(f"There is no folder or zip at {top}. Check its name.")
    if not top.is_dir() and top.suffix.lower() != ".zip":
        raise ValueError(f"{top} is not a folder or a zip. Put the submissions in one.")
    folders: dict[tuple[str, ...], Entry] = {(): Entry("", [])}

    def add(parts: tuple[str, ...], entry: Entry) -> Entry:
        if parts[:-1] not in folders:
            folders[parts[:-1]] = add(parts[:-1], Entry("/".join(parts[:-1]), []))
        siblings = folders[parts[:-1]].inside
        assert siblings is not None
        siblings.append(entry)
        return entry

    for file in walk(top, left_out):
        if not file.parts and file.trouble:
            raise ValueError(f"{top} {file.trouble}. Download it again, or unzip it yourself.")
        if file.open or file.trouble:
            add(file.parts, _read(file, shelf))
        elif file.parts not in folders:
            folders[file.parts] = add(file.parts, Entry("/".join(file.parts), []))
    return folders[()]


def _read(file: File, shelf: Shelf) -> Entry:
    entry, name = Entry("/".join(file.parts), trouble=file.trouble), file.parts[-1].lower()
    if name.endswith(OTHER_ARCHIVES) and not re.search(r"\.(csv|txt|json)\.|ubyte", name):
        entry.trouble = "is an archive, but not a zip. Unpack it yourself"
    if entry.trouble:
        return entry
    try:
        start = file.start(400)
        if name.endswith(".txt"):
            entry.first_line = start.partition(b"\n")[0].decode(errors="replace").strip()
        if name.endswith(".ipynb") or b"{" in start[:16]:
            if file.size > MOST_BYTES:
                raise ValueError("is over 50 MB. Clear its outputs and hand it in again")
            file.spend()
            entry.notebook = _notebook(file.start(MOST_BYTES), name, shelf)
    except (*DAMAGE, OSError, ValueError) as error:
        if "ipynb" in name or str(error) != NOT_A_NOTEBOOK:
            entry.trouble = why_unread(error)
    return entry


def _notebook(content: bytes, name: str, shelf: Shelf) -> Notebook:
    try:
        cells = cells_of(json.loads(content))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise ValueError(NOT_A_NOTEBOOK) from None
    lesson = _lesson_of(cells, name)
    stubs = {cell.source for cell in lesson_cells(lesson) if cell.role.startswith("exercise:")}
    is_worked = not stubs <= {cell.source for cell in cells}
    digest = hashlib.sha256(ascii(cells).encode()).hexdigest()
    return Notebook(lesson, is_worked, digest, shelf.put(cells))


def _traits(cells: list[Cell]) -> set[str]:
    return {trait for cell in cells for trait in (cell.role, cell.source) if trait}


@functools.cache
def _lesson_traits() -> dict[str, set[str]]:
    return {number: _traits(lesson_cells(number)) for number in published()}


def _lesson_of(cells: list[Cell], name: str) -> str:
    """The lesson with which it shares most tags and cells, or else that its name or answers say."""
    theirs = _traits(cells)
    shared = {number: len(theirs & ours) for number, ours in _lesson_traits().items()}
    best = max(shared, key=lambda number: shared[number])
    if shared[best] >= 2:
        return best
    named = (number for number, file in published().items() if file.stem.lower() in name)
    if lesson := next(named, None) or lesson_by_answers(cells):
        return lesson
    raise ValueError("is a notebook, but not one of the course's lessons")
