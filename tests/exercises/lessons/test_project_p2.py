"""Project P2's checks accept a library of any design, and name each honest mistake."""

import numpy as np
import pytest
from lesson_files import code_cells, read, saved_output, shown
from nbformat.v4 import new_code_cell
from solving import cause, parts, run_solved, solution, solved, verdict

from micrograd_lesson.exercises.editions import tagged
from micrograd_lesson.exercises.stages import piece

STAGES = ["tensor", "functions", "shapes", "losses", "layers", "optim", "batches", "digits"]
NEEDS = {"functions": ["P2.tensor"], "shapes": ["P2.tensor", "P2.functions"]}
# Unlike the solutions: closures that add in place, a walk that counts users, all in one class.
CLOSURES = parts("closure_library.txt")
RECURSIVE = """
def topological_order(root):
    order = {}
    def visit(node):
        if node not in order:
            for source, _ in node.inputs:
                visit(source)
            order[node] = None
    visit(root)
    return list(order)
def unused(root):"""
LOSS = "(z.exp().sum(axis=1).log() - right).mean()"
STEP = "            optimiser.step()\n"

MISTAKES = {
    "tensor": [
        ("array = np.asarray(array)", "array = np.array(array)", "second array"),
        ("array = np.asarray(array)", "array = np.asarray(array, float)", "with no dtype"),
        ("self.grad = None", "self.grad = np.zeros_like(array)", "Start from None"),
        ("array, requires_grad=False):", "array, requires_grad):", "Begin with"),
        ("    @property\n", "", "without brackets"),
        ("def topological_order(root):", RECURSIVE, "while loop"),
        ("g if node.grad is None else node.grad + g", "g", "adds each new gradient"),
        ("unbroadcast(pullback(g), source.shape)", "pullback(g)", "broadcast"),
        ("upstream[source] + part if source in upstream else part", "part", "overwrites"),
        ("g = np.expand_dims(g, axis)", "pass", "keepdims"),
        ("bool(result.inputs)", "True", "need"),
        ("bool(result.inputs)", "all(s.requires_grad for s, _ in inputs)", "only some"),
        ("    return result", "    result.made_from = inputs\n    return result", "holds on"),
    ],
    "functions": [
        ("lambda g: -g))", "lambda g: g))", "wrong sign"),
        ("as_tensor(other, like=self) - self", "self - other", "way round"),
        ("float(exponent)", "np.float64(exponent)", "float64"),
        ("g * (1 - y * y)", "1 - y * y", "upstream"),
        ("(self.data.size / total.data.size)", "self.data.size", "`mean` computes"),
        ("Tensor.__neg__ = lambda self: self * -1", "", "negation"),
    ],
    "shapes": [
        ("other = as_tensor(other, like=self)", "pass", "Wrap it"),
        ("g @ b.mT", "g @ b.T", "last two"),
        ("np.argsort(order)", "order", "undoes"),
        ("np.add.at(total, index, g)", "total[index] += g", "repeated index"),
        ("self.data.transpose(order)", "self.data.transpose(order).copy()", "without a copy"),
        ("record(a @ b,", "record(a @ b.copy(),", "w was copied"),
        ("pullback_to(i))", "lambda g: np.split(g, cuts, axis)[i])", "made in a loop"),
    ],
    "losses": [
        ("e.sum(axis=axis, keepdims=True)", "e.sum(axis=axis)", "keepdims"),
        ("max(axis=axis, keepdims=True)", "max(axis=axis)", "largest entries lost"),
        ("e.sum(axis=axis, keepdims=True)", "e.sum()", "whole array"),
        ("e.sum(axis=axis,", "e.sum(axis=-1,", "axis that you are given"),
        ("e / e.sum(", "e / e.data.sum(", "lost its slope"),
        ("x.data.max(axis=axis, keepdims=True)", "x.data.max()", "overflows"),
        ("x.data.max(", "x.max(", "has no max"),
        ("return e / e.sum(axis=axis, keepdims=True)", "return e.data", "Return a Tensor"),
        (".mean()", ".sum()", "sum over the rows"),
        (".mean()", "", "mean over the rows"),
        ("right = z[", "right = logits[", "one term only"),
        ("z[np.arange(len(targets)), targets]", "z[:, targets]", "every target"),
        ("z[np.arange(len(targets)), targets]",
         "(z * np.eye(z.shape[1])[targets]).sum(1)", "np.eye"),
        (LOSS, "-(softmax(z) + 1e-9).log()[range(len(targets)), targets].mean()", "too small"),
    ],
    "layers": [
        (" if t.requires_grad", "", "Leave out"),
        ("list({id(t): t for t in tensors_in(self) if t.requires_grad}.values())",
         "[t for t in tensors_in(self) if t.requires_grad]", "updated twice"),
        ("list(vars(thing).values())", "list(vars(thing))", "all the values"),
        ("yield from tensors_in(item)", "yield from [item] * isinstance(item, Tensor)",
         "inside lists"),
        ("    def parameters(self):\n",
         "    def __init__(self): self.all = []\n    def parameters(self):\n        self.all\n",
         "need not call"),
        ("    def parameters(", "    import functools\n    @functools.cache\n    def parameters(",
         "afresh"),
        ("array.astype(np.float32)", "array", "astype"),
        (", requires_grad=True", "", "requires_grad=True"),
        ("n_in**-0.5", "1", "Too wide"),
        ("n_in**-0.5", "1 / n_in", "too narrow"),
        ("rng.normal(0, n_in", "np.random.normal(0, n_in", "rng that you are given"),
        ("(n_in, n_out)))", "(n_out, n_in)))", "row for each input"),
        ("(n_in, n_out)))", "(n_in, n_out))) * 1", "is a leaf"),
        (" + self.bias", "", "bias was not added"),
        (" + self.bias", " + self.bias.data", "did not reach"),
        ("self.weight[indices]", "Tensor(self.weight.data[indices])", "lost its slope"),
        ("class Linear(Module)", "class Linear", "Derive"),
    ],
    "optim": [
        ("m / (1 - beta1**self.steps), v / (1 - beta2**self.steps)", "m, v", "start too small"),
        ("self.steps += 1", "self.steps = 1", "stays at 1"),
        ("self.steps += 1", "pass", "from 1"),
        ("m += ", "self.steps += p is not self.parameters[0]; m += ",
         "for each parameter"),
        ("m += (1 - beta1) * (p.grad - m)\n            v += ",
         "m = m + (1 - beta1) * (p.grad - m)\n            v = v + ", "lost between steps"),
        ("beta2**self.steps", "beta2", "power t"),
        ("np.sqrt(v_hat)", "v_hat", "square root"),
        ("np.sqrt(v_hat) + self.eps", "np.sqrt(v_hat + self.eps)", "under the square root"),
        (" + self.weight_decay * p.data", "", "Nothing shrinks"),
        ("self.weight_decay * p.data", "self.weight_decay * p.data / self.lr", "too strong"),
        ("beta1, beta2 = self.betas", "beta1, beta2 = 0.9, 0.999", "betas that you are given"),
        ("p.data -= self.lr", "p = p.data - self.lr", "Nothing moved"),
        ("p.data -= self.lr", "p.data = p.data - np.float64(self.lr)", "float64"),
        ("p.grad is None", "False", "Pass over"),
        ("continue", "return", "go on to the next"),
        ("p.grad = None", "pass", "to None"),
    ],
    "batches": [
        ("range(0, len(x), size)", "range(0, len(x) - size + 1, size)", "left over"),
        ("y[rows]", "y[start : start + size]", "lost their labels"),
        ("x[rows]", "x[order][start : start + size]", "All of x was copied"),
    ],
    "digits": [
        (".relu()", "", "act as one"),
        ("self.last(x)", "self.last(x).relu()", "as it is"),
        ("Linear(64, 10", "Linear(64, 9", "ten logits"),
        ("== y).mean()", "== y).sum()", "a count"),
        ("(Tensor(x)).data.argmax", "(Tensor(x)).argmax", "NumPy's"),
        ("model(Tensor(x))", "model(x)", "Wrap x"),
        ("            optimiser.zero_grad()\n", "", "accumulating"),
        (STEP, "", "backward and step"),
        (STEP, "            optimiser.zero_grad()\n" + STEP, "in that order"),
        ("float(loss.data)", "loss.item()", "has no item"),
        ("yield float(np.mean(losses))", "yield loss", "plain number"),
        ("        yield float", "    yield float", "end of each epoch"),
        ("np.mean(losses)", "np.sum(losses)", "their mean"),
        ("np.mean(losses)", "losses[-1]", "their mean"),
        ("model(Tensor(images))", "model(images)", "Wrap it"),
        ("0.003", "3", "learning rate"),
    ],
}  # fmt: skip


