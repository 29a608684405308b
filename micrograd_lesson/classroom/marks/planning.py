"""Decide what to run of a student's notebook, in what order, and where our checks go."""

import builtins
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from micrograd_lesson.classroom.marks.cell_matching import CHECK_CALL, lay_over
from micrograd_lesson.classroom.marks.statements import Statement, needs, statements, targets
from micrograd_lesson.classroom.marks.submissions import Cell

# The lessons' calls whose effect reaches beyond the names that they are given.
SETTINGS = re.compile(r"\b(use_engine|my_library|seed|set_\w+)\(")
CODE = re.compile(r"\w+ = (yours_or|use_engine)\([^()]*\)$")  # which names a function or a class


@dataclass(frozen=True, eq=False)
class Run:
    source: str
    label: str  # what a note calls it; none for lines that are run ahead of their cell
    is_theirs: bool = True


@dataclass(frozen=True, eq=False)
class Check:
    exercise: str
    source: str
    answer: Run  # the cell that holds the answer
    in_place: bool = True  # whether that is the exercise's own cell


Step = Run | Check


def plan(theirs: list[Cell], ours: list[Cell], solved: list[Cell]) -> list[Step]:
    """The steps, in the lesson's order. An exercise that was not touched gets no check."""
    checks = {c.role.removeprefix("check:"): c.source for c in ours if c.role.startswith("check:")}
    solutions = {cell.role: cell.source for cell in solved}
    # The names that would be an answer to each exercise, if they were defined away from its stub.
    wanted = {
        name: needs(source) - {"check"}
        | {target for target in targets(solutions[f"exercise:{name}"]) if "." in target}
        for name, source in checks.items()
    }
    calls = {name: {source: None} for name, source in checks.items()}  # ours, then theirs
    uses: dict[str, set[str]] = {name: set() for name in checks}  # the words of each answer so far
    steps: list[Step] = []
    answers: dict[str, Run] = {}
    for our, their in lay_over(theirs, ours):
        role, _, name = (our.role if our else "").partition(":")
        cell = their or (our if not role else None)  # a deleted demonstration is put back
        changed = their is not None and (our is None or their.source != our.source)
        if cell and cell.is_code and cell.source and (changed or role != "check"):
            steps.append(run := _run(cell, is_theirs=changed))
            if changed:
                new = targets(cell.source) - targets(our.source if our else "")
                helpers = {target.rpartition(".")[2] for target in new}
                for other in checks:
                    if (role, name) == ("exercise", other):
                        answers[name] = run
                    elif new & wanted[other] or helpers & uses[other]:
                        steps += [Check(other, call, run, in_place=False) for call in calls[other]]
                    else:
                        continue
                    uses[other] |= set(re.findall(r"\w+", cell.source))
                for each in statements(cell.source):
                    if (call := CHECK_CALL.match(each.source)) and call[1] in checks:
                        calls[call[1]][each.source] = None
            else:  # once the lesson has reused an answer's name, it is too late to check again
                uses |= {other: set() for other in checks if targets(cell.source) & wanted[other]}
        if role == "check" and name in answers:
            steps.append(Check(name, checks[name], answers[name]))
    steps = _up_to_last_check(_helpers_first(steps))
    return steps if _looks_at_demonstrations(steps, solved) else _without_demonstrations(steps)


def replay(theirs: list[Cell], ours: list[Cell], until: list[Cell]) -> list[Step]:
    """Their cells in the order in which they last ran them, as far as the last of `until`."""
    # A cell further down that they never reached still has the count that it was published with.
    as_published = {(cell.source, cell.count) for cell in ours}
    below = theirs[max(map(theirs.index, until)) + 1 :]
    unreached = {cell for cell in below if (cell.source, cell.count) in as_published}
    code = sorted((c for c in theirs if c.is_code and c not in unreached), key=lambda c: c.count)
    ran = [cell for cell in code if cell.count or not code[-1].count or cell in until]
    steps: list[Step] = [_run(cell) for cell in ran]
    last = steps[max(map(ran.index, until))]
    steps += [_run(cell) for cell in code if cell not in ran]
    steps += [_run(cell, is_theirs=False) for cell in ours if cell.is_code and not cell.role]
    steps = _helpers_first(steps)
    return steps[: steps.index(last) + 1]


