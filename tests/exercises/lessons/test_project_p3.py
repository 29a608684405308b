"""Project P3's checks accept a GPT of any design, and name each honest mistake."""

import re
from collections import Counter
from itertools import pairwise
from math import log

import pytest
from lesson_files import code_cells, read, saved_output, shown, skip_without_data
from solving import cause, edited, parts, run_solved, solution, solved_on_own_tensors, verdict

from micrograd_lesson import datasets
from micrograd_lesson.exercises.library import files, importing

ANOTHER = parts("another_gpt.txt")
WORDS = "Counter(split_words(text)).items()"
SPLIT = "x.reshape(batch, count, heads, size).transpose(0, 2, 1, 3)"
MASK = "np.where(np.tri(count), 0, -np.inf)"
ATTEND = "x = x + self.attention(rms_norm(x))"
PLACES = "self.positions(np.arange(ids.shape[1]))"
BLOCKS = "[Block(width, heads, rng) for _ in range(depth)]"
OPTIMISER = "optimiser = AdamW(model.parameters(), betas=(0.9, 0.99), weight_decay=0.1)"
LOSS = "logits.reshape(targets.size, -1), targets.reshape(-1)"
MISTAKES = {
    "merges": [
        ('re.findall(r" ?\\w+|\\W", text)', "text.split()", "pattern"),
        ("(merged[-1], token)", "[merged[-1], token]", "list never equals"),
        ("(merged[-1], token) == pair", "{merged[-1], token} == {*pair}", "in that order"),
        ("== pair:", "== pair and new not in merged:", "wherever it comes"),
        (WORDS, "[(text, 1)]", "one word into the next"),
        (WORDS, "Counter(re.findall(r'\\w+', text)).items()", "space before"),
        (WORDS, "Counter(set(split_words(text))).items()", "word that comes three times"),
        ("in pairwise(ids)", "in set(pairwise(ids))", "three times in a word"),
        ("list(word.encode())", "list(map(ord, word))", "two bytes"),
        ("(-pairs[pair], pair)", "-pairs[pair]", "equally common"),
        ("(-pairs[pair], pair)", "(pairs[pair], pair)", "commonest"),
        ("256 + len(merges)", "257 + len(merges)", "makes id 256"),
        ("256 + len(merges)", "256", "256 \\+ i"),
        ("ids[:] =", "_ =", "count afresh"),
        (" and any(pairs.values())", "", "Stop early"),
        ("merges.append(best)", "merges.append(list(best))", "list of tuples"),
    ],
    "tokenizer": [
        ("self.size = len(self.spellings)", "pass", "self.size"),
        ("= len(self.spellings)", "= len(merges)", "each byte"),
        ("list(word.encode())", "list(map(ord, word))", "two bytes"),
        ("= split_words(text)", "= text.split()", "Every character"),
        ("= split_words(text)", "= [text]", "one word into the next"),
        ("[token for word in words for token in known[word]]", "[*map(known.get, words)]", "flat"),
        ("min(possible, key=self.made_from.get)", "possible[0]", "order in which"),
        ("min(possible", "max(possible", "order in which"),
        ("while possible", "if possible", "later merge"),
        ("256 + i", "255 + i", "256 \\+ i"),
        ("self.spellings[left] + self.spellings[right]", "bytes([left, right])", "later merge"),
        ("[left] + self.spellings[right]", "[right] + self.spellings[left]", "left part"),
        ('b"".join(self.spellings[i] for i in ids).decode(errors="replace")',
         '"".join(self.spellings[i].decode(errors="replace") for i in ids)', "only then decode"),
        ('errors="replace"', "", "half of a character"),
        ("def encode_word(self, word):",
         "def encode_word(self, word, known={}):\n"
         "        return known.setdefault(word, self.work(word))\n\n"
         "    def work(self, word):", "share something"),
    ],
    "attention": [
        ("transpose(0, 1, 3, 2)", "transpose()", "reverses all the axes"),
        (" + mask", "", "no mask.*future leaks"),
        ("np.tri(count)", "np.tri(count, k=1)", "see the next one"),
        ("np.tri(count)", "np.tri(count).T", "hides the past"),
        ("np.tri(count)", "np.tri(count, k=-1)", "must see itself"),
        ("-np.inf", "-3", "future leaks"),
        ("softmax(scores + mask)", "(softmax(scores) * np.tri(count))", "after the softmax"),
        ("+ mask", "* np.tri(count)", "hidden score is 0"),
        (MASK, "(1 - np.tri(count)) * -np.inf", "0 times infinity"),
        (" / size**0.5", "", "not scaled"),
        ("size**0.5", "size", "not by its square root"),
        ("size**0.5", "width**0.5", "whole width"),
        ("+ mask)", "+ mask, axis=-2)", "over the queries"),
        (SPLIT, "x.reshape(batch, heads, count, size)", "Reshaping straight"),
        (SPLIT, "x.reshape(batch, count, size, heads).transpose(0, 3, 1, 2)", "wrong order"),
        ("mixed.transpose(0, 2, 1, 3)", "mixed", "reshape alone"),
        ("split(q) @ split(k)", "split(k) @ split(q)", "changed places"),
        ("@ split(v)", "@ split(v).data", "graph is cut"),
        ("self.heads = heads", "self.heads = 1", "one head"),
        ("self.key(x)", "self.query(x)", "`key` is never used"),
        ("self.out(attend", "(attend", "through `out`"),
        ("return self.out(", "return x + self.out(", "Leave that to the block"),
        ("(Linear(width, width, rng) for _ in range(4))", "[Linear(width, width, rng)] * 4", "own"),
        ("width, rng) for", "width, np.random.default_rng()) for", "`rng` that is given"),
        ("transpose(0, 1, 3, 2)", "transpose(-1, -2)", "lists every axis"),
        ("Attention(Module)", "Attention", "subclass of Module"),
        ("self.key(x)", "type(x)(self.key(x).data)", "graph is cut"),
    ],
    "block": [
        (", keepdims=True", "", "keepdims"),
        ("axis=-1", "axis=0", "down the columns"),
        ("axis=-1", "axis=1", "last axis"),
        (".mean(", ".sum(", "sum of the squares"),
        (" ** -0.5", ".sqrt()", "did not ask"),
        ("def __call__", "def forward", "not `forward`"),
        ("-0.5", "-1", "square root"),
        (" + 1e-6", "", "0 / 0"),
        ("(x * x)", "(x.data * x.data)", "gradient is lost"),
        ("x + self.attention", "self.attention", "add to"),
        ("x + self.down", "self.down", "add to"),
        ("x = x +", "x = rms_norm(x) +", "itself is normalised"),
        ("attention(rms_norm(x))", "attention(x)", "Attention reads"),
        ("up(rms_norm(x))", "up(x)", "MLP reads `x` as it is"),
        (".relu()", "", "no ReLU"),
        (".relu())", ").relu()", "ReLU comes after"),
        (f"{ATTEND}\n        return x +", "return x + self.attention(rms_norm(x)) +", "old `x`"),
        ("Attention(width, heads", "Attention(width, 1", "given `heads`"),
    ],
    "gpt": [
        ("self.context = context", "pass", "self.context"),
        (f" + {PLACES}", "", "`positions.weight` has no effect"),
        ("Embedding(context, width, rng)", "lambda places: 0", "where a token stands"),
        ("ids.shape[1]", "self.context", "shorter than the context"),
        (PLACES, f"{PLACES}.data", "graph is cut"),
        ("Embedding(context, width, rng)",
         "Embedding(context, width, rng)\n        self.positions.weight.requires_grad = False",
         "requires_grad=True"),
        (BLOCKS, "[Block(width, heads, rng)] * depth", "one block, n times"),
        ("x = block(x)", "block(x)", "`blocks.0..*no effect"),
        ("x = block(x)", "x = block(x - x.mean(axis=1, keepdims=True))", "future leaks"),
        ("x = block(x)", "x = block(x + x.mean(axis=0))", "affect each other"),
        ("self.logits(rms_norm(x))", "self.logits(x)", "after the last block"),
        ("self.logits(rms_norm(x))", "self.logits(rms_norm(x))[:, -1]", "Every token"),
        ("self.logits(rms_norm(x))",
         "(e := self.logits(rms_norm(x)).exp()) / e.sum(-1, keepdims=True)", "last softmax"),
        ("Linear(width, vocabulary, rng)",
         "lambda x: Linear(width, vocabulary, rng)(x)", "__init__"),
        ("Linear(width, vocabulary, rng)",
         "lambda x: x @ self.tokens.weight.transpose(1, 0)", "sure of itself"),
        ("Block(width, heads", "Block(width, 1", "Hand `heads`"),
        ("GPT(Module)", "GPT", "subclass of Module"),
    ],
    "score": [
        ("len(text.encode())", "(len(ids) - 1)", "for each token"),
        ("len(text.encode())", "len(ids)", "number of tokens"),
        ("len(text.encode())", "len(text)", "characters"),
        (" * len(targets)", "", "gives a mean"),
        ("* len(targets)", "* model.context", "as if it were whole"),
        ("window[1:]", "window[:-1]", "own target"),
        ("len(ids) - 1,", "len(ids) - model.context,", "left out"),
        ("len(ids) - 1,", "len(ids),", "window is empty"),
        ("- 1, model.context)", "- 1, model.context + 1)", "between two windows"),
        ("[None])[0]", "[None])", "one axis more"),
        ("model(inputs[None])[0]", "model(inputs)", "One text is"),
        ("model(inputs[None])[0]", "model(window[None])[0, :-1]", "no positions beyond"),
        ("model(inputs[None])", "model(np.tile(inputs, (100, 1)))", "fill the memory"),
        ("float(cross_entropy(logits, targets).data)", "cross_entropy(logits, targets)", "graph"),
    ],
    "train": [
        ("yield float", "return float", "`yield`"),
        ("        yield", "    yield", "once in every step"),
        ("float(loss.data)", "loss", "graph alive"),
        ("ids[places + 1]", "ids[places]", "own target"),
        ("ids[places], ids[places + 1]", "ids[places + 1], ids[places]", "changed places"),
        ("targets.reshape(-1)", "targets.T.reshape(-1)", "same order"),
        (LOSS, "logits, targets", "one axis more"),
        (LOSS, "logits * targets[:, None], targets", "one axis more"),  # as a one-hot loss fails
        (LOSS, "logits[:, -1], targets[:, -1]", "last token"),
        ("(count, 1)) + np.arange(length)", "(count, length))", "follow each other"),
        ("len(ids) - length,", "len(ids) - length + 1,", "one more token"),
        ("len(ids) - length,", "min(50, len(ids) - length),", "anywhere"),
        ("16, model.context", "16, model.context - 1", "never be trained"),
        ("rng.integers", "np.random.randint", "same seed"),
        ("model.context, rng)", "model.context, np.random.default_rng(0))", "in every step"),
        ("optimiser.zero_grad()", "pass", "until they are cleared"),
        ("optimiser.step()", "pass", "The order is"),
        ("loss.backward()", "loss.backward(); optimiser.zero_grad()", "The order is"),
        ("optimiser.zero_grad()", f"{OPTIMISER}; optimiser.zero_grad()", "forgotten its averages"),
    ],
    "write": [
        ("temperature == 0", "True", "same id"),
        ("/ temperature", "", "no effect"),
        ("/ temperature", "* temperature", "multiplied"),
        ("[:top_k]", "", "`top_k` has no effect"),
        ("argsort(-logits)", "argsort(logits)", "least likely"),
        ("(-logits)[:top_k]", "(-logits)[:top_k] if top_k else np.arange(len(logits))", "largest"),
        ("rng.choice(likeliest", "rng.choice(len(odds)", "a place among"),
        ("temperature == 0", "False", "nothing to divide"),
        (" - logits.max()", "", "overflows"),
        ("rng.choice", "np.random.choice", "same seed"),
        ("int(rng.choice(likeliest,", "(rng.choice(likeliest, 1,", "one token's id"),
        ("[0, -1]", "[0, 0]", "first token"),
        ("ids[-model.context :]", "ids", "no positions beyond"),
        ("ids[-model.context :]", "ids[: model.context]", "last `model.context`"),
        ("ids[-model.context :]", "ids[-1:]", "last `model.context`"),
        ("decode(ids)", "decode(ids[-count:])", "Return the prompt"),
        ("tokenizer.decode(ids)", "''.join(tokenizer.decode([i]) for i in ids)", "together"),
        ("rng, temperature, top_k))", "rng, temperature))", "Hand `top_k`"),
        ("rng, temperature, top_k))", "rng, top_k=top_k))", "Hand `temperature`"),
        ("rng, temperature, top_k))", "rng, 0))", "with `sample`"),
    ],
}  # fmt: skip


