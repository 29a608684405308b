"""The tutor, the drawing and the stepper on engines with other names and other designs."""

import linecache
import math
import sys
from types import ModuleType

import pytest
from other_engines import NAMES, NEEDS_ROLES, OTHERS, renamed
from sample_engines import RIGHT, catalogued, edited, report_on, variant

from micrograd_lesson import MLP, Value, datasets
from micrograd_lesson.exercises import check, diagnose, diagnose_training, keep_engine, use_engine
from micrograd_lesson.show import Playground, Stepper, draw_dot, practice, trace
from micrograd_lesson.train import Trainer, mse

every_style = pytest.mark.parametrize("style", OTHERS)


def run(source):
    """As a notebook runs a cell: with its text on record."""
    name = f"cell_{abs(hash(source))}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = name
    linecache.cache[name] = (len(source), None, source.splitlines(True), name)
    exec(compile(source, name, "exec"), vars(module))
    return module


def expression(cls):
    a, b = cls(2.0), cls(-3.0)
    h = a * b
    return h * h + (h + a) ** 2 + (a * 0.25).tanh() + a.relu()


@every_style
def test_a_right_engine_is_told_of_no_mistake_and_of_no_missing_rule(style):
    cls = run(OTHERS[style]).Value
    before = dict(vars(cls))
    report = diagnose(cls, needs=["+", "*", "_backward", "backward", "tanh", "relu"])
    assert report.ok, report
    assert {"_backward", "backward", "**", "/"} <= set(report.right)
    assert check("05.backward", cls).ok
    assert vars(cls).keys() == before.keys()


@every_style
def test_the_stepper_and_the_drawing_show_what_they_show_for_ours(style):
    root = expression(run(OTHERS[style]).Value)
    ours, theirs = Stepper(expression(Value)).steps, Stepper(root).steps
    assert not any(step["fault"] for step in theirs)

    def edges(steps):
        return sorted(
            (round(step["local"], 9), round(step["contribution"], 9), bool(step["why"]))
            for step in steps
            if step["kind"] == "edge"
        )

    if style not in NAMES:  # whose sets hold the two of h * h as one
        assert {why for *_, why in edges(theirs)} == {True}
    for steps in (ours, theirs):
        assert f"= {36 + 24 + 1 + 0.25 / math.cosh(0.5) ** 2 - 8:.4f}" in steps[-1]["sentence"]
    assert "tanh" in draw_dot(root).source and "54.4621" in draw_dot(root).source
    nodes, _ = trace(root)
    assert len(nodes) == 13 and {type(node) for node in nodes} == {type(root)}


@every_style
def test_it_is_kept_and_trains_a_network_as_ours_does(style, capsys):
    def losses():
        trainer = Trainer(MLP(3, [3, 1], lecture=True, seed=0), *datasets.four_points())
        trainer.run(5, progress=False)
        return trainer.history

    def step(model, xs, ys, lr):
        model.zero_grad()
        mse([model(x) for x in xs], ys).backward()
        for p in model.parameters():
            p.data -= lr * p.grad

    expected = losses()
    keep_engine(run(OTHERS[style]).Value)
    mine = use_engine("mine")
    assert "Using your own engine" in capsys.readouterr().out
    assert losses() == pytest.approx(expected)
    assert diagnose_training(step).ok
    assert (mine(3.0, label="a") * 2).data == 6
    assert Stepper(lambda a, b: a * b, a=2.0, b=5.0).steps[-1]["sentence"].endswith(" = 2.")
    assert not any(step["fault"] for step in practice(3, seed=1).steps)
    assert "w1.1.1" in str(Stepper(Playground("xor", [2])._board.run.sample_loss(0)).steps)


def test_a_chosen_class_and_its_own_nodes_can_meet():
    cls = run(OTHERS["side by side"]).Value
    w, x = use_engine(cls)(3.0), cls(2.0)
    (x * w + w * x).backward()
    assert (w.grad, x.grad) == (4, 6)


MUTANTS = [m for m in catalogued() if m.parent in ("closures", "slopes")]


@pytest.mark.parametrize(("mutant", "style"), [*zip(MUTANTS, [*NAMES] * 99)], ids=str)
def test_other_names_change_no_verdict_but_its_words(mutant, style):
    names = NAMES[style]
    usual, other = report_on(mutant.source), diagnose(run(renamed(mutant.source, names)).Value)
    if mutant.function in ("__init__", "backward") and "roles=" in str(other):
        assert not other.findings  # the mistake leaves nothing to watch, so a name is asked for
        return
    assert (other.kind, other.operation) == (usual.kind, usual.operation), other
    assert not [name for name in names if f".{name}" in str(other) or f"`{name}`" in str(other)]


