"""Work out who handed in what."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from micrograd_lesson._support.text_lists import tidy
from micrograd_lesson.classroom.roster.class_list import ClassList, Person
from micrograd_lesson.classroom.roster.file_names import (
    ENDINGS,
    LATE,
    Label,
    bare_words,
    is_collection,
    is_nobody,
    names_a_lesson,
    plain_label,
    system_labels,
    words,
)
from micrograd_lesson.classroom.roster.handed_in import NOT_A_NOTEBOOK, Entry, Notebook
from micrograd_lesson.classroom.roster.list_matching import Register

COURSE_FOLDER = 3  # this many untouched lessons came along with the rest, and were not handed in


class Submission(NamedTuple):
    file: str
    notebook: Notebook
    is_late: bool


@dataclass(eq=False)
class Student:
    name: str
    id: str = ""
    person: Person | None = None  # on the class list
    entries: dict[Entry, Label] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def files(self) -> list[Entry]:
        return [file for entry in self.entries for file in entry.files()]

    def submissions(self) -> list[Submission]:
        return [
            Submission(file.path, file.notebook, label.is_late or _is_late(file, entry, label))
            for entry, label in self.entries.items()
            for file in entry.files()
            if file.notebook
        ]

    def lessons(self) -> set[str]:
        """Those that they meant to hand in."""
        notebooks = [each.notebook for each in self.submissions()]
        worked = {notebook.lesson for notebook in notebooks if notebook.is_worked}
        untouched = {notebook.lesson for notebook in notebooks} - worked
        return worked if len(untouched) >= COURSE_FOLDER else worked | untouched


def _is_late(file: Entry, entry: Entry, label: Label) -> bool:
    return not label.system and bool(LATE.search(file.path.removeprefix(entry.path)))


class Grouping(NamedTuple):
    students: list[Student]
    remarks: list[str]  # for the teacher alone


def find_students(
    download: Entry, listed: ClassList | None, owners: Mapping[str, Collection[str]]
) -> Grouping:
    """`owners` has the teacher's word on whose some paths are."""
    search = _Search(Register(listed) if listed else None)
    deepest_first = sorted(owners, key=len, reverse=True)
    given = [(_take_out(download, path), owners[path]) for path in deepest_first]
    search.sort_out(download.inside or [], is_whole=True)
    if search.doubts:
        raise ValueError("\n".join(["Nobody was graded.", *search.doubts]))
    students = _gather(search.labels)
    remarks = search.remarks
    if search.register:
        students = _enrol(students, search.register, remarks)
    for entries, names in given:
        for name in names:
            _give(entries, name, students, search.register)
    _tell_apart(students, remarks)
    for student in students:
        student.notes += _unread(student)
        remarks += [f"{file.path} {file.trouble}." for file in student.files() if file.trouble]
    remarks += _rivals(students)
    if not listed:
        remarks += _alike([student for student in students if not student.id])
    return Grouping(students, remarks)


def _take_out(download: Entry, path: str) -> dict[Entry, Label]:
    """The path may end in *, since a system gives one student's files the same beginning."""
    *above, last = tidy(path).replace("\\", "/").removeprefix("./").strip("/").split("/")
    folder = download
    for part in above:
        inside = (entry for entry in folder.inside or [] if tidy(entry.name) == part)
        folder = next(inside, Entry("", []))
    found = [
        entry
        for entry in folder.inside or []
        if tidy(entry.name) == last or (last[-1:] == "*" and tidy(entry.name).startswith(last[:-1]))
    ]
    if not found:
        raise ValueError(
            f"--owner: the download has no {path!r}, or another --owner has taken it. Give the "
            "path as the grouping shows it."
        )
    labels = system_labels(found)
    folder.inside = [entry for entry in folder.inside or [] if entry not in found]
    return {entry: labels.get(entry) or plain_label(entry) for entry in found}


