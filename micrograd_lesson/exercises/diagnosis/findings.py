"""What a diagnosis finds: a named mistake, and the smallest example that shows it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from micrograd_lesson._support.failing_line import where
from micrograd_lesson._support.time_limit import TookTooLong, run_guarded
from micrograd_lesson.exercises.comparing import describe


@dataclass(frozen=True)
class Example:
    """Code, and what it should and does give, under names such as "a.grad"."""

    code: str = ""
    expected: dict[str, Any] = field(default_factory=dict)
    actual: dict[str, Any] = field(default_factory=dict)
    # Gives a stepper and its caption. That is slow, so it waits until they are displayed.
    picture: Callable[[], tuple[Any, str]] | None = None


@dataclass(eq=False)
class Finding(Exception):
    """A check raises one as soon as it has seen enough."""

    operation: str
    kind: str
    explanation: str
    example: Example = field(default_factory=Example)
    unwritten: bool = False  # a gap left for later, and not a mistake
    spoils: set[str] = field(default_factory=set)  # which of a lesson's needs it stands against


def guarded(function: Callable[[], Any], seconds: float, finding: Callable[..., Finding]) -> Any:
    """Run a learner's code. If it fails or never ends, raise `finding(kind, detail=...)`."""
    try:
        return run_guarded(function, seconds)
    except Finding:
        raise
    except TookTooLong:
        raise finding("endless loop", detail=str(seconds)) from None
    except Exception as error:
        crash = finding("raises", detail=error_in_words(error))
        crash.unwritten = is_gap(error)
        raise crash from None


def is_gap(error: BaseException) -> bool:
    """Whether an error comes from a stub that is not filled in yet."""
    return isinstance(error, NotImplementedError) or "'ellipsis'" in str(error)


def error_in_words(error: BaseException) -> str:
    said = "It called exit()" if isinstance(error, SystemExit) else type(error).__name__
    message = "" if isinstance(error, SystemExit) else describe(error).rstrip(".")
    return f"{said}{message and ': '}{message}. {where(error)}"
