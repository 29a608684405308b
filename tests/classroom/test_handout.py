import csv
import importlib.util
import os
import re
import sys
from unittest import mock

import nbformat
import pytest
from IPython.core.inputtransformer2 import TransformerManager
from lesson_files import LESSONS, read

from micrograd_lesson.classroom import originals
from micrograd_lesson.classroom.install_cell import install_cell
from micrograd_lesson.exercises.editions import tagged, with_solutions


def written(folder):
    return {path.name[:2]: nbformat.read(path, as_version=4) for path in sorted(folder.iterdir())}


def prose(notebook):
    return "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")


def test_a_handout_loses_the_solutions_and_nothing_else(command, tmp_path):
    command("handout", tmp_path)
    handouts = written(tmp_path)
    assert list(handouts) == list(LESSONS)
    for number, handout in handouts.items():
        nbformat.validate(handout)
        lesson = read(number)
        solutions = tagged(lesson, "solution").values()
        kept = [cell for cell in lesson.cells if cell not in solutions]
        assert [cell.id for cell in handout.cells] == [cell.id for cell in kept]
        assert all(a == b for a, b in zip(handout.cells, kept) if a.cell_type == "code")
        assert "<summary>Solution" not in prose(handout)
        assert "](../" not in prose(handout)
    assert "two hints" in prose(handouts["00"])
    assert "solution" not in prose(handouts["00"])


def test_links_to_what_is_not_handed_out_become_text(command, tmp_path):
    command("handout", tmp_path, "--lessons", "6-7,12")
    handouts = written(tmp_path)
    assert list(handouts) == ["06", "07", "12"]
    assert set(re.findall(r"\]\((\d\d)_", "".join(map(prose, handouts.values())))) == {"06", "07"}
    assert "(`docs/tensors.md` in the course's repository)" in prose(handouts["12"])


def test_the_solved_edition_has_the_answers_in_its_stubs(command, tmp_path):
    command("handout", tmp_path, "--solved", "--lessons", "01")
    solved = with_solutions(read("01"))
    assert tagged(written(tmp_path)["01"], "exercise") == tagged(solved, "exercise")


@pytest.mark.parametrize("arguments", [["handout"], ["worksheets", "--count", "1"]])
def test_nothing_is_overwritten(command, tmp_path, arguments):
    (mine := tmp_path / LESSONS["00"].name).write_text("mine")
    for target in (tmp_path, mine):
        with pytest.raises(FileExistsError, match="new folder"):
            command(*arguments, target)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("lessons", ["99", "5-2", "one", ","])
def test_an_unknown_lesson_is_refused(command, tmp_path, lessons):
    with pytest.raises(ValueError, match="--lessons takes"):
        command("handout", tmp_path / "new", "--lessons", lessons)
    assert not (tmp_path / "new").exists()


def test_a_lesson_that_the_teacher_has_worked_in_is_not_handed_out(command, tmp_path, monkeypatch):
    nbformat.write(with_solutions(read("00")), worked := tmp_path / LESSONS["00"].name)
    monkeypatch.setattr(originals, "published", lambda: {"00": worked})
    with pytest.raises(ValueError, match="00.forecast is answered"):
        command("handout", tmp_path / "new", "--lessons", "0")


REPOSITORY = "https://example.org/ada/course"


def run_install_cell(lesson, address=REPOSITORY, missing=()):
    """Gives what the cell asked of pip."""
    shell, source = mock.Mock(), install_cell(read(lesson), address).source
    with mock.patch.object(importlib.util, "find_spec", lambda name: name not in missing):
        exec(TransformerManager().transform_cell(source), {"get_ipython": lambda: shell})
    return [" ".join(call.args) for call in shell.run_line_magic.call_args_list]


@pytest.mark.parametrize(
    ("lesson", "address", "wanted"),
    [
        ("00", REPOSITORY, f"micrograd-lesson @ git+{REPOSITORY}"),
        ("16", f"git+{REPOSITORY}.git@v1", f"micrograd-lesson @ git+{REPOSITORY}.git@v1"),
        ("17", f"{REPOSITORY}/a.whl?dl=1", f"micrograd-lesson[systems] @ {REPOSITORY}/a.whl?dl=1"),
        ("P3", "/srv/a.whl", "/srv/a.whl[systems]"),
    ],
)
def test_the_first_cell_installs_what_its_lesson_needs_and_only_once(lesson, address, wanted):
    asked = [f'pip install --quiet "{wanted}"']
    assert run_install_cell(lesson, address, missing=["micrograd_lesson"]) == asked
    assert run_install_cell(lesson, address, missing=["wgpu"]) == asked * ("[systems]" in wanted)
    assert run_install_cell(lesson, address) == []


@pytest.mark.parametrize("refusal", [None, OSError("no")])
def test_on_colab_work_goes_in_drive_or_the_learner_is_told(monkeypatch, capsys, refusal):
    monkeypatch.setitem(sys.modules, "google.colab", colab := mock.Mock())
    colab.drive.mount.side_effect = refusal
    with mock.patch.object(os, "makedirs"), mock.patch.object(os, "chdir") as chdir:
        run_install_cell("00")
    folders = [call.args[0] for call in chdir.call_args_list]
    assert folders == ([] if refusal else ["/content/drive/MyDrive/micrograd-course"])
    assert ("my_work is lost" in capsys.readouterr().out) == bool(refusal)


@pytest.mark.parametrize(
    "address",
    ["", "course", "https://", "https://token@example.org/a", "a b.whl", '$HOME".whl', "{x}.whl"],
)
def test_an_address_that_cannot_be_handed_out_is_refused(command, tmp_path, address):
    with pytest.raises(ValueError, match="--install"):
        command("handout", tmp_path / "new", "--lessons", "0", "--install", address)
    assert not (tmp_path / "new").exists()


@pytest.mark.solved
def test_a_handout_that_installs_the_course_is_graded_like_any_other(command, confined, tmp_path):
    folder, out = tmp_path / "class" / "Ada", tmp_path / "grades"
    command("handout", folder, "--lessons", "0", "--install", "absent.whl")
    (notebook,) = written(folder).values()
    tagged(notebook, "exercise")["00.forecast"].source = "forecast = lambda d: d + d + 4"
    nbformat.write(notebook, folder / LESSONS["00"].name)
    nbformat.validate(notebook)
    assert "%pip install" in notebook.cells[0].source
    command("grade", folder.parent, "--out", out, *([] if confined else ["--unconfined"]))
    with (out / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["score"], row["notes"]) == ("1", "")
