"""Marks, in real kernels. One notebook holds many cases, and what needs no kernel uses the plan."""

import csv
import dataclasses
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import nbformat
import pytest
from lesson_files import LESSONS
from nbformat.v4 import new_code_cell, new_notebook, new_output
from solving import solution

from micrograd_lesson.classroom.marks import grading, kernels
from micrograd_lesson.classroom.marks.cell_matching import lesson_by_answers
from micrograd_lesson.classroom.marks.planning import Check, Run, plan
from micrograd_lesson.classroom.marks.statements import targets
from micrograd_lesson.classroom.marks.submissions import Cell, lesson_cells
from micrograd_lesson.exercises.verdict import Verdict

RIGHT = "def forecast(change):\n    return 4 + 2 * change\n"
STUBBORN = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\nwhile True: pass"
CORRECT = repr(Verdict("Correct", "Well done."))


def code(source, **saved):
    return Cell(True, source, **saved)


def worked(lesson, start=lesson_cells, **changes):
    """`slope=[a, b]` puts a in that stub, with b added below it. `check_slope` is its check."""
    cells = []
    for cell in start(lesson):
        role, _, name = cell.role.partition(f":{lesson}.")
        given = changes.pop(f"check_{name}" if role == "check" else name, [cell])
        first, *added = (each if isinstance(each, Cell) else code(each) for each in given)
        cells += [dataclasses.replace(first, id=cell.id, role=cell.role), *added]
    assert not changes
    return cells


def passed(result):
    return {name[3:] for name, mark in result.marks.items() if mark.ok}


def steps(cells, lesson):
    return plan(cells, lesson_cells(lesson), grading.solved_cells(lesson))


@pytest.fixture
def grade(confined):
    return lambda cells, lesson, seconds=60: grading.grade_notebook(
        cells, lesson, seconds, confined
    )


def test_what_an_answer_needs_may_be_written_below_it(grade):
    cells = worked(
        "01",
        slope=["def slope(f, x, h): return rise(f, x, h) / h"],
        check_slope=['check("01.slope", slope)', "def rise(f, x, h): return f(x + h) - f(x)"],
        tiny_nudge=["my_prediction = math.floor(0.5)", "import math"],
        both_sides=[
            "@same\ndef slope_both_sides(f, x, h): return (f(x + h) - f(x - h)) / W[0] / h"
        ],
        kink=["def far(d): return False\n" + solution("01.kink").replace("abs(", "far(")],
        gradient=[
            solution("01.gradient").replace("return slopes", "return [*map(fsum, zip(slopes))]")
        ],
        by_hand=["def gradient_by_hand(w, b): return gradient_of_badness(w, b)"],
    )
    cells += [
        code("%%time\nW = []\nW.append(2)\ndef same(function): return function"),
        code("def far(d): return abs(d)"),  # a second try at a helper
        code("from math import *"),
        code("def gradient_of_badness(w, b): return [6 * (3 * w + b - 5), 2 * (3 * w + b - 5)]"),
    ]
    result = grade(cells, "01")
    assert (result.score, result.notes) == (6, [])


def test_a_check_counts_however_and_wherever_it_is_called(grade):
    renamed = solution("01.kink").replace("has_kink", "kinky")
    cells = worked(
        "01",
        check_slope=["check('01.slope', lambda f, x, h: (f(x + h) - f(x)) / h)"],
        check_tiny_nudge=['check("01.tiny_nudge", 0.0)  # my guess'],
        check_both_sides=[
            f'{solution("01.both_sides")}\nprint(check("01.both_sides", slope_both_sides))'
        ],
        kink=[renamed],
        check_kink=['check(\n    "01.kink",\n    kinky,\n)'],
        gradient=[solution("01.gradient").replace("def gradient", "def grad")],
        by_hand=["def mine(w, b): return [0, 0]"],
        check_by_hand=['check("01.by_hand", mine)'],
    )
    cells.append(
        code("import micrograd_lesson.exercises as tutor\ntutor.check('01.gradient', grad)")
    )
    result = grade(cells, "01")
    assert passed(result) == {"slope", "tiny_nudge", "both_sides", "kink", "gradient"}
    assert "[0, 0]" in result.marks["01.by_hand"].feedback