@dataclass
class _Search:
    register: Register | None
    labels: dict[Entry, Label] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def sort_out(self, entries: list[Entry], is_whole: bool, is_late: bool = False) -> None:
        """Label what lies side by side in a folder that holds the class, or a part of it."""
        labels = system_labels(entries)
        with_work = [entry for entry in entries if entry.lessons()]
        plain = []
        for entry in entries:
            if entry in labels:
                continue
            is_alone = is_whole and with_work == [entry]
            if entry.inside and self._holds_students(entry, is_alone):
                self.sort_out(entry.inside, is_alone, is_late or "late" in words(entry.name))
            else:
                plain.append(entry)
        are_students = not labels and any(entry.lessons() for entry in plain)
        for entry in plain:
            label = plain_label(entry)
            may_be_work = any(file.notebook or file.trouble for file in entry.files())
            is_student = are_students and (entry.inside is not None or not is_nobody(label.name))
            if not (may_be_work or is_student or self._is_listed(label)):
                self.remarks.append(f"{entry.path} is left out, as it has no notebook.")
                continue
            is_numbered = label.name.isdigit() and entry.name.startswith(label.name)
            is_numbered &= entry.notebook is None or names_a_lesson(entry.name)
            if is_nobody(label.name) and not is_numbered and not self._is_listed(label):
                # Two such files may be anyone's, so they are never put together.
                label = label._replace(name=ENDINGS.sub("", entry.path), system="nobody")
                self.remarks.append(
                    f"{entry.path} does not say whose it is, and has a row of its own. "
                    f"To say so, add {_owner_options([entry])}."
                )
            labels[entry] = label
        self.labels |= {
            entry: label._replace(is_late=label.is_late or is_late)
            for entry, label in labels.items()
        }

    def _is_listed(self, label: Label) -> bool:
        return bool(self.register and self.register.candidates(label))

    def _holds_students(self, folder: Entry, is_alone: bool) -> bool:
        """A folder that `is_alone` has all the work in it, so it is seldom one student's."""
        own = plain_label(folder)
        if not folder.lessons() or self._is_listed(own):
            return False
        for labels in map(system_labels, _levels(folder)):
            # One name like Canvas's may be chance.
            ids = {label.id for label in labels.values()}
            is_sure = len(ids) > 1 or any(each.system != "Canvas" for each in labels.values())
            if labels and (is_sure or is_alone or is_collection(own.name)):
                return True
        found = list(_names_below(folder, set(bare_words(own.name))))
        notebooks = [file for file in folder.files() if file.notebook]
        has_repeats = len(notebooks) > len(folder.lessons())
        are_numbered = all(entry.name.isdigit() for entry in folder.inside or [] if entry.lessons())
        if (is_collection(own.name) and (found or has_repeats)) or (
            is_alone and are_numbered and has_repeats
        ):
            return True
        on_list = {name for names, _ in found for name in names if self._is_listed(Label(name))}
        if len(on_list) > (0 if is_alone else 1):
            return True
        for (names, file), (others, rival) in itertools.combinations(found, 2):
            differ = any(words(one) != words(other) for one, other in zip(names, others))
            are_signed = names_a_lesson(file.name) and names_a_lesson(rival.name)
            are_signed &= file.path.rpartition("/")[0] == rival.path.rpartition("/")[0]
            if differ and (are_signed or file.lessons() == rival.lessons()):
                if is_alone:
                    return True
                self.doubts.append(
                    f"{folder.path} could be one student or several: it holds {file.path} and "
                    f'{rival.path}. If it is one, add --owner "{folder.path}={own.name}". If it '
                    'is several, rename it "submissions", or move its contents up a level.'
                )
                break
        return False


def _owner_options(entries: Iterable[Entry], student: str = "NAME OR ID") -> str:
    return " ".join(f'--owner "{entry.path}={student}"' for entry in entries)


def _levels(folder: Entry) -> Iterator[list[Entry]]:
    yield folder.inside or []
    for entry in folder.inside or []:
        if entry.inside:
            yield from _levels(entry)


def _names_below(folder: Entry, own: set[str]) -> Iterator[tuple[list[str], Entry]]:
    """Each notebook that has, on the way down to it, what may be other people's names."""

    def below(folder: Entry, names: list[str]) -> Iterator[tuple[list[str], Entry]]:
        for entry in folder.inside or []:
            name = plain_label(entry).name
            is_own = is_nobody(name) or set(bare_words(name)) <= own
            so_far = names if is_own else [*names, name]
            if entry.notebook and so_far:
                yield so_far, entry
            yield from below(entry, so_far)

    return below(folder, [])


def _gather(labels: dict[Entry, Label]) -> list[Student]:
    students: dict[object, Student] = {}
    for entry, label in labels.items():
        key: object = (label.system, label.id, *words(label.name))
        if label.system in ("Canvas", "Blackboard"):  # whose ids outlast a change of name
            key = (label.system, label.id)
        student = students.setdefault(key, Student(label.name, label.id))
        student.entries[entry] = label
    for student in students.values():
        spellings = Counter(label.name for label in student.entries.values())
        student.name = spellings.most_common(1)[0][0]
    return sorted(students.values(), key=lambda student: bare_words(student.name))


