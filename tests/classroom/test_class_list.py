import pytest

from micrograd_lesson.classroom.roster.class_list import read_class

CANVAS = (
    "Student,ID,SIS User ID,SIS Login ID,Section,Week 1 (55)\n,,,,,Manual Posting\n"
    '    Points Possible,,,,,10.00\n"Lee, Zoë",1,s1,zl,A,\n007,2,s2,jb,A,\n"Student, Test",3,,f0,A,'
)


def names(tmp_path, file, data, columns=()):
    (tmp_path / file).write_bytes(data)
    return [person.name for person in read_class(tmp_path / file, columns).people]


@pytest.mark.parametrize(
    ("file", "data", "columns"),
    [
        ("a.txt", "\ufeffLee, Zoë\r\n\r\n 007 \r\n".encode(), []),
        ("a.txt", "Lee, Zoë\n007".encode("utf-16"), []),
        ("a.txt", 'id,Name\n1,"Lee, Zoë"\n,\n2,007\n'.encode(), ["name"]),
        ("a.txt", "Class 4;\n\nName;id\nLee, Zoë;1\n007;2\n".encode(), ["Name"]),
        ("a.txt", "First\tLast\nZoë\tLee,\n007\n".encode(), ["Last", "First"]),
        ("a.csv", "Pupil\nLee, Zoë\n007".encode(), ["Pupil"]),
        ("a.csv", 'Name\n"Lee, Zoë"\n007'.encode(), []),
        ("a.csv", "Lee, Zoë,\n,\n007,".encode(), []),
        ("a.csv", CANVAS.encode("utf-8-sig"), []),
        ("a.csv", CANVAS.encode(), ["Student"]),
        ("a.xls", "Name\tid\nLee, Zoë\t1\n007\t2".encode("utf-16"), []),
    ],
)
def test_class_lists_as_people_save_them(tmp_path, file, data, columns):
    assert names(tmp_path, file, data, columns) == ["Lee, Zoë", "007"]


@pytest.mark.parametrize("data", [b"Lee, Ada\nKay, Bo\n", b'"Lee, Ada"\r\n"Kay, Bo"\r\n'])
def test_one_column_of_last_and_first_names_needs_no_heading(tmp_path, data):
    assert names(tmp_path, "a.csv", data) == ["Lee, Ada", "Kay, Bo"]


@pytest.mark.parametrize(
    ("file", "data", "columns", "cure"),
    [
        ("a.csv", b"Pupil\nAda", [], "--column Name"),
        ("a.csv", b"Pupil\nAda", ["Name"], "has the heading"),
        ("a.csv", b"Name,id\nLee, Ada,1", ["Name"], "double quotes"),
        ("a.csv", b'Name\n"Ada\nBo\nCy', ["Name"], "stray"),
        ("a.csv", b"Name,id\nAda,1\n,2", ["Name"], "line 3.*no name"),
        ("a.csv", f"{CANVAS}\nTotal,,,,,9".encode(), [], "line 7.*no id"),
        ("a.csv", b"Name,name\nAda,Lee", ["Name"], "two columns"),
        ("a.txt", b"Ada\t1\nBo\t2", [], "--column Name"),
        ("a.txt", "Zoë".encode("cp1252"), [], "--encoding"),
        ("a.txt", b"\n \n", [], "no names"),
        ("a.rtf", rb"{\rtf1\ansi Ada\par Bo}", [], "plain text"),
        ("a.txt", rb"{\rtf1\ansi Ada\par Bo}", [], "plain text"),
    ],
)
def test_a_doubtful_class_list_is_refused(tmp_path, file, data, columns, cure):
    with pytest.raises(ValueError, match=cure):
        names(tmp_path, file, data, columns)
