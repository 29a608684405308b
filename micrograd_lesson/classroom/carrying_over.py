"""Bring work into the learner's copy of the course, and overwrite none that is there.

It comes from the browser edition's download, or from among a clone's own lessons, where it would
break the tests, `handout`, `grade` and `git pull`.
"""

import itertools
import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path

from micrograd_lesson._support import published_lessons
from micrograd_lesson._support.files import spare_names, write_whole
from micrograd_lesson.classroom import archives
from micrograd_lesson.classroom.handed_over import digest

MOST_BYTES = 500 * 10**6


def carry_over(folder: Path, record: dict[str, str]) -> None:
    """Nothing in the clone is put back or removed until its copy is safely written."""
    clone, moved = published_lessons.COURSE, []
    lessons = {
        path.relative_to(clone).as_posix() for path in published_lessons.published().values()
    }
    # Without git, a lesson cannot be put back. It is copied as it is, and left.
    changed = _git("diff", "--name-only", "--relative", "-z", "HEAD", "--", "notebooks")
    for name in sorted(lessons & set((changed or "").split("\0"))):
        blob = (_git("hash-object", name) or "").strip()
        if not _git("log", "--format=%h", f"--find-object={blob}", "HEAD", "--", name):
            if not _is_a_learners(clone / name):
                continue  # an author's edit
            moved.append(_copy(name, folder, record))
        _git("checkout", "HEAD", "--", name)
    for name in sorted(lessons) if changed is None else ():
        if _is_a_learners(clone / name) and not (folder / name).exists():
            moved.append(_copy(name, folder, record))

    others = {path.relative_to(clone).as_posix() for path in clone.glob("notebooks/my_work/**/*")}
    if moved or others:  # so also the pictures, lists and notebooks that they made there
        others |= set(
            (_git("ls-files", "-z", "-o", "--exclude-standard", "notebooks") or "").split("\0")
        )
    for name in sorted(others - lessons):
        if (clone / name).is_file() and not name.endswith(".lock"):
            moved.append(_copy(name, folder, record))
            (clone / name).unlink()
    if moved:
        print(f"Your work in {clone / 'notebooks'} is now in {folder}:", *moved, sep="\n  ")


def _is_a_learners(path: Path) -> bool:
    """Jupyter notes Python's version when it saves a notebook. A published lesson has none."""
    with suppress(ValueError, KeyError, TypeError):
        if "version" in json.loads(path.read_bytes())["metadata"]["language_info"]:
            return True
    from micrograd_lesson.classroom.originals import original  # which is slow to import

    try:
        original(path.name[:2])
    except ValueError:  # it has an answer in it, or a merge has left it in pieces
        return True
    return False


def _copy(name: str, folder: Path, record: dict[str, str]) -> str:
    source = published_lessons.COURSE / name
    saved, place = source.stat(), put(name, source.read_bytes(), folder, record)
    os.utime(folder / place, (saved.st_atime, saved.st_mtime))  # which says where they left off
    return place


def work_in(download: Path) -> dict[str, bytes]:
    """The files of a zip, or of the folder that it unzips to, by their place in the course."""
    if not download.exists():
        raise FileNotFoundError(f"There is no file at {download}. Check its name and folder.")
    files, size = {}, 0
    for file in archives.walk(download, left_out=lambda _: False):
        if (size := size + file.size) > MOST_BYTES:
            limit = f"{MOST_BYTES // 10**6} MB"
            raise ValueError(f"{download} holds over {limit}. Zip only the notebooks folder.")
        try:
            if file.open:  # a zip of the learner's own, inside this one, becomes a folder
                parts = (*(part.removesuffix(".zip") for part in file.parts[:-1]), file.parts[-1])
                files[parts] = file.start(file.size + 1)
        except (*archives.DAMAGE, OSError) as error:
            file.trouble = archives.why_unread(error)
        if file.trouble:
            raise ValueError(
                f"{download.joinpath(*file.parts)} {file.trouble}. Nothing was restored. "
                'Use the zip that "Download my work" gives.'
            )
    tops = [parts[: parts.index("notebooks")] for parts in files if "notebooks" in parts[:-1]]
    if not tops and not any(parts[-1].endswith(".ipynb") for parts in files):
        raise ValueError(f"{download} holds no notebooks folder, and no notebook.")
    top = min(tops, key=len, default=())
    return {"/".join(p[len(top) :]): data for p, data in files.items() if p[: len(top)] == top}


def put(name: str, content: bytes, folder: Path, record: dict[str, str]) -> str:
    """Write a file, beside any other work of that name, and return where it is."""
    target = folder / name
    if target.exists() and digest(target.read_bytes()) != record.get(name):
        if both := name.endswith("/progress.json") and _joined(content, target.read_bytes()):
            content = both
        else:
            target = next(
                each
                for each in itertools.chain([target], spare_names(target, "-kept-"))
                if not os.path.lexists(each) or (each.is_file() and each.read_bytes() == content)
            )
    write_whole(target, content)
    return target.relative_to(folder).as_posix()


def _joined(*files: bytes) -> bytes | None:
    """Every tick of two progress files, if both are sound."""
    with suppress(ValueError, KeyError, TypeError):
        first, second = map(json.loads, files)
        if first["version"] == second["version"] == 1:
            done = sorted({*first["done"], *second["done"]})
            return json.dumps(first | second | {"done": done}, indent=1).encode() + b"\n"
    return None


def _git(*arguments: str) -> str | None:
    """What git prints, or None if there is no git or no clone."""
    if not (published_lessons.COURSE / ".git").exists():
        return None
    try:
        command = ["git", "-C", str(published_lessons.COURSE), *arguments]
        return subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout
    except (OSError, subprocess.CalledProcessError):
        return None