@pytest.mark.parametrize("stage", STAGES)
def test_the_solution_passes(stage):
    result = verdict(f"P2.{stage}", needs=NEEDS.get(stage, ()))
    assert result.ok, result


@pytest.mark.parametrize("stage", STAGES)
def test_another_design_passes(stage):
    needs = [CLOSURES["tensor"]] * (stage in NEEDS)
    result = verdict(f"P2.{stage}", new=CLOSURES[stage], needs=needs)
    assert result.ok, result


@pytest.mark.parametrize(
    ("stage", "old", "new", "words"),
    [(stage, *mistake) for stage, mistakes in MISTAKES.items() for mistake in mistakes],
)
def test_a_mistake_is_named(stage, old, new, words):
    assert words in cause(f"P2.{stage}", old, new, needs=NEEDS.get(stage, ()))


def test_a_class_with_only_a_constructor_is_told_what_comes_next():
    assert "Next write" in cause(
        "P2.tensor", new=solution("P2.tensor").partition("def __repr__")[0]
    )


def test_a_gradient_that_nothing_needs_may_not_be_computed_and_thrown_away():
    guard = "if other.requires_grad:"
    wasteful = CLOSURES["tensor"].replace(
        guard, f"right(g, self.data, other.data)\n{' ' * 12}{guard}"
    )
    assert "thrown away" in cause("P2.shapes", new=CLOSURES["shapes"], needs=[wasteful])


