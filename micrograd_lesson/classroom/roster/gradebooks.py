"""Write the marks as a file that the class list's own system imports."""

import csv
import io
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from micrograd_lesson._support.text_lists import tidy
from micrograd_lesson.classroom.marks.reports import as_text
from micrograd_lesson.classroom.roster.class_list import (
    ID_HEADING,
    NAME_HEADINGS,
    ClassList,
    Person,
)

ASSIGNMENT = {
    "Canvas": re.compile(r"(?P<title>.+) \(\d+\)"),
    "Blackboard": re.compile(
        r"(?P<title>.+?) ?(\[[^\[\]\d]*(?P<points>\d[\d.,]*)?[^\[\]]*\])? ?\|\d+"
    ),
}
NUMBER = re.compile(r"(\d[\d., ]*?)(?:([.,])(\d\d?))?")


@dataclass
class Gradebook:
    listed: ClassList
    heading: str  # of the column that takes the marks
    out_of: str = ""  # as the system wrote it; if empty, an exercise is worth a point

    @property
    def points(self) -> float:
        number = NUMBER.fullmatch(self.out_of)
        return float(re.sub(r"\D", "", number[1]) + f".{number[3] or 0}") if number else 0

    def describe(self) -> str:
        state = "column" if self.heading in self.listed.headings else "new column"
        scale = f", scaled to {self.points:g} points" if self.points else ""
        return (
            f"gradebook.csv{f' is for {self.listed.system}, and' if self.listed.system else ''} "
            f"will have the marks in the {state} {self.heading!r}{scale}. Whoever has no notebook "
            "gets no mark there."
        )

    def text(self, scores: Mapping[Person, int], exercises: int) -> str:
        system, kept = self.listed.system, self._kept()
        text = io.StringIO()
        writer = csv.writer(
            text, quoting=csv.QUOTE_ALL if system == "Blackboard" else csv.QUOTE_MINIMAL
        )
        writer.writerow([*kept, self.heading])
        if system == "Canvas":
            possible = f"{self.points or exercises:g}" if not self.out_of or self.points else "0"
            writer.writerow(["Points Possible", *[""] * len(kept[1:]), possible])
        for person in self.listed.people:
            mark = person.row.get(self.heading.casefold(), "")  # such as EX, for excused
            if person in scores:
                scaled = scores[person] * (self.points or exercises) / exercises
                mark = f"{round(scaled, 2):g}"
                if system == "Moodle" and self.out_of[-3:-2] == ",":
                    mark = mark.replace(".", ",")
            cells = [_safe(heading, person.row[heading.casefold()]) for heading in kept]
            writer.writerow([*cells, mark])
        return text.getvalue()

    def _kept(self) -> list[str]:
        """No other marks, which may have changed since the export."""
        headings = self.listed.headings
        if self.listed.system == "Canvas":
            return headings[: [each.casefold() for each in headings].index("section") + 1]
        if not self.listed.system:
            return [each for each in headings if each and each != self.heading]
        wanted = {"last modified (grade)", *(each for names in NAME_HEADINGS for each in names)}
        return [
            each for each in headings if ID_HEADING.fullmatch(each) or each.casefold() in wanted
        ]


def _safe(heading: str, cell: str) -> str:
    """Ids and dates must reach the system as they left it, so only a formula is made text."""
    return (
        as_text(cell) if re.match(r"[=+@-].", cell) and not ID_HEADING.fullmatch(heading) else cell
    )


def choose_column(
    listed: ClassList, assignment: str | None, titles: Collection[str], lessons: Collection[str]
) -> Gradebook:
    """`titles` are the assignments that the files' names mention."""
    if listed.system == "Moodle":
        out_of = listed.people[0].row.get("maximum grade", "")
        if not NUMBER.fullmatch(out_of):
            raise ValueError(
                "This Moodle worksheet has no Maximum Grade. Set the assignment's grade type to "
                "Point, and download the worksheet again."
            )
        grade = next(each for each in listed.headings if each.casefold() == "grade")
        return Gradebook(listed, grade, out_of)
    pattern = ASSIGNMENT.get(listed.system, re.compile("(?P<title>.+)"))
    columns = [found for heading in listed.headings if (found := pattern.fullmatch(heading))]
    wanted = tidy(assignment or (next(iter(titles)) if len(titles) == 1 else "")).casefold()
    meant = [each for each in columns if wanted in (each[0].casefold(), each["title"].casefold())]
    if len(meant) == 1:
        heading = meant[0][0]
        out_of = meant[0].groupdict().get("points") or listed.points.get(heading.casefold(), "")
        return Gradebook(listed, heading, out_of)
    if assignment and listed.system:
        raise ValueError(
            f"--assignment: {len(meant)} columns are called {assignment!r}. Give one of "
            f"{[each[0] for each in columns]}, or make the assignment and export the list again."
        )
    return Gradebook(listed, assignment or f"Micrograd {' '.join(lessons)}")
