"""Checks for project P3. Each goes from the simplest case upwards, one new demand at a time."""

import functools
import itertools
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from unittest import mock

import numpy as np

from micrograd_lesson.exercises import gpt_reference as plain
from micrograd_lesson.exercises import llama_reference
from micrograd_lesson.exercises.answers import Answer
from micrograd_lesson.exercises.checking import attempt, expect
from micrograd_lesson.exercises.comparing import agree, describe
from micrograd_lesson.exercises.llama_reference import random
from micrograd_lesson.exercises.models import (
    TOLERANCE,
    Probe,
    compare,
    is_tensor,
    require_causal,
    require_float32,
    require_gradients,
    tensors_in,
    values,
)
from micrograd_lesson.exercises.stages import attribute, piece, stage, their_tensor
from micrograd_lesson.exercises.verdict import Mistake

Array = np.ndarray
A, B, C = b"abc"
CONTEXT = 4
VERSE = "the theme of these themes, then, is that aaaaa banana is in the ananas. Café, café!\n"
BYTES = 'Start from the bytes, `word.encode()`, and not from the characters: "é" is two bytes.'
WORDS = "No pair reaches from one word into the next. Work on each of `split_words(text)` alone."
FLAT = "Does `cross_entropy` get logits of shape (N, C) and N targets? These have one axis more."

HABITS = {  # of lesson 19's Tensor, which can do more than P2 asks for
    "axes don't match": "Your `transpose` lists every axis, as in `transpose(0, 2, 1, 3)`.",
    "'Tensor' object has no attribute": (
        "P2 did not ask for that method. A root is `** 0.5`, and the plain array is in `.data`."
    ),
    "'(Attention|Block|GPT)' object is not callable": "Define `__call__`, and not `forward`.",
    "IndexError: (shape mismatch|index 1 .* size 1$)": FLAT,
}


def _rng(seed: int = 0) -> np.random.Generator:
    return np.random.default_rng(seed)


@contextmanager
def _explaining(causes: Mapping[str, str]) -> Iterator[None]:
    """Put a cause before the line that failed, if its pattern is in what came out."""
    try:
        with np.errstate(all="ignore"):
            yield
    except Mistake as mistake:
        if cause := next(
            (why for words, why in causes.items() if re.search(words, mistake.got)), ""
        ):
            mistake.cause = f"{cause} {mistake.cause.removeprefix(cause)}".strip()
        raise


def _expect_at_edge(tried: str, run: Callable[[], Any], expected: Any, cause: str) -> None:
    """As `expect`, for an input on which an error has the same cause as a wrong result."""
    with _explaining({"": cause}):
        expect(tried, run, expected, cause, tolerance=TOLERANCE)


def _on_speed(run: Callable[[str], object]) -> str:
    """A warning if `run`, which makes 30 merges, would keep the learner waiting on the plays."""
    began = time.process_time()
    run(VERSE * 600)
    if (time.process_time() - began) * (1e6 / len(VERSE * 600)) * (256 / 30) < 8:
        return ""
    return " It will be slow on the plays, though. Does it work on each distinct word only once?"


