"""Examine a learner's Value class, one layer at a time, and name its most basic mistake."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from micrograd_lesson._support.argument_checks import choose
from micrograd_lesson.exercises.diagnosis.blame import blame_the_source
from micrograd_lesson.exercises.diagnosis.findings import Finding
from micrograd_lesson.exercises.diagnosis.forward_faults import Form, check_forward, check_leaf
from micrograd_lesson.exercises.diagnosis.operations import ARITHMETIC, OPERATIONS
from micrograd_lesson.exercises.diagnosis.report import Report
from micrograd_lesson.exercises.diagnosis.rule_faults import check_rule
from micrograd_lesson.exercises.diagnosis.search import search
from micrograd_lesson.exercises.diagnosis.trials import Bench
from micrograd_lesson.exercises.diagnosis.walk_faults import check_walk
from micrograd_lesson.exercises.unfinished import is_stub
from micrograd_lesson.exercises.verdict import NotAttempted
from micrograd_lesson.tracing.adapter import Given, adapted, roles_of
from micrograd_lesson.tracing.roles import RoleNotFound, Roles

# From the most basic to the least, which is the order that the lessons take too.
BASICS = ("+", "*")
PARTS = (*BASICS, "_backward", "backward", *list(OPERATIONS)[2:], "numbers")

MAIN_FORMS = {op: Form(op, "right" if op == "**" else "") for op in OPERATIONS}
NUMBER_FORMS = [Form(op, side) for side in ("right", "left") for op in ARITHMETIC]
EXTRA_FORMS = [Form("**"), Form("**", "left")]  # judged if they are there, and never asked for


def diagnose(cls: Any, needs: Iterable[str] | None = None, roles: Given = None) -> Report:
    """Try a Value class, and report what is right, what is wrong and what is not written yet.

    The report is `.ok` if nothing is wrong, and nothing in `needs` is missing. `needs` may hold
    + * - / ** neg exp log tanh sigmoid relu numbers _backward backward.
    Its attributes may have any names. `roles` gives those that watching it does not show.
    """
    return _Examination(cls, _read_needs(needs), roles).report()


def require_engine(cls: Any, needs: Iterable[str]) -> None:
    """For a lesson's checker: raise what `check` shows, unless all that is needed is right."""
    examination = _Examination(cls, _read_needs(needs))
    report = examination.report()
    if report.findings and examination.matters(report.findings[0]):
        if not report.findings[0].unwritten:
            raise report.as_mistake()
        raise NotAttempted
    if report.unexamined:
        raise NotAttempted(report.unexamined)
    if report.lacking:
        notes = report.notes if "numbers" in report.lacking else ()
        raise NotAttempted(" ".join([repr(report).splitlines()[0], *notes]).replace("`", ""))


def _read_needs(needs: Iterable[str] | None) -> set[str] | None:
    if needs is None:
        return None
    names = [needs] if isinstance(needs, str) else needs
    wanted = {choose("Each of needs", name, PARTS) for name in names}
    # Gradients and plain numbers can be tried only by way of some operation.
    if wanted and wanted.isdisjoint(ARITHMETIC if "numbers" in wanted else OPERATIONS):
        wanted |= {*BASICS}
    return wanted


