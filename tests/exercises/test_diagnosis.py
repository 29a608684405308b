"""`diagnose` on right, unfinished and wrong engines."""

import os
import random
import re
import subprocess
import sys
from pathlib import Path

import micrograd.engine
import pytest
from sample_engines import RIGHT, catalogued, load, report_on, variant

from micrograd_lesson import Value
from micrograd_lesson.exercises.diagnosis import diagnose, mistakes, require_engine, trials
from micrograd_lesson.exercises.diagnosis.operations import OPERATIONS
from micrograd_lesson.exercises.verdict import Mistake, NotAttempted

BEYOND_BASICS = "__pow__ __neg__ __sub__ __truediv__ __rsub__ __rtruediv__ exp tanh relu"


class Bare:
    """Lesson 02's class: no gradients, and no plain numbers."""

    def __init__(self, data, _children=(), _op=""):
        self.data, self._prev, self._op = data, _children, _op

    def __add__(self, other):
        return type(self)(self.data + other.data, (self, other), "+")

    def __mul__(self, other):
        return type(self)(self.data * other.data, (self, other), "*")


class Forward(Bare):
    """No `_backward`: it keeps its rules inside `backward`, which recurses along every path."""

    grad = 0.0

    def backward(self, upstream=1.0):
        self.grad += upstream
        for child, other in zip(self._prev, reversed(self._prev)):
            child.backward(upstream * (other.data if self._op == "*" else 1))


# Right engines


RIGHT_ONES = {
    **{name: lambda name=name: variant(name) for name in RIGHT},
    "ours": lambda: Value,
    "micrograd": lambda: micrograd.engine.Value,
    "a subclass": lambda: type("Mine", (Value,), {}),
    "rules inside backward": lambda: Forward,
    "NumPy numbers": lambda: load(RIGHT["rulebook"].replace("import math", "import numpy as math")),
    "gradients start as None": lambda: variant(
        "slopes",
        ("__init__", "data, 0.0", "data, None"),
        ("_backward", "child.grad +=", "child.grad = (child.grad or 0) +"),
    ),
    "leaves hold None in _backward": lambda: variant(
        "closures",
        ("__init__", "lambda: None", "None"),
        ("backward", "node._backward()", "node._backward and node._backward()"),
    ),
    "clears every gradient first": lambda: variant(
        "closures", ("backward", "seen.add(node)", "seen.add(node); node.grad = 0")
    ),
    "frees its graph": lambda: variant(
        "rulebook", ("backward", "node._backward()", "node._backward(); node._prev = []")
    ),
    "ReLU passes the gradient at zero": lambda: variant("rulebook", ("relu_rule", ">", ">=")),
    "ReLU hands back its input": lambda: variant(
        "slopes", ("relu", "", "return self if self.data > 0 else Value(0.0)")
    ),
    "tanh from exp": lambda: variant(
        "slopes", ("tanh", "", "e = (2 * self).exp()\nreturn (e - 1) * (e + 1) ** -1")
    ),
    "prints as it goes": lambda: variant("slopes", ("lift", "return", "print(x); return")),
}


@pytest.mark.parametrize("name", RIGHT_ONES)
def test_a_right_engine_passes(name, capsys):
    report = diagnose(RIGHT_ONES[name](), needs=["+", "*", "backward"])
    assert report.ok and report, report
    assert {"+", "*", "backward"} <= set(report.right)
    assert capsys.readouterr().out == ""


def test_the_class_and_the_random_numbers_are_left_as_they_were():
    cls = variant("slopes", ("_backward", "+=", "="))
    before = dict(vars(cls)), random.getstate()
    assert diagnose(cls).stepper() is not None
    assert (dict(vars(cls)), random.getstate()) == before


# Unfinished engines


def test_missing_is_not_wrong():
    report = diagnose(micrograd.engine.Value)
    assert report.ok and report.missing == ("exp", "log", "tanh", "sigmoid")
    assert "Not written yet: `exp`, `log`, `tanh`, `sigmoid`." in str(report)