@stage(
    "P3.merges",
    "Learning the merges",
    module="merges",
    names=["split_words", "merge", "learn_merges"],
)
def learning_merges(split_words: Answer, merge: Answer, learn_merges: Answer) -> str:
    for words in (["To", " be", ",", " or", "\n", "not"], [" ", " né_2", "!", "!", " "]):
        text, cause = "".join(words), "Use the pattern just as it is given. It starts with a space."
        expect(f"split_words({text!r})", lambda: split_words(text), words, cause)
    for ids, pair, merged, cause in [
        ([1, 2], (1, 2), [9], "Both ids give way to the new one. A list never equals a tuple."),
        ([1, 2, 3], (1, 2), [9, 3], "An id that is in no pair stays, even if it is the last."),
        ([2, 1], (1, 2), [2, 1], "A pair is two neighbours, in that order."),
        ([1, 2, 3, 1, 2], (1, 2), [9, 3, 9], "Replace the pair wherever it comes."),
        ([1, 1, 1], (1, 1), [9, 1], "Go from left to right, and use each id only once."),
    ]:
        expect(f"merge({ids}, {pair}, 9)", lambda: merge(list(ids), pair, 9), merged, cause)

    for text, count, cause in [
        ("abab", 1, "Return a list of `count` pairs of ids. The commonest pair comes first."),
        ("cabd", 1, "These pairs are equally common. Take the smallest, as Python orders tuples."),
        ("a,a,a,bc", 1, WORDS),
        ("bc a a", 1, "The space before a word belongs to it. Use `split_words`."),
        ("xy,xy,xy,abab", 1, "A word that comes three times counts three times."),
        ("ababxyxyxy", 1, "A pair that comes three times in a word counts three times."),
        ("éé", 1, BYTES),
        ("abcabcab", 2, "The first merge makes id 256. Apply it to every word, and count afresh."),
        ("abcabcab", 3, "Two merges are right. The one at index i makes id 256 + i."),
        ("aaabb", 2, 'Count every two neighbours, so that "aaa" holds its pair twice.'),
        (VERSE, 30, "Short texts are right. After each merge, do the counts match the words?"),
    ]:
        tried = f"learn_merges({text!r}, {count})"
        got = expect(tried, lambda: learn_merges(text, count), plain.learn(text, count), cause)
        if not isinstance(got, list) or not isinstance(got[0], tuple):
            cause = "Return a list of tuples. A tuple can be a dictionary's key, and a list cannot."
            raise Mistake(tried, describe(got), "a list of tuples", cause)
    cause = "Stop early when no pair is left."
    _expect_at_edge("learn_merges('ab', 5)", lambda: learn_merges("ab", 5), [(A, B)], cause)
    return "The commonest pair wins each round." + _on_speed(lambda text: learn_merges(text, 30))


@stage("P3.tokenizer", "A tokenizer", module="bpe", names=["Tokenizer"])
def tokenizing(tokenizer: Answer) -> str:
    order = "Apply the merges in the order in which they were learnt, wherever their pairs stand."
    shared = "Tokenizers share something. Make all that one remembers in its `__init__`."
    learnt = plain.learn(VERSE, 30)
    for merges, text, cause in [
        ([], "hi", "With no merges, the ids are the bytes, in one flat list."),
        ([], "né", BYTES),
        ([], " x  y,\n", "Every character counts, spaces and line breaks too."),
        ([(A, B)], "abab", "The merge at index i makes id 256 + i, wherever its pair comes."),
        ([], "abab", shared),
        ([(A, B), (256, C)], "abc", "A later merge may use the id that an earlier one made."),
        ([(B, C), (A, B)], "ababc", order),
        ([(A, 32), (32, B)], "a b", WORDS),
        ([(A, B)], "ab,c,ab", "A word that comes twice is encoded twice, each in its place."),
        ([], "", "An empty text has no tokens."),
        (learnt, "these bananas, 🙂", f"Short lists of merges are right. {order}"),
    ]:
        made = f"Tokenizer({merges if len(merges) < 3 else '30 merges'})"
        with _explaining({"": cause} if len(merges) > 1 else {}):
            this, ids = attempt(made, lambda: tokenizer(list(merges))), plain.encode(merges, text)
        size, why = 256 + len(merges), "There is an id for each byte, and one for each merge."
        expect(f"{made}.size", lambda: attribute(this, "size", made), size, why)
        got = expect(tried := f"{made}.encode({text!r})", lambda: this.encode(text), ids, cause)
        if not isinstance(got, list):
            raise Mistake(tried, type(got).__name__, "a list", "Return a plain list of ids.")
        why = (
            "Spell each id out in bytes: a merged one is its left part and then its right, and "
            "either may be merged itself. Join all the bytes, and only then decode them, to a str."
        )
        _expect_at_edge(f"{made}.decode({ids})", lambda: this.decode(list(ids)), text, why)
    cause = 'A model may write half of a character. Decode with `errors="replace"`.'
    _expect_at_edge(f"{made}.decode([97, 195])", lambda: this.decode([A, 195]), "a\ufffd", cause)
    return "Any text goes in, and comes back the same." + _on_speed(this.encode)