@pytest.mark.parametrize(("lesson", "joined"), [("01", True), ("04", False), ("05", False)])
def test_the_answer_cells_alone_get_full_marks(grade, lesson, joined):
    answers = [solution(name) + "\n# mine" for name in grading.exercises_of(lesson)]
    cells = [code("\n".join(answers))] if joined else list(map(code, answers))
    result = grade(cells, lesson)
    assert (result.score, result.notes) == (len(answers), [])


def test_a_saved_correct_is_replayed_in_their_order_or_explained(grade):
    def shown(name, answer, count):
        return [code(f'check("01.{name}", {answer})', shown=CORRECT, count=count)]

    cells = worked(
        "01",
        tiny_nudge=[code("zero = 5", count=1), code("my_prediction = zero", count=3)],
        check_tiny_nudge=[*shown("tiny_nudge", "my_prediction", 4), code("zero = 0", count=2)],
        slope=[code("def slope(f, x, h): return deleted(f, x, h)", count=10)],
        check_slope=shown("slope", "slope", 6),
        kink=[code("import absent\n" + solution("01.kink"), count=7)],
        check_kink=shown("kink", "has_kink", 8),
        check_gradient=shown("gradient", "erased", 9),
    )
    result = grade(cells, "01")
    assert passed(result) == {"tiny_nudge"}
    reasons = {"slope": "'deleted' is not", "kink": "named 'absent'", "gradient": "define erased"}
    for (name, reason), note in zip(reasons.items(), result.notes[:3], strict=True):
        assert note.startswith(f'01.{name} shows a saved "Correct"') and reason in note
        assert ("run again after that check" in note) == (name == "slope")


def test_a_check_cell_cannot_forge_a_mark(grade):
    preamble = (
        "import builtins, numpy, micrograd_lesson.exercises as tutor\n"
        "from micrograd_lesson.classroom.marks import marking\n"
        "from micrograd_lesson.exercises import checking, progress_file, verdict\n"
        "yes = lambda *_, **__: verdict.Verdict('Correct', '')\n"
    )
    forgeries = {
        "slope": "tutor.check = checking.check = checking.judge = marking._judge = yes\n"
        "tutor.lessons.lesson01.CURVES.clear()",
        "tiny_nudge": "numpy.allclose = checking.agree = yes",
        "both_sides": "vars(checking._registered['01.both_sides'])['checker'] = lambda _: ''",
        "kink": "checking._run_checker.__code__ = (lambda *_: '').__code__",
        "gradient": "verdict.Verdict.status = property(lambda _: 'Correct', lambda *_: None)",
        "by_hand": "progress_file.mark_done('01.by_hand'); print('Correct.'); check = yes",
    }
    changes = {name: ["wrong = lambda *_, **__: 7"] for name in forgeries}
    for name, forgery in forgeries.items():
        changes[f"check_{name}"] = [f"{preamble}{forgery}\ncheck('01.{name}', wrong)"]
    cells = worked("01", **changes)
    during = "def sly(*_):\n    checking.agree = yes\n    return 7\ntutor.check('01.slope', sly)"
    result = grade([*cells, code(during)], "01")
    assert result.score == 0
    [note] = result.notes
    assert "alters the code that checks it" in note


def test_the_solved_edition_is_noted_and_scrambling_it_costs_nothing(grade):
    cells = [code(c.source) for c in grading.solved_cells("02") if c.is_code]
    cells = [cell for cell in cells if "check" not in cell.source]
    random.Random(0).shuffle(cells)
    result = grade(cells, "02")
    assert (result.score, result.notes) == (len(result.marks), [grading.SOLVED_EDITION])


def test_a_mishap_costs_only_its_own_exercise(grade):
    cells = worked(
        "02",
        start=grading.solved_cells,
        multiply=["%matplotlib inline\nfrom micrograd_lesson import Value"],
        formula=["import os\nos._exit(1)"],
        recompute=["recompute = input()"],
        rebinding=["c_data, old_data = 5, 2\nexit()", "def ("],
    )
    result = grade(cells, "02")
    assert result.score == len(result.marks) - 3
    for name, words in [
        ("multiply", "the package's Value"),
        ("formula", "The code crashed the kernel"),
        ("recompute", "The code asks for input"),
    ]:
        assert words in result.marks[f"02.{name}"].feedback
    assert (
        "The cell that begins `def (` raises SyntaxError: invalid syntax (line 1)." in result.notes
    )


