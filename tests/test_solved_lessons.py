"""Every lesson, solved and run from top to bottom in a kernel. `-k 05` selects one."""

import functools
import re
import shutil

import pytest
from lesson_files import LESSONS, code_cells, read, shown
from nbformat.v4 import new_code_cell
from run_notebooks import execute, needs_torch
from solving import edited, run_solved, solution, solved

from micrograd_lesson.exercises.editions import tagged

pytestmark = pytest.mark.solved

ENGINE = "my_work/my_engine.py"
# The learner's closures make cycles, and the collector would search each graph again and again.
COLLECT_SELDOM = "import gc\ngc.freeze()\ngc.set_threshold(1_000_000, 1, 1)"
STOPPED = ["KeyboardInterrupt"]
TRAINING = [
    "09",
    "10",
    "12",
    "13",
    "14",
    "15",
    "16",
    "19",
    "21",
    "22",
    "23",
    "24",
    "25",
    "26",
    "27",
]
SOLVED_ELSEWHERE = ["00", "05", *TRAINING, "P2", "P3", "P4"]  # below, or in a project's own tests
# Less of what no check looks at. nbval runs it all at full size.
SHORTER = {
    "20": {"max_tokens=28": "max_tokens=3", "16, sampler": "3, sampler", "40, np.": "3, np."},
    "21": {"max_tokens=10": "max_tokens=2", "for j in range(3)": "for j in range(1)"},
    "24": {"size=(4000, 64)": "size=(300, 64)"},
    "25": {"50_000:52_000": "50_000:50_200", "range(6)": "range(2)"},
    "P1": {"200, 0.8": "20, 0.8"},
}
SHORTER_ON_CLOSURES = {
    "09": {"0.5, 800, 0": "0.5, 80, 0", "range(150)": "range(15)", "0.3, 300, 10": "0.3, 30, 10"},
    "10": {"lr, 200)": "lr, 10)", "0.1, 20)": "0.1, 3)", "0.1, 100)": "0.1, 3)"}
    | {"0.6, 30)": "0.6, 10)", "0.05, 200)": "0.05, 10)", "patience=10)": "patience=1)"},
}
# A real interrupt, in the middle of a step, in any cell that takes many or that replays them.
# The second time that a cell runs, it comes almost at once.
PRESS_STOP = """
import signal
from micrograd_lesson import graph
from micrograd_lesson._support.time_limit import guarding

class Finger:
    passes, seen_by_replay, stopped = 0, (), set()

    def notice(self, _nodes):
        self.passes += not guarding.get()
        if self.passes == self.press_at and not guarding.get():
            print("<stop>")
            self.stopped.add(easel.cell)
            easel.drawn.clear()  # the figures have less to show from here on
            signal.raise_signal(signal.SIGINT)

    def next_cell(self, cell):
        self.passes = 1000 * cell.raw_cell.endswith("for its check")
        replays = "replay(" in cell.raw_cell or "tune_step, " in cell.raw_cell
        self.press_at = 1 if replays else 2 if cell.raw_cell in self.stopped else 45

graph.watchers.add(finger := Finger())
get_ipython().events.register("pre_run_cell", finger.next_cell)
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """Runs a solved lesson once, for all the tests. Gives the notebook and its folder."""

    @functools.cache
    def run(number):
        folder = tmp_path_factory.mktemp(number)
        return run_solved(shortened(number), folder), folder

    return run


def shortened(number, edits=SHORTER):
    notebook = solved(number)
    for old, new in edits.get(number, {}).items():
        edited(notebook, old, new)
    return notebook


def marked(numbers):
    return [pytest.param(n, marks=[pytest.mark.torch] * needs_torch(read(n))) for n in numbers]


@pytest.mark.parametrize("number", marked(n for n in LESSONS if n not in SOLVED_ELSEWHERE))
def test_every_check_says_correct(number, finished):
    notebook, _ = finished(number)
    assert all(cell.execution_count for cell in code_cells(notebook))


@pytest.mark.parametrize("number", marked(TRAINING))
def test_every_training_cell_can_be_stopped_and_every_cell_run_twice(number, tmp_path):
    notebook, cells = shortened(number), []
    if number == "12":  # the learner's own class tells no watcher of its backward passes
        edited(notebook, "loss.backward()", "loss.backward(); finger.notice(())")
    if number == "19":  # a line of one's own, too long and with a character that it has not seen
        edited(notebook, "But soft, what light", "I have 2 cats, and both of them are asleep")
    for cell in code_cells(notebook):
        cells += [new_code_cell(cell.source), cell]
        if cell in tagged(notebook, "exercise").values():
            cell.source += "  # to the end, for its check"
    notebook.cells = [new_code_cell(PRESS_STOP), *cells]
    run_solved(notebook, tmp_path, allow_error_names=STOPPED)
    if "12" <= number <= "16":
        said = "\n".join(map(shown, cells))
        assert "using yours" in said and "ready-made" not in said
    stopped = [cell for cell in cells if "<stop>" in shown(cell)]
    assert stopped
    for cell in stopped:
        assert len(re.findall(r"(?m)^Stop.* is kept: .*$", shown(cell))) == 1, cell.source
    assert not [out for cell in cells for out in cell.outputs if out.output_type == "error"]


def test_a_second_press_or_a_loop_of_loops_stops_at_once_with_no_traceback(tmp_path):
    press = "signal.raise_signal(signal.SIGINT)"
    notebook = solved("00")
    notebook.cells += map(
        new_code_cell,
        [
            "import signal\nfrom micrograd_lesson.train import stoppable",
            f"for _ in stoppable(range(9)):\n    {press}\n    {press}\n    print('unreached')",
            f"while True:\n    for i in stoppable(range(9)):\n        i == 3 and {press}",
            "print(len(list(stoppable(range(9)))))",
        ],
    )
    *_, twice, endless, after = run_solved(notebook, tmp_path, allow_error_names=STOPPED).cells
    assert shown(twice).count("\n") == 2 and f"Stopped (at: {press})" in shown(twice)
    assert shown(endless).count("\n") == 1 and shown(after) == "9\n"


def test_unfilled_last_exercises_leave_a_passed_backward_alone(tmp_path):
    stubs = tagged(read("05"), "exercise")
    notebook = solved("05", deep=stubs["05.deep"].source, engine=stubs["05.engine"].source)
    notebook.cells.append(new_code_cell('check("05.backward", Value)'))
    assert shown(execute(notebook, tmp_path).cells[-1]).startswith("Correct")


def test_lesson_06_keeps_a_whole_engine_that_owes_nothing_to_the_package(finished):
    notebook, folder = finished("06")
    said = "\n".join(shown(cell) for cell in code_cells(notebook) if "keep_engine(" in cell.source)
    assert "Your engine is kept" in said
    assert "does not have yet" not in said
    assert "micrograd_lesson." not in (folder / ENGINE).read_text(encoding="utf-8")


@pytest.mark.parametrize("number", ["07", "08", "09", "10"])
def test_runs_on_the_engine_that_the_learner_built(number, finished, tmp_path):
    (tmp_path / "my_work").mkdir()
    shutil.copy(finished("06")[1] / ENGINE, tmp_path / ENGINE)
    notebook = shortened(number, SHORTER_ON_CLOSURES)
    edited(notebook, 'use_engine("package")', 'use_engine("mine")')
    ask = "import micrograd_lesson\nprint(type(micrograd_lesson.Neuron(1).b).__module__)"
    notebook.cells = [new_code_cell(COLLECT_SELDOM), *notebook.cells, new_code_cell(ask)]
    assert shown(run_solved(notebook, tmp_path).cells[-1]).startswith("my_engine")


def test_the_class_from_lesson_05_can_be_carried_through_06(tmp_path):
    earlier = solved("05", deep=solution("05.deep") + "  # my very own")
    run_solved(edited(earlier, "bring_my_class = False", "bring_my_class = True"), tmp_path)

    lesson = solved("06")
    (loader,) = [cell for cell in lesson.cells if cell.source.startswith("# %load")]
    assert loader.source.endswith(f" {ENGINE}")
    loader.source = (tmp_path / ENGINE).read_text(encoding="utf-8")  # as %load does
    last = code_cells(run_solved(lesson, tmp_path))[-1]
    assert "g 24.7041, a.grad 138.8338, b.grad 645.5773" in shown(last)
    assert "w1.grad 1.0000, w2.grad 0.0000" in shown(last)
    kept = (tmp_path / ENGINE).read_text(encoding="utf-8")
    assert "# my very own" in kept and "def tanh" in kept and "def softplus" in kept