@pytest.mark.parametrize(
    ("old", "new", "kind", "operation"),
    [
        ("child.grad +=", "child.grad =", "walk overwrites", "backward"),
        ("slope * node.grad", "slope", "walk forgets upstream", "backward"),
        ("reversed(order)", "order", "not reversed", "backward"),
        ("reversed(order)", "order.reverse()", "raises", "backward"),
        ("self.grad = 1", "pass", "seed", "backward"),
        ("self.grad = 1", "self.grad = 0", "seed", "backward"),
        ("seen.add(node)", "pass", "no visited set", "backward"),
        ("(other.data, self.data)", "(self.data, other.data)", "swapped", "*"),
        ("(1 - math.tanh(self.data) ** 2,)", "(1 - self.data**2,)", "input for output", "tanh"),
    ],
)
def test_an_engine_with_no_rule_to_call_has_its_mistakes_named_too(old, new, kind, operation):
    assert old in OTHERS["side by side"]
    report = diagnose(run(OTHERS["side by side"].replace(old, new)).Value)
    assert (report.kind, report.operation) == (kind, operation), report
    assert "_backward" not in str(report) and "_prev" not in str(report)
    stepper = report.stepper()
    assert stepper.step < len(stepper.steps) - 1 or kind == "raises"


def test_the_stepper_shows_what_a_wrong_walk_really_does():
    cls = run(OTHERS["side by side"].replace("child.grad +=", "child.grad =")).Value
    a = cls(3.0)
    steps = Stepper(a + a * 5).steps
    assert any(step["fault"] for step in steps)
    assert "v1.grad = 5 " in steps[-1]["sentence"] and a.grad == 0


def test_a_role_that_cannot_be_seen_is_asked_for_and_is_no_mistake(capsys):
    module = run(NEEDS_ROLES)
    report = diagnose(module.Value)
    assert not report.ok and not report.findings
    assert 'need not be a mistake. If there is one, name it: roles={"children"' in str(report)
    assert check("05.backward", module.Value).status == "Not attempted"
    with pytest.raises(TypeError, match="roles="):
        draw_dot(module.Value(2.0) * 3)

    module = run(f"{NEEDS_ROLES}\ndef inputs(node):\n    return [x for x, _ in node.edges()]\n")
    roles = {"children": module.inputs, "backward": module.walk}
    assert diagnose(module.Value, ["backward"], roles).ok
    assert (
        "v1.g = 3 and v2.g = 2" in Stepper(module.Value(2.0) * 3, roles=roles).steps[-1]["sentence"]
    )
    keep_engine(module.Value, roles)
    x = use_engine("mine")(3.0)
    (x * x).backward()
    assert x.grad == 6, capsys.readouterr().out


@pytest.mark.parametrize(
    ("roles", "said"),
    [({"kids": "prev"}, "'children'"), ({"grad": "nope"}, "has no nope"), ("prev", "dictionary")],
)
def test_wrong_roles_are_refused(roles, said):
    with pytest.raises((TypeError, ValueError), match=said):
        diagnose(run(OTHERS["prev"]).Value, roles=roles)


def test_a_missing_radd_is_a_gap_with_its_cost():
    report = diagnose(variant("closures", without="__radd__ __rsub__"))
    assert report.ok and "`2 + a`, `2 - a`" in str(report) and "`sum()` fails" in str(report)
    assert "sum()" not in str(diagnose(variant("closures", without="__rsub__")))


@pytest.mark.parametrize(
    ("function", "old", "new", "line"),
    [
        ("__radd__", "self + other", "other + self", "return other + self"),
        ("exp", "(self,)", "(self)", "self._prev = set("),
        ("__mul__", "Value(other)", "other", "out = Value(self.data * other.data"),
        ("backward", "node._backward()", "node.backward()", "It failed in"),
        ("backward", "reversed(order)", "order.reverse()", "for node in order.reverse()"),
        ("__init__", "self.grad = ", "self.grad = None + ", "self.grad = None +"),
    ],
)
def test_an_error_in_the_learners_code_shows_their_line(function, old, new, line):
    assert line in str(diagnose(run(edited(RIGHT["closures"], function, old, new)).Value))


def test_a_seed_that_was_set_is_not_blamed_for_a_later_error():
    cls = run(edited(RIGHT["closures"], "backward", "reversed(order)", "order.reverse()")).Value
    stepper = diagnose(cls).stepper()
    (fault,) = [step for step in stepper.steps if step["fault"]]
    assert stepper.steps[stepper.step] is fault
    assert "TypeError" in fault["sentence"] and "order.reverse()" in fault["sentence"]


def test_a_seed_inside_the_loop_opens_the_stepper_where_it_is_set():
    edit = ("backward", "node._backward()", "node.grad = 1.0; node._backward()")
    stepper = diagnose(variant("closures", edit)).stepper()
    assert (
        stepper.steps[stepper.step]["sentence"]
        == "The backward pass sets a.grad = 1 and b.grad = 1."
    )
