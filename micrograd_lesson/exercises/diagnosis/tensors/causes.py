"""Name the mistake that a failed trial shows."""

import itertools
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from micrograd_lesson.exercises.comparing import describe
from micrograd_lesson.exercises.diagnosis import array_faults, mistakes
from micrograd_lesson.exercises.diagnosis.findings import Example, Finding, error_in_words
from micrograd_lesson.exercises.diagnosis.tensors.trials import Trial, fits, holds_data

SHARED_WITH_SCALARS = ["constructor", "empty", "endless recursion", "endless loop", "no result"]
SHARED_WITH_SCALARS += ["raises", "wrong value", "reversed", "changed in place", "overwrites"]
OF_PULLBACKS = ["cannot nudge", "not gradients"]
MISTAKES = {
    **{kind: words for kind, words in array_faults.MISTAKES.items() if kind not in OF_PULLBACKS},
    **{kind: mistakes.ENGINE[kind] for kind in SHARED_WITH_SCALARS},
    "same operand twice": mistakes.ENGINE["same operand twice"],
    "not wrapped": "{op} fails when its other side is a plain number or array, which has to be "
    "wrapped in a tensor first.",
    "not a class": "This is {detail}, and not a class. Give the class itself, with no brackets.",
    "no gradient": "{op} sends no gradient to {name}, although the result depends on it. Is its "
    "rule attached to the result, and does the rule serve every input?",
    "constant": "{op} goes wrong when only some of its inputs need a gradient. The result needs "
    "one if any input does, and the inputs that need none are passed over.",
    "children not recorded": "{op} is right on tensors that you made yourself, but the gradient "
    "stops at an input that was computed. Does the result record every one of its inputs?",
    "no upstream": "{op} sends {name} the same whatever the gradient of its result is, so it "
    "forgets the upstream gradient. Every contribution is upstream × local.",
    "keepdims": "An axis that was summed away has lost its place. Broadcasting lines shapes up "
    "from the right, so that axis has to stay, or be put back, with length 1: see `keepdims`.",
    "negative axis": "{op} is right for axes counted from the front, and wrong for a negative one. "
    "Axis -1 is axis `ndim - 1`.",
    "transpose": "In the gradient of a matrix product, a transpose is missing or in the wrong "
    "place. Write down the shapes for a product that is not square: only one arrangement fits.",
    "batch transpose": "`@` is right for two matrices, and wrong for stacks of them. `.T` reverses "
    "all the axes, where only the last two should change places.",
    "not undone": "The gradient has to go back through the permutation that undoes this one. That "
    "is the same permutation only when axes swap in pairs.",
    "no axes": "`transpose()` with no axes reverses them all, and its gradient reverses them back.",
    "wrong piece": "Each input is owed its own slice of the gradient, along the axis of the join. "
    "Where does each slice start and end? A function made in a loop sees the last values of the "
    "loop's variables, unless they are bound when it is made.",
    "shared array": "Two gradients share one array, or one is a view of another, and it is then "
    "changed in place. `+=` and `*=` write into the array itself, for all who hold it. Copy a "
    "gradient before keeping it, or make a new array each time.",
    "unstable": "{op} overflows far from zero, where `exp` gives inf, and inf / inf and inf × 0 "
    "are nan. Can its value and its derivative be written so that no inf is ever used?",
    "unstable softmax": "`softmax` fails on scores far from zero, where `exp` gives inf or 0. "
    "Subtracting one number from all the scores of a row changes no probability. Which number, "
    "for each row, keeps `exp` safe?",
    "wrong": "{op} gives {name} the wrong gradient. Take the entry shown: which entries of the "
    "result does it reach, and with what local derivative?",
    "seed": "No operation gets its gradients right, even in a graph of one step, so look at what "
    "they share. Does `backward` start the last node's gradient at 1, and then run its rule? Is "
    "each contribution added to its input's `.grad`?",
    "wrong walk": "Each rule is right alone, but `backward` gives the nodes their turns wrongly. "
    "Every node needs exactly one turn, after all the nodes that use it: a topological order, "
    "taken from the result back to the inputs.",
    "remembers": "A second graph on the same inputs gets wrong gradients, so `backward` keeps "
    "something from one call to the next. Is a list or set made only once, as a default argument?",
    "float32": "{op} turns float32 into float64, which doubles the memory of all that follows. "
    "A plain number becomes float64 when it is made into an array, as do `np.zeros` and `np.ones`.",
    "needless gradient": "{op} does not keep track of who needs a gradient. A result needs one "
    "just if some input does, and an input that needs none must be given none.",
}
# What a wrong value, and not only a wrong gradient, may be put down to.
OF_VALUES = ("unstable", "unstable softmax", "no axes", "negative axis")
# Cases that are built to show one thing, and say more than their numbers can.
CERTAIN = ["same operand twice", "constant", "children not recorded", "seed", "wrong walk"]
CERTAIN += ["remembers", "shared array", "unstable", "unstable softmax"]
USED_TWICE = ("overwrites", "same operand twice", "children not recorded")


