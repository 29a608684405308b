"""From the download to the gradebook. A stand-in marks the notebooks, in all but one test."""

import csv
import io
import json
import zipfile

import pytest
import solving

from micrograd_lesson.classroom import archives
from micrograd_lesson.classroom.marks import grading, unfinished_run
from micrograd_lesson.classroom.marks.submissions import lesson_cells

ONE, TWO = "01_derivatives", "02_the_value_object"
DAY, NEXT_DAY = "attempt_2025-01-31-09-00-00", "attempt_2025-02-01-23-59-59"


def work(score, lesson="01"):
    """A notebook to which the stand-in gives this score. With None, it is untouched."""
    cells = [
        {
            "cell_type": "code",
            "metadata": {"tags": [cell.role]},
            "source": cell.source if score is None or "check:" in cell.role else f"score = {score}",
        }
        for cell in lesson_cells(lesson)
        if cell.role
    ]
    return json.dumps({"cells": cells}).encode()


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


@pytest.fixture(autouse=True)
def marked(monkeypatch):
    """The scores that the stand-in has given."""
    given = []

    def grade_notebook(cells, lesson, *_):
        score = int(cells[0].source[8:]) if cells[0].source.startswith("score = ") else 0
        given.append(score)
        names = grading.exercises_of(lesson)
        marks = [grading.Mark("Correct")] * score + [grading.Mark()] * len(names)
        return grading.Result(dict(zip(names, marks)))

    monkeypatch.setattr(grading, "grade_notebook", grade_notebook)
    monkeypatch.setattr(grading, "require_full_marks", lambda *_: None)
    return given


@pytest.fixture
def grade(command, tmp_path):
    def run(files, *options, names=None, as_zip=False):
        download = tmp_path / ("download.zip" if as_zip else "download")
        for name, content in ({"": zipped(files)} if as_zip else files).items():
            (download / name).parent.mkdir(parents=True, exist_ok=True)
            (download / name).write_bytes(content)
        if names:
            (tmp_path / "list.csv").write_text(names, encoding="utf-8-sig")
            options += ("--names", tmp_path / "list.csv")
        command("grade", download, "--out", tmp_path / "out", "--unconfined", *options)
        heading, *rows = read(tmp_path, "grades.csv")
        assert len(rows) == len({row[0] for row in rows}) == len([*tmp_path.glob("out/feedback/*")])
        return {row[0]: dict(zip(heading, row)) for row in rows}

    return run