@pytest.mark.parametrize(
    ("bend", "size", "rate"), [("relu", 512, 0.001), ("sigmoid", 256, 0.002), ("tanh", 32, 0.01)]
)
def test_the_settings_of_training_are_the_learner_s_own(bend, size, rate):
    answer = CLOSURES["digits"].replace("relu", bend).replace("100", str(size))
    result = verdict("P2.digits", new=answer.replace("0.004", str(rate)))
    assert result.ok, result


@pytest.mark.parametrize("stage", NEEDS)
def test_a_later_stage_waits_for_its_operations_and_is_not_blamed_for_the_first(stage):
    stub = tagged(read("P2"), "exercise")[f"P2.{stage}"].source
    assert verdict(f"P2.{stage}", new=stub, needs=NEEDS[stage]).status == "Not attempted"
    for slip in [
        ("unbroadcast(pullback(g), source.shape)", "pullback(g)"),
        ("return result", "result.all = inputs; return result"),
    ]:
        broken = solution("P2.tensor").replace(*slip)
        result = verdict(f"P2.{stage}", needs=[broken, *NEEDS[stage][1:]])
        assert result.status == "Not attempted" and "stage 1" in result.remark


def test_the_untouched_project_reaches_its_goal():
    assert "At least 97% of the test set is read correctly: True" in saved_output("P2")


def test_our_tensor_takes_an_array_on_the_left():
    cls = piece("tensor").Tensor
    x, w = cls(np.ones((3, 2, 4)), requires_grad=True), cls(np.ones((4, 5)), requires_grad=True)
    (np.arange(5.0) * (x @ w)).sum().backward()
    assert (w.grad == 6 * np.arange(5)).all() and (x.grad == 10).all()


@pytest.mark.solved
def test_another_design_is_kept_reaches_97_per_cent_and_reads_the_pad(tmp_path):
    notebook = solved("P2", **CLOSURES)
    draw = "pad = DigitPad(read)\npad._strokes = [[(60, 50), (200, 50), (120, 230)]]\n"
    notebook.cells.append(new_code_cell(draw + "print(np.argmax(pad._reading['chances']))"))
    *cells, owners, digit = map(shown, code_cells(run_solved(notebook, tmp_path)))
    assert any("read correctly: True" in text for text in cells)
    assert "yours: tensor, losses, layers, optim, batches, digits." in owners
    assert digit == "7\n"


@pytest.mark.solved
def test_training_can_be_stopped_and_every_cell_run_twice(tmp_path):
    notebook, cells = solved("P2"), []
    press, stop = "    bar.note = ", "    signal.raise_signal(signal.SIGINT); easel.drawn.clear()\n"
    for cell in code_cells(notebook):
        cell.source = cell.source.replace(press, stop + press)
        cells += [new_code_cell(cell.source), cell]
    notebook.cells = [new_code_cell("import signal"), *cells]
    said = [shown(cell) for cell in run_solved(notebook, tmp_path).cells]
    assert sum("The model is kept" in text for text in said) == 2
    assert "yours: tensor, losses, layers, optim, batches, digits." in said[-1]
