"""`micrograd-lesson handout`, `worksheets` and `grade`. Each imports what it needs when it runs."""

import argparse
from pathlib import Path
from typing import Any

from micrograd_lesson._support.argument_checks import require_count
from micrograd_lesson._support.files import make_empty, write_whole
from micrograd_lesson._support.published_lessons import choices, published
from micrograd_lesson._support.subcommands import add_command

MOST_SHEETS = 1000


def add_commands(commands: Any) -> None:
    def command(name: str, purpose: str, folder: str, run: Any) -> Any:
        parser = add_command(commands, name, purpose, run)
        parser.add_argument("folder", type=_path, metavar="FOLDER", help=folder)
        return parser.add_argument

    add = command("handout", "write the lessons without solutions", "a new folder", run_handout)
    add("--lessons", nargs="+", metavar="N", help="such as 0-5 9 P1 (default: all)")
    add("--solved", action="store_true", help="write the solved edition instead")
    hosted = "for Colab and the like: a first cell installs the course from this wheel or git URL"
    add("--install", metavar="ADDRESS", help=hosted)

    purpose = "write a different graph for each student to backpropagate by hand, and the answers"
    add = command("worksheets", purpose, "a new folder", run_worksheets)
    add("--count", type=int, help="how many sheets, with no names on them")
    add("--names", type=_path, metavar="FILE", help="a class list: a name on each line, or a table")
    add("--column", action="append", metavar="HEADING", help="of the names in a table; can repeat")
    add("--encoding", help="of the class list (default: UTF-8)")
    levels = "1 has + and *; 2 adds -, squares and ReLU; 3 uses a node twice (default: 1)"
    add("--level", type=int, choices=(1, 2, 3), default=1, help=levels)
    add("--seed", type=int, default=0, help="the same seed gives the same sheets (default: 0)")

    purpose = (
        "grade submitted notebooks (their code runs confined, away from your files and network)"
    )
    add = command("grade", purpose, "holds a notebook or a folder for each student", run_grade)
    add("--out", type=_path, default="grades", help="a new folder (default: %(default)s)")
    add(
        "--lessons",
        nargs="+",
        metavar="N",
        help="such as 0-5 9 P1 (default: all that were handed in)",
    )
    add("--seconds", type=int, default=60, help="the time limit for each cell (default: 60)")
    danger = (
        "let the students' code read, change and delete your files, and use the network; only for "
        "a container or virtual machine that holds nothing you value"
    )
    add("--unconfined", dest="confined", action="store_false", help=danger)


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _lessons(given: list[str]) -> list[str]:
    known, numbers = published(), set()
    for part in " ".join(given).replace(",", " ").split() or [""]:
        ends = [end.upper().zfill(2) for end in part.split("-") if end]
        if not (
            len(ends) == part.count("-") + 1 <= 2 and {*ends} <= {*known} and ends[0] <= ends[-1]
        ):
            raise ValueError(f"--lessons takes {choices()}, or ranges such as 0-5, not {part!r}.")
        numbers |= {number for number in known if ends[0] <= number <= ends[-1]}
    return sorted(numbers)


def run_handout(chosen: argparse.Namespace) -> None:
    from micrograd_lesson.classroom.handout import write_handout

    lessons = _lessons(chosen.lessons) if chosen.lessons else list(published())
    write_handout(chosen.folder, lessons, chosen.solved, chosen.install)
    edition = "solved, and not yet run" if chosen.solved else "without solutions"
    print(f"Written to {chosen.folder}, {edition}: {', '.join(lessons)}.")


def run_worksheets(chosen: argparse.Namespace) -> None:
    from micrograd_lesson.classroom.class_list import read_names
    from micrograd_lesson.classroom.worksheets import write_worksheets

    if (chosen.count is None) == (chosen.names is None):
        raise ValueError("Give either --count, as in --count 30, or a class list with --names.")
    require_count("--seed", chosen.seed, least=0)
    names = read_names(chosen.names, chosen.column or (), chosen.encoding) if chosen.names else []
    count = len(names) or chosen.count
    if not 1 <= count <= MOST_SHEETS:
        raise ValueError(f"A run makes from 1 to {MOST_SHEETS:,} sheets, not {count:,}.")
    write_worksheets(chosen.folder, names or [""] * count, chosen.level, chosen.seed)
    print(f"Sheets: {count}" + (f", from {names[0]} to {names[-1]}." if names else "."))
    print(f"Open {chosen.folder / 'worksheets.html'} and answers.html in a browser, and print.")


def run_grade(chosen: argparse.Namespace) -> None:
    from micrograd_lesson.classroom import grading, reports
    from micrograd_lesson.classroom.confinement import require_confinement
    from micrograd_lesson.classroom.submissions import find_students

    def write(name: str, text: str) -> None:
        # Excel needs the byte-order mark, or it garbles other alphabets.
        write_whole(chosen.out / name, text.encode("utf-8-sig", errors="replace"))

    require_count("--seconds", chosen.seconds)
    students = find_students(chosen.folder)
    handed_in = {each.lesson for student in students for each in student.submissions}
    if not handed_in:
        raise ValueError(
            f"{chosen.folder} holds none of the course's notebooks. Unzip any archive."
        )
    lessons = _lessons(chosen.lessons) if chosen.lessons else sorted(handed_in)
    if chosen.confined:
        require_confinement()
    make_empty(chosen.out)
    for lesson in sorted(handed_in.intersection(lessons)):
        print(f"Trying lesson {lesson}'s own solutions on this machine.", flush=True)
        grading.require_full_marks(lesson, chosen.seconds, chosen.confined)
    results = {}
    for student in students:
        result = grading.grade_student(student, lessons, chosen.seconds, chosen.confined)
        results[student.name] = result
        # After each student, so that stopping half way loses nothing.
        write(f"feedback/{student.name}.txt", reports.feedback(student.name, result))
        write("grades.csv", reports.table(results))
        write("summary.txt", reports.summary(results))
        name = student.name if student.name.isprintable() else ascii(student.name)
        notes = " (see the notes)" if result.notes else ""
        print(f"{name}: {result.score} of {len(result.marks)}{notes}", flush=True)
    print(f"grades.csv, summary.txt and feedback/ are in {chosen.out}.")