def finding(
    op: str, kind: str, example: Example | None = None, detail: str = "", name: str = ""
) -> Finding:
    said = {"neg": "Negation", "index": "Indexing"}.get(op, f"`{op}`")
    name = f"`{name}`" if name else "an input"
    words = MISTAKES[kind].format(op=said, name=name, operand=name, detail=detail).strip()
    return Finding(op, kind, words[0].upper() + words[1:], example or Example(), spoils={op})


def explain(op: str, trial: Trial) -> Finding:
    with np.errstate(all="ignore"):
        kind, detail = next(_of_error(trial) if trial.error else _of_numbers(op, trial))
    found = finding(op, kind, trial.example(), detail, trial.wrong)
    if trial.error and kind not in ("raises", "endless recursion"):
        found.explanation += f" Here it raised {error_in_words(trial.error)}".rstrip()
    return found


def _of_error(trial: Trial) -> Iterator[tuple[str, str]]:
    error, suspect = trial.error, trial.case.suspect
    assert error
    if isinstance(error, RecursionError):
        yield "endless recursion", ""
    if "read-only" in str(error):
        yield "shared array", ""
    about_shapes = isinstance(error, ValueError | IndexError | AssertionError)
    if suspect in ("not wrapped", "constant", "no axes"):
        yield suspect, ""
    if about_shapes and suspect not in ("", *CERTAIN) and (trial.ending or suspect == "keepdims"):
        yield suspect, ""
    yield "raises", error_in_words(error)


def _of_numbers(op: str, trial: Trial) -> Iterator[tuple[str, str]]:
    """The kinds of mistake that would give these numbers, the likeliest first."""
    out = trial.theirs["out"]
    if not trial.wrong:
        what = "None" if out is None else f"a plain {type(out).__name__}"
        yield "no result", "a tensor with a tensor in its `.data`" if holds_data(out) else what
    if trial.row == "out.data":
        yield from _of_value(op, trial)
    if trial.row.endswith(".data"):
        yield "changed in place", ""
    yield from _of_gradient(op, trial)


def _of_value(op: str, trial: Trial) -> Iterator[tuple[str, str]]:
    code, suspect, right, got = trial.case.code, trial.case.suspect, trial.expected, trial.got
    if suspect in OF_VALUES:
        yield suspect, ""
    if op in ("-", "/") and fits(right, -got if op == "-" else 1 / got):
        yield "reversed", "In a reflected method, `self` stands on the right." * (code[0] != "a")
    if op == "softmax" and suspect == "keepdims":
        yield suspect, ""
    lost = "keepdims" in code and got.size == right.size and got.shape != right.shape
    yield "wrong value", "Is `keepdims` passed on?" if lost else "It should agree with NumPy."


def _of_gradient(op: str, trial: Trial) -> Iterator[tuple[str, str]]:
    suspect, right, got = trial.case.suspect, trial.expected, trial.got
    if suspect in USED_TWICE and fits(right, 2 * got):
        yield "overwrites", ""
    if suspect in USED_TWICE and _share_memory(trial):
        yield "shared array", ""
    if suspect == "children not recorded" and got.any():
        suspect = ""
    if suspect in CERTAIN:
        yield suspect, ""
    if not got.any():
        yield "no gradient", ""
    if fits(trial.right_gradients(np.ones_like(trial.g))[trial.wrong], got):
        yield "no upstream", ""
    if fits(right, -got):
        yield "sign", ""
    if got.shape != right.shape and fits(right.squeeze(), got.squeeze()):
        yield "keepdims" if got.ndim < right.ndim else "shape", ""
    slopes = trial.slopes()
    if op in ("+", "-", "*", "/", "index"):
        for kind in array_faults.sharing_mistakes(slopes, got, trial.result.shape):
            yield kind, ""
    if op == "@" and right.shape == trial.g.shape == (2, 2):
        yield from _of_product(trial)
    if got.shape == right.shape and (factor := slopes.factor(got)):
        yield "factor", describe(round(float(factor), 4))
    if suspect and suspect != "not wrapped":
        yield suspect, ""
    yield "wrong" if got.shape == right.shape else "shape", ""


def _of_product(trial: Trial) -> Iterator[tuple[str, str]]:
    g, other = trial.g, trial.arrays["b" if trial.wrong == "a" else "a"]
    if fits(trial.expected.T, trial.got):
        yield "transpose", ""
    for kind, turn in (("transpose", 1), ("product order", -1)):
        for pair in itertools.product((g, g.T), (other, other.T)):
            product = np.matmul(*pair[:: turn if trial.wrong == "a" else -turn])
            if fits(product, trial.got):
                yield kind, ""


def _share_memory(trial: Trial) -> bool:
    with suppress(AttributeError):
        grads = [trial.theirs[name].grad for name in [*trial.arrays, "out"]]
        arrays = [grad for grad in grads if isinstance(grad, np.ndarray)]
        return any(itertools.starmap(np.shares_memory, itertools.combinations(arrays, 2)))
    return False