def _parameters(
    make: Callable[[np.random.Generator], Any], made: str
) -> tuple[Any, dict[str, Any]]:
    """A module, and by name the tensors that it trains. They are shaken, in case any start at 0."""
    module, twin, other = (attempt(made, lambda: make(_rng(seed))) for seed in (0, 0, 1))
    held = tensors_in(module)
    for (name, tensor), same, different in zip(
        held.items(), tensors_in(twin).values(), tensors_in(other).values()
    ):
        if not np.array_equal(tensor.data, same.data):
            cause = "Draw every random number from the `rng` that is given."
            raise Mistake(f"{made}, twice from one seed", f"two values of `{name}`", "one", cause)
        if not tensor.requires_grad and not np.array_equal(tensor.data, different.data):
            cause = "It starts random, and would stay so. Make it with `requires_grad=True`."
            raise Mistake(made, f"no gradient for `{name}`", "one", cause)
    trained = {name: tensor for name, tensor in held.items() if tensor.requires_grad}
    listed = module.parameters() if hasattr(module, "parameters") else []
    for seed, (name, tensor) in enumerate(trained.items()):
        if not any(tensor is each for each in listed):
            cause = (
                "The optimiser would never hear of it. Make each of your classes a subclass of "
                "Module, and keep its layers in attributes or lists."
            )
            raise Mistake(f"{made}.parameters()", f"no `{name}`", "every weight", cause)
        tensor.data += 0.2 * random(*tensor.shape, seed=seed)
    return module, trained


def _linears(module: Any, names: Sequence[str], made: str) -> plain.Layers:
    """The weight and bias of each Linear that the contract names: the arrays, and not copies."""
    layers = {name: attribute(module, name, made) for name in names}
    for name, layer in layers.items():
        if not all(is_tensor(getattr(layer, part, None)) for part in ("weight", "bias")):
            raise Mistake(f"{made}.{name}", describe(layer), "a Linear", "Use P2's `Linear`.")
    for first, second in itertools.combinations(names, 2):
        if layers[first] is layers[second]:
            cause = "Each needs weights of its own, so call `Linear` once for each."
            raise Mistake(made, f"one layer as both `{first}` and `{second}`", "two layers", cause)
    return {name: (layer.weight.data, layer.bias.data) for name, layer in layers.items()}


def _require_trainable(tried: str, function: Answer, inputs: dict[str, Array], **held: Any) -> None:
    tensors = {name: their_tensor(array, requires_grad=True) for name, array in inputs.items()}
    run = functools.partial(function, *tensors.values())
    require_float32(tried, run)
    require_gradients(tried, run, held | tensors)


@stage("P3.attention", "Attention", module="attention", names=["attend", "Attention"])
@_explaining(HABITS)
def attending(attend: Answer, attention: Answer) -> str:
    def answer(q: Array, k: Array, v: Array, heads: int) -> Any:
        return attend(their_tensor(q), their_tensor(k), their_tensor(v), heads)

    probes = [
        Probe(f"attend(q, k, v of shape {shape}, {heads})", (*random(3, *shape), heads), cause)
        for shape, heads, cause in [
            ((1, 1, 5), 1, "A lone token sees only itself, so it should get its own value."),
            ((1, 3, 5), 1, "One token is right. Look at the scores, their scale and the softmax."),
            ((1, 4, 6), 2, "One head is right. Look at how the heads are split, and joined."),
            ((2, 5, 12), 3, "One text is right. Each text of a batch must be left to itself."),
        ]
    ]
    text, other = random(2, 1, 4, 6)
    leak = functools.partial(
        require_causal, "attend(x, x, x, 2)", lambda x: answer(x, x, x, 2), text, other
    )
    swap = "Only the last two axes of the keys change places. `transpose()` reverses all the axes."
    with _explaining({"matmul.* core dimension": swap}):
        compare(answer, plain.attend, probes, plain.ATTEND_SLIPS, leak)
    inputs = dict(zip("qkv", random(3, 2, 4, 6)))
    _require_trainable("attend(q, k, v, 2)", lambda *qkv: attend(*qkv, 2), inputs)

    for width, heads in [(6, 2), (12, 3)]:
        made, x = f"Attention({width}, {heads}, rng)", random(2, 5, width)
        layer, trained = _parameters(functools.partial(attention, width, heads), made)
        cause = "`attend` is right. Give it `query`, `key` and `value` of x, and then apply `out`."
        arguments = (x, _linears(layer, plain.ATTENTION_LAYERS, made), heads)
        probe = Probe(f"{made} on x of shape {x.shape}", arguments, cause)
        compare(lambda x, *_: layer(their_tensor(x)), plain.attention, [probe], plain.LAYER_SLIPS)
    _require_trainable(f"{made} on x", layer, {"x": x}, **trained)
    return "No token sees a later one, and the gradient reaches all four layers."


