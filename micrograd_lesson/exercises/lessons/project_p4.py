"""Checks for project P4. Each tries the learner's layers on tiny random weights."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from micrograd_lesson.exercises import llama_reference as plain
from micrograd_lesson.exercises.answers import Answer
from micrograd_lesson.exercises.checking import attempt, expect
from micrograd_lesson.exercises.comparing import agree, describe
from micrograd_lesson.exercises.llama_reference import BASE, EPS, GROUPS, HEADS, WIDTH, random
from micrograd_lesson.exercises.models import (
    TOLERANCE,
    Probe,
    Slips,
    chosen,
    compare,
    require_causal,
    require_float32,
    require_gradients,
    values,
)
from micrograd_lesson.exercises.stages import attribute, piece, stage, their_tensor
from micrograd_lesson.exercises.verdict import Mistake

Array = np.ndarray
IDS = [3, 7, 1, 7, 12]
COPIED = (
    "It holds a copy, and the real weights take 538 MB. `Tensor(matrix.T)` copies nothing; "
    "`.copy()`, `.astype(...)` and `np.array(...)` do."
)
UNLISTED = (
    "`parameters()` looks only in attributes, lists and Modules. Make each of your classes a "
    "subclass of Module, and keep its layers in attributes or lists."
)


def _frozen(matrix: Array) -> Any:
    return piece("llama_layers").Frozen(matrix)


def _require_usable(tried: str, function: Answer, **inputs: Array) -> None:
    """What the real model needs beyond right values: float32 forwards, and a gradient back."""
    tensors = {name: their_tensor(array, requires_grad=True) for name, array in inputs.items()}
    run = functools.partial(function, *tensors.values())
    require_float32(tried, run)
    require_gradients(tried, run, tensors)


def _require_parameters(tried: str, layer: Any, wanted: Sequence[Any]) -> None:
    found = layer.parameters() if hasattr(layer, "parameters") else None
    if found is None or {*map(id, found)} != {*map(id, wanted)}:
        spare = "A pretrained weight is frozen: leave `requires_grad` at False."
        cause = spare if found and len(found) > len(wanted) else UNLISTED
        got = "no such method" if found is None else f"{len(found)} tensors"
        raise Mistake(f"{tried}.parameters()", got, f"{len(wanted)} tensors", cause)


@stage("P4.layers", "Frozen layers", module="llama_layers", names=["Frozen", "RMSNorm", "GatedMLP"])
def layers(frozen: Answer, norm: Answer, mlp: Answer) -> str:
    turned = "The matrix is (outputs, inputs), so the product needs its transpose."
    compare(
        lambda matrix, x: frozen(matrix)(their_tensor(x)),
        lambda matrix, x, slips: x @ (matrix if slips else matrix.T),
        [
            Probe(f"Frozen(a {n} by 2 matrix) on x of shape (3, 2)", (random(n, 2), x), turned)
            for n, x in [(2, random(3, 2, seed=1)), (5, random(3, 2))]
        ],
        {"not transposed": turned},
    )
    layer, x = frozen(matrix := random(5, 2)), random(3, 2)
    tried, cause = "Frozen(a 5 by 2 matrix)", "Keep the matrix's own shape, (outputs, inputs)."
    expect(f"{tried}.shape", lambda: attribute(layer, "shape", tried), (5, 2), cause)
    _require_parameters(tried, layer, [])
    _require_usable(f"{tried} on x", layer, x=x)
    matrix *= 2
    if not agree(values(tried, layer, their_tensor(x)), x @ matrix.T, TOLERANCE):
        raise Mistake(f"{tried}, and then doubling the matrix", "no change", "a change", COPIED)

    cause = "Divide each row by the root of (the mean of its squares + eps), and then use `weight`."
    compare(
        lambda x, weight, eps: norm(weight, eps)(their_tensor(x)),
        plain.rms_norm,
        [
            Probe(f"RMSNorm(weight, {eps}) on x of shape {x.shape}", (x, random(3), eps), cause)
            for x, eps in [(random(3, 3), 1e-5), (random(2, 3), 0.5)]
        ],
        plain.NORM_SLIPS,
    )
    _require_parameters("RMSNorm(weight, eps)", layer := norm(random(2), EPS), [])
    _require_usable("RMSNorm(weight, eps) on x", layer, x=x)

    tried, three = "GatedMLP(gate, up, down)", (random(4, 2), random(4, 2, seed=1), random(2, 4))
    cause = (
        "The formula is `down(silu(gate(x)) * up(x))`, and each of the three is a layer to call."
    )
    compare(
        lambda x, *matrices: mlp(*map(frozen, matrices))(their_tensor(x)),
        plain.mlp,
        [Probe(f"{tried} on x of shape (3, 2)", (x, *three), cause)],
        plain.MLP_SLIPS,
    )
    _require_usable(f"{tried} on x", mlp(*map(frozen, three)), x=x)
    return "All three let a gradient through, and keep none."


@stage("P4.rotary", "Rotary positions", module="rotary", names=["rotate"])
def rotary(rotate: Answer) -> str:
    cases = [
        ((1, 1, 2), 0, 100, "At position 0 nothing turns. Join the halves along the last axis."),
        ((1, 2, 2), 0, 100, "One point at position 1 turns by 1: (a cos - b sin, b cos + a sin)."),
        (
            (1, 2, 6),
            0,
            100,
            "One point turns rightly. With more, look at the speeds and the pairs.",
        ),
        ((1, 3, 6), 4, 100, "It is right from position 0. Row t stands at `start + t`."),
        ((3, 3, 4), 1, 100, "One head is right. All heads turn alike: positions go along axis 1."),
        ((2, 5, 4), 1, 7.5, "It is right for a base of 100. Use the `base` that is given."),
    ]
    probes = [
        Probe(f"rotate(x of shape {shape}, {start}, {base})", (random(*shape), start, base), cause)
        for shape, start, base, cause in cases
    ]
    compare(
        lambda x, *rest: rotate(their_tensor(x), *rest), plain.rotate, probes, plain.ROTARY_SLIPS
    )
    _require_usable("rotate(x, 2, 100)", lambda x: rotate(x, 2, 100), x=random(2, 3, 4))
    return "Entry i turns with its partner in the other half."


@stage("P4.attend", "Grouped heads", module="grouped_heads", names=["attend"])
def grouped_heads(attend: Answer) -> str:
    def probe(heads: int, count: int, groups: int, span: int, cause: str) -> Probe:
        q, k, v = random(heads, count, 5), *random(2, groups, span, 5)
        return Probe(f"attend(q of shape {q.shape}, k and v of shape {k.shape})", (q, k, v), cause)

    def answer(*arrays: Array) -> Any:
        return attend(*map(their_tensor, arrays))

    probes = [
        probe(1, 1, 1, 1, "A lone token sees only itself, so it should get its own value."),
        probe(1, 3, 1, 3, "One token is right. Look at the scores, their scale and the softmax."),
        probe(2, 3, 2, 3, "One head is right. Each head must work by itself, on its own keys."),
        probe(6, 3, 2, 3, "It is right until heads share. Head h uses `h // (heads // groups)`."),
        probe(1, 2, 1, 4, "It is right when S is T. Query t may see keys 0 to `S - T + t`."),
        probe(6, 1, 3, 4, "A lone query is the newest token, and may see every key."),
    ]
    texts = random(2, 1, 3, 5)
    compare(
        answer,
        plain.attend,
        probes,
        plain.GROUP_SLIPS,
        lambda: require_causal("attend(x, x, x)", lambda x: answer(x, x, x), texts[0], texts[1]),
    )
    q, k, v = probe(4, 2, 2, 3, "").arguments
    _require_usable("attend(q, k, v)", attend, q=q, k=k, v=v)
    return "No token sees a later one, however many keys came before."


@stage("P4.cache", "Attention with a cache", module="kv_cache", names=["KVCache", "Attention"])
def cached_attention(new_cache: Answer, attention: Answer) -> str:
    matrices, text = plain.attention_matrices(), random(8, WIDTH)
    made = f"Attention(q, k, v, o, {HEADS}, {GROUPS}, {BASE})"
    layer = attempt(made, lambda: attention(*map(_frozen, matrices), HEADS, GROUPS, BASE))

    def whole(x: Array) -> Any:
        return layer(their_tensor(x))

    def in_parts(*parts: Array) -> Any:
        cache = new_cache()
        return [layer(their_tensor(x), cache) for x in parts][-1]

    def reference(*parts: Array, slips: Slips) -> Array:
        past: list = []
        return [plain.attention(x, matrices, past, slips) for x in parts][-1]

    cause = "A lone token gets its own value. Look at `v`, at splitting and joining, and at `o`."
    probes = [Probe(f"{made} on 1 token", (text[:1],), cause)]
    cause = "One token is right. Look at the queries and keys, and rotate both with `base`."
    probes += [Probe(f"{made} on 3 tokens", (text[:3],), cause)]
    leak = functools.partial(require_causal, made, whole, text[:3], text[5:])
    compare(whole, reference, probes, plain.LAYER_SLIPS, leak)
    _require_usable(f"{made} on x, with no cache", layer, x=text)

    first, second = (values("3 tokens, with a new KVCache()", in_parts, text[:3]) for _ in "12")
    if not agree(second, first, TOLERANCE):
        cause = (
            "Something outlives its cache. Make all that a cache holds in its `__init__`, and "
            "keep no count in the layer."
        )
        raise Mistake("the same tokens, with two new caches", "two results", "the same", cause)
    cause = "It is right with no cache. Cached keys and values go before the new ones, on axis 1."
    probes = [
        Probe(f"one cache, for calls with {counts} tokens", (*np.split(text, cuts)[:-1],), cause)
        for counts, cuts in [("3", [3]), ("5 and 3", [5, 8]), ("2, 3 and 1", [2, 5, 6])]
    ]
    compare(in_parts, reference, probes, plain.CACHE_SLIPS)
    require_float32(probes[-1].tried, in_parts, *probes[-1].arguments)

    trained = _make_trainable(layer, made)
    _require_parameters(f"with new layers in q and v, {made}", layer, [*trained.values()])
    require_gradients("new layers in `.q` and `.v`", lambda: whole(text), trained)
    return "Reading a text in parts gives what reading it whole does."


def _make_trainable(attention: Any, owner: str) -> dict[str, Any]:
    """Put layers that learn in place of `q` and `v`, as LoRA will. Gives their tensors by name."""
    found: dict[str, Any] = {}
    for name in "qv":
        outputs, inputs = attribute(attention, name, owner).shape
        setattr(attention, name, new := piece("layers").Linear(inputs, outputs, _rng()))
        found |= {f"{name}.weight": new.weight, f"{name}.bias": new.bias}
    return found


def _rng() -> np.random.Generator:
    return np.random.default_rng(0)


def _build(llama: Answer, weights: plain.Weights) -> Any:
    sizes = {"heads": HEADS, "groups": GROUPS, "base": BASE, "eps": EPS}
    return llama(weights, blocks=plain.count_blocks(weights), **sizes)


@stage("P4.llama", "The whole model", module="llama", names=["Llama"])
def whole_model(llama: Answer) -> str:
    def answer(weights: plain.Weights, texts: Sequence[list[int]]) -> Any:
        model = _build(llama, {name: weight.copy() for name, weight in weights.items()})
        if len(texts) == 1:
            return model(list(texts[0]))
        caches = [piece("kv_cache").KVCache() for _ in range(plain.count_blocks(weights))]
        return [model(list(ids), caches) for ids in texts][-1]

    def probe(what: str, blocks: int, silent: list[str], cause: str, cut: int = 0) -> Probe:
        texts = [IDS[:cut], IDS[cut:]] if cut else [IDS]
        return Probe(f"a tiny Llama {what}", (plain.checkpoint(blocks, silent), texts), cause)

    attention, mlp = "self_attn.o_proj", "mlp.down_proj"
    probes = [
        probe(
            "whose block adds only zeros",
            1,
            [attention, mlp],
            "Look at the embedding, the last norm with the `eps` given, and the logits: a row "
            "for each token, from the same table.",
        ),
        probe(
            "with only an MLP", 1, [attention], "Both ends are right. Look at the MLP and its norm."
        ),
        probe(
            "with only attention",
            1,
            [mlp],
            "The MLP is right. Look at attention's norm, its four matrices, and the sizes given.",
        ),
        probe("of one block", 1, [], "Each half is right. Attention goes first, and then the MLP."),
        probe("of two blocks", 2, [], "One block is right. Each reads what the one before gave."),
        probe("of 11 blocks", 11, [attention], "Two blocks are right. Go through all, in order."),
        probe("with caches, on 3 ids and then 2", 2, [], "Block i needs `caches[i]`.", cut=3),
    ]
    compare(answer, plain.llama, probes, plain.MODEL_SLIPS)

    model = _build(llama, weights := plain.checkpoint(2))
    require_float32("model(ids)", model, IDS)
    _require_parameters("model", model, [])
    for name in (name for name, weight in weights.items() if weight.ndim == 2):
        weights[name] *= 2
        if not agree(values("model(ids)", model, IDS), plain.llama(weights, [IDS]), TOLERANCE):
            raise Mistake(f"doubling `{name}` in place", "the old one in use", "the new", COPIED)
    model, trained = _build(llama, plain.checkpoint(2)), dict[str, Any]()
    for i, block in enumerate(attribute(model, "blocks", "model")):
        owner = f"blocks[{i}].attention"
        found = _make_trainable(attribute(block, "attention", f"blocks[{i}]"), owner)
        trained |= {f"{owner}.{name}": tensor for name, tensor in found.items()}
    _require_parameters("with new layers in each q and v, model", model, [*trained.values()])
    require_gradients("new layers in each `.q` and `.v`", lambda: model(IDS), trained)
    return "That is the whole of a Llama, and a gradient can reach its first block."


@stage("P4.generate", "Writing", module="greedy", names=["generate"])
def greedy(generate: Answer) -> str:
    weights, calls = plain.checkpoint(2), list[tuple[Any, Any]]()
    weights["model.norm.weight"] *= -1  # or it would only repeat its last token

    class Watched(piece("llama").Llama):  # type: ignore[misc]
        def __call__(self, ids: Any, caches: Any = None) -> Any:
            _require_cached_call(ids, caches, calls)
            calls.append((ids, caches))
            return super().__call__(ids, caches)

    def run(prompt: list[int], count: int, **stop: int) -> Any:
        calls.clear()
        return generate(_build(Watched, weights), prompt, count, **stop)

    for prompt, count in [(IDS[:3], 1), (IDS[4:], 4), (IDS[:3], 6)]:
        text, tried = list(prompt), f"generate(model, {prompt}, {count})"
        for _ in range(count + 1):
            text.append(int(plain.llama(weights, [text])[-1].argmax()))
        new, first_row = text[len(prompt) : -1], int(plain.llama(weights, [prompt])[0].argmax())
        mistakes = [
            (text[:-1], "That has the prompt in it. Return only the new ids."),
            (text[len(prompt) :], "That is one token too many."),
            (new[:-1], "That is one token too few."),
            ([first_row], "That is the guess after the first token. The last row has the newest."),
        ]
        cause = "Take the largest logit of the last row, and give that token to the model next."
        expect(tried, lambda: run(list(prompt), count), new, cause, mistakes=mistakes)
    stop = next(token for token in new if token != new[0])
    tried, ended = f"generate(model, {prompt}, {count}, stop={stop})", new[: new.index(stop)]
    cause = "End as soon as the model chooses `stop`, and leave that token out."
    expect(tried, lambda: run(list(prompt), count, stop=stop), ended, cause)
    return "Each token is read once."


def _require_cached_call(ids: Any, caches: Any, earlier: list[tuple[Any, Any]]) -> None:
    tried = f"watching call {len(earlier) + 1} that `generate` makes to a model of two blocks"
    if np.ndim(ids) != 1:
        cause = "The model takes a list, even of one id: `[token]`."
        raise Mistake(tried, describe(ids), "a list of ids", cause)
    if not isinstance(caches, (list, tuple)) or len(caches) != 2:
        cause = "Give the model a list with a KVCache for each of `model.blocks`."
        raise Mistake(tried, f"caches={describe(caches)}", "a list of two", cause)
    if caches[0] is caches[1]:
        cause = "`[KVCache()] * n` holds one cache n times. Make each block its own."
        raise Mistake(tried, "the same cache twice", "two caches", cause)
    if earlier and caches[0] is not earlier[0][1][0]:
        cause = "New caches have forgotten the text. Make them once, before the loop."
        raise Mistake(tried, "new caches", "those of call 1", cause)
    if earlier and len(ids) != 1:
        cause = "The caches hold the earlier tokens already. Give the model only the newest."
        raise Mistake(tried, f"{len(ids)} ids", "1", cause)


@stage("P4.lora", "LoRA", module="lora", names=["LoRA", "add_lora"])
def low_rank(lora: Answer, add_lora: Answer) -> str:
    made, matrix, x = "LoRA(a layer of shape (5, 64), 3, rng)", plain.matrix(5, 64), random(2, 64)
    layer = attempt(made, lambda: lora(_frozen(matrix), 3, _rng()))
    factors = {name: attribute(layer, name, made) for name in ("down", "up")}
    for (name, factor), shape in zip(factors.items(), [(64, 3), (3, 5)]):
        if not getattr(factor, "requires_grad", False):
            cause = "It has to learn: make it a Tensor with `requires_grad=True`."
            raise Mistake(f"{made}.{name}", "something that gets no gradient", "a parameter", cause)
        cause = (
            "`layer.shape` is (outputs, inputs). `down` is (inputs, rank), `up` (rank, outputs)."
        )
        expect(f"{made}.{name}.shape", lambda: factor.shape, shape, cause)
        require_float32(f"{made}.{name}", lambda: factor)
    down, up = factors.values()
    cause = "Start `up` at zero, so that the model begins as it was."
    expect(f"{made}.up.data", lambda: up.data, np.zeros((3, 5)), cause)
    if not 1 / 24 < (spread := float(down.data.std())) < 3 / 8:
        cause = "Draw `down` with a spread of `inputs ** -0.5`."
        cause += "" if spread else " If both factors are zero, neither ever gets a gradient."
        raise Mistake(f"the spread of {made}.down", f"{spread:.2g}", "about 0.125", cause)
    _require_parameters(made, layer, [down, up])

    def reference(x: Array, slips: Slips) -> Array:
        old, new = x @ matrix.T, x @ down.data @ up.data
        return chosen(slips, {"old": old, "new": new}, old + new)

    up.data[...] = random(3, 5)
    cause = "The result is `layer(x) + x @ down @ up`, worked out afresh at each call."
    causes = {"old": f"The correction is missing. {cause}", "new": f"The layer is missing. {cause}"}
    tried = f"{made} on x, once `up` has changed"
    compare(lambda x: layer(their_tensor(x)), reference, [Probe(tried, (x,), cause)], causes)
    source = their_tensor(x, requires_grad=True)
    require_gradients(tried, lambda: layer(source), factors | {"x": source})

    model = _build(piece("llama").Llama, plain.checkpoint(2))
    attempt(tried := "add_lora(a model of two blocks, 3, rng)", lambda: add_lora(model, 3, _rng()))
    for i, name in [(0, "q"), (0, "v"), (1, "q"), (1, "v")]:
        if not hasattr(found := getattr(model.blocks[i].attention, name), "down"):
            cause = "Assign to the attribute itself, for both `q` and `v`, in every block."
            got = f"blocks[{i}].attention.{name} is a {type(found).__name__}"
            raise Mistake(tried, got, "a LoRA", cause)
    cause = "Each block gets two new LoRAs, of the rank given, and no more."
    ranks = [min(tensor.shape) for tensor in model.parameters()]
    expect(f"the rank of each parameter after {tried}", lambda: ranks, [3] * 8, cause)
    cause = "The model should begin as it was. Each LoRA wraps the layer whose place it takes."
    probe = Probe(f"the logits after {tried}", (plain.checkpoint(2), [IDS]), cause)
    compare(lambda _, texts: model(*texts), plain.llama, [probe], {})
    return "The model is as it was, and now has something to learn with."


LOSS_SLIPS = {
    "unshifted": "Each token is its own target. The row for token t is a guess at token t + 1.",
    "backwards": "The inputs and targets have changed places. The model reads `ids[:-1]`.",
    "summed": "That is the sum of the lines' losses. Return their mean.",
    "last line": "Only the last line counts. The loss is the mean over all the lines.",
    "by token": "That is the mean over all tokens. Take each line's mean, and the mean of those.",
}


def _bigram_loss(table: Array, lines: list[list[int]], slips: Slips = ()) -> tuple[float, Array]:
    """The loss of a model whose logits are rows of `table`, and its gradient."""
    lines = lines[-1:] if "last line" in slips else lines
    loss, gradient, tokens = 0.0, np.zeros(table.shape), sum(len(ids) - 1 for ids in lines)
    for ids in lines:
        pairs = {"unshifted": (ids, ids), "backwards": (ids[1:], ids[:-1])}
        inputs, targets = chosen(slips, pairs, (ids[:-1], ids[1:]))
        shares = {"summed": 1 / len(inputs), "by token": 1 / tokens}
        share = chosen(slips, shares, 1 / len(inputs) / len(lines))
        for token, target in zip(inputs, targets):
            chances = np.exp(table[token]) / np.exp(table[token]).sum()
            loss -= share * np.log(chances[target])
            gradient[token] += share * (chances - np.eye(len(table))[target])
    return loss, gradient


@stage("P4.step", "A step of fine-tuning", module="tuning", names=["train_step"], writes=True)
def fine_tuning(train_step: Answer) -> str:
    lines, seen = [[0, 2, 1, 3], [4, 1, 0]], []

    class Bigram(piece("layers").Module):  # type: ignore[misc]
        def __init__(self) -> None:
            self.table = their_tensor(random(5, 5), requires_grad=True)

        def __call__(self, ids: Any, caches: Any = None) -> Any:
            return self.table[np.array(ids)]

    class Watched(piece("optim").AdamW):  # type: ignore[misc]
        def step(self) -> None:
            seen.append(np.zeros((5, 5)) + (0 if model.table.grad is None else model.table.grad))
            super().step()

    model = Bigram()
    optimiser = Watched(model.parameters(), lr=0.1)
    for turn in ("first", "second"):
        tried, table = f"the {turn} train_step on two lines", model.table.data.copy()
        (loss, gradient), earlier = _bigram_loss(table, lines), seen.pop() if seen else None
        got = attempt(tried, lambda: train_step(model, optimiser, [list(ids) for ids in lines]))
        if len(seen) != 1:
            cause = "Call the given optimiser's `step` once, after the gradients of all the lines."
            raise Mistake(tried, f"{len(seen)} updates", "1", cause)
        if hasattr(got, "backward"):
            cause = "A tensor keeps its whole graph alive. Return `float(loss.data)`."
            raise Mistake(tried, "a Tensor", "a plain number", cause)
        mistakes = [(_bigram_loss(table, lines, [s])[0], why) for s, why in LOSS_SLIPS.items()]
        cause = "Return the mean of the lines' cross-entropies, from before the update."
        expect(tried, lambda: got, loss, cause, mistakes=mistakes, tolerance=TOLERANCE)
        # AdamW takes the same step for any multiple of a gradient, so their sum will do too.
        if not any(agree(seen[0], times * gradient, TOLERANCE) for times in (1, len(lines))):
            cause = "Every line's gradient must reach the update. Call `zero_grad` only once."
            if not seen[0].any():
                cause = "There is no gradient. The order is `zero_grad`, `backward`, `step`."
            elif earlier is not None:
                cause = "The first step's gradient is still there. Call `zero_grad`."
            tried = f"the gradient at the update, in {tried}"
            raise Mistake(tried, describe(seen[0]), describe(gradient), cause)
    return "That is the step of lesson 09, and it is all that fine-tuning needs."