def _rivals(students: list[Student]) -> Iterator[str]:
    """Where a name could mislead, several notebooks for one lesson may be several people's."""
    for student in students:
        if all(label.system in ("Moodle", "Blackboard") for label in student.entries.values()):
            continue
        worked = [each for each in student.submissions() if each.notebook.is_worked]
        for lesson in sorted(student.lessons()):
            files = {e.notebook.digest: e.file for e in worked if e.notebook.lesson == lesson}
            if len(files) > (1 if len(student.entries) > 1 else 2):
                yield (
                    f"{student.name} gets the best of {', '.join(files.values())}. If one is "
                    'someone else\'s, add --owner "PATH=NAME OR ID".'
                )


def _enrol(found: list[Student], register: Register, remarks: list[str]) -> list[Student]:
    """Everyone on the list, in its order, and then those who match nobody."""
    enrolled = {person: Student(person.name, person.id, person) for person in register.people}
    matches = register.match([next(iter(student.entries.values())) for student in found])
    strangers = []
    for student, match in zip(found, matches):
        paths = [entry.path for entry in student.entries]
        for person in match.people:
            is_late = "late" in words(person.row.get("status", ""))  # in Moodle's worksheet
            for entry, label in student.entries.items():
                enrolled[person].entries[entry] = label._replace(is_late=label.is_late or is_late)
        if not match.people:
            strangers.append(student)
            student.notes.append("Not matched with anyone on the class list.")
            cure = f"To say whose it is, add {_owner_options(student.entries)}."
            remarks.append(f"{', '.join(paths)} matches nobody: {match.remark} {cure}")
        elif match.remark:
            remarks.append(f"{', '.join(paths)} {match.remark}")
    return [*enrolled.values(), *strangers]


def _give(
    entries: dict[Entry, Label], name: str, students: list[Student], register: Register | None
) -> None:
    if register:
        people = register.candidates(Label(name))
        meant = [student for student in students if student.person in people]
    else:
        meant = [each for each in students if words(name) in (words(each.name), words(each.id))]
        if not meant:
            students.append(Student(tidy(name)))
            meant = students[-1:]
    if len(meant) != 1:
        raise ValueError(f"--owner: {len(meant)} students are known as {name!r}. Give an id.")
    meant[0].entries |= entries


def _tell_apart(students: list[Student], remarks: list[str]) -> None:
    counts = Counter(student.name.casefold() for student in students)
    for name in (name for name, count in counts.items() if count > 1):
        namesakes = [student for student in students if student.name.casefold() == name]
        remarks.append(
            f"{len(namesakes)} students are called {namesakes[0].name}, each with a row."
        )
        if any(label.system == "Moodle" for each in namesakes for label in each.entries.values()):
            remarks[-1] += " If they are one, grade each of Moodle's downloads by itself."
        has_ids = len({student.id for student in namesakes} - {""}) == len(namesakes)
        for number, student in enumerate(namesakes, 1):
            student.name += f" ({student.id if has_ids else number})"


def _unread(student: Student) -> list[str]:
    """Beside a notebook, a picture or a receipt needs no remark."""
    files = student.files()
    notes = [f"{file.path} {file.trouble}." for file in files if file.trouble]
    if notes or student.submissions():
        return notes
    return [f"{files[-1].path} {NOT_A_NOTEBOOK}." if files else "Nothing was handed in."]


def _alike(students: list[Student]) -> Iterator[str]:
    """One student under two names would get two rows, with a part of their marks in each."""
    known = []
    for student in students:
        lessons = student.lessons()
        pieces = {word for word in bare_words(student.name) if word.zfill(2) not in lessons}
        known.append((student, {w for w in pieces if w.isdigit() or not is_nobody(w)}, lessons))
    for (one, ours, first), (other, theirs, second) in itertools.combinations(known, 2):
        is_respelt = sorted(bare_words(one.name)) == sorted(bare_words(other.name))
        is_related = ours and theirs and (ours <= theirs or theirs <= ours)
        if is_respelt or (is_related and first and second and not first & second):
            yield (
                f"{one.name} and {other.name} have a row each. If they are one student, add "
                f"{_owner_options(other.entries, one.name)}."
            )