class _Examination:
    def __init__(self, cls: Any, needs: set[str] | None, roles: Given = None) -> None:
        self.unexamined = ""
        try:
            cls = adapted(cls, roles)
        except RoleNotFound as why:
            self.unexamined = str(why)
        self.cls, self.needs, self.bench = cls, needs, Bench(cls)
        self.sound: list[Form] = []  # right so far
        self.faults: dict[Form, Finding] = {}
        self.gaps: dict[Form, Finding | None] = {}  # not written yet
        self.others: list[Finding] = []  # faults that belong to no one form
        self.right: set[str] = set()
        self.missing: set[str] = set()

    def report(self) -> Report:
        if self.unexamined:
            return Report(unexamined=self.unexamined)
        return self.examine().in_the_names_of(roles_of(self.cls))

    def examine(self) -> Report:
        if refusal := self.refusal():
            refusal.spoils = {*PARTS}
            return Report((refusal,))
        for form in [*MAIN_FORMS.values(), *NUMBER_FORMS, *EXTRA_FORMS]:
            self.try_forward(form)
        if not self.sound and not self.faults and not self.needs:
            self.bench.operation = "class"
            return Report((self.bench.finding("empty"),), missing=PARTS)
        gradients = self.try_rules()
        self.try_walk(gradients)
        self.judge_numbers()
        self.faults = blame_the_source(self.bench, self.faults, self.gaps)
        self.try_random_graphs(gradients)
        return self.sum_up()

    def refusal(self) -> Finding | None:
        if not isinstance(self.cls, type):
            self.bench.operation = "class"
            what = f"one object of type {type(self.cls).__name__}"
            return self.bench.finding("not a class", detail=what)
        return self.bench.run("__init__", partial(check_leaf, self.bench))

    def try_forward(self, form: Form) -> None:
        main = MAIN_FORMS[form.operation]
        if form != main and main not in self.sound:
            return
        if not any(form.method in vars(parent) for parent in self.cls.__mro__):
            self.gaps[form] = None
            return
        finding = self.bench.run(form.operation, partial(check_forward, self.bench, form))
        if form == Form("**") and finding and not self.takes_node_exponents():
            return  # plain exponents only, as in the lecture
        self.file(form, finding)

    def takes_node_exponents(self) -> bool:
        def attempt() -> None:
            float(self.bench.trial(*Form("**").at((2.0, 3.0))).forward().data.real)

        return self.bench.run("**", attempt) is None or self.bench.stuck

    def file(self, form: Form, finding: Finding | None) -> None:
        if form in self.sound:
            self.sound.remove(form)
        if finding is None:
            self.sound += [] if self.bench.stuck else [form]
        elif finding.unwritten:
            self.gaps[form] = finding
        else:
            finding.spoils = self.stakes(form)
            self.faults[form] = finding

    def stakes(self, form: Form) -> set[str]:
        """The needs that are not met while this form is wrong."""
        if form in NUMBER_FORMS:
            return {"numbers"} if self.is_needed(form.operation) else set()
        return {form.operation, *["backward"] * (form.operation in BASICS)}

    def helpers(self) -> list[str]:
        """Those of + and * that are right so far, and so may be used in an example."""
        return [op for op in BASICS if Form(op) in self.sound]

    def is_needed(self, part: str) -> bool:
        return self.needs is None or part in self.needs

    def matters(self, finding: Finding) -> bool:
        return self.needs is None or bool(finding.spoils & self.needs)

    def sends_gradients(self) -> bool:
        """Whether any operation gives any gradient at all, right or wrong."""
        sent: list[float] = []

        def send() -> None:
            for form in self.sound:
                trial = self.bench.trial(*form.at(form.points[0]))
                self.bench.operation = "backward" if self.bench.rules_are_hidden else form.operation
                with suppress(Exception, SystemExit):
                    sent.extend(trial.gradients().values())

        if stuck := self.bench.run("_backward", send):
            self.others.append(stuck)
        return any(sent)

    def try_rules(self) -> bool:
        """Returns whether the class has got as far as gradients."""
        if not self.sends_gradients():
            if self.bench.rules_are_hidden:  # they can be tried only once `backward` works
                return True
            if not self.has_begun_gradients():
                self.missing |= {"_backward", "backward"}
                return False
        for form in list(self.sound):
            main = MAIN_FORMS[form.operation]
            if form != main and main not in self.sound:
                self.sound.remove(form)
                continue
            check = partial(check_rule, self.bench, form, self.helpers())
            self.file(form, self.bench.run(form.operation, check))
        self.right.add("_backward")
        return True

    def has_begun_gradients(self) -> bool:
        """No gradient arrives anywhere. Is that a mistake, or is it just too early to say?"""
        begun = []

        def look() -> None:
            leaf = self.cls(1.0)
            for form in self.sound:
                out = self.bench.trial(*form.at(form.points[0])).forward()
                rule = getattr(out, "_backward", ...)
                replaced = rule is None and getattr(leaf, "_backward", None) is not None
                begun.append(replaced or callable(rule) and not is_stub(rule))
            walks = hasattr(self.cls, "backward") and not is_stub(self.cls.backward)
            begun.append(walks and hasattr(leaf, "_backward"))

        self.bench.run("_backward", look)
        return any(begun)

    def try_walk(self, gradients: bool) -> None:
        helpers = self.helpers()
        if not hasattr(self.cls, "backward") or not (helpers or self.faults):
            self.missing.add("backward")
        elif gradients and helpers and not self.bench.stuck:
            finding = self.bench.run("backward", partial(check_walk, self.bench, helpers))
            if finding is None:
                self.right.add("backward")
            elif finding.unwritten:
                self.missing.add("backward")
            else:
                finding.spoils = {"backward"}
                self.others.append(finding)

    def judge_numbers(self) -> None:
        """Failing on a number is a gap until the class takes numbers somewhere; then a mistake."""
        working = [form for form in NUMBER_FORMS if form in self.sound]
        reflected = [form for form in NUMBER_FORMS[4:] if form in self.sound or form in self.faults]
        for form in NUMBER_FORMS:
            if form in self.faults:
                if self.faults[form].kind == "not wrapped" and not working and not reflected:
                    self.gaps[form] = self.faults.pop(form)
            elif form in self.gaps and self.gaps[form] is None:
                self.bench.operation = form.operation
                self.bench.trial(*form.at(form.points[0]))
                detail = f"`{form.method}`"
                self.gaps[form] = self.bench.finding("missing reflected", detail=detail)

    def try_random_graphs(self, gradients: bool) -> None:
        forms = [form for form in self.sound if form not in EXTRA_FORMS]
        if self.faults or self.others:  # look further only where a lesson is waiting to know
            if any(map(self.matters, [*self.faults.values(), *self.others])):
                return
            forms = [form for form in forms if self.stakes(form) & (self.needs or set())]
        own_walk = "backward" in self.right
        check = partial(search, self.bench, forms, gradients, own_walk)
        if forms and (finding := self.bench.run("backward", check)):
            finding.spoils = {finding.operation}
            self.others.append(finding)

    def sum_up(self) -> Report:
        def rank(item: tuple[Form | None, Finding]) -> tuple[bool, int]:
            form, finding = item
            part = "numbers" if form in NUMBER_FORMS else finding.operation
            return not self.matters(finding), PARTS.index(part)

        found = [*self.faults.items(), *((None, finding) for finding in self.others)]
        if self.bench.stuck:  # the examination was cut short, so nothing is known to be right
            for _, finding in found:
                finding.spoils = {*PARTS}
            return Report(tuple(finding for _, finding in sorted(found, key=rank)))
        findings = tuple(finding for _, finding in sorted(found, key=rank))
        gaps = [form for form in NUMBER_FORMS if form in self.gaps]
        missing = self.missing | {op for op, form in MAIN_FORMS.items() if form in self.gaps}
        missing |= {"numbers"} if gaps else set()
        lacking = missing & (self.needs or set())
        if not any(self.is_needed(form.operation) for form in gaps):
            lacking.discard("numbers")
        right = self.right | {op for op, form in MAIN_FORMS.items() if form in self.sound}
        if any(form in self.sound for form in NUMBER_FORMS):
            right.add("numbers")
        if findings:  # these two are right only if they are right everywhere
            right -= {"_backward", "numbers", *(finding.operation for finding in findings)}

        def in_order(names: set[str]) -> tuple[str, ...]:
            return tuple(part for part in PARTS if part in names)

        report = Report(findings, in_order(right - missing), in_order(missing), in_order(lacking))
        notes = _notes_on_numbers(gaps)
        if roles_of(self.cls) != Roles() and not hasattr(self.cls, "backward"):
            notes += ('If it has a backward pass, name that: roles={"backward": "its_name"}.',)
        return replace(report, notes=notes)


def _notes_on_numbers(gaps: list[Form]) -> tuple[str, ...]:
    right = ", ".join(f"`a {form.operation} 2`" for form in gaps if form.number == "right")
    left = ", ".join(f"`2 {form.operation} a`" for form in gaps if form.number == "left")
    notes = [
        right and f"Plain numbers are not wrapped yet, so these fail: {right}.",
        left and f"A reflected operator is missing for each of these: {left}.",
        Form("+", "left") in gaps and "So `sum()` fails too, since it starts from the number 0.",
    ]
    return tuple(note for note in notes if note)
