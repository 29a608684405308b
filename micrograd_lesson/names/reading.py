"""Read a list of words, one on each line, as a text editor or a spreadsheet saved it."""

import csv
import os
import re
import reprlib
from pathlib import Path

from micrograd_lesson._support.argument_checks import require_count
from micrograd_lesson._support.text_lists import (
    SAVE_AGAIN,
    SEPARATORS,
    TABLES,
    read_list,
    table_with,
    tidy,
)
from micrograd_lesson.names.letters import LONGEST_WORD

MOST_MEGABYTES = 10
LIST_MARK = re.compile(r"^(\d+[.)]|[-*•‣◦–]) ")  # as in "1. Emma" and "- Emma"
# These come along with pasted text. The two joiners stay: Persian and Hindi spell with them.
INVISIBLE = re.compile("[\x1a\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ufffd]")


def read_words(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    skip: int | None = None,
    column: str | None = None,
) -> list[str]:
    """A file's words, after its first `skip` lines or under the heading `column`, in order."""
    path = Path(path).expanduser()
    if skip is not None:
        require_count("The number of lines to skip", skip, least=0)
        if column is not None:
            raise ValueError("Leave out --skip: --column finds its heading on any line.")
    text = read_list(path, encoding, MOST_MEGABYTES, "Train on a part of the list.")
    words, lines = [], text.splitlines()
    if column is not None:
        table = table_with(path, text, [column])
        place = table.place(column)
        numbered = [(number, row[place]) for number, row in table.rows.items()]
    elif skip is None and lines and path.suffix.lower() in TABLES:
        raise ValueError(
            f"{path} starts {reprlib.repr(lines[:3])}, and a heading looks like a word. Say which "
            "heading has the words under it, as in --column Name, or how many lines come before "
            "the first word: --skip 1, or --skip 0 (in Python, skip=1)."
        )
    else:
        numbered = list(enumerate(lines[skip:], (skip or 0) + 1))
    for number, line in numbered:
        try:
            words.append(_word(line, is_cell=column is not None))
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {reprlib.repr(line)} {error}") from None
    words = [word for word in words if word]
    if sum(bool(LIST_MARK.match(word)) for word in words) > len(words) / 2:  # not "1. FC Köln"
        return [LIST_MARK.sub("", word) for word in words]
    return words


def _word(line: str, is_cell: bool) -> str:
    line = INVISIBLE.sub("", line)
    if NOT_TEXT.search(line):
        raise ValueError(f"has a character that is damaged or is not text. {SAVE_AGAIN}.")
    word = tidy(line if is_cell else _only_cell(line))
    if len(word) > LONGEST_WORD:
        raise ValueError(f"is over {LONGEST_WORD} characters long. Put one word on each line.")
    return word


def _only_cell(line: str) -> str:
    """The line's one filled cell, without its quotes."""
    line = line.strip().strip(SEPARATORS + " ")  # a spreadsheet pads rows with empty cells
    try:
        rows = [next(csv.reader([line], delimiter=mark, strict=True)) for mark in SEPARATORS]
    except csv.Error:
        rows = []
    if not rows or max(map(len, rows)) > 1:
        raise ValueError(
            "could be one word, several columns or part of a cell. Keep one whole word on each "
            'line, with "double quotes" round any that has a comma, a semicolon or a |. In a '
            "table, name the words' heading with --column."
        )
    return "".join(rows[0])
