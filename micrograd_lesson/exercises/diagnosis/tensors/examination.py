"""Examine a learner's tensor class, one layer at a time, and name its most basic mistake."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any
from unittest import mock

import numpy as np

from micrograd_lesson._support.argument_checks import choose
from micrograd_lesson._support.time_limit import TookTooLong
from micrograd_lesson.exercises.diagnosis.findings import Finding, error_in_words
from micrograd_lesson.exercises.diagnosis.report import Report
from micrograd_lesson.exercises.diagnosis.tensors import cases, waste
from micrograd_lesson.exercises.diagnosis.tensors.cases import CASES, METHODS, Case
from micrograd_lesson.exercises.diagnosis.tensors.causes import explain, finding
from micrograd_lesson.exercises.diagnosis.tensors.trials import ENDINGS, Trial, operations_in
from micrograd_lesson.exercises.unfinished import is_stub
from micrograd_lesson.exercises.verdict import Mistake, NotAttempted
from micrograd_lesson.tracing.stand_ins import find_tape

PARTS = (*list(CASES)[:3], "backward", "numbers", *list(CASES)[3:])
REDUCTIONS = ("sum", "mean", "max")
Function = Callable[..., Any] | None


def diagnose_tensor(
    cls: Any, needs: Iterable[str] = (), concatenate: Function = None, softmax: Function = None
) -> Report:
    """Try a tensor class, and report what is right, what is wrong and what is not written yet.

    It must offer `cls(array, requires_grad=True)`, `.data`, `.grad` and `.backward()`. The report
    is `.ok` if nothing is wrong, and nothing in `needs` is missing. `needs` may hold backward
    + - * / neg ** numbers @ exp log tanh relu sigmoid sum mean max reshape transpose index
    concatenate softmax. Give those last two as arguments, if they are functions and not methods.
    """
    return _Examination(cls, needs, concatenate, softmax, strict=False).report()


def require_tensor(
    cls: Any, needs: Iterable[str], concatenate: Function = None, softmax: Function = None
) -> None:
    """For a project's checker: raise what `check` shows, unless all that is needed is right.

    This holds the class to the projects' contract. So it tries none of the optional cases, and
    does object to float32 that becomes float64, and to a gradient that nobody asked for.
    """
    if cls is ...:
        raise NotAttempted
    examination = _Examination(cls, needs, concatenate, softmax, strict=True)
    report = examination.report()
    if report.findings and examination.matters(report.findings[0]):
        raise report.as_mistake()
    if report.lacking:
        if {*report.lacking} == examination.needs and not examination.needs & examination.begun:
            raise NotAttempted
        cause = " ".join([repr(replace(report, findings=())).splitlines()[0], *report.notes])
        raise Mistake("each operation in turn", "some that are missing", "all of them", cause)


class _Examination:
    def __init__(
        self, cls: Any, needs: Iterable[str], concatenate: Function, softmax: Function, strict: bool
    ) -> None:
        names = [needs] if isinstance(needs, str) else needs
        self.needs = {choose("Each of needs", name, PARTS) for name in names}
        self.cls, self.strict = cls, strict
        self.functions = {
            "concatenate": concatenate or getattr(cls, "concatenate", getattr(cls, "concat", None)),
            "softmax": softmax or getattr(cls, "softmax", None),
        }
        self.sound: dict[str, list[Case]] = {}  # each operation's cases with right values
        self.faults: dict[str, Finding] = {}
        self.failed: dict[str, Trial] = {}
        self.missing: set[str] = set()
        self.begun: set[str] = set()  # those of the missing that are there in part
        self.refused: list[str] = []  # the code of each case that the class does not offer
        self.notes: list[str] = []
        self.ending, self.takes_arrays = "out", True
        self.walked = False
        self.latest: tuple[str, Trial] | None = None

    def report(self) -> Report:
        try:
            if refusal := self.refusal():
                return Report((replace(refusal, spoils={*PARTS}),))
            tape = find_tape(self.cls)  # which must not be left with our records on it
            with tape.holding([]) if tape else nullcontext():
                for op in CASES:
                    self.try_values(op)
                self.try_numbers()
                if self.try_backward():
                    self.try_gradients()
                self.try_economy()
                self.blame_the_source()
        except TookTooLong:
            assert self.latest
            op, trial = self.latest
            stuck = finding(op, "endless loop", trial.example())
            return Report((replace(stuck, spoils={*PARTS}),))
        return self.sum_up()

    def matters(self, found: Finding) -> bool:
        return not self.needs or bool(found.spoils & self.needs)

    def trial(self, op: str, case: Case, ending: str = "", dtype: Any = np.float64) -> Trial:
        trial = Trial(self.cls, self.functions, case, ending, dtype)
        self.latest = op, trial
        return trial

    def file(self, op: str, trial: Trial, found: Finding | None = None) -> None:
        found = found or explain(op, trial)
        if trial.case in cases.WITH_NUMBERS.get(op, ()) or trial.case.suspect == "not wrapped":
            found.spoils = {"numbers"} if not self.needs or op in self.needs else set()
            found.spoils |= set() if self.needs & CASES.keys() else {"numbers"}
            op = f"{op} numbers"
        elif op in ("+", "*"):  # the walk is tried by way of these
            found.spoils.add("backward")
        self.faults.setdefault(op, found)
        self.failed.setdefault(op, trial)

    def refusal(self) -> Finding | None:
        if not isinstance(self.cls, type):
            what = f"one object of type {type(self.cls).__name__}"
            return finding("class", "not a class", detail=what)
        trial = self.trial("__init__", cases.LEAF)
        if not trial.passes():
            problem = "A new tensor does not keep its array in `.data`."
            if trial.error and "attribute 'data'" not in str(trial.error):
                problem = f"Making a tensor raised {error_in_words(trial.error)}"
        elif not trial.passes(
            lambda: not hasattr(trial.theirs["a"], "grad") or trial.holds("a", "grad", 0 * trial.g)
        ):
            problem = "A new tensor's `.grad` should be None, or zeros in the shape of its data."
        else:
            return None
        return finding("__init__", "constructor", trial.example(), problem)

    def offers(self, name: str) -> bool:
        method = self.functions.get(name) or getattr(self.cls, name, None)
        return callable(method) and not is_stub(method)

    def try_values(self, op: str) -> None:
        if not self.offers(METHODS[op]):
            self.missing.add(op)
            return
        self.sound[op] = []
        for case in (case for case in CASES[op] if not case.optional):
            trial = self.trial(op, case)
            if trial.passes():
                self.sound[op].append(case)
            elif _is_unwritten(trial.error):
                self.missing.add(op)
                if self.sound[op]:
                    self.begun.add(op)
                    self.refuse(case)
            else:
                self.file(op, trial)
                return

    def refuse(self, case: Case) -> None:
        self.refused.append(f"`{case.code}`" + " with a vector" * (case.code == "a @ b"))

    def try_numbers(self) -> None:
        """Failing on a number is a gap until the class takes numbers somewhere; then a mistake."""
        tried = [
            (op, trial, trial.passes())
            for op, listed in cases.WITH_NUMBERS.items()
            if self.sound.get(op) and op not in self.faults
            for trial in (self.trial(op, case) for case in listed)
        ]
        if all(trial.error for _, trial, _ in tried if "array" not in trial.case.code):
            self.missing.update(["numbers"] if tried or not self.faults else [])
            if tried and "numbers" in self.needs:
                self.notes.append(f"`{tried[0][1].case.code}` fails: wrap the number in a tensor.")
            return
        self.begun.add("numbers")
        for op, trial, passed in tried:
            code, reflected = trial.case.code, METHODS[op].replace("__", "__r", 1)
            if passed:
                self.sound[op].append(trial.case)
            elif code[0] != "a" and not self.offers(reflected):
                if op in self.needs or not self.needs & CASES.keys():
                    self.missing.add("numbers")
                    self.notes.append(f"`2 {op} a` needs the reflected method `{reflected}`.")
            elif "array" in code and trial.error and not self.strict:
                self.refuse(trial.case)
            else:
                if code[0] == "a" and isinstance(trial.error, AttributeError | TypeError):
                    trial.case = trial.case._replace(suspect="not wrapped")
                self.file(op, trial)

    def try_backward(self) -> bool:
        """Whether gradients flow at all. If they do, choose the ending for all later trials."""
        if not self.offers("backward"):
            self.missing.add("backward")
            return False
        usable = {op for op in ("+", "*", "sum") if self.sound.get(op)}
        for kind, listed in (("seed", cases.ONE_STEP), ("wrong walk", cases.TWO_STEPS)):
            fair = [case._replace(suspect=kind) for case in listed if _uses(case) <= usable]
            trials = [self.trial("backward", case, "out") for case in fair]
            usable = {op for trial in trials if trial.passes() for op in _uses(trial.case)}
            if trials and not usable:
                if _is_unwritten(trials[0].error):
                    self.missing.add("backward")
                elif len(trials) == 1 and (trials[0].error or trials[0].got.any()):
                    break  # with one witness, it may as well be that operation's rule
                else:
                    self.file("backward", trials[0])
                    self.faults["backward"].spoils = {*PARTS}
                return False
        witnesses = [(op, x[0]) for op, x in self.sound.items() if x and op not in REDUCTIONS]
        for ending in ENDINGS:
            if (
                all(map(self.sound.get, operations_in(ending)))
                and self.trial("backward", cases.LEAF, ending).passes()
                and any(self.trial(op, case, ending).passes() for op, case in witnesses)
            ):
                self.ending = ending
                return True
        self.takes_arrays = False
        return True

    def try_gradients(self) -> None:
        """The longer cases are built with + and *, so they wait until those are right."""
        for op, listed in self.sound.items():
            twice = [case for case in listed if case.suspect == "same operand twice"]
            self.try_each(op, [case for case in listed if case not in twice])
            if self.takes_arrays and self.is_sound(op):
                self.try_each(op, self.in_company(op, listed[0]))
            self.try_each(op, twice)
        if self.is_sound("+", "*"):
            self.try_each("+", _suspecting("shared array", cases.SHARING))
        if self.is_sound("+", "*"):
            self.walked = True
            self.try_each("backward", _suspecting("wrong walk", cases.WALKS))
            if "backward" not in self.faults:
                self.try_second_graph()
        if not (self.strict or self.faults):  # last, as a pass that fails may leave disorder
            for op in filter(self.is_sound, CASES):
                self.try_each(op, [case for case in CASES[op] if case.optional])
        if self.ending != ENDINGS[0]:  # so the others were not tried in full
            for op in self.faults.keys() & {"*", "sum"}:
                self.faults[op].spoils = {*PARTS}
        if not self.takes_arrays:
            self.notes.append("Until `sum` works, only results that are one number can be tried.")

    def is_sound(self, *ops: str) -> bool:
        return all(self.sound.get(op) and op not in self.faults for op in ops)

    def try_each(self, op: str, listed: Iterable[Case]) -> None:
        for case in listed:
            trial = self.trial(op, case, "out" if op == "backward" else self.ending)
            if (trial.result.ndim and not self.takes_arrays) or trial.passes():
                continue
            if trial.error and case.optional:
                self.refuse(case)
            elif isinstance(trial.error, NotImplementedError):
                self.missing.add(op)
                self.begun.add(op)
            else:
                self.file(op, trial)
                return

    def in_company(self, op: str, case: Case) -> Iterator[Case]:
        """An operation's simplest case, as it stands in a larger graph."""
        names, code = "abcd"[: len(case.inputs)], f"({case.code})"
        if len(names) > 1:
            yield from (case._replace(constants=name, suspect="constant") for name in names)
        if self.is_sound("+"):
            computed = re.sub(r"\b([ab])\b", r"(\1 + \1)", case.code)
            yield case._replace(code=computed, suspect="children not recorded")
            beside, shape = "abcd"[len(names)], self.trial(op, case).result.shape
            for both in (f"{code} + {beside}", f"{beside} + {code}"):
                yield Case(both, (*case.inputs, shape), "shared array")
            yield case._replace(code=f"{code} + {code}", suspect="overwrites")

    def try_second_graph(self) -> None:
        trial = self.trial("backward", cases.WALKS[1]._replace(suspect="remembers"), "out")
        again = [f"{name}.grad = 0 * {name}.grad" for name in trial.arrays] + trial.lines

        def run_twice() -> bool:
            trial.run()
            exec("\n".join([*again, "out.backward()"]), trial.theirs)
            return trial.has_right_gradients()

        if not trial.passes(run_twice) and not trial.error:
            trial.lines += ["out.backward()", *again]
            self.file("backward", trial)

    def try_economy(self) -> None:
        """Waste is a mistake where the contract rules it out, and otherwise worth a note."""
        ending = self.ending if self.takes_arrays and "backward" not in self.missing else ""
        for op in filter(self.is_sound, CASES):
            listed, new_trial = self.sound[op], partial(self.trial, op)
            found = waste.widening(op, listed, new_trial)
            if found and not self.strict:
                self.notes.append(f"In `{found[0].case.code}`, float32 becomes float64.")
                return
            if self.strict:
                found = found or waste.needless_gradient(op, listed[0], new_trial, ending)
            if found:
                self.file(op, *found)

    def blame_the_source(self) -> None:
        """When `a - b` is wrong only because it is built on a wrong `*`, the mistake is in `*`."""
        calls = {key: self.calls(key) for key in self.faults.keys() - {"backward"}}
        found = dict(self.faults)
        for key, called in sorted(calls.items()):
            op = found[key].operation
            sources = {x for x in called & calls.keys() if key not in calls[x]}
            if gaps := sorted(called & self.missing if self.failed[key].error else ()):
                self.notes.append(f"`{op}` is built on `{gaps[0]}`, which is not written yet.")
                self.missing.add(op if key == op else "numbers")
                self.begun.add(op)
            elif not sources:
                continue
            for source in sources:
                found[source].spoils |= found[key].spoils
            del self.faults[key]
            self.sound.pop(key, None)

    def calls(self, key: str) -> set[str]:
        """The other operations that get called in the forward pass of a failed trial."""
        op, called = self.faults[key].operation, set()

        def watched(name: str, method: Any) -> Any:
            def call(*arguments: Any, **options: Any) -> Any:
                called.add(name)
                if name in cases.WITH_NUMBERS and isinstance(arguments[-1], int | float):
                    called.update([f"{name} numbers", *["numbers"] * (name != op)])
                return method(*arguments, **options)

            return call

        with ExitStack() as patches:
            for name in CASES.keys() - self.functions.keys():
                call = watched(name, getattr(self.cls, METHODS[name], None))
                patches.enter_context(mock.patch.object(self.cls, METHODS[name], call, create=True))
            self.trial(op, self.failed[key].case).passes()
        return called

    def sum_up(self) -> Report:
        def rank(found: Finding) -> tuple[bool, int]:
            return not self.matters(found), PARTS.index(found.operation)

        findings = tuple(sorted(self.faults.values(), key=rank))
        if not findings and not self.needs and self.missing >= CASES.keys() and not self.begun:
            return Report((finding("class", "empty"),), missing=PARTS)
        right = {*self.sound, *self.begun, *["backward"] * self.walked} - self.missing
        for found in findings:
            right -= {found.operation, *found.spoils}
            right -= {"numbers"} if found.operation in cases.WITH_NUMBERS else set()
        if self.refused:
            self.notes.append(f"Not supported: {', '.join(dict.fromkeys(self.refused))}.")
        listed = (right, self.missing, self.missing & self.needs)
        right_, missing, lacking = (tuple(p for p in PARTS if p in names) for names in listed)
        return Report(findings, right_, missing, lacking, tuple(dict.fromkeys(self.notes)))


def _uses(case: Case) -> set[str]:
    return operations_in(case.code)


def _suspecting(kind: str, listed: list[Case]) -> list[Case]:
    return [case._replace(suspect=kind) for case in listed]


def _is_unwritten(error: Exception | None) -> bool:
    """A stub, or a method that does not take this argument yet."""
    has_no_such = isinstance(error, TypeError) and re.search(
        r"\.(sum|mean|max)\(\) got an unexpected keyword", str(error)
    )
    return isinstance(error, NotImplementedError) or bool(has_no_such)
