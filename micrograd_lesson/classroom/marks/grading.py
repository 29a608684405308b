"""Grade notebooks against the course's own checks."""

import compileall
import functools
import re
import textwrap
import threading
from dataclasses import dataclass, field
from typing import NamedTuple

from micrograd_lesson._support.published_lessons import PACKAGE
from micrograd_lesson.classroom.marks import provisions
from micrograd_lesson.classroom.marks.cell_matching import CHECK_CALL
from micrograd_lesson.classroom.marks.kernels import Kernel, Lost, fresh_kernel
from micrograd_lesson.classroom.marks.planning import Check, Run, Step, gives_marks, plan, replay
from micrograd_lesson.classroom.marks.submissions import Cell, cells_of, lesson_cells
from micrograd_lesson.classroom.originals import original
from micrograd_lesson.exercises.checking import catalogue
from micrograd_lesson.exercises.editions import with_solutions

CELLS_OF_TIME = 15  # a whole notebook may take as long as this many cells
SOLVED_EDITION = "Every answer is the published solution, unchanged, as in the solved edition."

_planning = threading.Lock()  # parsing, and registering checkers, are not safe in two threads


class Mark(NamedTuple):
    status: str = "Not attempted"
    feedback: str = "Not attempted."
    diagnosis: str = ""

    @property
    def ok(self) -> bool:
        return self.status == "Correct"


@dataclass
class Result:
    marks: dict[str, Mark] = field(default_factory=dict)  # by exercise
    notes: list[str] = field(default_factory=list)

    @property
    def score(self) -> int:
        return sum(mark.ok for mark in self.marks.values())


def exercises_of(lesson: str) -> list[str]:
    roles = (cell.role.partition(":") for cell in lesson_cells(lesson))
    return [name for role, _, name in roles if role == "exercise"]


@functools.cache
def solved_cells(lesson: str) -> list[Cell]:
    return cells_of(with_solutions(original(lesson)))


def require_full_marks(lesson: str, seconds: float, confined: bool = True) -> None:
    """Students must not lose marks for a slow machine, or for data that it lacks."""
    with _planning:
        provisions.download(original(lesson).metadata.get("micrograd_lesson", {}).get("data", []))
        compileall.compile_dir(PACKAGE, quiet=2)  # a confined kernel cannot save what it compiles
        cells = solved_cells(lesson)
    result = grade_notebook(cells, lesson, seconds, confined)
    if result.score < len(result.marks):
        why = [note for note in result.notes if note != SOLVED_EDITION]
        why += [mark.feedback for mark in result.marks.values() if not mark.ok]
        raise ValueError(
            f"Lesson {lesson}'s own solutions do not get full marks here, so nobody was graded. "
            f'{why[0]}\nAllow more --seconds, or for Part III install the "systems" extra.'
        )


def grade_notebook(cells: list[Cell], lesson: str, seconds: float, confined: bool = True) -> Result:
    """Safe to call from several threads at once."""
    with _planning:
        ours, solved = lesson_cells(lesson), solved_cells(lesson)
        steps = plan(cells, ours, solved)
    result = _follow(steps, lesson, seconds, confined)
    claims = {name: cell for cell in cells for name in _shown_correct(cell) if name in result.marks}
    if claims := {name: cell for name, cell in claims.items() if not result.marks[name].ok}:
        with _planning:
            steps = replay(cells, ours, until=list(claims.values()))
        again = _follow(steps, lesson, seconds, confined)
        for name in claims:
            _keep(result.marks, name, again.marks[name], in_place=False)
        lost = [name for name in claims if not result.marks[name].ok]
        result.notes[:0] = [_unreproduced(n, result.marks[n], claims[n], cells) for n in lost]
    if {cell.source for cell in cells} >= set(_solutions(lesson).values()):
        result.notes.append(SOLVED_EDITION)
    return result


def _solutions(lesson: str) -> dict[str, str]:
    sources = {cell.role: cell.source for cell in solved_cells(lesson)}
    return {name: sources[f"exercise:{name}"] for name in exercises_of(lesson)}