@pytest.mark.parametrize("stage", MISTAKES)
def test_the_solution_and_another_design_pass(stage):
    for answer in (solution(f"P3.{stage}"), ANOTHER[stage]):
        result = verdict(f"P3.{stage}", new=answer)
        assert result.ok and "slow" not in result.remark, result


@pytest.mark.parametrize(
    ("stage", "old", "new", "words"),
    [(stage, *mistake) for stage, mistakes in MISTAKES.items() for mistake in mistakes],
)
def test_a_mistake_is_named(stage, old, new, words):
    assert re.search(words, cause(f"P3.{stage}", old, new))


@pytest.fixture
def their_tensor():
    """Unlike ours, it does nothing to keep NumPy from taking it for any other object."""
    library = parts("closure_library.txt")
    files.folder().mkdir(parents=True)
    files.path_of("tensor").write_text(
        "\n".join(["import numpy as np", *(library[n] for n in ("tensor", "functions", "shapes"))])
    )
    importing.forget("tensor")
    assert not importing.is_ours(importing.piece("tensor"))
    yield
    importing.forget("tensor")


def test_a_tensor_that_is_handed_to_numpy_is_named(their_tensor):
    assert "array on the right" in cause("P3.attention", "scores + mask", "mask + scores")
    assert "Tensor's method" in cause("P3.attention", "scores + mask", "np.tanh(scores) + mask")
    number = "np.sqrt(size) * scores + mask"
    assert "not scaled" in cause("P3.attention", "scores + mask", number)


