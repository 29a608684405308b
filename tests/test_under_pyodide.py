"""The browser edition's Python, in Node. A kernel is slow to start, so each test does a lot.

`python tools/run_in_pyodide.py` runs every lesson that the browser offers.
"""

import os
import shutil
from base64 import b64decode
from pathlib import Path

import pytest
from lesson_files import LESSONS, read
from nbformat.v4 import new_code_cell, new_notebook
from run_in_pyodide import Ran, code, differences, faults, not_run, offered, run_cells, run_lessons
from solving import solution
from website.browser import runtime

from micrograd_lesson.exercises.editions import for_browser, with_solutions

SCENES = {
    "first stepper": "\n".join(code(read("00"))[:4]),
    "progress": "from micrograd_lesson.exercises import progress\nprogress()",
    "endless": """
from micrograd_lesson._support.time_limit import TookTooLong, run_guarded
def loop():
    while True:
        try: 1 + 1
        except Exception: pass
def recursion(n=99): return n and recursion(n - 1) + recursion(n - 1)
for work in loop, recursion, lambda: run_guarded(loop, 999):
    try: run_guarded(work, 0.05)
    except TookTooLong: print("stopped")
""",
    "endless answer": """
from micrograd_lesson.exercises import checking
checking.exercise("00.brief", "Brief", seconds=0.05)(lambda answer: answer())
check("00.brief", loop)
""",
    "long chain": "x = sum(Value(1.0) for _ in range(20_000))\ndel x",
    "endless __radd__": """
class Mirror:
    def __radd__(self, other): return other + self
1 + Mirror()
""",
    "deep but right": "def down(n): return n and down(n - 1)\ndown(900)",
    "stop a loop": "import js\njs.pressStop()\nwhile True: kept = 1",
    "stop training": """
from micrograd_lesson.train import stoppable
for step in stoppable(range(10**9), progress=False):
    if step == 3: js.pressStop()
print("carried on", kept)
""",
    "stop a loop again": "js.pressStop()\nwhile True: 0",
    "label": "from micrograd_lesson.show import draw_dot\ndraw_dot(Value(1.0, label='<b>&é'))",
    "png": "draw_dot(a).render(outfile='graph.png')",
    "unreadable": "from micrograd_lesson.show import show_dot\nshow_dot('digraph { a -> }')",
    "none": """
from micrograd_lesson.show import Playground
Playground()._answer({"action": "step", "id": "1"})
""",
    "thread time": "from micrograd_lesson.show import LayerView\nview = LayerView()",
    "data": """
from micrograd_lesson import datasets
import numpy as np
print(len(datasets.names()), np.bincount(datasets.mnist("test")[1])[0])
""",
    "no data": "js.courseData += 'elsewhere/'\ndatasets.shakespeare()",
    # It takes longer to load than this limit allows.
    "library": "run_guarded(lambda: __import__('matplotlib').__name__, 0.05)",
}
SOLVED = ["03", "04", "05", "06"]  # the last of which keeps an engine
ENGINE_STAGES = ["P1.engine", "P1.operations", "P1.stamina"]
OWN_WORK = [
    "from micrograd_lesson.exercises import use_engine\nuse_engine('mine')\ntype(Neuron(1).b)",
    code(read("P1"))[0],
    *(f"{solution(name)}\ncheck({name!r}, Value)" for name in ENGINE_STAGES),
    "from mylib import engine\nprint(engine.__file__)",
]


@pytest.fixture(scope="module")
def assembled(tmp_path_factory):
    if not (local := os.environ.get("MICROGRAD_LESSON_PYODIDE")) or not shutil.which("node"):
        pytest.skip(
            "Needs Node.js, and MICROGRAD_LESSON_PYODIDE to name the unpacked release of "
            f"Pyodide {runtime.PYODIDE}, from https://github.com/pyodide/pyodide/releases."
        )
    runtime.assemble(folder := tmp_path_factory.mktemp("runtime"), Path(local))
    return folder


