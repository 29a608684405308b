"""Hold every lesson to the course's standard. `-k 05` selects one.

nbval, set up in the top folder's conftest.py, shows that the saved outputs are what the cells
give today. So the tests here read the saved outputs.
"""

import ast
import importlib
import inspect
import os
import re
import subprocess
import sys
from collections import Counter
from urllib.parse import unquote

import nbformat
import pytest
from lesson_files import LESSONS, NUMBERED, PROJECTS, ROOT, code_cells, read, shown, tags
from run_notebooks import WIDGET_VIEW, rerun

from micrograd_lesson.classroom.marks.statements import targets
from micrograd_lesson.exercises.checking import catalogue
from micrograd_lesson.exercises.editions import PYTHON_BLOCK, tagged
from micrograd_lesson.exercises.library.pieces import pieces

FOLDED = ("hint1", "hint2", "solution")  # a cell each, since a double click shows a whole cell
ROLES = {"exercise": "code", "check": "code"} | dict.fromkeys(FOLDED, "markdown")
MACHINE_TRACES = re.compile(
    r"\b0x[0-9a-fA-F]{6,}|(?<![\w./-])/(?:tmp|work|root|home|usr|Users)/|\b[A-Z]:\\Users|it/s\b"
)
AFTER = {"P1": "10", "P2": "15", "P3": "19", "P4": "21"}
every_lesson = pytest.mark.parametrize("number", LESSONS)


def prose(notebook, folded=False):
    """The Markdown without its code blocks, and by default without hints and solutions."""
    return "\n\n".join(
        re.sub(r"(?ms)^[ \t]*```.*?^[ \t]*```", "", cell.source)
        for cell in notebook.cells
        if cell.cell_type == "markdown"
        and (folded or not any(tag.startswith(FOLDED) for tag in tags(cell)))
    )


def links(notebook):
    text = re.sub(
        r"`[^`\n]*`|\$\$.*?\$\$|\$[^$\n]*\$", "", prose(notebook, folded=True), flags=re.S
    )
    return re.findall(r"\]\(([^)\s]+)", text) + re.findall(r'(?:href|src)="([^"]+)"', text)


def beginning(cell):
    return cell.source.partition("\n")[0]


def test_the_lessons_are_numbered_without_gaps():
    assert [f"{n:02}" for n in range(max(len(NUMBERED), 11))] == NUMBERED
    assert sorted(ROOT.glob("notebooks/[0-9P][0-9]_*.ipynb")) == list(LESSONS.values())


def test_every_registered_exercise_belongs_to_a_lesson():
    assert {name.split(".")[0] for name in catalogue()} == set(LESSONS)


@every_lesson
def test_is_saved_after_one_clean_run(number):
    notebook = read(number)
    nbformat.validate(notebook)
    cells = code_cells(notebook)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    for cell in cells:
        assert not re.search(r"(?i)nbval.(skip|ignore)", f"{cell.source} {tags(cell)}")
        for output in cell.outputs:
            assert output.output_type != "error", beginning(cell)
            assert output.get("name") != "stderr", output.text
            assert WIDGET_VIEW not in output.get("data", {}), "Use tools/run_notebooks.py."
    assert notebook.metadata.kernelspec.name == "python3"
    assert "widgets" not in notebook.metadata
    assert LESSONS[number].stat().st_size < 500_000


@every_lesson
def test_holds_no_addresses_timings_or_machine_paths(number):
    for cell in read(number).cells:
        text = cell.source + (shown(cell) if cell.cell_type == "code" else "")
        assert not MACHINE_TRACES.findall(text), beginning(cell)


@every_lesson
def test_links_resolve(number):
    broken = []
    for link in links(read(number)):
        if re.match(r"https?:|data:|attachment:", link):
            continue
        name, _, anchor = unquote(link).partition("#")
        target = LESSONS[number].parent / name if name else LESSONS[number]
        if not target.exists():
            broken.append(link)
        elif anchor and target.suffix == ".ipynb":
            headings = re.findall(r"(?m)^#+ (.*)", prose(nbformat.read(target, as_version=4)))
            if anchor not in [heading.replace("`", "").replace(" ", "-") for heading in headings]:
                broken.append(link)
    assert not broken


