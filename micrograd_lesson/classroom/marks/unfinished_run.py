"""Keep each notebook's result until the whole class is graded, so that a killed run resumes."""

import functools
import hashlib
import json
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from micrograd_lesson._support.files import lock, make_empty, unused_name, write_whole
from micrograd_lesson._support.published_lessons import PACKAGE, published
from micrograd_lesson.classroom.marks.grading import Mark, Result
from micrograd_lesson.classroom.roster.handed_in import Notebook

VERSION = 1
FOLDER = "grading-unfinished"
TABLE = "grades.csv"


def holds_results(path: Path) -> bool:
    return (path / FOLDER).is_dir() or ((path / "feedback").is_dir() and (path / TABLE).exists())


@functools.cache
def _means_of_grading() -> str:
    """Changes with any check, lesson or installed library."""
    libraries = sorted(f"{each.name} {each.version}" for each in distributions())
    digest = hashlib.sha256(repr([VERSION, sys.version, libraries]).encode())
    for path in [*sorted(PACKAGE.rglob("*.py")), *published().values()]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


@dataclass
class UnfinishedRun:
    out: Path
    seconds: float
    confined: bool

    def _path(self, notebook: Notebook) -> Path:
        """Named for all that the result depends on, so that a stale one is never found."""
        key = [notebook.digest, notebook.lesson, self.seconds, self.confined, _means_of_grading()]
        return self.out / FOLDER / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.json"

    def keep(self, notebook: Notebook, result: Result) -> None:
        record = {"version": VERSION, "marks": result.marks, "notes": result.notes}
        write_whole(self._path(notebook), json.dumps(record).encode())

    def has(self, notebook: Notebook) -> bool:
        try:
            self.result(notebook)
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            return False
        return True

    def result(self, notebook: Notebook) -> Result:
        record = json.loads(self._path(notebook).read_bytes())
        return Result(
            {name: Mark(*mark) for name, mark in record["marks"].items()}, record["notes"]
        )

    def publish(self, files: Mapping[str, str]) -> None:
        """The table appears last, so where it is, all is there."""
        staged = self.out / FOLDER / "staged"
        shutil.rmtree(staged, ignore_errors=True)
        for name, text in files.items():
            # Excel needs the byte-order mark, or it garbles other alphabets.
            write_whole(staged / name, text.encode("utf-8-sig", errors="replace"))
        for path in sorted(staged.iterdir(), key=lambda path: path.name == TABLE):
            if (place := self.out / path.name).exists():
                place.rename(unused_name(place, "-earlier-"))
            path.rename(place)


@contextmanager
def unfinished_run(out: Path, seconds: float, confined: bool) -> Iterator[UnfinishedRun]:
    if (out / TABLE).exists() or not (out / FOLDER).is_dir():
        make_empty(out)
        (out / FOLDER).mkdir()
    with ExitStack() as stack:
        try:
            stack.enter_context(lock(out / FOLDER / "run"))
        except TimeoutError:
            raise OSError(
                f"Another run is grading into {out}. Wait, or name another --out."
            ) from None
        yield UnfinishedRun(out, seconds, confined)
    shutil.rmtree(out / FOLDER)