@pytest.mark.solved
@pytest.mark.data("mnist", "names")
def test_each_difference_from_native_python(assembled):
    ran = dict(zip(SCENES, run_cells([*SCENES.values()], assembled)))
    errors = {name: cell.error.splitlines()[-1] for name, cell in ran.items() if cell.error}
    assert errors.keys() == {"endless __radd__", "png", "unreadable", "no data"}, errors
    assert errors["endless __radd__"].startswith("RecursionError")
    assert "cannot make a PNG. Ask for an SVG" in errors["png"]
    assert errors["unreadable"].startswith("ValueError: Graphviz cannot read this text: syntax")
    assert "tinyshakespeare.txt could not be downloaded" in errors["no data"]
    assert not "".join(cell.shown("stderr") for cell in ran.values())

    assert "A stepper with 11 steps" in ran["first stepper"].shown()
    assert "Exercises done: 0 of" in ran["progress"].shown()
    assert not {"matplotlib", "pillow"} & set(ran["no data"].packages)
    assert ran["library"].shown() == "'matplotlib'"

    assert ran["endless"].shown() == "stopped\n" * 3
    assert "a loop that never reaches its end" in ran["endless answer"].shown()
    assert ran["stop a loop"].shown().startswith("Stopped (at: while True: kept = 1).")
    assert ran["stop training"].shown().startswith("Stopping early. The model is kept")
    assert ran["stop training"].shown().endswith("carried on 1\n")
    assert ran["stop a loop again"].shown().startswith("Stopped")

    svg = b64decode(ran["label"].shown("text/html").split("base64,")[1].split('"')[0]).decode()
    assert ">&lt;b&gt;&amp;é</text>" in svg
    assert ran["none"].messages[-1]["state"]["frame"]["picked"] is None
    assert ran["data"].shown() == "32033 980\n"


@pytest.mark.solved
def test_lessons_run_and_the_learners_engine_and_library_work(assembled):
    lessons = offered()
    runs = [(lessons["03"], False), *((with_solutions(lessons[n]), True) for n in SOLVED)]
    cells = [code(notebook) for notebook, _ in runs]
    cells[-1] += OWN_WORK
    *_, last = results = list(run_lessons(cells, assembled))
    for (notebook, solved), ran in zip(runs, results):
        found = faults(notebook, ran, solved)
        found += [] if solved else differences(notebook, ran)
        assert not found, "\n\n".join(found)
    engine, *_, verdict, piece = last[-len(OWN_WORK) :]
    assert "my_engine" in engine.shown()
    assert verdict.shown().startswith("Correct") and "my_work/mylib/engine.py" in piece.shown()


def cell(source, error="", said=""):
    return Ran(source, [{"text/plain": said}], [], 1, error, [])


def test_only_a_missing_package_excuses_a_cell():
    lesson = read("00")
    cells = [
        cell("table = penguins()", "ModuleNotFoundError: No module named 'pandas'"),
        cell("table.head()", "NameError: name 'table' is not defined"),
        cell("other", "NameError: name 'other' is not defined"),
        cell('check("00.forecast", forecast)', said="Not attempted."),
    ]
    assert not_run(cells) == cells[:2]
    assert [len(faults(lesson, cells, solved)) for solved in (False, True)] == [1, 2]


def test_a_figure_that_is_not_the_published_one_is_reported():
    source = "round(2.1 * -3.0 + 10.0, 6)"
    assert differences(read("00"), [cell(source, said="3.7")]) == []
    assert differences(read("00"), [cell(source, said="3.8")]) == ["'3.8', for '3.7'"]


def test_the_browser_offers_parts_one_and_two_and_says_why_not_the_rest():
    lessons = offered()
    assert {*(f"{number:02}" for number in range(17)), "P1"} <= lessons.keys()
    for number in LESSONS.keys() - lessons.keys():
        assert "browser" in read(number).metadata.micrograd_lesson.not_in_browser


def test_a_smaller_run_is_made_and_announced_in_the_browser_alone():
    smaller = {"in_browser": {"replace": {"STEPS = 9": "STEPS = 3"}, "note": "Three steps."}}
    notebook = new_notebook(cells=[new_code_cell("STEPS = 9", metadata=smaller)])
    note, run = for_browser(notebook).cells
    assert (note.source, run.source) == ("> **In the browser:** Three steps.", "STEPS = 3")
    assert [each.source for each in notebook.cells] == ["STEPS = 9"]
    notebook.cells[0].source = "STEPS = 8"
    with pytest.raises(ValueError, match="needs 'STEPS = 9' once"):
        for_browser(notebook)
