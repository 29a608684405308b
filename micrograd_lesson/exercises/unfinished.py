"""Tell a stub that nobody has touched from an answer that is begun and not finished."""

import dis
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from micrograd_lesson.exercises.verdict import Mistake, NotAttempted

ATTACH = "A function counts once it is attached to the class."


@contextmanager
def writing(*functions: Any) -> Iterator[None]:
    """Around the check of these functions: only bare stubs are called "Not attempted".

    None stands for a method that the class does not have.
    """
    if all(map(is_stub, functions)):
        raise NotAttempted
    try:
        yield
    except NotAttempted as gap:
        said = f"{gap} {ATTACH}" if None in functions else str(gap)
        if all(function is None or is_stub(function) for function in functions):
            raise NotAttempted(said.strip()) from None
        cause = "You have begun, but it is unfinished: a part is missing, empty or still `...`."
        cause = f"{cause} {said}".strip()
        raise Mistake("your answer", "an unfinished answer", "a whole one", cause) from None


def is_stub(function: Any) -> bool:
    """Whether its body is only `...` or `pass`: no instruction names a variable or a value."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None or code.co_names:
        return False
    return all(
        step.opname == "RESUME" or step.argval in (None, ...) for step in dis.get_instructions(code)
    )


def methods(cls: Any, *names: str) -> list[Any]:
    return [getattr(cls, name, None) for name in names]
