"""Project P4's checks accept a Llama of any design, and name each honest mistake."""

import re

import pytest
from lesson_files import code_cells, saved_output, shown
from solving import cause, edited, parts, run_solved, solution, solved_on_own_tensors, verdict

ANOTHER = parts("another_llama.txt")
START = "0 if cache is None else cache.length"
SPLIT = "x.reshape(count, heads, width // heads).transpose(1, 0, 2)"
ATTEND = "x = x + self.attention(self.attention_norm(x), cache)"
MISTAKES = {
    "layers": [
        ("Tensor(matrix.T)", "Tensor(matrix)", "transpose"),
        ("Tensor(matrix.T)", "Tensor(matrix.T.copy())", "holds a copy"),
        ("Tensor(matrix.T)", "Tensor(matrix.T, requires_grad=True)", "is frozen"),
        ("self.shape = matrix.shape", "pass", "self.shape"),
        ("matrix.shape", "matrix.T.shape", "own shape"),
        ("x @ self.weight", "Tensor(x.data @ self.weight.data)", "graph is cut"),
        ("class Frozen(Module)", "class Frozen", "subclass of Module"),
        (", keepdims=True", "", "keepdims"),
        ("axis=-1, keepdims=True", "", "whole tensor"),
        ("axis=-1", "axis=0", "down the columns"),
        (".mean(", ".sum(", "sum of the squares"),
        ("-0.5", "-1", "square root"),
        (" * self.weight\n", "\n", "not multiplied"),
        ("+ self.eps", "+ 1e-5", "eps` that was given"),
        ("* (mean_square + self.eps) ** -0.5", "/ (mean_square**0.5 + self.eps)", "goes inside"),
        ("(mean_square +", "(mean_square.data +", "Part of the gradient is lost"),
        ("gate * gate.sigmoid()", "gate.sigmoid()", "sigmoid alone"),
        ("gate * gate.sigmoid()", "gate.relu()", "ReLU"),
        ("= gate, up, down", "= up, gate, down", "changed places"),
        ("* self.up(x)", "+ self.up(x)", "should multiply"),
    ],
    "rotary": [
        ("x[:, :, :half], x[:, :, half:]", "x[:, :, ::2], x[:, :, 1::2]", "neighbouring entries"),
        ("start, start + count", "count", "`start` is not used"),
        ("start, start + count", "start + 1, start + count + 1", "off by one"),
        ("/ half", "/ size", "too slowly"),
        ("-np.arange(half)", "np.arange(half)", "should fall"),
        ("base **", "10_000.0 **", "speeds"),
        ("base **", "100.0 **", "`base` that is given"),
        ("- b * sin, b * cos +", "+ b * sin, b * cos -", "wrong way"),
        ("- b * sin", "+ b * sin", "minus sign is missing"),
        ("[a * cos - b * sin,", "[a := a * cos - b * sin,", "the new `a`"),
        ("cos, sin =", "sin, cos =", "changed places"),
        ("axis=2", "axis=0", "last axis"),
        ("a * cos -", "a * type(x)(np.cos(angles)) -", "float64"),
        ("= x[:, :, :half],", "= type(x)(x.data[:, :, :half]),", "graph is cut"),
    ],
    "attend": [
        (" + mask", "", "no mask"),
        ("(span) >", "(span) >=", "from itself"),
        ("(span) >", "(span) <", "hides the past"),
        ("(span) >", "(span) - 1 >", "see the next one"),
        ("span - count, span", "count", "S - T"),
        ("-1e30", "-3", "future leaks"),
        ("+ mask", "* ~is_later", "hidden score is 0"),
        ("np.where(is_later, -1e30, 0)", "(is_later * -np.inf)", "0 times infinity"),
        (" / size**0.5", "", "not scaled"),
        ("size**0.5 + mask", "size", "(?s)no mask.*Also.*square root"),
        ("size**0.5", "(heads * size) ** 0.5", "whole width"),
        ("softmax(scores)", "softmax(scores, axis=-2)", "over the queries"),
        (
            "    q = q.reshape(",
            "    turns = np.arange(heads) % groups\n    k, v, groups = k[turns], v[turns], heads\n"
            "    q = q.reshape(",
            "wrong order",
        ),
        ("@ v)", "@ v.data)", "graph is cut"),
    ],
    "cache": [
        (SPLIT, "x.reshape(heads, count, -1)", "Reshaping straight"),
        (SPLIT, "x.reshape(count, -1, heads).transpose(2, 0, 1)", "split in the wrong order"),
        ("x.transpose(1, 0, 2).reshape", "x.reshape", "reshape alone"),
        ("self.o(join", "(join", "through `o`"),
        ("k = rotate(", "k = (lambda x, *_: x)(", "keys are not"),
        ("attend(q, k, v)", "attend(q, k, rotate(v, start, self.base))", "values are rotated"),
        (START, "0", "began the text"),
        (START, "0 if cache is None else max(cache.length - 1, 0)", "off by one.* n - 1"),
        (START, "0 if cache is None else cache.length and cache.length + 1", r"n \+ 1"),
        (START, "0 if cache is None else cache.length + x.shape[0]", "Read it before"),
        ("keys.shape[1]", "self.length + 1", "for each call"),
        ("keys.shape[1]", "len(keys)", "wrong axis"),
        ("keys.shape[1]", "k.shape[1]", "only the last call"),
        ("if cache is not None:", "if cache and cache.length:", "`cache is None`"),
        ("k, v = cache.extend", "cache.extend", "only each other"),
        ("[self.keys, keys]", "[keys, self.keys]", "before the new"),
        ("    def __init__(self):\n        self.keys = self.values = None\n        self.length = 0",
         "    keys = values = None\n    length = 0\n    __setattr__ = classmethod(setattr)",
         "outlives its cache"),
        ("if cache is not None:", "if (cache := cache or KVCache()):", "graph is cut"),
        ("self.q", "self.query", "self.q`"),
        ("class Attention(Module)", "class Attention", "subclass of Module"),
    ],
    "llama": [
        ("self.output(self.norm(x))", "self.output(x)", "last norm, "),
        ("return self.output(self.norm(x))", "return self.output(self.norm(x))[-1]", "each token"),
        (ATTEND, ATTEND.replace("x + ", ""), "residual"),
        ("return x + self.mlp", "return self.mlp", "residual"),
        (ATTEND, "x = self.attention_norm(x)\n        x = x + self.attention(x, cache)", "Add it"),
        ("self.mlp_norm(x)", "self.attention_norm(x)", "misplaced"),
        ("self.attention_norm(x)", "self.mlp_norm(x)", "misplaced"),
        ('["gate", "up", "down"]', '["up", "gate", "down"]', "changed places"),
        ('"qkvo"', '"qvko"', "changed places"),
        ("{number}", "0", "weights of block 0"),
        ("range(blocks)", "range(blocks - 1)", "last block"),
        ("range(blocks)", "sorted(range(blocks), key=str)", "alphabetical"),
        ("block(x, cache)", "block(x, None)", "do not reach"),
        ("block(x, cache)", "block(x, caches and caches[0])", "one cache"),
        ("o, heads, groups, base)", "o, heads, groups, 100_000)", "sizes given"),
        ("Frozen(self.table)", "Frozen(self.table.copy())", "holds a copy"),
        ("class Block(Module)", "class Block", "subclass of Module"),
        ("self.blocks", "self.layers", "self.blocks"),
        ("x = block(x, cache)", "x = block(Tensor(x.data), cache)", "graph is cut"),
    ],
    "generate": [
        ("return written", "return ids + written", "prompt in it"),
        ("range(count)", "range(count + 1)", "too many"),
        (".data[-1]", ".data[0]", "last row"),
        (".data[-1].argmax", ".data.argmax", "last row"),
        ("unread = [token]", "unread = token", "takes a list"),
        ("unread = [token]", "unread = ids + written", "only the newest"),
        ("[KVCache() for _ in model.blocks]", "[KVCache()] * len(model.blocks)", "one cache n"),
        ("[KVCache() for _ in model.blocks]", "KVCache()", "for each of"),
        ("(unread, caches)", "(ids + written)", "for each of"),
        ("(unread, caches)", "(unread, [KVCache() for _ in caches])", "Make them once"),
        ("break", "pass", "`stop`"),
        ("break", "return written + [token]", "leave that token out"),
        ("unread = [token]", "unread = [token]\n        ids.append(token)", "list was changed"),
    ],
    "lora": [
        ("outputs, inputs =", "inputs, outputs =", "outputs, inputs"),
        ("down.astype(np.float32)", "down", "float64"),
        ("np.float32), requires_grad=True)\n\n", "np.float32))\n\n", "requires_grad"),
        ("inputs**-0.5", "0", "both factors are zero"),
        ("inputs**-0.5", "1", "spread"),
        ("np.zeros", "np.ones", "at zero"),
        ("self.layer(x) + ", "", "layer is missing"),
        ("self.layer(x) + ", "Tensor(self.layer(x).data) + ", "Part of the gradient is lost"),
        ("@ self.up", "@ self.up.data", "graph is cut"),
        ("class LoRA(Module)", "class LoRA", "subclass of Module"),
        ("attention.v = ", "", "both `q` and `v`"),
        ("attention.q, rank", "attention.q, 8", "rank given"),
        ("LoRA(attention.v", "LoRA(attention.k", "whose place it takes"),
    ],
    "step": [
        ("ids[:-1]), np.array(ids[1:])", "ids), np.array(ids)", "its own target"),
        ("ids[:-1]), np.array(ids[1:])", "ids[1:]), np.array(ids[:-1])", "changed places"),
        (" / len(lines)", "", "sum of the lines"),
        ("total += float(loss.data)", "total = float(loss.data) * len(lines)", "last line"),
        ("float(loss.data)", "loss", "graph alive"),
        ("    optimiser.zero_grad()\n", "", "still there"),
        ("    optimiser.step()\n", "", "`step` once"),
        ("    optimiser.step()\n", "        optimiser.step()\n", "`step` once"),
        ("        loss.backward()\n", "", "no gradient"),
        ("loss.backward()", "optimiser.zero_grad()\n        loss.backward()", "only once"),
    ],
}  # fmt: skip


