"""Solve a lesson as a learner might: one exercise in this process, or all of it in a kernel."""

import json
import re
from functools import cache

from lesson_files import LESSONS, ROOT, code_cells, read, shown, skip_without_data
from nbformat.v4 import new_code_cell
from run_notebooks import execute

from micrograd_lesson.exercises.editions import tagged, with_solutions

# Laying a figure out takes far longer than the rest of most cells. It is still built each time.
DRAW_ONCE = """
import matplotlib.figure, PIL.Image

class Easel:
    drawn, cell, save = {drawn!r}, None, staticmethod(matplotlib.figure.Figure.savefig)

    def next_cell(self, cell):
        self.drawn.append(self.cell)
        self.cell = cell.raw_cell

    def draw(self, figure, file, **options):
        if self.cell in self.drawn:
            PIL.Image.new("RGB", (1, 1)).save(file, "PNG")
        else:
            self.save(figure, file, **options)

easel = Easel()
matplotlib.figure.Figure.savefig = lambda *given, **options: easel.draw(*given, **options)
get_ipython().events.register("pre_run_cell", easel.next_cell)
"""


def solved(number, **answers):
    """The lesson, not yet run, with `answers` in their stubs and its solutions in the others."""
    notebook = with_solutions(read(number))
    for name, source in answers.items():
        tagged(notebook, "exercise")[f"{number}.{name}"].source = source
    return notebook


def solved_on_own_tensors(number):
    """A solved project that first passes P2's stages, and so stands on none of our pieces."""
    notebook, earlier = solved(number), solved("P2")
    stubs, checks = (tagged(earlier, role) for role in ("exercise", "check"))
    names = ["tensor", "functions", "shapes", "losses", "layers", "optim"]
    cells = [each[f"P2.{name}"].source for name in names for each in (stubs, checks)]
    notebook.cells[2:2] = map(new_code_cell, cells)
    return notebook


def edited(notebook, old, new):
    assert any(old in cell.source for cell in code_cells(notebook)), f"No cell holds {old!r}."
    for cell in code_cells(notebook):
        cell.source = cell.source.replace(old, new)
    return notebook


def parts(file):
    """The answers in a file beside the projects' tests, by stage."""
    _, *found = re.split(r"# %% (\w+)\n", (ROOT / "tests/exercises/lessons" / file).read_text())
    return dict(zip(found[::2], found[1::2]))


@cache
def _solved_once(number):
    return solved(number)


def solution(name):
    return tagged(_solved_once(name[:2]), "exercise")[name].source


def cells(number, *starts, exercises=False, before=None):
    """The solved lesson's code cells that begin with one of `starts`, in order.

    With `exercises`, its solutions too. `before` names an exercise to stop at.
    """
    notebook, found = _solved_once(number), []
    stubs = tagged(notebook, "exercise")
    for cell in code_cells(notebook):
        if cell is stubs.get(before):
            break
        if cell.source.startswith(starts) or (exercises and cell in stubs.values()):
            found.append(cell.source)
    return found


def defined(name, old="", new="", needs=()):
    """The names left by the lesson's first cell, `needs`, and a solution with `old` made `new`.

    A need is code, or the name of an exercise. With no `old`, `new` is the whole answer.
    """
    notebook, names = _solved_once(name[:2]), {}
    assert old in solution(name)
    answer = solution(name).replace(old, new) if old else new or solution(name)
    stubs = tagged(notebook, "exercise")
    given = [solution(need) if need in stubs else need for need in needs]
    exec("\n".join([code_cells(notebook)[0].source, *given, answer]), names)
    return names


def verdict(name, old="", new="", needs=()):
    """What the exercise's own check cell says of that answer."""
    check = tagged(_solved_once(name[:2]), "check")[name]
    return eval(check.source, defined(name, old, new, needs))


def cause(*edit, **options):
    result = verdict(*edit, **options)
    assert result.status == "Not yet", result
    return result.mistake.cause


@cache
def _drawn_by_nbval():
    saved = (cell for number in LESSONS for cell in code_cells(read(number)))
    return {c.source for c in saved if any("image/png" in o.get("data", {}) for o in c.outputs)}


def run_solved(notebook, folder, **options):
    """Run a solved lesson, and require every check to pass. Mark a test that does `solved`.

    A cell's figures are left blank if nbval draws them, or if the same cell has just drawn them.
    """
    skip_without_data(notebook)
    drawn = [cell.source for cell in code_cells(notebook) if cell.source in _drawn_by_nbval()]
    notebook.cells.insert(0, new_code_cell(DRAW_ONCE.format(drawn=drawn)))
    execute(notebook, folder, **options)
    del notebook.cells[0]
    checks = {name: shown(cell) for name, cell in tagged(notebook, "check").items()}
    wrong = [f"{name}: {text}" for name, text in checks.items() if not text.startswith("Correct")]
    assert not wrong, "\n".join(wrong)
    record = json.loads((folder / "my_work" / "progress.json").read_text(encoding="utf-8"))
    assert set(checks) <= set(record["done"])
    return notebook