@pytest.mark.parametrize(
    ("needs", "lacking"),
    [
        (["+", "*"], ()),
        ("+", ()),
        (["+", "_backward"], ("_backward",)),
        (["backward"], ("backward",)),
        (["tanh", "numbers"], ("tanh", "numbers")),
    ],
)
def test_a_lesson_says_what_it_needs(needs, lacking):
    report = diagnose(Bare, needs)
    assert not report.findings and report.lacking == lacking and report.ok == (not lacking)


def test_rules_can_be_judged_before_there_is_a_walk():
    assert diagnose(variant("closures", without="backward"), ["+", "*", "_backward"]).ok
    wrong = variant("closures", ("__mul__", "+=", "="), without="backward")
    assert diagnose(wrong, ["+", "*", "_backward"]).kind == "overwrites"


@pytest.mark.parametrize(
    "edit",
    [
        ("tanh", "", "..."),
        ("tanh", "", "pass"),
        ("tanh", "", "return ..."),
        ("tanh", "", "raise NotImplementedError"),
        ("tanh", "math.exp(2 * self.data)", "..."),
        ("tanh", "(self,)", "..."),
        ("tanh", "(1 - out.data**2)", "..."),
        ("tanh", "self.grad += out.grad * (1 - out.data**2)", "..."),
        ("tanh", "= rule", "= ..."),
        ("backward", "", "..."),
        ("backward", "1.0", "..."),
        ("backward", "reversed(order)", "..."),
    ],
    ids=str,
)
def test_a_gap_in_a_stub_is_not_a_mistake(edit):
    cls, part = variant("closures", edit), edit[0]
    report = diagnose(cls)
    assert report.ok and part in report.missing, report
    with pytest.raises(NotAttempted):
        require_engine(cls, [part, "_backward"])


def test_what_is_built_on_a_gap_is_a_gap_too():
    report = diagnose(variant("closures", ("__pow__", "self.grad += out", "... # out")))
    assert report.ok and {"**", "/"} <= set(report.missing)


def test_a_check_minds_only_the_mistakes_that_touch_its_needs():
    cls = variant("closures", ("__pow__", "(n - 1)", "n"))
    require_engine(cls, ["+", "*", "tanh", "backward"])
    with pytest.raises(Mistake) as caught:
        require_engine(cls, ["/", "backward"])  # which this engine builds on **
    assert caught.value.tried == "a = Value(1.5); out = a ** 3; out.backward()"
    assert (caught.value.got, caught.value.expected) == ("a.grad = 10.125", "a.grad = 6.75")


def test_plain_numbers_are_a_gap_until_they_are_begun():
    unwrapped = [(name, "Value(other)", "other") for name in ("__add__", "__mul__")]
    cls = variant("closures", *unwrapped, without=f"{BEYOND_BASICS} __radd__ __rmul__")
    assert diagnose(cls).ok
    with pytest.raises(NotAttempted, match="not wrapped yet.*reflected operator is missing"):
        require_engine(cls, ["numbers"])


def test_unknown_needs_are_refused():
    with pytest.raises(ValueError, match="'tanh'.* not 'tan'"):
        diagnose(Value, ["tan"])


# Wrong engines

CATALOGUE = list(catalogued())
# Each of these is caught in the right operation, under another name.
MISNAMED = {
    ("pow_rule", "input for output"): "wrong derivative",  # log(out) in the exponent's rule
    ("truediv_rule", "wrong derivative"): "input for output",  # -a / b**3 is also -out / b**2
}


@pytest.mark.parametrize("mutant", CATALOGUE, ids=str)
def test_each_catalogued_mistake_is_named(mutant):
    report = report_on(mutant.source)
    if not report.findings and mutant.kind == "missing reflected":  # 2 - a and 2 / a can wait
        assert f"operator is missing for each of these: `2 {mutant.operation} a`" in str(report)
        return
    assert report.kind == MISNAMED.get((mutant.function, mutant.kind), mutant.kind), report
    assert report.operation == (mutant.operation or "+")
    assert not report.ok and "<- wrong" in str(report)
    assert report.operation not in report.right


def unattach(out, operand):
    del out._backward


def call_at_once(out, operand):
    out._backward = out._backward()


