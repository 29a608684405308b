"""What grading writes: the grouping, the table, each student's feedback, and a summary."""

import csv
import io
import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from micrograd_lesson.classroom.marks.grading import Result
from micrograd_lesson.classroom.roster.students import Grouping
from micrograd_lesson.exercises.checking import catalogue

MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# What a spreadsheet would make into a formula, a number, a truth value or a date.
NOT_LEFT_ALONE = re.compile(rf"(?i)[\W\d_]|(true|false)$|({MONTHS})[a-z]*[\W\d]*\d$")
NOT_IN_A_FILE_NAME = re.compile(r'(?i)[\\/:*?"<>|]|^\.|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))')


class Row(NamedTuple):
    student: str
    id: str
    result: Result
    late: list[str]  # the lessons


def printable(text: str) -> str:
    """A file's name must not steer the terminal."""
    unsafe = ("Cc", "Cs", "Zl", "Zp")
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in unsafe else c for c in text)


def who_handed_in_what(grouping: Grouping, lessons: Collection[str]) -> str:
    lines, remarks = [], grouping.remarks
    for student in grouping.students:
        known_as = f" (id {student.id})" if student.id and student.id not in student.name else ""
        late = " (late)" if any(each.is_late for each in student.submissions()) else ""
        theirs = ", ".join(sorted(student.lessons())) or "no work"
        lines.append(f"{student.name}{known_as}: {theirs}{late}")
        lines += [f"    {entry.path}" for entry in student.entries]
    counts = Counter(lesson for student in grouping.students for lesson in student.lessons())
    tally = ", ".join(f"{lesson} (from {counts[lesson]})" for lesson in lessons)
    lines += ["", f"Students: {len(grouping.students)}. Marks are out of the lessons {tally}."]
    lines += ["", "Check these:", *(f"- {remark}" for remark in remarks)] if remarks else []
    return "\n".join(map(printable, lines)) + "\n"


def as_text(cell: str) -> str:
    return f"'{cell}" if NOT_LEFT_ALONE.match(cell) else cell


def table(rows: list[Row]) -> str:
    exercises = list(rows[0].result.marks)
    lessons = list(dict.fromkeys(name[:2] for name in exercises))
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    scores = ["score", "out of", *(f"lesson {n}" for n in lessons), *exercises]
    writer.writerow(["student", *scores, "id", "late", "notes"])
    for student, id, result, late in rows:
        points = [int(result.marks[name].ok) for name in exercises]
        subtotals = [sum(p for p, name in zip(points, exercises) if name[:2] == n) for n in lessons]
        # Where Excel expects semicolons, it would start a new cell at one, quoted or not.
        notes = " ".join(" ".join(result.notes).replace(";", ",").split())
        row = [as_text(student), result.score, len(points), *subtotals, *points]
        row += [id if re.fullmatch(r"[1-9]\d{0,10}", id) else as_text(id), "late" if late else ""]
        writer.writerow([*row, as_text(textwrap.shorten(notes, 1000))])
    return text.getvalue()


def feedback_files(rows: list[Row]) -> Iterator[tuple[str, str]]:
    """Each has a name of its own, even on a disk that ignores case."""
    taken = set()
    for row in rows:
        stem = NOT_IN_A_FILE_NAME.sub("_", printable(row.student))
        stem = stem.encode()[:150].decode(errors="ignore")
        while (key := unicodedata.normalize("NFKD", stem).casefold()) in taken:
            stem += "_"
        taken.add(key)
        yield f"feedback/{stem}.txt", feedback(row.student, row.result)


def feedback(student: str, result: Result) -> str:
    parts = [f"{student}: {result.score} of {len(result.marks)}", *result.notes]
    for name, mark in result.marks.items():
        parts.append(f"{_heading(name)}\n{textwrap.indent(mark.feedback, '  ')}")
    return "\n\n".join(parts) + "\n"


def summary(results: dict[str, Result]) -> str:
    # A mistake counts once for a student, however many exercises it spoils.
    kinds: dict[str, list[tuple[str, str, str]]] = {}
    for student, result in results.items():
        for name, mark in result.marks.items():
            if mark.diagnosis:
                kind = re.sub(r"-?\d[\d.e+-]*", "#", mark.diagnosis)  # whatever its numbers
                kinds.setdefault(kind, []).append((student, name, mark.diagnosis))
    counts = Counter({kind: len({case[0] for case in cases}) for kind, cases in kinds.items()})
    lines = [f"Students: {len(results)}", "", "Commonest mistakes, and how many made each", ""]
    for kind, count in counts.most_common():
        _, names, diagnoses = zip(*kinds[kind])
        lines.append(f"{count:4}  {', '.join(sorted(set(names)))}")
        lines.append(textwrap.indent(textwrap.fill(diagnoses[0], 90), " " * 6))
    lines += [] if counts else ["None."]
    lines += ["", "Correct  Not yet  Not attempted"]
    for name in next(iter(results.values())).marks:
        tally = Counter(result.marks[name].status for result in results.values())
        right, wrong, left = (tally[status] for status in ("Correct", "Not yet", "Not attempted"))
        lines.append(f"{right:7}  {wrong:7}  {left:13}  {_heading(name)}")
    return "\n".join(lines) + "\n"


def _heading(name: str) -> str:
    return f"{name} ({catalogue(name[:2])[name].title})"
