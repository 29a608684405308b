"""Random programs on empty, 0-d, broadcast and strided arrays, lazily and in NumPy."""

import operator
import random
from collections import Counter

import numpy as np
import pytest
from lazy_interpreter import interpreting
from numpy.testing import assert_allclose
from tensor_programs import Ours, draw, outcome

from micrograd_lesson import lazy
from micrograd_lesson.tensor import Tensor

EDGES = ["empty", "0-d", "broadcast", "strided"]
REFUSALS = (ValueError, TypeError, IndexError)


def edge_of(x):
    steps = [stride for size, stride in zip(x.shape, x.strides) if size > 1]
    found = [not x.size, not x.ndim, 0 in steps, not x.flags.c_contiguous]
    return next((edge for edge, is_so in zip(EDGES, found) if is_so), "dense")


def layout(rng, shape):
    """The shape of an array, and a view of it that has this shape."""
    kind = rng.choice(["dense", "strided", "transposed", "broadcast"])
    if kind == "strided":
        key = (
            ...,
            *(slice(None, 0, -2) if rng.random() < 0.5 else slice(1, None, 2) for _ in shape),
        )
        return tuple(2 * n for n in shape), lambda x: x[key]
    if kind == "broadcast":
        return tuple(rng.choice([1, 1, n]) for n in shape), lambda x: np.broadcast_to(x, shape)
    return (shape[::-1], np.transpose) if kind == "transposed" else (shape, lambda x: x)


def start(rng, seed):
    """Arrays whose shapes broadcast together, with quarters in them, so that sums are exact."""
    whole = [rng.choice([0, 1, 2, 2, 2, 3, 3]) for _ in range(rng.choice([1, 2, 2, 3]))]
    for skipped in (0, 0, 1, rng.randint(0, len(whole))):
        shape, view = layout(rng, tuple(rng.choice([n, n, n, 1]) for n in whole[skipped:]))
        numbers = np.random.default_rng([seed, rng.randrange(99)]).integers(-8, 9, shape) / 4
        dtype = rng.choice([np.float32] * 4 + [np.float64, np.int64, np.bool_])
        yield np.array(numbers, dtype), view


def key_for(rng, x, arrays):
    def part(n):
        index = np.array(rng.choices(range(-n, n), k=2) if n else [], int)
        picks = [index, index[:, None], index[:0], index.tolist(), np.arange(n) % 2 == 0]
        plain = [slice(None), slice(None, None, -2), slice(1, None), slice(1, 1), -1, 0]
        return rng.choice(plain + (picks + [np.array(n - 1)]) * 2 * arrays)

    key = [part(n) for n in x.shape[: rng.randint(1, 3)]]
    return (*key, *rng.choice([(), (), (None,), (...,)]))


