"""`micrograd-lesson handout`, `worksheets` and `grade`. Each imports what it needs when it runs."""

import argparse
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from micrograd_lesson._support.argument_checks import require_count
from micrograd_lesson._support.published_lessons import choices, published
from micrograd_lesson._support.subcommands import add_command

if TYPE_CHECKING:
    from micrograd_lesson.classroom.roster.class_list import ClassList
    from micrograd_lesson.classroom.roster.students import Grouping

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
    _add_class_list(add)
    levels = "1 has + and *; 2 adds -, squares and ReLU; 3 uses a node twice (default: 1)"
    add("--level", type=int, choices=(1, 2, 3), default=1, help=levels)
    add("--seed", type=int, default=0, help="the same seed gives the same sheets (default: 0)")

    purpose = (
        "grade submitted notebooks (their code runs confined, away from your files and network)"
    )
    download = "a folder or zip: from Canvas, Moodle or Blackboard, or with each student's work"
    add = command("grade", purpose, download, run_grade)
    out = "a new folder, or that of a stopped run, which resumes (default: %(default)s)"
    add("--out", type=_path, default="grades", help=out)
    add("--preview", action="store_true", help="only show who handed in what")
    _add_class_list(add)
    add("--id-column", metavar="HEADING", help="of the students' ids in a table")
    add("--assignment", metavar="TITLE", help="the gradebook's column for these marks")
    owner = "say whose a file or folder is; can repeat"
    add("--owner", action="append", default=[], metavar="PATH=STUDENT", help=owner)
    add("--jobs", type=int, metavar="N", help="notebooks at a time (default: one for each core)")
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


def _add_class_list(add: Any) -> None:
    kinds = "a class list: a name on each line, a table, or a gradebook's export"
    add("--names", type=_path, metavar="FILE", help=kinds)
    add("--column", action="append", metavar="HEADING", help="of the names in a table; can repeat")
    add("--encoding", help="of the class list (default: UTF-8)")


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
    from micrograd_lesson.classroom.roster.class_list import read_class
    from micrograd_lesson.classroom.worksheets import write_worksheets

    if (chosen.count is None) == (chosen.names is None):
        raise ValueError("Give either --count, as in --count 30, or a class list with --names.")
    require_count("--seed", chosen.seed, least=0)
    listed = chosen.names and read_class(chosen.names, chosen.column or (), chosen.encoding)
    names = [person.name for person in listed.people] if listed else []
    count = len(names) or chosen.count
    if not 1 <= count <= MOST_SHEETS:
        raise ValueError(f"A run makes from 1 to {MOST_SHEETS:,} sheets, not {count:,}.")
    write_worksheets(chosen.folder, names or [""] * count, chosen.level, chosen.seed)
    print(f"Sheets: {count}" + (f", from {names[0]} to {names[-1]}." if names else "."))
    print(f"Open {chosen.folder / 'worksheets.html'} and answers.html in a browser, and print.")


def run_grade(chosen: argparse.Namespace) -> None:
    from micrograd_lesson.classroom.marks.unfinished_run import holds_results
    from micrograd_lesson.classroom.roster.class_list import read_class
    from micrograd_lesson.classroom.roster.handed_in import Shelf, read_download
    from micrograd_lesson.classroom.roster.students import find_students

    require_count("--seconds", chosen.seconds)
    if chosen.jobs is not None:
        require_count("--jobs", chosen.jobs)
    lessons, owners = _lessons(chosen.lessons) if chosen.lessons else [], _owners(chosen.owner)
    listed = None
    if chosen.names:
        listed = read_class(chosen.names, chosen.column or (), chosen.encoding, chosen.id_column)
    elif chosen.column or chosen.id_column or chosen.assignment:
        raise ValueError("--column, --id-column and --assignment need a class list, in --names.")
    ours = [path.resolve() for path in (chosen.names, chosen.out) if path]
    with tempfile.TemporaryFile() as file:
        download = read_download(
            chosen.folder, Shelf(file), lambda path: path.resolve() in ours or holds_results(path)
        )
        if not (handed_in := download.lessons()):
            why = [f" {each.path!r} {each.trouble}." for each in download.files() if each.trouble]
            raise ValueError(
                f"{chosen.folder} holds none of the course's notebooks.{''.join(why[:3])}"
            )
        grouping = find_students(download, listed, owners)
        meant = {lesson for student in grouping.students for lesson in student.lessons()}
        _grade(chosen, grouping, listed, lessons or sorted(meant or handed_in))


def _owners(given: list[str]) -> dict[str, list[str]]:
    owners: dict[str, list[str]] = {}
    for each in given:
        path, _, student = each.rpartition("=")
        if not (path.strip() and student.strip()):
            raise ValueError(
                f'--owner takes a path and a student, as in "a.ipynb=Ada", not {each!r}.'
            )
        owners.setdefault(path, []).append(student)
    return owners


def _grade(
    chosen: argparse.Namespace, grouping: "Grouping", listed: "ClassList | None", lessons: list[str]
) -> None:
    from micrograd_lesson.classroom.marks import reports
    from micrograd_lesson.classroom.marks.class_grading import grade_class, usual_jobs
    from micrograd_lesson.classroom.marks.confinement import require_confinement
    from micrograd_lesson.classroom.marks.unfinished_run import TABLE, unfinished_run
    from micrograd_lesson.classroom.roster.gradebooks import choose_column

    students, gradebook = grouping.students, None
    files = {"students.txt": reports.who_handed_in_what(grouping, lessons)}
    if listed and listed.headings:
        titles = {label.assignment for each in students for label in each.entries.values()} - {""}
        gradebook = choose_column(listed, chosen.assignment, titles, lessons)
        files["students.txt"] += f"\n{gradebook.describe()}\n"
    print(files["students.txt"], flush=True)
    if chosen.preview:
        return
    if chosen.confined:
        require_confinement()
    with unfinished_run(chosen.out, chosen.seconds, chosen.confined) as run:
        rows = grade_class(students, lessons, run, chosen.jobs or usual_jobs())
        if gradebook:
            scores = {
                student.person: row.result.score
                for student, row in zip(students, rows)
                if student.person and student.submissions()
            }
            files["gradebook.csv"] = gradebook.text(scores, len(rows[0].result.marks))
        files["summary.txt"] = reports.summary({row.student: row.result for row in rows})
        files[TABLE] = reports.table(rows)
        run.publish(files | dict(reports.feedback_files(rows)))
    for name, _, result, _ in rows:
        notes = " (see the notes)" if result.notes else ""
        print(f"{reports.printable(name)}: {result.score} of {len(result.marks)}{notes}")
    print(f"{', '.join(sorted(files))} and feedback/ are in {chosen.out}.")
    if grouping.remarks:
        print('Before you pass the marks on, read "Check these" in students.txt.')