def read(tmp_path, name):
    with (tmp_path / "out" / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def scores(rows):
    return {name: int(row["score"]) for name, row in rows.items()}


CANVAS = {
    f"aaa_123_901_{ONE}.ipynb": work(1),
    f"aaa_123_902_{TWO}.ipynb": work(2, "02"),
    f"leezoë_LATE_124_903_{ONE}-1.ipynb": work(2),
    "leezoë_125_904_my work.zip": zipped({"bo.ipynb": work(4), "__MACOSX/._bo.ipynb": b"\0"}),
    "kay_126_text.html": b"<p>Sorry",
}
MOODLE = {
    f"Ada Lee_4411_assignsubmission_file/{ONE}.ipynb": work(1),
    "Ada Lee_4411_assignsubmission_onlinetext/onlinetext.html": b"<p>Here",
    "Bo Kay_4412_assignsubmission_file_/a.zip": zipped({"b\\c.ipynb": work(2)}),
    f"Bo Kay_4413_assignsubmission_file_{ONE}.ipynb": work(3),
}
BLACKBOARD = {
    f"Week_1_a_lee_{DAY}_{ONE}.ipynb": work(3),
    f"Week_1_a_lee_{DAY}.txt": b"Name: Ada Lee (a_lee)\r\nAssignment: Week_1",
    f"Week_1_a_lee_{NEXT_DAY}_{ONE}.ipynb": work(1),
    f"Week_1_a_lee_{NEXT_DAY}.txt": b"Name: Ada Lee (a_lee)\r\nAssignment: Week_1",
    f"Week_1_b_lee_{DAY}_x.ipynb": work(2),
}
COPIES = [f"aaa_{ONE} (1).ipynb", f"aaa_{ONE}-Copy1.ipynb", f"Copy of aaa_{ONE}.ipynb"]
COPIES += [f"Aaa_{ONE}_final.ipynb", f"aaa_{ONE}.ipynb.json", f"aaa_{ONE}.ipynb (2).txt"]
THREE = {f"{name}_{ONE}.ipynb": work(n) for n, name in enumerate(["ada", "bo", "cy"])}
DOWNLOADS = {
    "canvas": (CANVAS, {"aaa": 3, "leezoë (124)": 2, "leezoë (125)": 4, "kay": 0}),
    "anonymous canvas": (
        {"anon_aB3x9_901_a.ipynb": work(1), "LATE_anon_ab3x9_902_a.ipynb": work(2)},
        {"anon_aB3x9 (anon_aB3x9)": 1, "anon_ab3x9 (anon_ab3x9)": 2},
    ),
    "moodle": (MOODLE, {"Ada Lee": 1, "Bo Kay (4412)": 2, "Bo Kay (4413)": 3}),
    "blackboard": (BLACKBOARD, {"Ada Lee": 3, "b_lee": 2}),
    "two downloads": (
        {
            "a.zip": zipped({"aaa_1_901_x.ipynb": work(1), "bbb_2_902_x.ipynb": work(2)}),
            "week 2.zip": zipped({"aaa_1_903_x.ipynb": work(3, "02")}),
        },
        {"aaa": 4, "bbb": 2},
    ),
    "copies": ({**dict.fromkeys(COPIES, work(1)), f"aaa_{TWO}.ipynb": work(2, "02")}, {"aaa": 3}),
    "a wrapper": ({f"cs50/{k}": v for k, v in THREE.items()}, {"ada": 0, "bo": 1, "cy": 2}),
    "submissions beside a student": (
        {"di.ipynb": work(4), **{f"submissions/{k}": v for k, v in THREE.items()}},
        {"ada": 0, "bo": 1, "cy": 2, "di": 4},
    ),
    "weeks": (
        {"week 1/ada/a.ipynb": work(1), "week 2/Ada.zip": zipped({"a.ipynb": work(2, "02")})},
        {"ada": 3},
    ),
    "versions": (
        {"ada/old/a.ipynb": work(1), "ada/final v2.ipynb": work(2), "bo/a.ipynb": work(3)},
        {"ada": 2, "bo": 3},
    ),
    "nameless": (
        {f"{ONE}.ipynb": work(1), f"{ONE} (1).ipynb": work(2)},
        {f"'{ONE}": 1, f"'{ONE} (1)": 2},
    ),
    "accents": (
        {f"Zoe\u0308_{ONE}.ipynb": work(1), f"zoë_{TWO}.ipynb": work(2, "02"), "Zoe.txt": work(4)},
        {"Zoë": 3, "Zoe": 4},
    ),
    "dates": (
        {"ada_2025_10_5.ipynb": work(1), "bo_2025_11_5.ipynb": work(2), "README.txt": b"Hello"},
        {"ada_2025_10_5": 1, "bo_2025_11_5": 2},
    ),
    "numbers": ({"cs50/1/a.ipynb": work(1), "cs50/2/a.ipynb": work(2)}, {"'1": 1, "'2": 2}),
    "any alphabet": (
        {"शर्मा_7_901_a.ipynb": work(1), "Copy of शर्मा_7_902_b.ipynb": work(2, "02")},
        {"शर्मा": 3},
    ),
    "only like canvas": (
        {"cs_1_25_ada.ipynb": work(1), "cs_1_25_bo.ipynb": work(2), "cy/a_1_2_b.ipynb": work(3)},
        {"cs_1_25_ada": 1, "cs_1_25_bo": 2, "cy": 3},
    ),
}


@pytest.mark.parametrize("as_zip", [False, True])
@pytest.mark.parametrize("kind", DOWNLOADS)
def test_each_student_gets_their_own_marks(grade, kind, as_zip):
    files, expected = DOWNLOADS[kind]
    assert scores(grade(files, as_zip=as_zip)) == expected


def test_receipts_cause_no_notes_and_the_attempt_that_counts_is_named(grade):
    notes = grade(BLACKBOARD)["Ada Lee"]["notes"]
    assert notes == f"Lesson 01: Week_1_a_lee_{DAY}_{ONE}.ipynb is the best of 2 notebooks."


def test_late_work_is_marked(grade):
    files = {f"ada_{ONE}_late.ipynb": work(3), f"ada_{ONE}.ipynb": work(1), "Slate.ipynb": work(1)}
    rows = grade({**files, "late/bo.ipynb": work(1), **{f"a/{k}": v for k, v in CANVAS.items()}})
    assert {name for name in rows if rows[name]["late"]} == {"ada", "bo", "leezoë (124)"}
    assert "on time scores 1" in rows["ada"]["notes"]


def test_a_course_folders_untouched_lessons_are_not_set(grade, marked):
    course = {f"course/notebooks/{n}.ipynb": work(None, n) for n in ("00", "02", "03")}
    course |= {f"course/notebooks/{ONE}.ipynb": work(2), "course/my_work/progress.json": b"{}"}
    row = grade({"ada.zip": zipped(course), "bo.ipynb": work(2)})["ada"]
    assert [row["score"], row["notes"]] == ["2", ""]
    assert int(row["out of"]) == len(grading.exercises_of("01")) and marked == [2]


def test_a_folder_that_may_be_several_students_stops_the_run_until_it_is_settled(grade, marked):
    files = {"di.ipynb": work(4), **{f"tuesday/{k}": v for k, v in THREE.items()}}
    with pytest.raises(ValueError, match='one student or several.*--owner "tuesday=tuesday"'):
        grade(files)
    assert not marked
    assert scores(grade(files, "--owner", "tuesday=Ada")) == {"di": 4, "Ada": 2}


def test_a_preview_shows_the_grouping_and_its_doubts_and_writes_nothing(command, tmp_path, capsys):
    files = {"ada.ipynb": work(1), "Ada Lee.ipynb": work(1, "02"), "bo\x1b.rar": b"Rar!"}
    (tmp_path / "a.zip").write_bytes(zipped(files))
    command("grade", tmp_path / "a.zip", "--preview", "--out", tmp_path / "out")
    shown = capsys.readouterr().out
    assert "ada: 01\n    ada.ipynb\n" in shown and '--owner "Ada Lee.ipynb=ada"' in shown
    assert r"bo\x1b.rar is an archive, but not a zip" in shown
    assert not (tmp_path / "out").exists()


def test_a_zip_is_kept_within_its_limits_and_its_owner(grade, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "INNER_BYTES", 20_000)
    deep = work(1)
    for name in ["a.ipynb", "a.zip", "a.zip", "a.zip"]:
        deep = zipped({name: deep})
    files = {
        "ada.zip": zipped({"../bo/a.ipynb": work(3), "/old.ipynb": work(2)}),
        "bo/a.ipynb": work(1),
        "bomb.zip": zipped({"a.ipynb": work(1) + b" " * 20_000}),
        "cut.zip": zipped({"a.ipynb": work(1)})[:-9],
        "deep.zip": deep,
    }
    rows = grade(files, as_zip=True)
    assert scores(rows) == {"ada": 3, "bo": 1, "bomb": 0, "cut": 0, "deep": 0}
    for name, why in [("bomb", "limit"), ("cut", "damaged"), ("deep", "inside 4 other zips")]:
        assert why in rows[name]["notes"]
    assert {path.name for path in tmp_path.iterdir()} == {"download.zip", "out"}


def test_names_that_no_file_could_have_get_feedback_of_their_own(grade, tmp_path):
    grade({"con.ipynb": work(1)}, names="Name\n../a\n..\\a\ncon\n" + "李" * 100)
    found = {path.name for path in tmp_path.glob("out/feedback/*")}
    assert found == {"_._a.txt", "_._a_.txt", "_con.txt", "李" * 50 + ".txt"}


CANVAS_LIST = """Student,ID,SIS User ID,SIS Login ID,Section,Quiz (7),Week 1 (8),Current Score
    Points Possible,,,,,5.00,{points}.00,(read only)
"Lee, Zoë",125,007,zl2,A,1,,20
"Lee, Zoë",124,008,zl1,A,2,,40
"=Ill, Al",127,009,ai,A,3,EX,60
"""


def test_canvas_gets_marks_by_id_scaled_to_its_column(grade, tmp_path, capsys):
    points = 2 * len(grading.exercises_of("01"))
    listed = CANVAS_LIST.format(points=points)
    rows = grade(CANVAS, "--assignment", "week 1", "--lessons", "1", names=listed)
    expected = {"Lee, Zoë (125)": 4, "Lee, Zoë (124)": 2, "'=Ill, Al": 0, "aaa": 1, "kay": 0}
    assert scores(rows) == expected and rows["'=Ill, Al"]["notes"] == "Nothing was handed in."
    assert f"aaa_123_902_{TWO}.ipynb matches nobody" in capsys.readouterr().out
    assert read(tmp_path, "gradebook.csv") == [
        ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "Week 1 (8)"],
        ["Points Possible", "", "", "", "", str(points)],
        ["Lee, Zoë", "125", "007", "zl2", "A", "8"],
        ["Lee, Zoë", "124", "008", "zl1", "A", "4"],
        ["'=Ill, Al", "127", "009", "ai", "A", "EX"],
    ]