@stage("P3.block", "A block", module="block", names=["rms_norm", "Block"])
@_explaining(HABITS)
def one_block(rms_norm: Answer, block: Answer) -> str:
    cause = "Divide each row, along the last axis, by the root of the mean of its squares."
    compare(
        lambda x: rms_norm(their_tensor(x)),
        lambda x, slips: llama_reference.rms_norm(x, np.ones(1), 1e-6, slips),
        [
            Probe(f"rms_norm(x of shape {shape})", (random(*shape),), cause)
            for shape in [(3, 3, 3), (2, 5)]
        ],
        {
            slip: why
            for slip, why in llama_reference.NORM_SLIPS.items()
            if "`weight`" not in why and "eps" not in slip
        },
    )
    zeros, cause = np.zeros((1, 2)), "Add 1e-6 to the mean square, or this is 0 / 0."
    _expect_at_edge("rms_norm([[0, 0]])", lambda: rms_norm(their_tensor(zeros)).data, zeros, cause)
    _require_trainable("rms_norm(x)", rms_norm, {"x": random(2, 3, 4)})

    made, x = "Block(6, 3, rng)", random(2, 5, 6)
    for what, silent, cause in [
        ("whose `out` and `down` give zeros", ["out", "down"], "Both halves only add to `x`."),
        ("whose `out` gives zeros", ["out"], "The MLP adds `down(relu(up(rms_norm(x))))`."),
        ("whose `down` gives zeros", ["down"], "The MLP is right. Is attention given `heads`?"),
        ("on x", [], "Each half is right. The MLP reads what attention has added."),
    ]:
        layer, trained = _parameters(functools.partial(block, 6, 3), made)
        inner = attribute(layer, "attention", made)
        layers = _linears(inner, plain.ATTENTION_LAYERS, f"{made}.attention")
        layers |= _linears(layer, ["up", "down"], made)
        for array in (array for name in silent for array in layers[name]):
            array[...] = 0
        probe = Probe(f"{made} {what}", (x, layers, 3), cause)
        compare(lambda x, *_: layer(their_tensor(x)), plain.block, [probe], plain.BLOCK_SLIPS)
    _require_trainable(f"{made} on x", layer, {"x": x}, **trained)
    return "Each half reads a normalised copy, and adds what it finds."


