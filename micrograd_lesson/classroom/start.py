"""`micrograd-lesson start`: give a learner a copy of the course, and open it.

A record in the copy holds the SHA-256 of each file as it was handed over. A file that still
matches has no work in it, and only such a file is ever replaced by a newer edition.
"""

import argparse
import importlib.util
import os
import sys
import sysconfig
from pathlib import Path
from typing import Any

from micrograd_lesson._support import published_lessons
from micrograd_lesson._support.files import unused_name, write_whole
from micrograd_lesson._support.subcommands import add_command
from micrograd_lesson.classroom.carrying_over import carry_over, put, work_in
from micrograd_lesson.classroom.handed_over import digest, read_record, write_record

DEFAULT_FOLDER = "micrograd-course"
FIRST_LESSON = "notebooks/00_start_here.ipynb"
RECORD = ".micrograd-lesson.json"
SOURCE_SUFFIXES = {".py", ".js", ".css", ".wgsl"}


def add_commands(commands: Any) -> None:
    purpose = "copy the lessons to a folder, keeping your work, and open them in JupyterLab"
    add = add_command(commands, "start", purpose, run_start).add_argument
    where = f"(default: the course folder that you are in, or else {DEFAULT_FOLDER})"
    add("folder", nargs="?", type=Path, metavar="FOLDER", help=where)
    add("--restore", metavar="NUMBER", help="only start this lesson afresh, keeping the old copy")
    add("--copy-only", action="store_true", help="do not start JupyterLab")
    add("--no-browser", action="store_true", help="print JupyterLab's address, without opening it")
    add("--port", type=int, metavar="N", help="JupyterLab's port (default: 8888, if it is free)")
    add("--carry-over", action="store_true", help="first move in work saved in a clone's lessons")
    add("--lab", nargs=argparse.REMAINDER, default=[], help="pass all that follows to JupyterLab")

    purpose = "bring the work that you downloaded from the browser edition into your course"
    add = add_command(commands, "restore-work", purpose, run_restore_work).add_argument
    add("download", type=Path, metavar="ZIP", help='what "Download my work" gave you')
    add("folder", nargs="?", type=Path, metavar="FOLDER", help=where)


def run_start(chosen: argparse.Namespace) -> None:
    if chosen.port is not None and not 0 <= chosen.port <= 65535:
        raise ValueError(f"--port must be from 0 to 65535, not {chosen.port}.")
    folder = _place_for_copy(chosen.folder)
    try:
        if chosen.restore is not None:
            restore(folder, chosen.restore)
            return
        if chosen.carry_over:
            carry_over(folder, read_record(folder / RECORD))
        copy_course(folder)
    except OSError as error:
        raise OSError(f"{error}. The course needs a folder that you can write to.") from None
    if not importlib.util.find_spec("numba"):
        print(published_lessons.GET_SYSTEMS)
    if not chosen.copy_only:
        options = ["--no-browser"] if chosen.no_browser else []
        options += [] if chosen.port is None else [f"--port={chosen.port}"]
        _open_lab(folder, options + chosen.lab)


def run_restore_work(chosen: argparse.Namespace) -> None:
    work, folder = work_in(chosen.download.expanduser()), _place_for_copy(chosen.folder)
    for name in work:
        if not (folder / name).resolve().is_relative_to(folder):
            raise ValueError(f"{name} would land outside {folder}, so nothing was restored.")
    if not (folder / RECORD).exists():
        copy_course(folder)
    record = read_record(folder / RECORD)
    places = [put(name, content, folder, record) for name, content in work.items()]
    print(f"Files restored to {folder}: {len(places)}.")
    if beside := [place for name, place in zip(work, places) if place != name]:
        print("You had other work under the same name, so these were put beside it:")
        print(*(f"  {place}" for place in beside), sep="\n")


def copy_course(folder: Path) -> None:
    """Add what is missing, bring untouched files up to date, and say what was kept."""
    record, added, updated, kept = read_record(folder / RECORD), 0, 0, []
    for name, original in course_files().items():
        path, content = folder / name, original.read_bytes()
        newest = digest(content)
        present = digest(path.read_bytes()) if path.exists() else None
        if present not in (None, newest, record.get(name)):
            newer = record.get(name, newest) != newest
            kept.append(name + (" (there is a newer edition)" if newer else ""))
            continue
        if present != newest:
            _require_unworked(original)
            write_whole(path, content)
            added, updated = added + (present is None), updated + (present is not None)
        record[name] = newest
    write_record(folder / RECORD, record)
    print(f"The course is in {folder}. Files added: {added}. Brought up to date: {updated}.")
    if kept:
        print("Kept as you left them:", *kept, sep="\n  ")
        print("To start a lesson afresh, add --restore and its number. Your copy is kept too.")


