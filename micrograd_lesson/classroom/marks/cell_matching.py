"""Tell which of a lesson's cells each of a student's cells is."""

import difflib
import re
from collections.abc import Callable

from micrograd_lesson._support.published_lessons import published
from micrograd_lesson.classroom.marks.statements import needs, targets
from micrograd_lesson.classroom.marks.submissions import Cell, lesson_cells

CHECK_CALL = re.compile(r"""\bcheck\(\s*["'](\w\d\.\w+)["']""")


def lesson_by_answers(cells: list[Cell]) -> str | None:
    """For a notebook with none of a lesson's own cells: the one that it checks or answers most."""
    code = [cell.source for cell in cells if cell.is_code]
    checked = set(CHECK_CALL.findall("\n".join(code)))
    defined = {name for cell in code for name in targets(cell) if len(name) > 2}  # not x or w1

    def fit(lesson: str) -> tuple[int, int, int]:
        checks = [cell for cell in lesson_cells(lesson) if cell.role.startswith("check:")]
        stubs = [cell for cell in lesson_cells(lesson) if cell.role.startswith("exercise:")]
        return (
            sum(cell.role.removeprefix("check:") in checked for cell in checks),
            len(defined & {name for cell in checks for name in needs(cell.source)}),
            len(defined & {name for cell in stubs for name in targets(cell.source)}),
        )

    *_, second, best = sorted(published(), key=fit)
    return best if fit(best) > fit(second) else None


def lay_over(theirs: list[Cell], ours: list[Cell]) -> list[tuple[Cell | None, Cell | None]]:
    """(our cell, their cell) pairs. An added cell has None for ours, and follows its neighbour."""
    match = _match(theirs, ours)
    places = {match[our]: place for place, our in enumerate(ours) if our in match}
    pairs: list[tuple[float, Cell | None, Cell | None]]
    pairs = [(place, our, match.get(our)) for place, our in enumerate(ours)]
    place = -1
    for their in theirs:
        if their in places:
            place = places[their]
            continue
        # It may stand in for cells that are missing here, so it runs after they are put back.
        if place < 0 or not ours[place].role.startswith("exercise:"):
            while place + 1 < len(ours) and ours[place + 1] not in match:
                place += 1
        pairs.append((place + 0.5, None, their))
    return [(our, their) for _, our, their in sorted(pairs, key=lambda pair: pair[0])]


def _match(theirs: list[Cell], ours: list[Cell]) -> dict[Cell, Cell]:
    """Their version of each of our cells: by tag, then text, then id, then likeness to a stub."""
    match: dict[Cell, Cell] = {}
    spare = list(theirs)
    keys: list[Callable[[Cell], str]] = [
        lambda cell: cell.role and cell.role + cell.id,  # a pasted copy has the tag, but a new id
        lambda cell: cell.role,
        lambda cell: cell.source,
        lambda cell: cell.id,
    ]
    for key in keys:
        for our in ours:
            if our not in match and key(our):
                alike = (c for c in spare if c.is_code == our.is_code and key(c) == key(our))
                if their := next(alike, None):
                    match[our] = their
                    spare.remove(their)
    stubs = [our for our in ours if our.role.startswith("exercise:") and our not in match]
    pairs = [(_likeness(our, c), our, c) for our in stubs for c in spare if c.is_code]
    for likeness, our, their in sorted(pairs, key=lambda pair: -pair[0]):
        if likeness > 0 and our not in match and their in spare:
            match[our] = their
            spare.remove(their)
    return match


def _likeness(stub: Cell, cell: Cell) -> float:
    """0 unless they define something in common."""
    if not targets(stub.source) & targets(cell.source):
        return 0
    return (
        1 + difflib.SequenceMatcher(None, stub.source.split(), cell.source.split()[:2000]).ratio()
    )