@stage("P3.gpt", "The whole model", module="gpt", names=["GPT"])
@_explaining(HABITS)
def whole_model(gpt: Answer) -> str:
    """By behaviour alone, so that positions and logits may be made in any way."""
    ids = np.array([[3, 7, 1, 7, 10], [4, 0, 9, 2, 5]])
    for depth in (1, 3):
        made = f"GPT(11, 5, 8, 2, {depth}, rng)"
        model, trained = _parameters(functools.partial(gpt, 11, 5, 8, 2, depth), made)
        cause = "Keep the `context` that is given."
        expect(f"{made}.context", lambda: attribute(model, "context", made), 5, cause)
        blocks = attribute(model, "blocks", made)
        if not isinstance(blocks, list) or len({*map(id, blocks)}) != depth:
            cause = "Make each block anew, in a list. `[Block(...)] * n` is one block, n times."
            got = f"{len({*map(id, blocks)})} distinct" if isinstance(blocks, list) else "no list"
            raise Mistake(f"{made}.blocks", got, f"a list of {depth} blocks", cause)
        logits = _require_logits(made, model, ids)
        require_causal(f"{made} on 5 ids", model, ids[:1], ids[1:], axis=-1)
        _require_any_part(made, model, ids, logits)
        require_float32(f"{made} on ids", model, ids)
        require_gradients(f"{made} on ids", lambda: model(ids), trained)
        # One block is blind to order. More can work some of it out from the mask.
        if agree(values(made, model, ids[:, [2, 1, 0, 3, 4]])[:, -1], logits[:, -1], 1e-5):
            cause = "The model cannot tell where a token stands. Add a row for each position."
            tried = f"{made} on 5 ids, and again with two earlier ones swapped"
            raise Mistake(tried, "the same last row", "another", cause)

    last = blocks[-1]
    blocks[-1] = lambda x: last(x) * 10
    if not agree(values(made, model, ids), logits, 1e-2):
        cause = "Rows grow as blocks add to them. Apply `rms_norm` after the last block."
        tried = f"{made}, with what its last block gives made ten times larger"
        raise Mistake(tried, "other logits", "the same", cause)
    other, _ = _parameters(functools.partial(gpt, 11, 5, 8, 4, depth), made)
    if agree(values(made, other, ids), logits, 1e-6):
        cause = "Hand `heads` on to each block."
        raise Mistake(f"{made}, and again with 4 heads", "the same logits", "others", cause)
    made, long = "GPT(11, 40, 64, 2, 1, rng) on 40 ids", np.tile(ids, 8)
    if (spread := values(made, lambda: gpt(11, 40, 64, 2, 1, _rng())(long)).std()) > 4:
        cause = (
            "It is sure of itself before it has learnt a thing, and will train badly. If the "
            "embedding's table makes the logits too, divide them by the root of the width."
        )
        raise Mistake(f"the spread of the logits of {made}", f"{spread:.2g}", "1 or less", cause)
    return "It sees only the past, knows its order, and has a gradient for every weight."


def _require_logits(made: str, model: Answer, ids: Array) -> Array:
    logits = values(tried := f"{made} on ids of shape {ids.shape}", model, ids)
    if logits.shape != (2, 5, 11):
        cause = "Every token of every text gets a row, with a logit for each id of the vocabulary."
        raise Mistake(tried, f"shape {logits.shape}", "shape (2, 5, 11)", cause)
    if np.allclose(logits.sum(-1), 1):
        cause = "Leave out the last softmax. `cross_entropy` takes logits, and has its own."
        raise Mistake(tried, "rows that add up to 1", "logits", cause)
    if not agree(values(tried, model, ids), logits, TOLERANCE):
        cause = "Something random happens at each call. Make every layer in `__init__`."
        raise Mistake(f"{tried}, twice", "two results", "the same", cause)
    return logits


def _require_any_part(made: str, model: Answer, ids: Array, logits: Array) -> None:
    """A text's logits depend neither on the texts beside it, nor on how much of it is given."""
    for rows, count, cause in [
        (1, 5, "The texts of a batch affect each other. Positions go along axis 1."),
        (
            2,
            3,
            "A text may be shorter than the context. Its positions are 0 to `ids.shape[1] - 1`.",
        ),
    ]:
        tried, part = f"{made} on ids[:{rows}, :{count}], against all the ids", ids[:rows, :count]
        same = logits[:rows, :count]
        _expect_at_edge(tried, lambda: model(part).data, same, cause)


class _Table:
    """A model whose logits are looked up, by token and by position. It notes how it is called."""

    context = CONTEXT

    def __init__(self, table: Array, positions: Array | None = None) -> None:
        self.table = their_tensor(table, requires_grad=True)
        self.positions = np.zeros((CONTEXT, 1)) if positions is None else positions
        self.calls: list[Array] = []

    def parameters(self) -> list[Any]:
        return [self.table]

    def __call__(self, ids: Any) -> Any:
        tried = f"watching call {len(self.calls) + 1} to a model whose context is {CONTEXT}"
        if (
            not isinstance(ids, np.ndarray)
            or ids.ndim != 2
            or not ids.size
            or ids.dtype.kind not in "iu"
        ):
            cause = "A model takes a NumPy array of ids, of shape (batch, T). One text is (1, T)."
            if isinstance(ids, np.ndarray) and not ids.size:
                cause = "That window is empty. Stop when no token is left to predict."
            got = (
                f"shape {ids.shape}, of {ids.dtype}"
                if isinstance(ids, np.ndarray)
                else f"a {type(ids).__name__}"
            )
            raise Mistake(tried, got, "integers of shape (batch, T)", cause)
        if ids.shape[1] > CONTEXT:
            cause = "The model has no positions beyond `model.context`. Give it no more than that."
            raise Mistake(tried, f"{ids.shape[1]} tokens in a row", f"at most {CONTEXT}", cause)
        self.calls.append(ids.copy())
        return self.table[ids] + self.positions[: ids.shape[1]]


