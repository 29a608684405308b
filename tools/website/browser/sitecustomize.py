"""Runs as the browser's Python starts. Compiling is most of that wait, so its results are kept.

Python's own .pyc files would not do: they go by dates, and zips such as the library's get none.
"""

import marshal
import zipimport
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from importlib.util import source_hash
from types import CodeType

KEPT = "/tmp/compiled"  # start.mjs brings it from the last visit, and takes it away again
compiled: dict[str, tuple[bytes, bytes]] = {}
is_changed = False

with suppress(OSError, EOFError, ValueError), open(KEPT, "rb") as file:
    compiled = marshal.loads(file.read())


def once(path: str, source: bytes, compile_it: Callable[[], CodeType]) -> CodeType:
    global is_changed
    if not path.startswith("/lib/"):  # the learner's own
        return compile_it()
    digest = source_hash(source)  # which differs between versions of Python too
    if path in compiled and compiled[path][0] == digest:
        return marshal.loads(compiled[path][1])
    code = compile_it()
    compiled[path], is_changed = (digest, marshal.dumps(code)), True
    return code


def save() -> bool:
    """Write KEPT, if there is anything new."""
    global is_changed
    was_changed, is_changed = is_changed, False
    if was_changed:
        with open(KEPT, "wb") as file:
            file.write(marshal.dumps(compiled))
    return was_changed


from_file, from_zip = SourceFileLoader.source_to_code, zipimport._compile_source
SourceFileLoader.source_to_code = lambda loader, source, path, **options: once(
    path, source, lambda: from_file(loader, source, path, **options)
)
zipimport._compile_source = lambda path, source: once(path, source, lambda: from_zip(path, source))
