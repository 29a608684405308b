"""The usual array operations and their pullbacks, for putting a step into words.

A node does not say which axis it summed, so each operation offers every rule that it might
be. As in formulas.py, a rule is quoted only when it gives what the engine gave.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

Array = Any
MOST_AXES = 5
MOST_CORNERS = 200  # places to look for an input inside its padding


class Pull(NamedTuple):
    """One input's share of the upstream gradient, before any broadcast is summed back."""

    formula: str  # {g} is the upstream gradient, {0} and {1} the inputs and {out} the result
    share: Callable[[Array], Array]
    remark: str = ""


class Rule(NamedTuple):
    formula: str
    result: Callable[[], Array]
    pulls: Sequence[Pull]


def same(a: Array, b: Array, terms: Array = 0) -> bool:
    """Equal in shape, and in value but for rounding. `terms` were added up, and may cancel."""
    if np.shape(a) != np.shape(b):
        return False
    if np.array_equal(a, b):
        return True
    scale = max(np.abs(x).max(initial=0, where=np.isfinite(x)) for x in (b, terms))
    return bool(np.allclose(a, b, rtol=1e-4, atol=1e-5 * scale, equal_nan=True))


def stretches(small: tuple[int, ...], big: tuple[int, ...]) -> bool:
    """Whether broadcasting can turn the one shape into the other."""
    return len(small) <= len(big) and all(m in (1, n) for m, n in zip(small[::-1], big[::-1]))


def broadcast_axes(big: tuple[int, ...], small: tuple[int, ...]) -> tuple[int, ...]:
    """The axes of `big` that `small` lacks or has to stretch."""
    added = len(big) - len(small)
    return tuple(k for k, size in enumerate(big) if k < added or size != small[k - added])


def sum_back(share: Array, shape: tuple[int, ...]) -> tuple[Array, tuple[int, ...]]:
    """Undo the broadcast from `shape`. Also gives the axes that it summed over."""
    axes = broadcast_axes(np.shape(share), shape)
    return np.asarray(np.sum(share, axes)).reshape(shape), axes


def axes_in_words(axes: Sequence[int]) -> str:
    *first, last = map(str, axes)
    return f"axes {', '.join(first)} and {last}" if first else f"axis {last}"


def rules(op: str, inputs: list[Array], out: Array) -> list[Rule]:
    """Those that give `out` from `inputs`."""
    op, found = op.lower(), []
    if max(x.ndim for x in (*inputs, out)) > MOST_AXES:
        return []
    offered = [*_joins(op, inputs, out)]
    if len(inputs) == 1:
        (x,) = inputs
        offered += [*_unary(op, x, out), *_reductions(op, x, out), *_moves(op, x, out)]
    elif len(inputs) == 2:
        offered += _binary(op, inputs[0], inputs[1], out)
    elif op == "linear" and len(inputs) == 3:
        pulls = [*_product_pulls(inputs[0], inputs[1]), Pull("{g}", lambda g: g)]
        offered += [Rule("{0} @ {1} + {2}", lambda: inputs[0] @ inputs[1] + inputs[2], pulls)]
    for rule in offered:
        try:
            found += [rule] if same(rule.result(), out) else []
        except (ValueError, TypeError):  # the shapes do not suit this rule
            continue
    return found


def _unary(op: str, x: Array, out: Array) -> Iterator[Rule]:
    table: dict[str, tuple[str, Callable[[], Array], str, Callable[[], Array]]] = {
        "neg": ("-{0}", lambda: -x, "-{g}", lambda: -1),
        "abs": ("abs({0})", lambda: abs(x), "{g} * sign({0})", lambda: np.sign(x)),
        "exp": ("exp({0})", lambda: np.exp(x), "{g} * {out}", lambda: out),
        "log": ("log({0})", lambda: np.log(x), "{g} / {0}", lambda: 1 / x),
        "sqrt": ("sqrt({0})", lambda: np.sqrt(x), "{g} / (2 * {out})", lambda: 0.5 / out),
        "tanh": ("tanh({0})", lambda: np.tanh(x), "{g} * (1 - {out}²)", lambda: 1 - out * out),
        "relu": ("ReLU({0})", lambda: np.maximum(x, 0), "{g} * ({0} > 0)", lambda: x > 0),
        "sin": ("sin({0})", lambda: np.sin(x), "{g} * cos({0})", lambda: np.cos(x)),
        "cos": ("cos({0})", lambda: np.cos(x), "-{g} * sin({0})", lambda: -np.sin(x)),
        "softplus": (
            "log(1 + exp({0}))",
            lambda: np.logaddexp(0, x),
            "{g} * sigmoid({0})",
            lambda: 1 / (1 + np.exp(-x)),
        ),
        "gelu": (
            "gelu({0})",
            lambda: x * _area_to_the_left(x),
            "{g} * (the bell curve's area left of {0} + {0} * its height there)",
            lambda: _area_to_the_left(x) + x * np.exp(-x * x / 2) / math.sqrt(2 * math.pi),
        ),
        "sigmoid": (
            "sigmoid({0})",
            lambda: 1 / (1 + np.exp(-x)),
            "{g} * {out} * (1 - {out})",
            lambda: out * (1 - out),
        ),
    }
    if op in table:
        formula, result, pull, slope = table[op]
        yield Rule(formula, result, [Pull(pull, lambda g: g * slope())])
    if op == "softmax":
        yield from (_softmax(x, out, axis) for axis in reversed(range(x.ndim)))
    if op == "log_softmax":
        yield from (_log_softmax(x, out, axis) for axis in reversed(range(x.ndim)))


