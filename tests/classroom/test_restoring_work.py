"""`micrograd-lesson restore-work` takes the browser edition's download, and loses nothing."""

import json
import zipfile

import pytest
from test_start import FIRST, SECOND, contents, mine, originals  # noqa: F401

from micrograd_lesson import cli
from micrograd_lesson.classroom import carrying_over

# ruff: noqa: F811

PROGRESS = "notebooks/my_work/progress.json"


def ticks(*names):
    return json.dumps({"version": 1, "done": names})


def restore(files, top=""):
    with zipfile.ZipFile("work.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(top + name, content)
    return cli.main(["restore-work", "work.zip"])


@pytest.mark.parametrize("top", ["", "Zoë's course/"])
def test_the_course_is_made_around_the_work(originals, tmp_path, top):
    work = {FIRST: b"answered", "notebooks/my_work/größe.bin": b"\xff\0", "Untitled.ipynb": b"{}"}
    assert restore(work, top) == 0
    for name, content in (work | {SECOND: b"first edition"}).items():
        assert (tmp_path / "micrograd-course" / name).read_bytes() == content


def test_other_work_is_kept_and_ticks_are_joined_however_often(mine, capsys):
    (mine / FIRST).write_text("done here")
    (mine / PROGRESS).parent.mkdir()
    (mine / PROGRESS).write_text(ticks("01.a"))
    for _ in range(2):
        assert restore({FIRST: "done there", PROGRESS: ticks("00.b")}) == 0
        assert "notebooks/00_first-kept-1.ipynb" in capsys.readouterr().out
    found = {path.name: path.read_text() for path in mine.glob("notebooks/00*")}
    assert found == {"00_first.ipynb": "done here", "00_first-kept-1.ipynb": "done there"}
    assert json.loads((mine / PROGRESS).read_text())["done"] == ["00.b", "01.a"]


def test_no_name_leads_out_of_the_course(mine, tmp_path):
    assert restore({FIRST: "answered", "../outside.txt": "x"}) == 0
    assert not (tmp_path / "outside.txt").exists()


def test_what_is_not_work_changes_nothing(mine, tmp_path, capsys, monkeypatch):
    before = contents(mine)
    assert restore({"holiday.jpg": "x"}) == 1
    assert "holds no notebooks folder" in capsys.readouterr().err

    download = tmp_path / "work.zip"
    with zipfile.ZipFile(download, "w") as archive:
        archive.writestr(FIRST, "sound")
        archive.writestr(SECOND, "answered")
    whole = download.read_bytes()
    for damaged in (whole[:50], whole.replace(b"answered", b"ANSWERED")):
        download.write_bytes(damaged)
        assert cli.main(["restore-work", "work.zip"]) == 1
        assert "is damaged" in capsys.readouterr().err

    monkeypatch.setattr(carrying_over, "MOST_BYTES", 3)
    assert restore({FIRST: "answered"}) == 1
    assert "holds over" in capsys.readouterr().err
    assert contents(mine) == before
