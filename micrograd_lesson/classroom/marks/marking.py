"""Inside the student's kernel: a `check` that records its verdicts, and cannot be talked round."""

import builtins
import inspect
import re
import sys
from collections.abc import Callable
from typing import Any

from micrograd_lesson import exercises
from micrograd_lesson.classroom.marks.copied_answers import borrowed
from micrograd_lesson.exercises import checking
from micrograd_lesson.exercises.verdict import Mistake, Verdict

GUARDED = re.compile(r"micrograd_lesson\.(exercises|classroom|_support\.time_limit)")
RELIED_ON = ["builtins", "json", "math", "numpy", "operator"]  # only their functions are guarded

# What is new since it was last called: [exercise, status, feedback, diagnosis]s, and altered names.
Collect = Callable[[], tuple[list[list[str]], list[str]]]


def start_marking(solutions: dict[str, str]) -> tuple[Callable[..., Verdict], Collect]:
    """Its state is in closures, where a cell cannot get at it by importing this module."""
    marks: dict[str, list[str]] = {}
    altered: set[str] = set()

    def check(name: Any, *answers: Any) -> Verdict:
        altered.update(restore())
        if type(name) is not str or name not in solutions:
            return checking.check(name, *answers)
        verdict = _judge(name, answers, solutions[name])
        if by_the_answer := restore():
            cause = "The answer alters the code that checks it."
            verdict = _refusal(f"a change to {by_the_answer[0]}", cause)
        if name not in marks or marks[name][1] != "Correct":
            marks[name] = [name, verdict.status, repr(verdict)[:5000], _diagnosis(verdict.mistake)]
        return verdict

    def collect() -> tuple[list[list[str]], list[str]]:
        altered.update(restore())
        found = list(marks.values()), sorted(altered)[:5]
        marks.clear()
        altered.clear()
        return found

    checking.catalogue(min(solutions)[:2])
    exercises.check = check
    restore = _guard()
    return check, collect


def _judge(name: str, answers: tuple[Any, ...], solution: str) -> Verdict:
    if taken := next(filter(None, (borrowed(answer, solution) for answer in answers)), None):
        cause = "The answer hands back the package's own code. Write it yourself."
        return _refusal(f"the package's {taken}", cause)
    return checking.check(name, *answers)


def _refusal(got: str, cause: str) -> Verdict:
    return Verdict("Not yet", "", Mistake("your answer", got, "your own code", cause))


def _diagnosis(mistake: Mistake | None) -> str:
    """The likely cause, without the student's own line of code."""
    if mistake is None:
        return ""
    if mistake.cause.startswith("It failed "):
        return f"The code raises {re.split('[: ]', mistake.got)[0]}."
    return mistake.cause[:5000]


def _guard() -> Callable[[], list[str]]:
    """Returns a function that puts the checking code back as it is now, and names what it undid."""
    ours = [vars(module) for name, module in list(sys.modules.items()) if GUARDED.match(name)]
    ours += [checking._registered, *map(vars, checking._registered.values())]
    entries = [(table, *item) for table in ours for item in table.items() if item[0][:2] != "__"]
    for table in (vars(sys.modules[name]) for name in RELIED_ON):
        entries += [(table, name, f) for name, f in table.items() if inspect.isroutine(f)]
    codes = [(f, f.__code__) for *_, f in entries if inspect.isfunction(f)]
    constants = [value for _, name, value in entries if name.isupper()]
    lists = [(value, [*value]) for value in constants if type(value) is list]
    tables = [value for value in constants if type(value) is dict]
    entries += [(table, *item) for table in tables for item in table.items()]
    classes = [(cls, dict(vars(cls))) for cls in (Verdict, Mistake, checking.Exercise)]
    built_in = set(vars(builtins))
    unshadowed = [(table, built_in - table.keys()) for table in ours]

    def restore() -> list[str]:
        undone = []
        for table, name, value in entries:
            if name not in table or table[name] is not value:
                table[name] = value
                undone.append(str(name))
        for cases, original in lists:  # unremarked: an honest answer may shuffle what it is given
            cases[:] = original
        for table, names in unshadowed:
            for name in table.keys() & names:
                del table[name]
                undone.append(name)
        for function, code in codes:
            if function.__code__ is not code:
                function.__code__ = code
                undone.append(function.__name__)
        for cls, members in classes:
            for name in {*cls.__dict__, *members} - {"__slotnames__"}:  # which copying adds
                if name not in members:
                    delattr(cls, name)
                elif cls.__dict__.get(name) is not members[name]:
                    setattr(cls, name, members[name])
                else:
                    continue
                undone.append(f"{cls.__name__}.{name}")
        return undone

    return restore