@pytest.mark.parametrize("stage", MISTAKES)
def test_the_solution_and_another_design_pass(stage):
    for answer in (solution(f"P4.{stage}"), ANOTHER[stage]):
        result = verdict(f"P4.{stage}", new=answer)
        assert result.ok, result


@pytest.mark.parametrize(
    ("stage", "old", "new", "words"),
    [(stage, *mistake) for stage, mistakes in MISTAKES.items() for mistake in mistakes],
)
def test_a_mistake_is_named(stage, old, new, words):
    assert re.search(words, cause(f"P4.{stage}", old, new))


def test_the_untouched_project_reaches_both_goals():
    assert "the same 20 tokens as the package: True" in saved_output("P4")
    assert "An elephant is a tensor with a trunk.\n" in saved_output("P4")


@pytest.mark.solved
def test_solved_it_runs_the_real_model_on_nothing_of_ours(tmp_path):
    """The fine-tuning is finished above: our pieces are these same solutions."""
    notebook = edited(solved_on_own_tensors("P4"), "STEPS = 15", "STEPS = 3")
    edited(notebook, "10, stop)", "2, stop)")
    code_cells(notebook)[-1].source += "\nassert losses[0] > losses[1] > losses[2], losses"
    text = "\n".join(map(shown, code_cells(run_solved(notebook, tmp_path))))
    assert "the same 20 tokens as the package: True" in text
    assert "yours: tensor, losses, layers, optim." in text
    assert re.search(r"P4 +yours: .*Ours: none", text)