@every_lesson
def test_opens_with_a_question_and_closes_with_a_recap(number):
    notebook = read(number)
    text = prose(notebook)
    assert text.startswith("# ")
    assert "?" in text[:1200].partition("*Coming back")[0]
    assert "Coming back to this lesson? Choose **Run ▸ Run All Cells**" in notebook.cells[0].source
    assert re.search(r"(?im)^#+ .*recap", text)
    assert "further reading" in text.lower()
    nearby = [AFTER[number]] if number in AFTER else [f"{int(number) + k:02}" for k in (-1, 1)]
    neighbours = map(LESSONS.get, nearby)
    linked = {link.partition("#")[0].removeprefix("./") for link in links(notebook)}
    assert {path.name for path in neighbours if path} <= linked
    if number <= "10":
        assert "Karpathy" in text


@every_lesson
def test_has_the_right_length(number):
    """About 1,000 to 2,500 words and 15 to 40 code cells, give or take a fifth."""
    notebook = read(number)
    words = len(re.findall(r"\S*[A-Za-z]\S*", prose(notebook)))
    lines = [len(cell.source.splitlines()) for cell in code_cells(notebook)]
    fewest_words, fewest_cells = (300, 4) if number == "00" else (800, 12)  # 00 takes five minutes
    assert fewest_words <= words <= 3000
    assert fewest_cells <= len(lines) <= 44
    assert max(lines) <= 40
    assert sum(count < 10 for count in lines) > len(lines) / 2


@every_lesson
def test_never_has_three_code_cells_in_a_row(number):
    cells = [cell for cell in read(number).cells if cell.source.strip()]
    for three in zip(cells, cells[1:], cells[2:]):
        assert any(cell.cell_type == "markdown" for cell in three), beginning(three[0])


@every_lesson
def test_has_pictures_and_each_has_alt_text(number):
    notebook, pictures = read(number), 0
    for cell in code_cells(notebook):
        for output in cell.outputs:
            if any(kind.startswith("image/") for kind in output.get("data", {})):
                pictures += 1
                assert "image/png" in output.data, f"SVG alone is hidden: {beginning(cell)}"
                assert output.metadata.get("image/png", {}).get("alt"), beginning(cell)
    assert pictures
    assert not re.findall(r'!\[\s*\]|<img(?![^>]*alt="[^"])', prose(notebook, folded=True))


@every_lesson
def test_each_exercise_is_a_stub_a_check_two_hints_and_a_solution(number):
    notebook = read(number)
    cells = {role: tagged(notebook, role) for role in ROLES}
    registered = {name for name in catalogue() if name.startswith(f"{number}.")}
    for role in ROLES:
        assert set(cells[role]) == registered, role
    for name in registered:
        stub, check, *_, solution = five = [cells[role][name] for role in ROLES]
        start = notebook.cells.index(stub)
        assert notebook.cells[start : start + 5] == five, name
        assert notebook.cells[start - 1].cell_type == "markdown", name
        assert [cell.cell_type for cell in five] == list(ROLES.values()), name
        assert "..." in stub.source or "bug" in tags(stub), name
        assert re.search(rf'check\(\s*"{re.escape(name)}"', check.source), name
        for fold in five[2:]:
            assert fold.source.count("<details>") == fold.source.count("</details>") == 1, name
        assert PYTHON_BLOCK.search(solution.source), name


@every_lesson
def test_has_three_to_eight_exercises_a_prediction_and_a_bug(number):
    stubs = tagged(read(number), "exercise").values()
    kinds = Counter(
        next((t for t in tags(s) if t in ("prediction", "bug")), "plain") for s in stubs
    )
    if number == "00":
        assert stubs
    elif number in PROJECTS:
        assert 4 <= kinds["plain"] == len(stubs) <= 8
    else:
        assert 3 <= kinds["plain"] <= 8
        assert (kinds["prediction"], kinds["bug"]) == (1, 1)


@every_lesson
def test_an_unfilled_stub_replaces_nothing_that_an_earlier_exercise_wrote(number):
    written = set()
    for name, stub in tagged(read(number), "exercise").items():
        assert not targets(stub.source) & written, name
        written |= {t for t in targets(stub.source) if re.match(r"[A-Z]\w*\.", t)}
        written |= set(re.findall(r"(?m)^(?:def|class) (\w+)", stub.source))


@pytest.mark.parametrize("number", PROJECTS)
def test_no_import_hides_a_class_that_the_learner_is_still_growing(number):
    notebook = read(number)
    places = {name: notebook.cells.index(c) for name, c in tagged(notebook, "check").items()}
    for module, stages in pieces().items():
        if stages[0].name in places:
            between = notebook.cells[places[stages[0].name] : places[stages[-1].name]]
            code = "\n".join(cell.source for cell in between if cell.cell_type == "code")
            assert not re.search(rf"from mylib.{module} import \w+(?! as)\b", code)