@stage("P3.score", "Nats a byte", module="scoring", names=["nats_per_byte"])
@_explaining(HABITS)
def scoring(nats_per_byte: Answer) -> str:
    table, positions = random(257, 257), random(CONTEXT, 257)
    tokenizer = piece("bpe").Tokenizer([(A, B)])
    for text, cause in [
        ("hello", "Add up the losses of all tokens but the first, and divide by the text's bytes."),
        ("abcdef", "It is right until a token has two bytes. Divide by the text's bytes."),
        ("été", "Divide by `len(text.encode())`."),
        ("two parts", "One window is right. Each begins `model.context` tokens after the last."),
        ("and a rest.", "Whole windows are right. The last may be shorter, and counts too."),
        ("hi", "A text may be shorter than one window."),
        ("la" * 150, "Short texts are right. Is every window counted once?"),
    ]:
        model = _Table(table, positions)
        shown = repr(text) if len(text) < 20 else f"{len(text)} letters"
        tried = f"nats_per_byte on {shown}, with a context of {CONTEXT}"
        got = attempt(tried, lambda: nats_per_byte(model, tokenizer, text))
        _require_number(tried, got)
        score = functools.partial(plain.score, table, positions, tokenizer.encode(text), text)
        mistakes = [(score([slip]), why) for slip, why in plain.SCORE_SLIPS.items()]
        expect(tried, lambda: got, score(), cause, mistakes=mistakes, tolerance=TOLERANCE)
    if (most := max(map(len, model.calls))) > 64:
        cause = "The graph of a whole held-out text would fill the memory. Take it in parts."
        raise Mistake(tried, f"{most} windows in one call", "at most 64", cause)
    return "Models with different tokenizers can now be compared."


def _require_number(tried: str, got: Any) -> None:
    if is_tensor(got):
        cause = "A tensor keeps its whole graph alive. Take `float(loss.data)`."
        raise Mistake(tried, "a Tensor", "a plain number", cause)


class _Pupil(_Table):
    """It has one more parameter, which is used only until `is_first_step` is cleared."""

    def __init__(self) -> None:
        super().__init__(random(200, 200))
        self.early, self.is_first_step = their_tensor(np.zeros(200, np.float32), True), True

    def parameters(self) -> list[Any]:
        return [self.table, self.early]

    def __call__(self, ids: Any) -> Any:
        logits = super().__call__(ids)
        return logits + self.early if self.is_first_step else logits


