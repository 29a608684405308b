"""At the edges of their types, lazy numbers give NumPy's result or NumPy's error."""

import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from micrograd_lesson import lazy

pytestmark = pytest.mark.filterwarnings("ignore:The GPU has no float64")

TIMESTAMPS = np.full(10, 1_700_000_000 * 10**9)


def assign(x, value):
    x[0] = value
    return x


def outcome(function, *arrays):
    try:
        with np.errstate(all="ignore"):
            return np.asarray(function(*arrays))
    except (OverflowError, ValueError, TypeError):
        return "refused"


@pytest.mark.parametrize(
    ("function", "array", "expected"),
    [
        (np.mean, TIMESTAMPS, 1.7e18),
        (np.mean, np.full(1000, 255, np.uint8), 255),
        (lambda x: x == 2**53 + 1, np.array([2**53, 2**53 + 1]), [False, True]),
        (lambda x: x + (2**53 + 1), np.array([0]), [2**53 + 1]),
        (lambda x: assign(x, 2**62 + 1), np.array([0, 0]), [2**62 + 1, 0]),
        (lambda x: x * 2, np.array([2**31 - 1]), [2**32 - 2]),
        (lambda x: x < np.uint64([2**63, 0]), np.array([2**63 - 1, -1]), [True, True]),
        (lambda x: x < 300, np.uint8([255]), [True]),
        (lambda x: x == -1, np.uint8([255]), [False]),
        (lambda x: assign(x, 300), np.uint8([0]), "refused"),
        (lambda x: assign(x, float("nan")), np.array([0]), "refused"),
        (lambda x: x + 300, np.uint8([0]), "refused"),
        (lambda x: x**2, np.array([True]), np.int8([1])),
        (lambda x: x * 2**2000, np.float32([2]), "refused"),
        (lambda x: x**-1, np.array([2]), "refused"),
        (lambda x: 2 ** (x - 3), np.array([2]), "refused"),
        (lambda x: operator.iadd(x, 0.5), np.array([2]), "refused"),
        (lambda x: operator.iadd(x, np.array([0.1])), np.float32([2]), np.float32([2.1])),
    ],
)
def test_the_edges(device, function, array, expected):
    numpys = outcome(function, array.copy())
    assert_array_equal(numpys, expected)
    assert_array_equal(outcome(function, lazy.array(array)), numpys, strict=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.uint64])
def test_whole_numbers_from_end_to_end(device, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = np.array([low, low + 1, 0, 1, 2, high // 1000 + 1, high - 1, high], dtype)
    for number in (-1, 3, 2**31, 2**53 + 1, 2**63, 2**70):
        for function in (operator.add, operator.mul, operator.eq, operator.lt, np.maximum):
            numpys, ours = (outcome(function, each, number) for each in (x, lazy.array(x)))
            assert_array_equal(ours, numpys, f"{function} {number}", strict=True)
    for function in (np.sum, np.max, np.argmax):
        assert_array_equal(outcome(function, lazy.array(x)), function(x), strict=True)
    assert_allclose(outcome(np.mean, lazy.array(x[2:])), x[2:].mean(), 1e-15)