@every_lesson
def test_untouched_no_check_says_correct(number):
    notebook = read(number)
    stubs = tagged(notebook, "exercise")
    for name, cell in tagged(notebook, "check").items():
        expected = "Not yet" if "bug" in tags(stubs[name]) else ("Not attempted", "Not yet")
        assert shown(cell).startswith(expected), f"{name}: {shown(cell)}"


class Bare(ast.NodeTransformer):
    """Takes out annotations and docstrings. The parser has already dropped the comments."""

    def visit_arg(self, node):
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node):
        node.returns = None
        return self.generic_visit(node)

    def visit_AnnAssign(self, node):
        return node.value and ast.Assign([node.target], node.value, lineno=node.lineno)

    def visit_Expr(self, node):
        is_text = isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
        return None if is_text else node


def definition(source, qualname):
    """The bare code of a function or class. A method may be shown without its class."""
    node = ast.parse(source)
    for name in qualname.split("."):
        node = next((n for n in ast.walk(node) if getattr(n, "name", "") == name), node)
    assert getattr(node, "name", "") == name, f"{qualname} is not defined there."
    return ast.unparse(Bare().visit(node))


@every_lesson
def test_code_shown_from_the_package_is_the_same_as_the_package(number):
    for cell in read(number).cells:
        for tag in (tag for tag in tags(cell) if tag.startswith("package:")):
            _, module, qualname = tag.split(":")
            module = "micrograd_lesson." + module.removeprefix("micrograd_lesson.")
            real = definition(inspect.getsource(importlib.import_module(module)), qualname)
            code = cell.source if cell.cell_type == "code" else PYTHON_BLOCK.search(cell.source)[1]
            assert definition(code, qualname) == real, tag


def test_only_annotations_docstrings_and_comments_may_differ_from_the_package():
    real = 'class A:\n def f(self, x: int) -> int:\n  "Twice."\n  y: int = 2 * x  # why\n  return y'
    assert definition("def f(self, x):\n y = 2 * x\n return y", "A.f") == definition(real, "A.f")
    assert definition("def f(self, x):\n y = 3 * x\n return y", "A.f") != definition(real, "A.f")


def test_nbval_passes_a_saved_lesson_and_fails_it_when_a_number_changes(tmp_path):
    cells = [
        "from tqdm import tqdm\nfrom tqdm.auto import trange\n"
        "for i in tqdm(range(2)):\n    print(1000 + i, flush=True)\nfor i in trange(2):\n    pass",
        "from IPython.display import HTML\nopen('litter.txt', 'w').close()\n"
        "display(HTML(f'<b>{2000 + 2}</b>'))\n3000 + 3",
    ]
    path = tmp_path / "same.ipynb"
    nbformat.write(nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)]), path)
    rerun(path)
    saved = path.read_text(encoding="utf-8")
    rerun(path)
    assert path.read_text(encoding="utf-8") == saved
    for name, number in {"printed": "1001", "html": "2002", "result": "3003"}.items():
        changed = saved.replace(f'"{number}', '"9').replace(f">{number}<", ">9<")
        (tmp_path / f"{name}.ipynb").write_text(changed, encoding="utf-8")

    command = [sys.executable, "-m", "pytest", "-p", "conftest", "--nbval", "-rA", str(tmp_path)]
    report = subprocess.run(command, cwd=ROOT, capture_output=True, errors="replace").stdout
    assert "3 failed, 1 passed" in report, report
    assert re.search(r"PASSED .*same\.ipynb", report)
    assert "Cell outputs differ" in report
    assert re.search(r"again:\s+python tools/run_notebooks.py .*printed\.ipynb", report)
    assert not (tmp_path / "litter.txt").exists()


@pytest.mark.parametrize(
    ("ci", "status", "outcome"), [("", 0, "1 skipped"), ("true", 1, "1 failed")]
)
def test_a_bare_nbval_finds_the_lessons_and_names_the_way_to_their_data(
    tmp_path, ci, status, outcome
):
    command = [sys.executable, "-m", "pytest", "--nbval", "-k", "15_inventing"]
    environment = os.environ | {"MICROGRAD_LESSON_DATA": str(tmp_path), "CI": ci}
    ran = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, errors="replace")
    assert ran.returncode == status and "`micrograd-lesson fetch`" in ran.stdout, ran.stdout
    assert f"{outcome}, {len(LESSONS) - 1} deselected" in ran.stdout