def _area_to_the_left(x: Array) -> Array:
    return np.vectorize(math.erfc, [float])(-x / math.sqrt(2)) / 2


def _log_softmax(x: Array, out: Array, axis: int) -> Rule:
    pull = Pull(
        f"{{g}} - exp({{out}}) * {{g}}.sum({axis}, keepdims=True)",
        lambda g: g - np.exp(out) * g.sum(axis, keepdims=True),
    )
    formula = f"log_softmax({{0}}, axis={axis})"
    return Rule(formula, lambda: x - np.logaddexp.reduce(x, axis, keepdims=True), [pull])


def _softmax(x: Array, p: Array, axis: int) -> Rule:
    pull = Pull(
        f"{{out}} * ({{g}} - ({{g}} * {{out}}).sum({axis}, keepdims=True))",
        lambda g: p * (g - (g * p).sum(axis, keepdims=True)),
    )
    return Rule(f"softmax({{0}}, axis={axis})", lambda: probabilities(x, axis), [pull])


def probabilities(logits: Array, axis: int = -1) -> Array:
    e = np.exp(logits - logits.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def _binary(op: str, a: Array, b: Array, out: Array) -> Iterator[Rule]:
    passed = Pull("{g}", lambda g: g)
    if op == "+":
        yield Rule("{0} + {1}", lambda: a + b, [passed, passed])
    elif op == "-":
        yield Rule("{0} - {1}", lambda: a - b, [passed, Pull("-{g}", lambda g: -g)])
    elif op == "*":
        pulls = [Pull("{g} * {1}", lambda g: g * b), Pull("{g} * {0}", lambda g: g * a)]
        yield Rule("{0} * {1}", lambda: a * b, pulls)
    elif op == "/":
        by_divisor = Pull("-{g} * {out} / {1}", lambda g: -g * out / b)
        yield Rule("{0} / {1}", lambda: a / b, [Pull("{g} / {1}", lambda g: g / b), by_divisor])
    elif op == "**":
        by_base = Pull("{g} * {1} * {0} ** ({1} - 1)", lambda g: g * b * a ** (b - 1))
        by_exponent = Pull("{g} * {out} * log({0})", lambda g: g * out * np.log(a))
        yield Rule("{0} ** {1}", lambda: a**b, [by_base, by_exponent])
    elif op == "where":
        pulls = [
            Pull("{g} where {0} was chosen, else 0", lambda g: np.where(out == a, g, 0)),
            Pull("{g} where {1} was chosen, else 0", lambda g: np.where(out == a, 0, g)),
        ]
        yield Rule("where(condition, {0}, {1})", lambda: np.where(out == a, a, b), pulls)
    elif op in ("maximum", "minimum"):
        word, tie = "larger" if op == "maximum" else "smaller", "a tie is shared"
        won = f"is the {word}, else 0"
        pulls = [
            Pull(f"{{g}} where {{0}} {won}", lambda g: g * (out == a) / (1 + (a == b)), tie),
            Pull(f"{{g}} where {{1}} {won}", lambda g: g * (out == b) / (1 + (a == b)), tie),
        ]
        yield Rule(f"{op}({{0}}, {{1}})", lambda: getattr(np, op)(a, b), pulls)
    elif op in ("@", "matmul"):
        yield Rule("{0} @ {1}", lambda: a @ b, _product_pulls(a, b))


def _product_pulls(a: Array, b: Array) -> list[Pull]:
    if b.ndim == 1:
        outer = "{g} * {1}" if a.ndim == 1 else "outer({g}, {1})"
        by_vector = {1: "{g} * {0}", 2: "{0}.T @ {g}"}.get(a.ndim, "{g}[..., None] * {0}")
        return [
            Pull(outer, lambda g: g[..., None] * b),
            Pull(by_vector, lambda g: a.T @ g if a.ndim == 2 else g[..., None] * a),
        ]
    tb = "{1}.T" if b.ndim == 2 else "{1}.mT"
    if a.ndim == 1:
        return [
            Pull(f"{{g}} @ {tb}", lambda g: (g[..., None, :] @ b.mT)[..., 0, :]),
            Pull("outer({0}, {g})", lambda g: a[:, None] * g[..., None, :]),
        ]
    ta = "{0}.T" if a.ndim == 2 else "{0}.mT"
    return [
        Pull(f"{{g}} @ {tb}", lambda g: g @ b.mT, f"{{g_shape}} @ {_transposed(b)}"),
        Pull(f"{ta} @ {{g}}", lambda g: a.mT @ g, f"{_transposed(a)} @ {{g_shape}}"),
    ]


def _transposed(matrix: Array) -> tuple[int, ...]:
    return (*matrix.shape[:-2], *matrix.shape[:-3:-1])


def _reductions(op: str, x: Array, out: Array) -> Iterator[Rule]:
    if op not in ("sum", "mean", "max", "min"):
        return
    for count in range(x.ndim, -1, -1):
        for axes in itertools.combinations(range(x.ndim), count):
            kept = tuple(1 if k in axes else size for k, size in enumerate(x.shape))
            if out.shape in (kept, tuple(n for k, n in enumerate(x.shape) if k not in axes)):
                yield _reduction(op, x, out, axes, kept)


def _reduction(op: str, x: Array, out: Array, axes: tuple[int, ...], kept: tuple[int, ...]) -> Rule:
    whole = len(axes) == x.ndim
    arguments = [] if whole else [f"axis={axes[0] if len(axes) == 1 else axes}"]
    arguments += ["keepdims=True"] if axes and out.ndim == x.ndim else []
    copied = "copied to every entry" if whole or not axes else f"copied along {axes_in_words(axes)}"
    count = x.size // max(out.size, 1)

    def spread(g: Array) -> Array:
        return np.broadcast_to(g.reshape(kept), x.shape)

    def to_winners(g: Array) -> Array:
        won = x == out.reshape(kept)
        return spread(g) * won / won.sum(axes, keepdims=True)

    pull = {
        "sum": Pull(f"{{g}}, {copied}", spread),
        "mean": Pull(f"{{g}} / {count}, {copied}", lambda g: spread(g) / count),
        "max": Pull("{g} at the largest entries, else 0", to_winners, "a tie is shared"),
        "min": Pull("{g} at the smallest entries, else 0", to_winners, "a tie is shared"),
    }[op]

    def result() -> Array:
        return x.sum(axes) / count if op == "mean" else getattr(x, op)(axes)

    formula = f"{{0}}.{op}({', '.join(arguments)})"
    return Rule(formula, lambda: result().reshape(out.shape), [pull])


def _moves(op: str, x: Array, out: Array) -> Iterator[Rule]:
    if op == "reshape":
        pull = Pull(f"{{g}}.reshape({x.shape})", lambda g: g.reshape(x.shape))
        yield Rule(f"{{0}}.reshape({out.shape})", lambda: x.reshape(out.shape), [pull])
    if op == "broadcast_to":
        formula, pull = f"{{0}}.broadcast_to({out.shape})", Pull("{g}", lambda g: g)
        yield Rule(formula, lambda: np.broadcast_to(x, out.shape), [pull])
    if op == "pad" and x.ndim == out.ndim:
        corners = itertools.product(*(range(m - n + 1) for n, m in zip(x.shape, out.shape)))
        yield from (_pad(x, out, corner) for corner in itertools.islice(corners, MOST_CORNERS))
    if op in ("transpose", "t"):
        yield from (_transpose(x, order) for order in itertools.permutations(range(x.ndim)[::-1]))


def _pad(x: Array, out: Array, corner: tuple[int, ...]) -> Rule:
    inside = tuple(slice(start, start + n) for start, n in zip(corner, x.shape))
    key = ", ".join(f"{part.start}:{part.stop}" for part in inside)
    pull = Pull(f"{{g}}[{key}]", lambda g: g[inside], "the border's is dropped")
    return Rule("pad({0})", lambda: out if same(out[inside], x) else None, [pull])


def _transpose(x: Array, order: tuple[int, ...]) -> Rule:
    back = tuple(np.argsort(order).tolist())
    there, again = (".T" if each == (1, 0) else f".transpose({each})" for each in (order, back))
    pull = Pull("{g}" + again, lambda g: g.transpose(back))
    return Rule("{0}" + there, lambda: x.transpose(order), [pull])


def _joins(op: str, parts: list[Array], out: Array) -> Iterator[Rule]:
    if op in ("concat", "stack"):
        yield from (_join(op, parts, axis) for axis in range(out.ndim))


def _join(op: str, parts: list[Array], axis: int) -> Rule:
    def cut(piece: int | slice, text: str) -> Pull:
        key = (slice(None),) * axis + (piece,)
        return Pull(f"{{g}}[{':, ' * axis}{text}]", lambda g: g[key], "its own piece")

    names = [f"{{{k}}}" for k in range(len(parts))]
    listed = ", ".join(names if len(names) <= 4 else [*names[:2], "…", names[-1]])
    formula = f"{op}([{listed}], axis={axis})"
    if op == "stack":
        pulls = [cut(k, str(k)) for k in range(len(parts))]
        return Rule(formula, lambda: np.stack(parts, axis), pulls)
    ends = itertools.accumulate((sum(part.shape[axis : axis + 1]) for part in parts), initial=0)
    pulls = [cut(slice(start, end), f"{start}:{end}") for start, end in itertools.pairwise(ends)]
    return Rule(formula, lambda: np.concatenate(parts, axis), pulls)