def gives_marks(step: Step) -> bool:
    return isinstance(step, Check) or (step.is_theirs and "check" in step.source)


def _run(cell: Cell, is_theirs: bool = True) -> Run:
    beginning = cell.source.partition("\n")[0][:60]
    return Run(cell.source, f"The cell that begins `{beginning}`", is_theirs)


def _up_to_last_check(steps: list[Step]) -> list[Step]:
    return steps[: max((n + 1 for n, step in enumerate(steps) if gives_marks(step)), default=0)]


def _helpers_first(steps: list[Step]) -> list[Step]:
    """Before a cell of theirs, run the lines further down that define what it lacks."""
    defined = {*vars(builtins), "check"}
    runs = [step for step in steps if isinstance(step, Run)]
    definers: dict[str, Run] = {}
    for run in sorted(runs, key=lambda run: not run.is_theirs):
        for each in statements(run.source):
            for target in each.targets:
                definers.setdefault(target, run)
    ordered: list[Step] = []

    def supply(names: set[str], user: Run, depth: int = 0) -> None:
        for name in sorted(names):
            key = name if name in definers else "*"
            if name in defined or key in defined or definers.get(key, user) is user or depth > 50:
                continue
            defined.add(key)
            for each in statements(definers[key].source):
                if _affects(each, {key}, {key}):
                    supply(set(each.reads), user, depth + 1)
                    ordered.append(Run(each.source, label=""))

    for step in steps:
        if isinstance(step, Run):
            if step.is_theirs:
                supply(needs(step.source), step)
            defined.update(*(each.targets for each in statements(step.source)))
        ordered.append(step)
    return ordered


def _variables(steps: Sequence[Step]) -> set[str]:
    """Using a class, a function or a module does not change it. Using a list or a file may."""
    everything = [each for step in steps for each in statements(step.source)]
    data = (each for each in everything if not (each.is_definition or CODE.match(each.source)))
    assigned = {name for each in data for name in each.targets}
    files = {name for each in everything for name in each.reads if "." in name}
    return assigned | files


def _looks_at_demonstrations(steps: list[Step], solved: list[Cell]) -> bool:
    """Whether they read a variable of the lesson's that our solutions are not known to need."""
    runs = [step for step in steps if isinstance(step, Run)]
    read = set().union(*(needs(run.source) for run in runs if run.is_theirs))
    known = set().union(*(needs(cell.source) for cell in solved if cell.role))
    return bool((read - known) & _variables([run for run in runs if not run.is_theirs]))


def _without_demonstrations(steps: list[Step]) -> list[Step]:
    """Of the lesson's own cells, keep only the statements that can affect a check."""
    variables = _variables(steps)
    in_functions: set[str] = set()  # which may be called at any later time
    while True:
        needed, kept, known = set(in_functions), [], len(in_functions)
        for step in reversed(steps):
            lines = statements(step.source)
            if isinstance(step, Run) and not step.is_theirs:
                chosen: list[Statement] = []
                for each in reversed(lines):
                    if _affects(each, needed, needed & variables) or SETTINGS.search(each.source):
                        chosen.insert(0, each)
                        needed |= each.reads
                lines = tuple(chosen)
                if not lines:
                    continue
                step = replace(step, source="\n".join(each.source for each in lines))
            needed |= needs(step.source)
            functions = (each for each in lines if each.is_definition or "lambda" in each.source)
            in_functions.update(*(each.reads for each in functions))
            kept.append(step)
        if len(in_functions) == known:
            return kept[::-1]


def _affects(statement: Statement, names: set[str], changeable: set[str]) -> bool:
    """Whether it sets one of the names or an attribute of one, or is handed one to change."""
    sets = {target.partition(".")[0] for target in statement.targets}
    return bool(sets & names or (not statement.is_definition and statement.reads & changeable))