def test_a_canvas_groups_work_is_pointed_out_and_can_be_shared(grade, tmp_path, capsys):
    files, listed = {"team1_125_901_a.ipynb": work(2)}, CANVAS_LIST.format(points=1)
    with pytest.raises(ValueError, match=r"Give one of \['Quiz \(7\)', 'Week 1 \(8\)'\]"):
        grade(files, "--assignment", "Week 2", names=listed)
    assert [*scores(grade(files, names=listed)).values()] == [2, 0, 0]
    assert "If it is a group's" in capsys.readouterr().out
    (tmp_path / "out").rename(tmp_path / "first")
    rows = grade(files, "--owner", "team1_*=125", "--owner", "team1_*=ai", names=listed)
    assert [*scores(rows).values()] == [2, 0, 2]


def test_moodle_gets_its_worksheet_back_and_a_groups_number_is_nobodys_id(grade, tmp_path):
    points = len(grading.exercises_of("01")) / 2
    people = [(4411, "Ada Lee", ""), (4413, "Bo Kay", ""), (7, "Cy Li", ""), (9, "Ed Po", "")]
    people += [(5, "Di Wu", "Red"), (6, "Fay Ng", "Red")]
    listed = "Identifier,Full name,Status,Group,Grade,Maximum Grade,Last modified (grade)\n"
    for id, name, group in people:
        status = "Submitted for grading" + " - 2 hours late" * (id == 4413)
        listed += f"Participant {id},{name},{status},{group},,{points:.2f},-\n"
    groups = {f"{name}_assignsubmission_file/a.ipynb": work(4) for name in ("Red_7", "Blue_9")}
    rows = grade(MOODLE | groups, names=listed)
    assert [name for name in rows if rows[name]["late"]] == ["Bo Kay (4413)"]
    heading, *table = read(tmp_path, "gradebook.csv")
    assert heading == ["Identifier", "Full name", "Last modified (grade)", "Grade"]
    assert table[0] == ["Participant 4411", "Ada Lee", "-", "0.5"]
    assert [row[-1] for row in table] == ["0.5", "1.5", "", "", "2", "2"]