def moves(rng, x):
    """Functions of two arrays, of which the first is like x."""
    axis, keep = rng.choice([None, *range(-x.ndim, x.ndim)]), rng.random() < 0.5
    plain, picking, number = key_for(rng, x, 0), key_for(rng, x, 1), rng.choice([2, -1, 0.5])
    combine = rng.choice([np.add, np.multiply, np.maximum, operator.sub, operator.lt, operator.eq])
    one = rng.choice([abs, operator.neg, np.sign, np.isnan, lambda a: a**2, np.zeros_like])
    total, dtype = rng.choice([np.sum, np.any, np.all]), rng.choice([np.float32, int, bool])
    read_only = (
        type(x) is np.ndarray and not x.flags.writeable
    )  # which NumPy's add.at would overlook
    extreme = rng.choice([np.max, np.min, np.argmax])

    def on_device(a):
        arrays = [type(part) is np.ndarray and hasattr(a, "realise") for part in picking]
        return tuple(lazy.array(part) if is_so else part for part, is_so in zip(picking, arrays))

    def add_at(a):
        np.add.at(a, on_device(a), a[picking].copy())
        return a

    def written(write):
        return lambda a, b: (write(a, b.copy()), a)[1]

    return {
        "two arrays": combine,
        "a number": lambda a, b: combine(a, number) if keep else combine(number, a),
        "one array": lambda a, b: one(a),
        "where": lambda a, b: np.where(a > 0, number if keep else a, b),
        "astype": lambda a, b: a.astype(dtype),
        "total": lambda a, b: total(a, axis, keepdims=keep),
        "mean": lambda a, b: a.mean(axis, keepdims=keep) > 0.01,
        "extreme": lambda a, b: extreme(a, axis, keepdims=keep),
        "product": lambda a, b: a @ (a.mT if keep and a.ndim > 1 else b),
        "slice": lambda a, b: a[plain],
        "pick": lambda a, b: a[picking if keep else on_device(a)],
        "mask": lambda a, b: a[a > 0],
        "reshape": lambda a, b: a.reshape(a.shape[::-1]) if keep else a.T.ravel(),
        "axes": lambda a, b: np.expand_dims(a, axis or 0) if keep else a.squeeze(),
        "spread": lambda a, b: np.broadcast_to(a, (2, *a.shape)),
        "join": lambda a, b: (np.stack if keep else np.concatenate)([a, a * b], axis or 0),
        "assign": written(lambda a, b: operator.setitem(a, plain, b if a[plain].ndim else number)),
        "scatter": written(lambda a, b: operator.setitem(a, picking, b.sum() if keep else number)),
        "add at": lambda a, b: add_at(a.copy() if read_only else a),
        "in place": lambda a, b: operator.iadd(a, b.copy()),
    }


def agree(ours, theirs, where):
    assert_allclose(np.asarray(ours), theirs, 1e-6, strict=True, err_msg=where)


def compare(seed, reached):
    rng = random.Random(seed)
    pairs = [(view(lazy.array(x)), view(x)) for x, view in start(rng, seed)]
    for _ in range(8):
        (a, x), (b, y) = rng.choices(pairs, k=2)
        name, move = rng.choice(list(moves(rng, x).items()))
        edge, where = edge_of(x), f"seed {seed}, {name}"
        try:
            ours = move(a, b)
        except REFUSALS as error:
            if "may or may not share" in str(error):
                continue
            with pytest.raises(REFUSALS):
                move(x, y)
        else:
            pairs.append((ours, move(x, y)))
            assert (ours.access == "number") == isinstance(pairs[-1][1], np.generic), where
            if rng.random() < 0.2:
                agree(*pairs[-1], where)
        reached[name, edge] += 1
    for n, pair in enumerate(pairs):
        agree(*pair, f"seed {seed}, array {n}")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the mean of nothing
def test_arrays_give_numpys_result_or_an_error_where_it_does():
    reached = Counter()
    with interpreting():
        for seed in range(600):
            compare(seed, reached)
    names = moves(random.Random(0), np.zeros(()))
    assert min(reached[name, edge] for name in names for edge in EDGES) >= 10


def compare_tensors(seed, reached):
    rng = random.Random(seed)
    arrays, programs = draw(np.random.default_rng(seed))
    layouts, edges = {array.shape: layout(rng, array.shape) for array in arrays}, set()

    def make(array, requires_grad=False):
        x = Tensor(array, requires_grad)
        if requires_grad:
            shape, view = layouts[array.shape]
            numbers = np.resize(array, shape)
            x.data = view(numbers if type(x.data) is np.ndarray else lazy.array(numbers))
            edges.add(edge_of(view(numbers)))
        return x

    for name in rng.sample(sorted(programs.keys() - {"steps"}), 6):
        try:
            expected = outcome(programs[name], Ours(), make, arrays)
        except REFUSALS:
            with interpreting(), pytest.raises(REFUSALS):
                outcome(programs[name], Ours(), make, arrays)
            continue
        with interpreting():
            got = outcome(programs[name], Ours(), make, arrays)
        for ours, theirs in zip(got, expected):
            assert_allclose(ours, theirs, 1e-7, 1e-9, strict=True, err_msg=f"seed {seed}, {name}")
        reached.update(edges)


def test_tensors_give_the_eager_results_and_gradients():
    reached = Counter()
    for seed in range(60):
        compare_tensors(seed, reached)
    assert min(reached[edge] for edge in EDGES) >= 30
