"""What a file's name says about whose it is."""

import functools
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from micrograd_lesson._support.published_lessons import published
from micrograd_lesson._support.text_lists import tidy
from micrograd_lesson.classroom.roster.handed_in import Entry

# docs/teachers/grading.md shows each scheme, and where it is written down.
CANVAS = re.compile(
    r"(?:(?P<name>.*?)_)??(?P<late>(?:LATE|late)_)?(?P<id>(?:(?<=_)[1-9]\d*|anon_[^\W_]{5}))_"
    r"(?P<rest>(?P<upload>[1-9]\d*)_.+|(?:text|link)\.html)"
)
MOODLE = re.compile(r"(?P<name>.*?)(?:_(?P<id>\d+))?_+assignsubmission_[a-z]+(?:_.*)?")
BLACKBOARD = re.compile(r"(?P<head>.+?_.+?)_(?P<word>[^_]+)_\d{4}(?:-\d\d){5}(?P<rest>_.+|\.txt)")
RECEIPT = re.compile(r"[^:]+: *(?P<name>.+) \((?P<id>.+)\)")

ENDINGS = re.compile(r"(?i)[._]ipynb(?![^\W_]).*|\.[a-z][a-z\d]{0,4}$")
COPY_MARKS = re.compile(r"(?i)^(copy[ _]of[ _])+|([ _]?\(\d{1,2}\)|[ _-]+(copy ?\d*|checkpoint))+$")
LATE = re.compile(r"(?i:[_-]late|\(late\))(?![^\W_])|(?<![^\W_])LATE(?![^\W_])")
COLLECTIONS = (
    "all assignment assignments class download downloads files gradebook handed homework hw in "
    "late lab lesson lessons section students submission submissions week work"
)
VERSIONS = (
    "answers attempt backup completed copy corrected course done draft final first fixed kept last "
    "latest micrograd my new notebook notebooks of old original project readme resubmission "
    "revised second solution solutions solved test try untitled updated v version"
)


class Label(NamedTuple):
    name: str
    system: str = ""
    id: str = ""
    is_late: bool = False
    assignment: str = ""


def words(name: str) -> list[str]:
    return re.findall(r"[^\s_,.+-]+", tidy(name).casefold())


def bare_words(name: str) -> list[str]:
    """Without accents or punctuation, which forms and file systems drop."""
    letters = unicodedata.normalize("NFKD", " ".join(words(name)))
    dropped = "[\u0300-\u036f'’\"()]"
    return re.sub(dropped, "", letters).split()


def is_nobody(name: str) -> bool:
    """Whether it has only such words as "week 1", "derivatives" and "final"."""
    return _has_only(name, _common_words())


def is_collection(name: str) -> bool:
    return _has_only(name, set(COLLECTIONS.split())) and not name.isdigit()


def _has_only(name: str, vocabulary: set[str]) -> bool:
    pieces = set(re.findall(r"\d+|[^\d\s()]+", " ".join(words(name))))
    counter = r"\d\d?|[a-z]" if pieces & vocabulary else r"\d\d?"  # as in "section B"
    return all(re.fullmatch(counter, piece) for piece in pieces - vocabulary)


@functools.cache
def _common_words() -> set[str]:
    titles = {word for path in published().values() for word in words(path.stem) if len(word) > 2}
    return {*COLLECTIONS.split(), *VERSIONS.split(), *titles}


def plain_label(entry: Entry) -> Label:
    """Ada's are ada_01_derivatives.ipynb, and Copy of ada_02_the_value_object (1).ipynb.txt."""
    name = tidy(entry.name)
    if entry.inside is None or name.lower().endswith(".zip"):
        name = _stem(name)
    is_late = bool(LATE.search(name))
    before, *after = (piece.strip(" _-") for piece in _lesson_names().split(LATE.sub("", name)))
    if not is_nobody(before):
        after = [piece for piece in after if not is_nobody(piece)]
    return Label(tidy(" ".join([before, *after])), is_late=is_late)


def _stem(name: str) -> str:
    return COPY_MARKS.sub("", ENDINGS.sub("", name))


def names_a_lesson(name: str) -> bool:
    return bool(_lesson_names().search(name))


@functools.cache
def _lesson_names() -> re.Pattern[str]:
    stems = [path.stem.replace("_", "[ _-]") for path in published().values()]
    return re.compile("|".join([*stems, r"(?<![^\W_])lesson[ _-]?\d\d?(?!\d)"]), re.IGNORECASE)


def system_labels(entries: list[Entry]) -> dict[Entry, Label]:
    """For those in one folder that Canvas, Moodle or Blackboard has named."""
    return dict([*_canvas(entries), *_blackboard(entries), *_moodle(entries)])


def _moodle(entries: list[Entry]) -> Iterator[tuple[Entry, Label]]:
    for entry in entries:
        if found := MOODLE.fullmatch(entry.name):
            yield entry, Label(tidy(found["name"]), "Moodle", found["id"] or "")


def _canvas(entries: list[Entry]) -> Iterator[tuple[Entry, Label]]:
    matches = {
        entry: found
        for entry in entries
        if (found := CANVAS.fullmatch(COPY_MARKS.sub("", tidy(entry.name))))
        and not _lesson_names().match(found["rest"])  # ada_2024_12_tensors.ipynb has one number
    }
    # Canvas has one name for an id, and one file for an upload. Dates and course numbers do not.
    names, uploads = defaultdict(set), defaultdict(set)
    for found in matches.values():
        names[found["id"]].add(found["name"] and found["name"].casefold())
        uploads[found["id"], found["upload"]].add(_stem(found["rest"]) if found["upload"] else "")
    for entry, found in matches.items():
        if len(names[found["id"]]) == len(uploads[found["id"], found["upload"]]) == 1:
            yield (
                entry,
                Label(found["name"] or found["id"], "Canvas", found["id"], bool(found["late"])),
            )


def _blackboard(entries: list[Entry]) -> Iterator[tuple[Entry, Label]]:
    """Both the assignment's title and the username can hold a _, so the receipt is asked first."""
    matches = {entry: found for entry in entries if (found := BLACKBOARD.fullmatch(entry.name))}
    heads, receipts = {found["head"] for found in matches.values()}, {}
    for entry, found in matches.items():
        said = RECEIPT.fullmatch(entry.first_line) if found["rest"] == ".txt" else None
        if said and found["head"].endswith(f"_{said['id']}"):
            title = found["head"].removesuffix(f"_{said['id']}")
            receipts[found["head"]] = Label(said["name"], "Blackboard", said["id"], False, title)
    for entry, found in matches.items():
        if (head := found["head"]) in receipts:
            yield entry, receipts[head]
        elif found["word"] == "attempt":
            start = head.partition("_")[0]
            shared = os.path.commonprefix([each for each in heads if each.startswith(f"{start}_")])
            title = start if " " in start and shared == head else shared.rpartition("_")[0]
            user = head.removeprefix(f"{title}_")
            yield entry, Label(user, "Blackboard", user, False, title)