def change_operand(out, operand):
    operand.data += 1


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize(
    ("kind", "spoil"),
    [
        ("never attached", unattach),
        ("called not stored", call_at_once),
        ("changed in place", change_operand),
    ],
)
def test_a_mistake_that_any_operation_can_make(kind, spoil, operation):
    cls, name = variant("pullbacks"), OPERATIONS[operation].method
    right = getattr(cls, name)

    def wrong(self, *other):
        out = right(self, *other)
        spoil(out, self)
        return out

    setattr(cls, name, wrong)
    report = diagnose(cls)
    assert (report.kind, report.operation) == (kind, operation), report


CALLS_ITSELF = "self.grad = 1\nself._backward()\nfor child in self._prev: child.backward()"
OTHER_MISTAKES = [
    ("constructor", "__init__", ("__init__", "0.0", "1.0")),
    ("constructor", "__init__", ("__init__", "self.data = ", "self.data = 1 + ")),
    ("no result", "+", ("__add__", "return out", "")),
    ("no result", "exp", ("exp", "", "return math.exp(self.data)")),
    ("wrong value", "*", ("__mul__", "self.data * other.data", "self.data + other.data")),
    ("children not recorded", "exp", ("exp", "(self,)", "(self.data,)")),
    ("changed in place", "*", ("__mul__", "other.grad +=", "other.data +=")),
    ("no gradient", "*", ("__mul__", "other.grad += out.grad * self.data", "pass")),
    ("upstream misused", "exp", ("exp", "out.grad * out.data", "out.grad + out.data")),
    ("bad accumulation", "exp", ("exp", "+=", "*=")),
    ("bad accumulation", "exp", ("exp", "+=", "+= self.grad +")),
    (
        "same operand twice",
        "*",
        ("__mul__", "other.grad +=", "other.grad += (other is not self) *"),
    ),
    ("endless recursion", "+", ("__radd__", "self + other", "other + self")),
    ("endless recursion", "backward", ("backward", "visit(child)", "seen.clear(); visit(node)")),
    ("raises", "tanh", ("tanh", "math.exp", "maths.exp")),
    ("raises", "tanh", ("tanh", "out.data**2", "t**2")),
    ("raises", "relu", ("relu", "", "raise SystemExit")),
    ("raises", "*", ("__mul__", "out.grad * other.data", "out.grad * other")),
    ("children not recorded", "exp", ("exp", "(self,)", "(self)")),
    ("bad accumulation", "*", ("__mul__", "out.grad * other.data", "out.grad * other.grad")),
    ("rule recurses", "*", ("__mul__", "* self.data", "* self.data; other._backward()")),
    ("rule recurses", "exp", ("exp", "* out.data", "* out.data; self._backward()")),
    ("reseeds", "backward", ("backward", "node._backward()", "node.grad = 1; node._backward()")),
    ("reseeds", "backward", ("backward", "", CALLS_ITSELF)),
    ("no fixed order", "backward", ("backward", "reversed(order)", "seen")),
    ("never called", "backward", ("backward", "node._backward()", "node._backward")),
    ("calls backward", "backward", ("backward", "node._backward()", "node.backward()")),
    ("skips nodes", "backward", ("backward", "", "self.grad = 1.0\nself._backward()")),
    ("wrong order", "backward", ("backward", "reversed(order)", "2 * order[::-1]")),
    ("remembers", "backward", ("backward", "[], set()", "[], SEEN")),
    ("remembers", "backward", ("backward", "[], set()", "ORDER, SEEN")),
]


@pytest.mark.parametrize(("kind", "operation", "edit"), OTHER_MISTAKES, ids=str)
def test_mistakes_beyond_the_catalogue(kind, operation, edit):
    cls = variant("closures", edit)
    cls.backward.__globals__.update(ORDER=[], SEEN=set())
    report = diagnose(cls)
    assert (report.kind, report.operation) == (kind, operation), report


def test_an_augmented_operator_must_not_change_its_node():
    def iadd(self, other):
        self.data += other.data
        return self

    report = diagnose(type("Mine", (Value,), {"__iadd__": iadd}))
    assert report.kind == "changed in place" and "out += Mine(3.0)" in report.example.code


