"""Each operation against NumPy, at the edges too."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from micrograd_lesson import lazy

EDGES = np.array(
    [-np.inf, -200, -3, -1, -0.5, -1e-5, 0, 1e-20, 0.29, 1, 2, 2.5, 88, 200, np.inf, np.nan],
    np.float32,
)
CUBE = np.random.default_rng(0).normal(size=(3, 4, 5)).astype(np.float32)


def same(function, *arrays, rtol=2e-5, atol=0):
    with np.errstate(all="ignore"):
        expected, got = function(*arrays), function(*map(lazy.array, arrays))
    assert all(type(ours).__name__ == "LazyArray" for ours in got)
    for n, (ours, theirs) in enumerate(zip(got, expected, strict=True)):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), n
        assert_allclose(np.asarray(ours), theirs, rtol, atol, err_msg=f"result {n}")


def test_functions_of_one_number_at_the_edges(device):
    functions = [np.negative, np.abs, np.sign, np.sqrt, np.exp, np.log, np.tanh]
    same(lambda x: [f(x) for f in [*functions, np.isfinite, np.isnan]], EDGES)
    same(lambda x: [x**2, x**0.5, x**-1, x**3, x**0, x**1.5, 2**x], EDGES[EDGES != 1e-20])
    same(lambda x: [np.sin(x), np.cos(x)], CUBE, atol=5e-4 if device == "gpu" else 1e-6)


@pytest.mark.parametrize(
    "names",
    ["add subtract multiply divide", "maximum minimum power", "less less_equal equal not_equal"],
)
def test_functions_of_two_numbers_at_the_edges(device, names):
    functions = [getattr(np, name) for name in names.split()]
    same(lambda a, b: [f(a, b) for f in functions], EDGES[:, None], EDGES, rtol=1e-4, atol=1e-37)


def test_the_cpus_own_exp_and_tanh_are_as_exact_as_numpys():
    x = np.concatenate([np.linspace(-87, 88.7, 100_001), np.linspace(-1, 1, 100_001)])
    x = x.astype(np.float32)
    with lazy.device("cpu"):
        for function in (np.exp, np.tanh):
            assert_allclose(np.asarray(function(lazy.array(x))), function(x.astype(float)), 5e-7)


@pytest.mark.parametrize("axis", [None, 0, 1, -1, (0, 2), ()])
def test_reductions(device, axis):
    holed = np.where(CUBE > 1.9, np.nan, CUBE)
    same(lambda x: [x.sum(axis), x.mean(axis, keepdims=True)], CUBE, atol=1e-5)
    same(lambda x: [x.max(axis), x.min(axis), (x > 0).sum(axis)], holed)


def test_argmax_any_and_all(device):
    ties = np.array([[1, 3, 3], [np.nan, 5, np.nan], [-np.inf] * 3], np.float32)
    same(lambda x: [x.argmax(1), x.argmax(), (x > 4).any(1), np.isfinite(x).all()], ties)


def test_large_arrays_are_shared_among_threads_and_summed_exactly(device):
    x = np.random.default_rng(0).random((2_000, 2_001), np.float32)
    same(lambda x: [x * 2 + 1, x.sum(), x.max(), x.sum(1), x.sum(0)], x, rtol=1e-5)


def test_types_follow_numpy(device):
    whole, small, flags = np.arange(-2, 3), np.arange(250, 255, dtype=np.uint8), CUBE[0, 0] > 0
    same(lambda i, x: [i / 2, i * x, x * np.float64(2), i * 3 - 1, abs(i)], whole, CUBE[0, 0])
    same(lambda u: [u / 255, u + 10, u.astype(np.float32), u.sum(), u.mean()], small)
    same(lambda b, x: [~b, b & (x < 1), b | b, b + b, b * x, np.where(b, 1, x)], flags, CUBE[0, 0])
    same(lambda x: [(x * 3).astype(int), x.astype(bool), np.zeros_like(x) + 2], CUBE[0, 0])


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((5,), (5,)),
        ((4, 5), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 4, 5), (5, 3)),
        ((2, 1, 4, 5), (3, 5, 2)),
        ((70, 130), (130, 33)),
        ((3, 0), (0, 2)),
        ((0, 3), (3, 2)),
    ],
)
def test_products(device, left, right):
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=shape).astype(np.float32) for shape in (left, right))
    same(lambda a, b, t: [a @ b, a[..., ::-1] @ b, a @ t.T], a, b, b.T.copy(), atol=1e-4)


def test_joining_masks_and_empty_arrays(device):
    same(lambda x: [np.concatenate([x, x[:, :1] * 2, x[:, :0]], 1), np.stack([x, -x], -1)], CUBE)
    same(lambda x: [x[x > 0], x[[True, False, True]], x[[]], x[:0].sum(0), x[:0] + 1], CUBE)
    same(lambda x: [x[x > 0], x[x < 0], x[True, ..., None]], CUBE[0, 0, 0, ...])


def test_a_long_chain_with_many_inputs_is_split_into_kernels(device):
    rows = [np.full(3, n, np.float32) for n in range(40)]
    same(lambda *rows: [sum(row * 2 + 1 for row in rows)], *rows)


def test_a_lazy_array_is_copied_as_a_numpy_array(device):
    assert_array_equal(copy.deepcopy(lazy.array(CUBE) * 2), CUBE * 2, strict=True)


@pytest.mark.parametrize(
    ("function", "says"),
    [
        (lambda x: x[[3]], "from -3 to 2"),
        (lambda x: x[(x[0, 0] * 100).astype(int)], "from -3 to 2"),
        (lambda x: x[3], "out of bounds"),
        (lambda x: x[3, []], "from -3 to 2"),
        (lambda x: x[0, 0, 0, 0], "too many"),
        (lambda x: x[[0.5]], "whole numbers"),
        (lambda x: x[[True]], "does not fit"),
        (lambda x: x + x.T, "broadcast"),
        (lambda x: x @ x, "cannot combine"),
        (lambda x: x.reshape(7), "cannot reshape"),
        (lambda x: x[:0].max(), "empty"),
        (lambda x: np.sort(x), "no np.sort.*np.asarray"),
        (lambda x: x.astype(np.float16), "float32"),
        (lambda x: x[0].__iadd__(x), "does not fit"),
        (lambda x: lazy.device("tpu").__enter__(), "'cpu', 'gpu'"),
    ],
)
def test_bad_input_is_explained_at_once(function, says):
    with lazy.device("cpu"), pytest.raises((TypeError, ValueError, IndexError), match=says):
        function(lazy.array(CUBE))