def test_blackboard_gets_the_column_that_the_files_name(grade, tmp_path):
    column = f"Week_1 [Total Pts: {10 * len(grading.exercises_of('01'))} Score] |88"
    listed = f"Last Name,First Name,Username,Quiz [Total Pts: 5 Score] |87,{column}\n"
    grade(BLACKBOARD, names=listed + "Lee,Bo,B_Lee,1,Needs Grading\nLee,Ada,a_lee,2,\n")
    assert read(tmp_path, "gradebook.csv") == [
        ["Last Name", "First Name", "Username", column],
        ["Lee", "Bo", "B_Lee", "20"],
        ["Lee", "Ada", "a_lee", "30"],
    ]


def test_a_name_that_two_people_share_is_matched_with_neither(grade, capsys):
    listed = "Name,Student ID\nAl Li,s101\nAl Li,s102\nJosé Paz,s103\nJose Paz,s104\nZoë Wu,s105"
    files = {"al_li": 1, "Li, Al s102": 2, "paz_josé": 3, "hw1_wu_zoe": 4, "Jose Paz s101": 5}
    rows = grade({f"{name}.ipynb": work(score) for name, score in files.items()}, names=listed)
    assert [*scores(rows).values()] == [0, 2, 3, 0, 4, 1, 5]
    assert "it could be Al Li (s101) or Al Li (s102)" in capsys.readouterr().out


