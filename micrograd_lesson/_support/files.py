"""Reading and writing a user's files, without losing what is there."""

import itertools
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from micrograd_lesson._support import browser

DRAFT = ".micrograd-draft-{}"
ABANDONED_SECONDS = 3600


def write_whole(path: Path, content: bytes) -> None:
    """All or nothing: a crash or a full disk leaves the old file as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with _draft(path) as draft:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    """A hidden name beside `path`.

    Not tempfile's: on Windows, others cannot read what it makes, and it retries almost for ever
    in a folder that it may not write to.
    """
    for left in path.parent.glob(DRAFT.format("*")):  # by a program that was killed
        with suppress(OSError):
            if time.time() - left.stat().st_mtime > ABANDONED_SECONDS:
                left.unlink()
    draft = path.with_name(DRAFT.format(secrets.token_hex(8)))
    try:
        yield draft
    finally:
        with suppress(OSError):
            draft.unlink()


def lock(path: Path) -> AbstractContextManager[Any]:
    """Two notebooks may be open, so they take turns with a file."""
    if browser.ACTIVE:
        return nullcontext()
    from filelock import FileLock

    return FileLock(path.with_name(f".{path.name}.lock"), timeout=5)


def spare_names(path: Path, label: str) -> Iterator[Path]:
    """The path with the label and a number before its suffix, from notes-kept-1.txt on."""
    return (path.with_stem(f"{path.stem}{label}{n}") for n in itertools.count(1))


def unused_name(path: Path, label: str) -> Path:
    return next(name for name in spare_names(path, label) if not os.path.lexists(name))


def set_aside(path: Path, why: str) -> Path:
    """Copy a file to a name that is not in use, such as progress_damaged_1.json."""
    return shutil.copyfile(path, unused_name(path, f"_{why}_"))


def require_file(path: str | os.PathLike[str]) -> None:
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no file at {path}. Check its name and folder.")


def require_free(out: Path) -> None:
    """Find out before training, not after it, that the model cannot be saved as a new file."""
    if os.path.lexists(out):
        raise FileExistsError(f"{out} already exists, and is left as it is. Choose another --out.")
    try:
        folder = next(parent for parent in out.absolute().parents if parent.exists())
        with _draft(folder / out.name) as trial:
            trial.touch()
        with suppress(FileNotFoundError):
            (folder / out.name).stat()  # which refuses a name that is too long
    except OSError as error:
        raise OSError(f"Cannot save {out}: {error.strerror}. Choose another --out.") from None


def make_empty(folder: Path) -> None:
    """Make the folder, or accept an empty one, so that nothing can be overwritten."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileExistsError(f"{folder} is in use, and is left as it is. Name a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
