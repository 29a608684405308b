"""A large result is computed straight into the reader's array, which is then the reader's own."""

import gc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from micrograd_lesson import lazy
from micrograd_lesson.lazy import arena, devices

NUMBERS = np.arange(64, dtype=np.float32)


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(devices, "WORTH_HANDING_OVER", NUMBERS.size)


def test_neither_side_sees_what_the_other_writes():
    with lazy.profile() as profile, lazy.device("cpu"):
        x = lazy.array(NUMBERS)
        y = x * 2
        first = np.asarray(y)
    assert profile.dispatches == [1] and y.node.op == "multiply"
    first[0] = -1
    x[...] = 0
    second = np.asarray(y)
    assert y.node.op == "input"
    y[...] = 5
    assert_array_equal(second, NUMBERS * 2, strict=True)
    assert_array_equal(first, [-1, *NUMBERS[1:] * 2])


@pytest.mark.parametrize("hold", [lambda x: x[::-1][::-1], lambda x: x.reshape(8, 8), memoryview])
def test_the_memory_is_used_again_only_when_no_view_of_it_is_left(hold):
    with lazy.device("cpu"):
        x = lazy.array(NUMBERS)
        held = hold(np.asarray(x * 2))
        gc.collect(0)
        others = [np.asarray(x * 3) for _ in range(20)]
        assert_array_equal(np.ravel(held), NUMBERS * 2)
        assert_array_equal(others, [NUMBERS * 3] * 20)
        before = x.device.pool.allocations
        del others
        assert all(np.asarray(x * n)[1] == n for n in range(50))
        assert x.device.pool.allocations == before


def test_memory_that_readers_give_back_is_not_hoarded(monkeypatch):
    with lazy.device("cpu"):
        x = lazy.array(NUMBERS)
        results = [np.asarray(x * n) for n in range(20)]
    monkeypatch.setattr(arena, "MOST_IDLE_BYTES", 2 * NUMBERS.nbytes)
    del results
    assert len(x.device.pool.idle[NUMBERS.nbytes]) <= 3


def test_a_loop_that_reads_each_result_does_not_go_back_to_its_start():
    with lazy.device("cpu"):
        x = lazy.array(NUMBERS)
        for n in range(1, 9):
            x = x * 2
            assert_array_equal(np.asarray(x), NUMBERS * 2**n)
            assert len(devices.listing([x.node])[0]) <= 3


def test_a_result_is_kept_if_it_was_slow_or_came_from_borrowed_memory():
    frozen = NUMBERS.copy()
    frozen.setflags(write=False)
    with lazy.device("cpu"):
        x = lazy.array(NUMBERS)
        for y in (x[:, None] @ x[None], np.tanh(x), lazy.array(frozen) * 2):
            np.asarray(y)
            assert y.node.op == "input"