@stage("P3.train", "Training", module="training", names=["train"], writes=True)
@_explaining(HABITS)
def training(train: Answer) -> str:
    ids, steps = _rng().permutation(200), 37  # no id comes twice, so each tells its place
    tried, model = f"train(model, 200 ids, {steps}, rng)", _Pupil()
    adamw, before = piece("optim").AdamW, model.table.data.copy()
    with mock.patch.object(adamw, "__init__", autospec=True, side_effect=adamw.__init__) as made:
        first = _take_steps(train, model, ids, steps)
    _require_first_loss(*first, ids)
    if made.call_count > 1:
        cause = "A new optimiser has forgotten its averages. Make one, before the loop."
        raise Mistake(tried, f"{made.call_count} optimisers", "1", cause)
    old, new = (plain.losses(t[ids[:-1]], ids[1:]).mean() for t in (before, model.table.data))
    if not new < old:
        cause = "The order is `zero_grad`, `backward`, `step`, with a learning rate above 0."
        raise Mistake(f"the loss after {tried}", describe(new), f"below {describe(old)}", cause)
    if model.early.grad is not None and np.any(model.early.grad):
        cause = "Gradients add up until they are cleared. Call `zero_grad` in every step."
        raise Mistake(tried, "the first step's gradient, still there", "a fresh one", cause)

    if (longest := max(call.shape[1] for call in model.calls)) < CONTEXT:
        cause = "The last positions would never be trained. Make the inputs `model.context` long."
        raise Mistake(tried, f"windows of {longest} tokens", f"of {CONTEXT}", cause)
    if all(np.array_equal(call, model.calls[0]) for call in model.calls):
        raise Mistake(tried, "the same batch every time", "new ones", "Draw one in every step.")
    if not np.isin(ids[150:], np.concatenate(model.calls, axis=None)).any():
        cause = "Draw the windows from anywhere in `ids`."
        raise Mistake(tried, "no window from the last quarter", "some", cause)
    cause = "The same seed should give the same run. Draw every random number from `rng`."
    again = train(_Pupil(), ids, steps, _rng())
    expect(f"the first loss of {tried}, again", lambda: next(again), first[0], cause)
    _take_steps(train, _Pupil(), ids[: CONTEXT + 3], steps)
    return "Every token is trained to predict the next."


def _take_steps(train: Answer, model: _Pupil, ids: Array, steps: int) -> tuple[Any, list[Array]]:
    """Train to the end. Gives the first step's loss, and the inputs that it came from."""
    tried = f"train(model, {len(ids)} ids, {steps}, rng)"
    if not isinstance(run := attempt(tried, lambda: train(model, ids, steps, _rng())), Iterator):
        cause = "`yield` each step's loss, so that the caller can show progress, and stop."
        raise Mistake(tried, describe(run), "a generator", cause)
    room = "Does a window run off the end? It needs one more token, as its last target."
    causes = {f"bounds.* size {len(ids)}|same shape|inhomogeneous": room}
    with _explaining(causes | {r"broadcast.* \(\d+,\d+,\d+\)": FLAT}):
        losses = attempt(tried, lambda: [*itertools.islice(run, 1)])
        inputs, model.is_first_step = model.calls.copy(), False
        losses += attempt(tried, lambda: [*itertools.islice(run, steps)])
    if len(losses) != steps:
        got = f"the number of losses is {len(losses)}" if len(losses) < steps else "more losses"
        raise Mistake(tried, got, f"{steps} losses", "Yield once in every step.")
    return losses[0], inputs


def _require_first_loss(loss: Any, inputs: list[Array], ids: Array) -> None:
    tried, places = "the first step of train", np.argsort(ids)[np.concatenate(inputs)]
    _require_number(tried, loss)
    if len(scattered := places[(np.diff(places) != 1).any(axis=1)]):
        cause = "Each row of the inputs is a window: tokens that follow each other in `ids`."
        raise Mistake(tried, f"a row from places {scattered[0].tolist()}", "neighbours", cause)
    logits = random(200, 200)[ids[places]]
    each, itself, earlier = (plain.losses(logits, ids[(places + by) % 200]) for by in (1, 0, -1))
    mistakes = [
        (itself.mean(), plain.SCORE_SLIPS["unshifted"]),
        (earlier.mean(), "The inputs and the targets have changed places."),
        (each[:, -1].mean(), "Only each window's last token is trained. All of them have targets."),
    ]
    cause = (
        "Yield the mean cross-entropy of all the batch's tokens, from before the update. Flatten "
        "the logits and the targets in the same order."
    )
    expect(tried, lambda: loss, each.mean(), cause, mistakes=mistakes, tolerance=TOLERANCE)


