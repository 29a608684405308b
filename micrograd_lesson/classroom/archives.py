"""Walk through a folder and its zips. No name in a zip is ever used to write a file."""

import functools
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

DEEPEST_ZIP = 4
DEEPEST_FOLDER = 50
MOST_MEMBERS = 100_000
OUTER_BYTES, INNER_BYTES = 10 * 10**9, 10**9  # what is read from a zip, and from one in a zip
LITTER = {"__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini", "site-packages"}
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)


@dataclass
class Allowance:
    limit: int
    spent: int = 0


@dataclass
class File:
    parts: tuple[str, ...]
    size: int = 0
    open: Callable[[], IO[bytes]] | None = None  # until the walk moves on; a folder has none
    trouble: str = ""  # completes "The file ..."
    allowances: tuple[Allowance, ...] = ()  # one for each zip that it is in

    def start(self, size: int) -> bytes:
        assert self.open
        with self.open() as stream:
            return stream.read(size)

    def spend(self) -> None:
        """Called before the whole file is read."""
        for each in self.allowances:
            if each.spent + self.size > each.limit:
                raise ValueError(f"is beyond its zip's limit of {each.limit / 10**9:g} GB")
        for each in self.allowances:
            each.spent += self.size


def walk(top: Path, left_out: Callable[[Path], bool]) -> Iterator[File]:
    """A zip is a folder, with .zip in its name. So is `top`, if it is one."""
    if top.is_dir():
        yield from _in_folder(top, (), left_out)
    else:
        yield from _in_zip(File((), top.stat().st_size, _opener(top)))


def why_unread(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"cannot be read ({error.strerror or error})"
    return f"is damaged ({error})" if isinstance(error, DAMAGE) else str(error)


def _opener(path: Path) -> Callable[[], IO[bytes]]:
    return lambda: path.open("rb")


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name in LITTER


def _in_folder(
    folder: Path, above: tuple[str, ...], left_out: Callable[[Path], bool]
) -> Iterator[File]:
    for path in sorted(folder.iterdir()):
        parts = (*above, path.name)
        try:
            if _is_litter(path.name) or left_out(path):
                continue
            if above and path.is_symlink():  # it could point at another student's work
                yield File(parts, trouble="is a link, which is not followed")
            elif path.is_dir() and len(parts) < DEEPEST_FOLDER:
                yield File(parts)
                yield from _in_folder(path, parts, left_out)
            elif path.is_file():
                yield from _opened(File(parts, path.stat().st_size, _opener(path)))
            else:
                yield File(parts, trouble="is not an ordinary file")
        except OSError as error:
            yield File(parts, trouble=why_unread(error))


def _opened(file: File) -> Iterator[File]:
    if file.parts[-1].lower().endswith(".zip"):
        yield from _in_zip(file)
    else:
        yield file


def _in_zip(file: File) -> Iterator[File]:
    assert file.open
    try:
        if len(file.allowances) == DEEPEST_ZIP:
            raise ValueError(f"is inside {DEEPEST_ZIP} other zips, and is not opened")
        if file.allowances and file.size > INNER_BYTES:
            raise ValueError(f"is over {INNER_BYTES / 10**9:g} GB, the limit for a zip in a zip")
        file.spend()
        with file.open() as stream, tempfile.TemporaryFile() as copy:
            if file.allowances:  # going back in a compressed stream would start it again
                shutil.copyfileobj(stream, copy)
            with zipfile.ZipFile(copy if file.allowances else stream) as archive:
                yield from _members(archive, file)
    except (*DAMAGE, OSError, ValueError) as error:
        yield File(file.parts, trouble=why_unread(error))


def _members(archive: zipfile.ZipFile, file: File) -> Iterator[File]:
    if len(archive.infolist()) > MOST_MEMBERS:
        raise ValueError(f"holds over {MOST_MEMBERS:,} files")
    allowances = (*file.allowances, Allowance(INNER_BYTES if file.allowances else OUTER_BYTES))
    yield File(file.parts)
    for member in sorted(archive.infolist(), key=lambda member: member.filename):
        name = member.filename
        if not member.flag_bits & 0x800:  # macOS writes UTF-8 without saying so
            with suppress(UnicodeError):
                name = name.encode("cp437").decode()
        inside = [part for part in re.split(r"[/\\]", name) if part not in ("", ".", "..")]
        parts = (*file.parts, *inside[-DEEPEST_FOLDER:])
        if not inside or any(map(_is_litter, inside)):
            continue
        if name.endswith(("/", "\\")):
            yield File(parts)
        elif member.flag_bits & 1:
            yield File(parts, trouble="needs a password")
        elif member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # Python puts no bound on what the other methods unpack at once.
            yield File(parts, trouble="is compressed in an unusual way. Unzip it yourself")
        else:
            opener = functools.partial(archive.open, member)
            yield from _opened(File(parts, member.file_size, opener, allowances=allowances))