def _follow(steps: list[Step], lesson: str, seconds: float, confined: bool) -> Result:
    marks = dict.fromkeys(exercises_of(lesson), Mark())
    troubles: dict[Run, str] = {}
    altered: set[str] = set()
    with _planning:
        exercises = catalogue(lesson)

    def take(step: Step, kernel: Kernel) -> None:
        # A checker has a limit of its own, and better advice, so it is given time to reach it.
        checked = {*CHECK_CALL.findall(step.source)} & {*marks}
        limit = seconds + sum(2 * exercises[name].seconds for name in checked)
        if isinstance(step, Run):
            reply = kernel.run(step.source, limit)
            troubles[step] = reply.trouble
        elif marks[step.exercise].ok:
            return
        else:
            reply = kernel.ask({"check": step.source}, limit)
        altered.update(reply.altered)
        found = {name: Mark(*mark) for name, *mark in reply.marks}
        if not _is_a_gap(reply.trouble) and (reply.trouble or isinstance(step, Check)):
            found = dict.fromkeys(checked, _unchecked(reply.trouble)) | found
        trouble = troubles.get(step.answer, "") if isinstance(step, Check) else ""
        for name, mark in found.items():
            if mark.status == "Not attempted" and trouble and not _is_a_gap(trouble):
                mark = _failed(trouble)
            _keep(marks, name, mark, in_place=isinstance(step, Check) and step.in_place)

    # A step that loses the kernel is dropped, and the cells before it are run again.
    pending, time_left = list(filter(gives_marks, steps)), CELLS_OF_TIME * seconds
    while pending and time_left > 0:
        with fresh_kernel(confined, _solutions(lesson)) as kernel:
            for step in steps[: steps.index(pending[-1]) + 1]:
                if kernel.spent > time_left:
                    break
                if step in pending:
                    pending.remove(step)
                try:
                    take(step, kernel)
                except Lost as why:
                    steps.remove(step)
                    if isinstance(step, Run):
                        troubles[step] = str(why)
                    else:
                        _keep(marks, step.exercise, _failed(str(why)), step.in_place)
                    break
            time_left -= kernel.spent + 1  # for starting again
    for step in pending:
        late = _failed("was not reached within the notebook's time limit")
        for name in {*CHECK_CALL.findall(step.source)} & {*marks}:
            _keep(marks, name, late, in_place=False)
    notes = [
        f"{step.label} {trouble}."
        for step, trouble in troubles.items()
        if step.label and trouble and not _is_a_gap(trouble)
    ]
    if altered:
        names = ", ".join(sorted(altered)[:5])
        notes.insert(0, f"The notebook alters the code that checks it ({names}). That was undone.")
    return Result(marks, notes)


def _shown_correct(cell: Cell) -> list[str]:
    """The exercises that this cell's saved output calls correct. Its last check is shown last."""
    verdicts = re.findall(r"^(Correct|Not yet|Not attempted)\.", cell.shown, re.MULTILINE)
    pairs = zip(CHECK_CALL.findall(cell.source)[::-1], verdicts[::-1])
    return [name for name, status in pairs if status == "Correct" and cell.is_code]


def _unreproduced(name: str, mark: Mark, check: Cell, cells: list[Cell]) -> str:
    is_stale = any(c.role == f"exercise:{name}" and c.count > check.count > 0 for c in cells)
    is_stale &= mark.status == "Not yet"
    stale = " The answer's cell seems to have been run again after that check." if is_stale else ""
    verdict = textwrap.shorten(mark.feedback, 400, placeholder=" ...")
    return (
        f'{name} shows a saved "Correct" but gets no mark.{stale} '
        f"The code that was handed in gives: {verdict}"
    )


def _keep(marks: dict[str, Mark], name: str, new: Mark, in_place: bool) -> None:
    """A right answer counts wherever it is. Of wrong ones, that in the exercise's cell is shown."""
    old = marks[name]
    is_better = new.status == "Not yet" and (in_place or old.status == "Not attempted")
    if not old.ok and (new.ok or is_better or old == Mark()):
        marks[name] = new


def _unchecked(trouble: str) -> Mark:
    if missing := re.match(r"raises NameError: name '(\w+)'", trouble):
        return Mark(feedback=f"Not attempted. The notebook does not define {missing[1]}.")
    return _failed(trouble or "left the kernel unable to report a result")


def _failed(trouble: str) -> Mark:
    return Mark("Not yet", f"Not yet. The code {trouble}.", f"The code {trouble.split(':')[0]}.")


def _is_a_gap(trouble: str) -> bool:
    return "ellipsis" in trouble.lower()