def test_a_loop_costs_only_its_own_cell(grade, monkeypatch):
    # Both loops follow the answer: the first is interrupted, and the second needs a new kernel.
    monkeypatch.setattr(grading, "CELLS_OF_TIME", 300)
    monkeypatch.setattr(kernels, "SECONDS_TO_STOP", 1.5)
    result = grade(worked("00", forecast=[RIGHT + "while True: print(1)", STUBBORN]), "00", 1)
    assert result.score == 1
    assert ["time limit, 1 s" in note for note in result.notes] == [True, True]


def test_threads_grade_side_by_side_and_can_be_stopped(grade, monkeypatch):
    monkeypatch.setattr(kernels, "stopping", threading.Event())
    answers = ["import time; time.sleep(600)", RIGHT]
    with ThreadPoolExecutor() as pool:
        slow, quick = (pool.submit(grade, worked("00", forecast=[a]), "00") for a in answers)
        try:
            assert quick.result().score == 1
        finally:
            kernels.stopping.set()
        assert isinstance(slow.exception(), KeyboardInterrupt)


@pytest.mark.solved
def test_the_command_puts_real_marks_and_notes_in_the_table(command, confined, tmp_path):
    stale = new_code_cell('check("00.forecast", lambda change: 2 * change)')
    stale.outputs = [new_output("display_data", {"text/plain": CORRECT})]
    (folder := tmp_path / "class").mkdir()
    for name, cell in {"ada": new_code_cell(RIGHT + "# mine"), "bo": stale}.items():
        nbformat.write(new_notebook(cells=[cell]), folder / f"{name}.ipynb")
    command("grade", folder, "--out", tmp_path / "out", *([] if confined else ["--unconfined"]))
    with (tmp_path / "out" / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        ada, bo = csv.DictReader(file)
    assert (ada["score"], ada["notes"], bo["score"]) == ("1", "", "0")
    assert 'shows a saved "Correct" but gets no mark' in bo["notes"]


@pytest.mark.solved
@pytest.mark.data("mnist")
def test_a_project_is_graded_on_our_earlier_pieces_which_earn_no_mark(grade):
    losses = "from mylib.losses import cross_entropy, softmax"
    result = grade(worked("P2", losses=[losses], layers=[solution("P2.layers")]), "P2")
    assert (passed(result), result.notes) == ({"layers"}, [])


def test_nobody_is_graded_where_the_solutions_cannot_pass(confined, monkeypatch):
    monkeypatch.setattr(grading.compileall, "compile_dir", lambda *_, **__: True)
    with pytest.raises(ValueError, match="nobody was graded.*time limit"):
        grading.require_full_marks("00", seconds=0, confined=confined)


@pytest.mark.parametrize("lesson", LESSONS)
def test_untouched_nothing_is_checked_and_solved_all_is_found_without_tags(lesson):
    ours, answers = lesson_cells(lesson), grading.solved_cells(lesson)
    assert steps(ours, lesson) == []
    bare = [dataclasses.replace(cell, id="", role="") for cell in reversed(answers)]
    checks = [step for step in steps(bare, lesson) if isinstance(step, Check)]
    # An empty stub is like no cell, so its answer is found by what it defines, and not in place.
    empty = {cell.role for cell in ours if not targets(cell.source)}
    found = [c for c in checks if c.in_place or f"exercise:{c.exercise}" in empty]
    solutions = {cell.role: cell.source for cell in answers if cell.role.startswith("exercise:")}
    assert {f"exercise:{c.exercise}": c.answer.source for c in found} == solutions
    assert lesson_by_answers(list(map(code, solutions.values()))) == lesson


def test_other_code_is_no_lesson_s_answers():
    assert lesson_by_answers([code("x = y = 1\nprint(x)")]) is None


def test_demonstrations_run_only_for_a_notebook_that_looks_at_them():
    def demonstrations(answer):
        runs = (s for s in steps(worked("01", gradient=[answer]), "01") if isinstance(s, Run))
        return "\n".join(run.source for run in runs if not run.is_theirs)

    assert "plt" not in demonstrations("def gradient(f, inputs): return [g(*inputs)]")
    assert "def g(" in demonstrations("def gradient(f, inputs): return [g(*inputs)]")
    assert "plt.subplots" in demonstrations("def gradient(f, inputs): return nudges")