@stage("P3.write", "Writing", module="writing", names=["sample", "write"])
@_explaining(HABITS)
def writing(sample: Answer, write: Answer) -> str:
    _require_sampler(sample)
    tokenizer, table = piece("bpe").Tokenizer([(A, B)]), 0.1 * random(257, 257)
    for token, following in itertools.pairwise([*b"wxyz", 256, *"é".encode(), *b"w"]):
        table[token, following] = 1

    def written(prompt: str, count: int, sharpness: int = 100, seed: int = 0, **how: Any) -> Any:
        models.append(_Table(sharpness * table))
        return write(models[-1], tokenizer, prompt, count, _rng(seed), **how)

    models: list[_Table] = []
    first_row = "That follows the first token. The last row of logits has the newest."
    for prompt, count, new, cause, mistakes in [
        ("w", 1, "x", "Return the prompt and then `count` new tokens, as one str.", []),
        ("wx", 1, "y", "Draw from the last row of the logits.", [("wxx", first_row)]),
        ("w", 3, "xyz", "Add each new token to the ids before you ask for the next.", []),
        ("y", 2, "zab", "`count` counts tokens, and a token may be several characters.", []),
        ("z", 3, "abé", "A character may be split between tokens. Decode them together.", []),
        ("Now w", 2, "xy", "Show the model the last `model.context` ids, and keep them all.", []),
    ]:
        tried = f"write(a model that is sure of 'wxyzabé', tokenizer, {prompt!r}, {count}, rng)"
        expect(tried, lambda: written(prompt, count), prompt + new, cause, mistakes=mistakes)
    shown = [call[0].tolist() for call in models[-1].calls]
    expect(
        f"the ids that the model sees in {tried}", lambda: shown, [[*b"ow w"], [*b"w wx"]], cause
    )
    for name, value in [("temperature", 0), ("top_k", 1)]:
        tried = f"write(a model that leans to 'wxyzabé', tokenizer, 'w', 3, rng, {name}={value})"
        cause = f"Hand `{name}` on to `sample`."
        expect(tried, lambda: written("w", 3, 1, 0, **{name: value}), "wxyz", cause)
    if written("w", 20, 1, seed=0) == written("w", 20, 1, seed=1):
        cause = "Draw each token with `sample`, from the `rng` that is given."
        raise Mistake("write(a model that is unsure, ...) from two seeds", "one text", "two", cause)
    return "It writes for as long as you like, on a context of any length."


def _require_sampler(sample: Answer) -> None:
    logits = np.array([1, -1, 2, 0.5], np.float32)

    def draws(count: int, **how: Any) -> list[Any]:
        rng = _rng()
        return [sample(logits.copy(), rng, **how) for _ in range(count)]

    tried = f"sample({describe(logits)}, rng"
    cases: list[tuple[dict[str, Any], str]] = [
        ({}, "Draw an id with the chances that the softmax of the logits gives."),
        ({"temperature": 2}, "Divide the logits by the temperature, before the softmax."),
        ({"top_k": 2}, "Keep the `top_k` largest logits, and take the softmax of those."),
        ({"temperature": 0.4, "top_k": 3}, "Each is right alone. Both must work together."),
    ]
    for how, cause in cases:
        call = tried + "".join(f", {name}={value}" for name, value in how.items()) + ")"
        drawn = attempt(call, lambda: draws(1500, **how))
        if odd := [id for id in drawn if not isinstance(id, int | np.integer) or not 0 <= id < 4]:
            raise Mistake(call, describe(odd[0]), "an int from 0 to 3", "Return one token's id.")
        shares = (np.bincount(drawn, minlength=4) / 1500).round(2)
        right = plain.chances(logits, **how).round(2)
        known = [
            (plain.chances(logits, **how, slips=[s]), why) for s, why in plain.SAMPLE_SLIPS.items()
        ]
        call = f"each id's share of 1,500 draws of {call}"
        expect(call, lambda: shares, right, cause, mistakes=known, tolerance=0.045)
    cause = "At 0 there is nothing to divide by. Take the id of the largest logit."
    _expect_at_edge(f"{tried}, temperature=0)", lambda: draws(5, temperature=0), [2] * 5, cause)
    cause = "`exp` overflows. Subtract the largest logit first."
    _expect_at_edge(
        f"{tried}, temperature=0.001)", lambda: draws(5, temperature=0.001), [2] * 5, cause
    )
    cause = "The same seed should give the same ids. Draw from `rng`, and not from `np.random`."
    expect(f"{tried}), 20 times over from one seed", lambda: draws(20), draws(20), cause)