def restore(folder: Path, number: str) -> None:
    """Put back one lesson as published. The learner's copy stays beside it, under a new name."""
    lessons = published_lessons.published()
    original = lessons.get(number.upper().zfill(2)) if number else None
    if original is None:
        raise ValueError(f"--restore takes {published_lessons.choices()}, not {number!r}.")
    if not (folder / "notebooks").is_dir():
        raise ValueError(f"There is no course in {folder}. Name the folder that holds notebooks.")
    _require_unworked(original)
    record, name = read_record(folder / RECORD), f"notebooks/{original.name}"
    path, content = folder / name, original.read_bytes()
    if path.exists() and path.read_bytes() != content:
        spare = path.rename(unused_name(path, "-kept-"))
        print(f"Your copy is now {spare}.")
    write_whole(path, content)
    write_record(folder / RECORD, record | {name: digest(content)})
    print(f"{path} is as published. If it is open, choose File > Reload Notebook from Disk.")


def where_they_left_off(folder: Path) -> str:
    """The lesson that was last saved with work in it. JupyterLab cannot start at a given cell."""
    record, lessons = read_record(folder / RECORD), published_lessons.published().values()
    copies = {name: folder / name for name in (f"notebooks/{path.name}" for path in lessons)}
    worked = [n for n, path in copies.items() if digest(path.read_bytes()) != record.get(n)]
    return max(worked, key=lambda name: copies[name].stat().st_mtime, default=FIRST_LESSON)


def _place_for_copy(named: Path | None) -> Path:
    above = [Path.cwd(), *Path.cwd().parents]
    copies = (each for each in above if (each / RECORD).exists())
    folder = (named or next(copies, Path(DEFAULT_FOLDER))).expanduser().resolve()
    course, package = published_lessons.COURSE.resolve(), published_lessons.PACKAGE.resolve()
    if folder == course or folder.is_relative_to(package):
        raise ValueError(f"{folder} holds the originals. Name another folder for your copy.")
    if folder.is_file():
        raise ValueError(f"{folder} is a file. Name a folder for the course.")
    return folder


def course_files() -> dict[str, Path]:
    """The lessons, and the manual and source that they link to, by their place in the copy."""
    course, package = published_lessons.COURSE, published_lessons.PACKAGE
    manual = [*course.glob("docs/[!.]*.*"), *course.glob("docs/[!.]*/[!.]*.*")]
    pages = [*published_lessons.published().values(), *sorted(manual)]
    sources = sorted(path for path in package.rglob("*") if path.suffix in SOURCE_SUFFIXES)
    # Without its __init__.py, the copy is never imported in place of the installed package.
    sources.remove(package / "__init__.py")
    return {path.relative_to(course).as_posix(): path for path in pages} | {
        path.relative_to(package.parent).as_posix(): path for path in sources
    }


def _require_unworked(original: Path) -> None:
    """A checkout, or a wheel built from one, may have somebody's answers saved in its lessons."""
    if original.suffix == ".ipynb":
        from micrograd_lesson.classroom import originals  # which is slow to import

        originals.original(original.name[:2])


def _open_lab(folder: Path, options: list[str]) -> None:
    sys.stdout.flush()
    # As if the environment were activated: the user may have another kernel called python3.
    firsts = {"PATH": sysconfig.get_path("scripts"), "JUPYTER_PATH": f"{sys.prefix}/share/jupyter"}
    for name, first in firsts.items():
        os.environ[name] = os.pathsep.join(filter(None, [first, os.environ.get(name)]))

    from jupyterlab.labapp import LabApp

    LabApp.launch_instance(
        [
            "--allow-root",  # in a container, everyone is root
            f"--ServerApp.root_dir={folder}",
            f"--LabApp.default_url=/lab/tree/{where_they_left_off(folder)}",
            *options,
        ]
    )
