"""Read who is in the class: from a plain list, a table, or a gradebook's export."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from micrograd_lesson._support.text_lists import (
    TABLES,
    Table,
    find_table,
    read_list,
    table_with,
    tidy,
)

MOST_MEGABYTES = 10
LONGEST_NAME = 120
NAME_HEADINGS = [
    ["full name"],
    ["student name"],
    *(
        [first, last]
        for first in ("first name", "firstname", "first", "given name")
        for last in ("last name", "lastname", "last", "surname", "family name")
    ),
    ["name"],
    ["names"],
    ["student"],
    ["students"],
]
ID_HEADING = re.compile(
    r"(?i)(student|sis user|sis login|user|login)?[ _]?id( number)?|student (number|no\.?)"
    r"|identifier|user ?name|login|e-?mail( address)?"
)
# The headings that tell each system's export. Under the first is the id that its downloads use.
EXPORTS = {
    "Canvas": ["id", "section", "sis login id"],
    "Moodle": ["identifier", "grade", "last modified (grade)"],
    "Blackboard": ["username", "last name", "first name"],
}
ONE_NAME = re.compile(r'[^,;|"]+(, [^\d@,;|"]+)?|"[^"]+"')  # such as Lee, Ada


@dataclass(eq=False)
class Person:
    name: str
    ids: list[str] = field(default_factory=list)  # the first is the one that is shown
    row: dict[str, str] = field(default_factory=dict)  # by heading, in lower case

    @property
    def id(self) -> str:
        return self.ids[0] if self.ids else ""


@dataclass
class ClassList:
    people: list[Person]
    system: str = ""  # whose export it is, if anyone's
    headings: list[str] = field(default_factory=list)
    points: dict[str, str] = field(default_factory=dict)  # Canvas's "Points Possible" row


def read_class(
    path: Path,
    columns: Sequence[str] = (),
    encoding: str | None = None,
    id_column: str | None = None,
) -> ClassList:
    text = read_list(path, encoding, MOST_MEGABYTES, "Keep only the students' names and ids.")
    text = text.replace("\ufeff", "")
    if given := [*columns, *([id_column] if id_column else [])]:
        table: Table | None = table_with(path, text, given)
    else:
        table = find_table(path, text, _name_columns)
    if table:
        listed = _from_table(path, table, columns, id_column)
    else:
        listed = ClassList([Person(name) for name in _lines(path, text)])
    if not listed.people:
        raise ValueError(f"{path} has no names in it.")
    for name in (person.name for person in listed.people):
        if len(name) > LONGEST_NAME or any(unicodedata.category(c) == "Cc" for c in name):
            raise ValueError(f"{path}: {name[:40]!r} is too long for a name, or is not text.")
    return listed


def _lines(path: Path, text: str) -> list[str]:
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    filled = [cell for line in lines if (cell := tidy(line.rstrip(",;")))]
    is_tabbed = any("\t" in line for line in lines)
    if not filled:
        return []
    if "," in filled[0] and all(map(ONE_NAME.fullmatch, filled)) and not is_tabbed:
        return [cell.strip('"') for cell in filled]
    if path.suffix.lower() in TABLES or is_tabbed:
        raise _needs_column(path, lines[:2])
    return list(map(tidy, lines))


def _needs_column(path: Path, start: list[str]) -> ValueError:
    return ValueError(
        f"{path} is a table that starts {start!r:.200}. Say which heading has the names under "
        "it, as in --column Name. Save a list with no heading as a .txt file."
    )


def _name_columns(headings: list[str]) -> list[str]:
    anonymous = [EXPORTS["Moodle"][:1]] if _system(headings) == "Moodle" else []
    return next((each for each in NAME_HEADINGS + anonymous if set(each) <= set(headings)), [])


def _system(headings: list[str]) -> str:
    if headings[:2] == ["student", "id"] and "section" in headings:  # with no right to see SIS ids
        return "Canvas"
    system = next((system for system, its in EXPORTS.items() if set(its) <= set(headings)), "")
    is_blackboards = headings[:1] == ["last name"] or any("|" in each for each in headings)
    return system if system != "Blackboard" or is_blackboards else ""


def _from_table(
    path: Path, table: Table, columns: Sequence[str], id_column: str | None
) -> ClassList:
    headings = [heading.casefold() for heading in table.headings]
    listed = ClassList([], _system(headings), table.headings)
    name_places = [table.place(column) for column in columns or _name_columns(headings)]
    if not name_places:
        raise _needs_column(path, table.headings)
    first = EXPORTS.get(listed.system, [])[:1] + ([id_column] if id_column else [])
    id_places = [table.place(each) for each in [*first, *filter(ID_HEADING.fullmatch, headings)]]
    for line, cells in table.rows.items():
        row = dict(zip(headings, cells))
        name = tidy(" ".join(cells[place] for place in name_places))
        ids = [cells[place] for place in id_places if cells[place]]
        if "Points Possible" in cells:
            listed.points = row
        elif cells == table.headings or _is_canvas_furniture(listed.system, name, row):
            continue
        elif not name or (listed.system and not cells[id_places[0]]):
            raise ValueError(
                f"{path}, line {line}: the row {cells!r:.200} has no {'id' if name else 'name'}. "
                "Fill it in, or delete the row."
            )
        else:
            if listed.system == "Moodle":
                ids[:1] = re.findall(r"\d+$", row["identifier"])  # from "Participant 4411"
            listed.people.append(Person(name, ids, row))
    return listed


def _is_canvas_furniture(system: str, name: str, row: dict[str, str]) -> bool:
    """The row that says how marks are posted, and the made-up student of Student View."""
    is_posting = all(re.fullmatch("|Muted|Manual Posting.*", cell) for cell in row.values())
    is_made_up = name in ("Student, Test", "Test Student") and not row.get("sis user id")
    return system == "Canvas" and (is_posting or is_made_up)