def test_a_subclass_whose_results_lack_its_new_methods():
    first = variant("closures", without="tanh")
    second = type("Value", (first,), {"tanh": lambda self: 2 / (1 + (self * -2).exp()) - 1})
    assert diagnose(second).kind == "wrong class"


def test_an_operation_that_relies_on_a_missing_reflected_one():
    report = diagnose(variant("pullbacks", without="__rtruediv__"))
    assert report.kind == "missing reflected" and "`sigmoid` relies on it" in report.explanation


@pytest.mark.parametrize(
    ("thing", "kind"),
    [
        (Value(1), "not a class"),
        (None, "not a class"),
        (float, "constructor"),
        (object, "constructor"),
    ],
)
def test_something_that_is_no_engine(thing, kind):
    assert diagnose(thing).kind == kind


def test_the_most_basic_mistake_comes_first():
    edits = [
        ("__add__", "+=", "="),
        ("__mul__", "+=", "-="),
        ("tanh", "out.data", "self.data"),
        ("relu", "> 0", ">= 0"),
    ]
    for i, (operation, *_) in enumerate(edits):
        report = diagnose(variant("closures", *edits[i:]))
        assert report.operation == {"__add__": "+", "__mul__": "*"}.get(operation, operation)
        assert len(report.findings) == len(edits) - i  # nothing that is only built on those
    walk_too = variant("closures", edits[2], ("backward", "reversed(order)", "order"))
    assert [finding.operation for finding in diagnose(walk_too).findings] == ["backward", "tanh"]
    assert "After that, look at: `tanh`." in str(diagnose(walk_too))


@pytest.mark.parametrize(
    ("edit", "operation", "last_line"),
    [
        (("__mul__", "[other.data,", "[min(other.data, 10),"), "*", "out = a * b"),
        (("exp", "[y]", "[y if not self._prev else 1]"), "exp", ".exp()"),
        (("__add__", "[1, 1]", "[1, 1 if other._op != 'tanh' else 0]"), "+", ".tanh()"),
        (("_backward", "self.grad * slope", "min(self.grad, 5) * slope"), "-", " - "),
        (("backward", "while ready", "while ready and len(users) < 9"), "backward", ""),
    ],
    ids=str,
)
def test_a_mistake_with_no_name_is_found_and_shrunk(edit, operation, last_line):
    report = diagnose(variant("slopes", edit))
    assert (report.kind, report.operation) == ("unnamed", operation), report
    line = report.example.code.splitlines()[-2]
    assert last_line in line
    if operation != "backward":
        assert sum(map(line.count, (" + ", " - ", " * ", " / ", " ** ", "()"))) <= 2


def test_nodes_that_are_merged_for_being_equal():
    cls = variant("closures")
    cls.__eq__, cls.__hash__ = lambda a, b: a.data == b.data, lambda a: hash(a.data)
    assert not diagnose(cls).ok


@pytest.mark.parametrize(
    "edit",
    [
        ("__init__", "", "while True: pass"),
        ("relu", "", "while True: pass"),
        ("relu", "self.grad +=", "while True: self.grad +="),
        ("backward", "order.append(node)", "while True: seen.add(node)"),
    ],
    ids=str,
)
def test_an_endless_loop_is_stopped_and_no_check_passes(edit, monkeypatch):
    monkeypatch.setattr(trials, "SECONDS", 0.25)
    report = diagnose(variant("closures", edit))
    assert (report.kind, report.operation) == ("endless loop", edit[0])
    assert report.right == report.missing == ()
    with pytest.raises(Mistake):
        require_engine(variant("closures", edit), ["+", "backward"])


# The report

ONE_OF_EACH = list(
    {(m.kind, m.operation == "backward" and m.parent): m for m in CATALOGUE}.values()
)


