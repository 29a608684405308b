"""Read a list that a user brings, of words or of students, as text."""

import codecs
import csv
import io
import json
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from micrograd_lesson._support.files import require_file

SEPARATORS = ",;\t|"
TABLES = {".csv", ".tsv"}
DOCUMENTS = {".doc", ".docx", ".numbers", ".ods", ".odt", ".pages", ".pdf", ".rtf", ".xls", ".xlsx"}
DOCUMENTS |= {".htm", ".html", ".json", ".xml"}  # text, whose markup would pass for letters
DOCUMENT_STARTS = (b"{\\rtf", b"%PDF-", b"PK\x03\x04", b"<!DOCTYPE", b"<html", b"<?xml")
SAVE_AGAIN = 'Save the list again as plain text in UTF-8 (in Excel, "CSV UTF-8")'


def read_text(path: Path, encoding: str | None, megabytes: int, if_larger: str) -> str:
    """UTF-8, UTF-16 and UTF-32 need no `encoding`. A code page is never guessed at."""
    if not (path.is_fifo() or path.is_char_device()):  # such as /dev/stdin
        require_file(path)
    with path.open("rb") as file:
        data = file.read(megabytes * 10**6 + 1)
    if len(data) > megabytes * 10**6:
        raise ValueError(f"{path} is over {megabytes} MB. {if_larger}")
    try:
        return data.decode(encoding or json.detect_encoding(data))
    except LookupError:
        raise ValueError(f"{encoding!r} is not an encoding. Try one like cp1252.") from None
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding or 'UTF-8'} text, and its bytes stand for different letters "
            f"in different countries. {SAVE_AGAIN}, or name its encoding: --encoding cp1252 is "
            "Western European, cp1250 Central European, cp1251 Cyrillic, cp932 Japanese and gbk "
            'Chinese (in Python, encoding="cp1252").'
        ) from None


def tidy(text: str) -> str:
    """With single spaces, and each accent joined to its letter."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def read_list(path: Path, encoding: str | None, megabytes: int, if_larger: str) -> str:
    """As `read_text`, but a document is refused, even one that was renamed."""
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(16)
        suffix = path.suffix.lower()
        is_text = suffix == ".xls" and start.startswith(codecs.BOM_UTF16_LE)  # as Blackboard's is
        if start.startswith(DOCUMENT_STARTS) or (suffix in DOCUMENTS and not is_text):
            raise ValueError(f"{path} is a document, not plain text. {SAVE_AGAIN}.")
    return read_text(path, encoding, megabytes, if_larger).rstrip("\x1a")  # DOS's end of a file


@dataclass
class Table:
    headings: list[str]
    rows: dict[int, list[str]]  # by line, each as wide as the headings

    def place(self, heading: str) -> int:
        return [each.casefold() for each in self.headings].index(tidy(heading).casefold())


def table_with(path: Path, text: str, columns: Sequence[str]) -> Table:
    wanted = [tidy(column).casefold() for column in columns]
    table = find_table(path, text, lambda headings: set(wanted) <= set(headings))
    if not table:
        raise ValueError(
            f"No row of {path} has the heading {' and '.join(map(repr, columns))}. "
            f"It starts {text.splitlines()[:2]!r:.200}."
        )
    for column in wanted:
        if [heading.casefold() for heading in table.headings].count(column) > 1:
            raise ValueError(f"{path} has two columns called {column!r}. Rename one.")
    return table


def find_table(path: Path, text: str, are_headings: Callable[[list[str]], object]) -> Table | None:
    """The headings show both where the table starts and what separates its columns."""
    found = []
    try:
        for separator in SEPARATORS:
            file = io.StringIO(text, newline="")
            above = csv.reader(file, delimiter=separator, skipinitialspace=True)
            for row in above:
                if are_headings([tidy(cell).casefold() for cell in row]):
                    found.append((above.line_num, [*map(tidy, row)], separator, file))
                    break
        if not found:
            return None
        line, headings, separator, file = min(found, key=lambda each: (each[0], -len(each[1])))
        below = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
        rows = {}
        for row in below:
            if any(map(tidy, row)):
                rows[line + below.line_num] = row
    except csv.Error as error:
        raise ValueError(f'{path} has a stray " or is damaged ({error}). {SAVE_AGAIN}.') from None
    for line, row in rows.items():
        if len(headings) == 1:  # so a comma is part of the cell, as in Lee, Ada
            row = [", ".join(filter(None, map(tidy, row)))]
        if any(map(tidy, row[len(headings) :])):
            raise ValueError(
                f"{path}, line {line}: {row!r:.200} has more cells than there are headings. "
                'Put "double quotes" round a cell that has a comma in it.'
            )
        rows[line] = [*map(tidy, row), *[""] * len(headings)][: len(headings)]
    return Table(headings, rows)