def test_working_on_every_repeat_of_a_word_passes_with_a_warning():
    result = verdict("P3.merges", WORDS, "[(word, 1) for word in split_words(text)]")
    assert result.ok and "slow on the plays" in result.remark, result


def test_the_untouched_project_beats_a_bigram_that_is_scored_rightly():
    skip_without_data(read("P3"))
    plays = datasets.shakespeare().encode()
    seen, held = plays[: len(plays) * 9 // 10], plays[len(plays) * 9 // 10 :]
    pairs, firsts = Counter(pairwise(seen)), Counter(seen[:-1])
    total = -sum(log((pairs[a, b] + 1) / (firsts[a] + 256)) for a, b in pairwise(held))
    assert f"byte bigram  {total / len(held):.2f} nats" in saved_output("P3")
    assert "A tenth below the byte bigram: True" in saved_output("P3")


@pytest.mark.solved
def test_solved_it_trains_on_nothing_of_ours(tmp_path):
    """The goal is reached above: our pieces are these same solutions."""
    notebook = edited(solved_on_own_tensors("P3"), "STEPS = 2000", "STEPS = 60")
    code_cells(notebook)[-1].source += "\nassert history[-1] < history[0] - 1, history"
    text = "\n".join(map(shown, code_cells(run_solved(notebook, tmp_path))))
    assert "1.93 bytes a token" in text
    assert "yours: tensor, losses, layers, optim." in text
    assert re.search(r"P3 +yours: .*Ours: none", text)
