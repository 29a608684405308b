from micrograd_lesson.classroom.marks.grading import Mark, Result
from micrograd_lesson.classroom.marks.reports import as_text, summary


def test_only_names_that_a_spreadsheet_would_change_are_marked_as_text():
    for name in ["=A1", "+44", "-x", "@me", "\t=1", "007", "1e5", "3-4", "TRUE", "Mar-1", "＝1"]:
        assert as_text(name) == f"'{name}"
    for name in ["Ada", "Mark", "April Jones", "O'Neil", "李雷", "Ünal", "s0123", ""]:
        assert as_text(name) == name


def test_a_mistake_counts_once_for_a_student_whatever_its_numbers():
    def result(number):
        mark = Mark("Not yet", "", f"`*` overwrites the gradient with {number}.")
        return Result({"05.multiply": mark, "05.backward": mark})

    text = summary({"Ada": result(2), "Bo": result(-0.5)})
    assert "   2  05.backward, 05.multiply\n" in text