@pytest.mark.parametrize("mutant", ONE_OF_EACH, ids=str)
def test_the_example_is_code_that_gives_what_the_report_says(mutant):
    cls = load(mutant.source)
    example = report_on(mutant.source).example
    for engine, results in ((Value, example.expected), (cls, example.actual)):
        names = {"Value": engine}
        if results.get("") == "an error":
            with pytest.raises((TypeError, AttributeError)):
                exec(example.code, names)
        elif mutant.kind != "called not stored":  # where only a forgiving walk gets any result
            exec(example.code, names)
            for name in filter(lambda name: "." in name, results):
                assert eval(name, names) == pytest.approx(results[name], rel=1e-6)


def test_a_whole_report():
    assert str(diagnose(variant("closures", ("__mul__", "* other.data\n", "* self.data\n")))) == (
        "A mistake in `*`.\n"
        "`*` has its inputs swapped in the backward pass: `a` gets the local derivative that "
        "belongs to the other side. Nudge `a`: how fast does the result move?\n"
        """
    a = Value(2.0)
    b = Value(-3.0)
    out = a * b
    out.backward()  # a right one, which calls your rules

              expected      actual
    a.grad          -3           2  <- wrong
    b.grad           2           2

Right: `+`, `backward`, `**`, `exp`, `tanh`, `relu`.
Not written yet: `log`, `sigmoid`."""
    )


def test_the_text_is_the_same_in_another_process():
    script = """
from sample_engines import catalogued, load
from micrograd_lesson.exercises import diagnose
for m in catalogued():
    if m.parent == "closures" and m.function in ("backward", "__add__"):
        print(diagnose(load(m.source), ["backward"]))
"""
    runs = [
        subprocess.Popen(
            [sys.executable, "-c", script],
            cwd=Path(__file__).parents[1],
            env=os.environ | {"PYTHONHASHSEED": seed},
            stdout=subprocess.PIPE,
            text=True,
        )
        for seed in "12"
    ]
    first, second = (run.communicate()[0] for run in runs)
    assert first == second and first.count("A mistake in") > 15 and "0x" not in first


def test_no_message_holds_a_line_of_the_solution():
    said = " ".join([*mistakes.ENGINE.values(), *mistakes.TRAINING.values()])
    for code in ("+=", "out.grad", "reversed(", "isinstance", "n - 1", ".data -", "zero_grad("):
        assert code not in said


def test_a_learners_text_stays_text():
    cls = variant("closures", ("exp", "", "raise ValueError('<script>$x$')"))
    html = diagnose(cls)._repr_html_()
    assert "<script>" not in html and "&lt;script&gt;" in html and "$x$" not in html


@pytest.mark.parametrize(
    ("parent", "edit", "sentence", "caption"),
    [
        ("slopes", ("_backward", "+=", "="), "From out to a: a is used 2 times", ""),
        ("closures", ("exp", "+=", "="), "From v1 to a: .* replaces", ""),
        ("closures", ("__mul__", "out.grad * self", "self"), "to b: .* whatever the upstream", ""),
        ("closures", ("__mul__", "grad * self", "grad * other"), "From out to b", "first step"),
        ("closures", ("tanh", "out.data**2", "t**2"), "raised NameError", ""),
        ("closures", ("tanh", "out._backward = rule", ""), "never touches a.grad", ""),
        ("closures", ("backward", "1.0", "0.0"), "starts at out, with out.grad = 0", ""),
        ("closures", ("backward", "reversed(order)", "order"), "From v1 to a", "before `out`"),
        ("closures", ("backward", "seen.add(node)", "pass"), "From h to a", "`h` takes its turn"),
        ("pullbacks", ("backward", " if child not in nodes", ""), "h to a again", "second turn"),
        ("closures", ("backward", "reversed(order)", "[self]"), "pass is over", "too soon"),
        ("slopes", ("sigmoid", "-self.data", "self.data"), "holds 0.3775", "forward pass"),
    ],
    ids=str,
)
def test_the_stepper_opens_at_the_first_wrong_step(parent, edit, sentence, caption):
    stepper, said = diagnose(variant(parent, edit)).example.picture()
    assert re.search(sentence, stepper.steps[stepper.step]["sentence"]) and caption in said
    assert not any(step["fault"] for step in stepper.steps[: stepper.step])