def test_two_moodle_ids_are_not_given_to_one_name(grade):
    rows = grade(MOODLE, names="First name,Last name,ID number\nBo,Kay,4411\nAda,Lee,1")
    assert [*scores(rows).values()] == [0, 1, 2, 3]


@pytest.mark.parametrize("change", ["nothing", "a notebook", "--seconds", "the checks"])
def test_a_stopped_run_has_no_table_and_resumes(grade, marked, tmp_path, monkeypatch, change):
    def stop_at_the_third(*arguments, usual=grading.grade_notebook):
        if len(marked) == 2:
            raise KeyboardInterrupt
        return usual(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(grading, "grade_notebook", stop_at_the_third)
        grade(THREE, "--jobs", 1)
    assert [path.name for path in tmp_path.glob("out/*")] == ["grading-unfinished"]
    marked.clear()
    if change == "the checks":
        monkeypatch.setattr(unfinished_run, "_means_of_grading", lambda: "another edition")
    files = THREE | ({f"bo_{ONE}.ipynb": work(4)} if change == "a notebook" else {})
    rows = grade(files, "--seconds", 9 if change == "--seconds" else 60)
    assert sorted(marked) == {"nothing": [2], "a notebook": [2, 4]}.get(change, [0, 1, 2])
    assert scores(rows) == {"ada": 0, "bo": 4 if change == "a notebook" else 1, "cy": 2}
    assert not (tmp_path / "out" / "grading-unfinished").exists()


def test_what_cannot_be_graded_has_a_row_that_says_why(grade):
    other = json.dumps({"cells": [{"cell_type": "code", "source": "print(1)"}]}).encode()
    files = {
        "ada.txt": work(1),
        "bo.ipynb": b'{"cells": [1]}',
        "cy.pdf": b"%PDF",
        "di.ipynb": other,
    }
    rows = grade({**files, "ada/.ipynb_checkpoints/a.ipynb": work(4)})
    assert scores(rows) == {"ada": 1, "bo": 0, "cy": 0, "di": 0}
    assert all("is not a notebook" in rows[name]["notes"] for name in ("bo", "cy"))
    assert "not one of the course's lessons" in rows["di"]["notes"]


@pytest.mark.solved
def test_real_kernels_grade_side_by_side_and_nothing_is_overwritten(
    command, confined, tmp_path, monkeypatch
):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    monkeypatch.undo()
    answers = {"Zoë 李": "forecast = lambda d: 4 + 2 * d", "bo": "forecast = lambda d: d + d"}
    files = {f"{k}.ipynb": json.dumps(solving.solved("00", forecast=v)) for k, v in answers.items()}
    (tmp_path / "a.zip").write_bytes(zipped(files))
    arguments = ["grade", tmp_path / "a.zip", "--out", tmp_path / "out", "--jobs", 2]
    arguments += [] if confined else ["--unconfined"]
    command(*arguments)
    assert [row[:2] for row in read(tmp_path, "grades.csv")[1:]] == [["bo", "0"], ["Zoë 李", "1"]]
    before = contents()
    assert before[tmp_path / "out/grades.csv"][:3] == b"\xef\xbb\xbf"
    assert b"Not yet" in before[tmp_path / "out/feedback/bo.txt"]
    with pytest.raises(FileExistsError):
        command(*arguments)
    assert contents() == before
