"""Many more programs than there is time to compile, on a back end that interprets its kernels.

They mix views, assignments, reads at odd moments and replay, to catch a buffer reused too soon.
"""

import functools
import random

import numpy as np
import pytest
from lazy_interpreter import interpreting
from numpy.testing import assert_allclose

from micrograd_lesson import lazy
from micrograd_lesson.lazy import devices


def assigned(a, key, value, add=False):
    a = a.copy()
    np.add.at(a, key, value) if add else a.__setitem__(key, value)
    return a


def written(a, key, value):
    a[key] = value
    return a


def subtracted(a, b):
    a -= b
    return a


MOVES = [
    lambda a, b: np.tanh(a * b + 0.5),
    lambda a, b: a - b,
    lambda a, b: np.where(a > 0.123, a, b / 2),
    lambda a, b: a,
    lambda a, b: a.T,
    lambda a, b: a[::-1].T.reshape(4).reshape(2, 2),
    lambda a, b: np.broadcast_to(a.sum(0), (2, 2)),
    lambda a, b: a.sum(1, keepdims=True) / 2 + b.sum() / 4 - a,
    lambda a, b: np.tanh(a @ b),
    lambda a, b: a[[1, 1]],
    lambda a, b: assigned(a, 0, b[1]),
    lambda a, b: assigned(a, ([0, 0], [1, 1]), b[0], add=True),
    lambda a, b: np.concatenate([a[:1], b[1:]]),
    lambda a, b: np.ones_like(a) * 0.5,
]
WRITES = [
    subtracted,
    lambda a, b: subtracted(a.T, b / 3),
    lambda a, b: written(a, 0, b[1]),
    lambda a, b: written(a, ..., b[::-1]),
    lambda a, b: written(a, ([1, 0], [0, 0]), b[0]),
    lambda a, b: (written(a[0], 1, 5), a)[1],
    lambda a, b: (subtracted(a[0, 1], 1), a)[1],  # a number, so `a` stays as it is
    lambda a, b: (subtracted(a.reshape(4)[1:3], b[0]), a)[1],
    lambda a, b: (subtracted(a.ravel(), 1), a)[1],
    lambda a, b: ([subtracted(row, 0.25) for row in a], a)[1],
    lambda a, b: (np.add.at(subtracted(a, 1), ([0, 0], [1, 1]), b[0].copy()), a)[1],
    lambda a, b: a[::-1],
    lambda a, b: a.copy(),
    lambda a, b: a.astype(float, copy=False),
]


@pytest.fixture
def interpreted(monkeypatch):
    monkeypatch.setattr(devices, "MOST_UNREAD", 30)  # so that it flushes at odd moments too
    monkeypatch.setattr(devices, "WORTH_HANDING_OVER", 4)
    with interpreting():
        yield


def random_program(seed):
    """Odd seeds write in place too."""
    rng, moves = random.Random(seed), MOVES + WRITES * (seed % 2)
    start = [x.copy() for x in np.random.default_rng(seed).normal(size=(4, 2, 2))]
    return start, [
        (rng.choice(moves), *rng.choices(range(4), k=3)) for _ in range(rng.randint(1, 12))
    ]


def carry_out(program, state):
    for move, target, i, j in program:
        state[target] = move(state[i], state[j])


def both(program, expected, step):
    """False if the lazy one refused: as NumPy did, or where it cannot know what NumPy does."""
    try:
        step()
    except ValueError as error:
        if "may or may not share" not in str(error):
            with pytest.raises(ValueError, match="read-only"):
                carry_out(program, expected)
        return False
    carry_out(program, expected)
    return True


SEEDS = [*range(500), 3829, 5165, 14707]  # the last three make aliases between two replays


def test_reading_at_any_moment(interpreted):
    finished = 0
    for seed in SEEDS:
        expected, program = random_program(seed)
        state = list(map(lazy.array, expected))
        for n, line in enumerate(program * 2):
            if not both([line], expected, functools.partial(carry_out, [line], state)):
                break
            if (seed + n) % 7 == 0:
                assert_allclose(np.asarray(state[n % 4]), expected[n % 4], 0, 1e-9, err_msg=seed)
        else:
            devices.current.get().flush()
            assert_allclose(list(map(np.asarray, state)), expected, 0, 1e-9, err_msg=seed)
            finished += 1
    assert finished > 0.8 * len(SEEDS)


def test_replaying_in_place(interpreted):
    replayed = 0
    for seed in SEEDS:
        expected, program = random_program(seed)
        state, held = list(map(lazy.array, expected)), []
        step = lazy.replay(functools.partial(carry_out, program, state))
        for n in range(4):
            if not both(program, expected, step):
                break
            held.append((state[(seed + n) % 4].T, expected[(seed + n) % 4].T))
            if seed % 3 == n:
                state[:], expected[:] = state[::-1], expected[::-1]
        else:
            for got, wanted in [*held, *zip(state, expected)]:
                assert_allclose(np.asarray(got), wanted, 0, 1e-9, err_msg=seed)
            replayed += not step.misses
    assert replayed > 0.5 * len(SEEDS)
