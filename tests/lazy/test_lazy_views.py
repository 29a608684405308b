"""Chains of views against NumPy's own."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from lazy_devices import on
from numpy.testing import assert_array_equal

from micrograd_lesson import lazy
from micrograd_lesson.lazy.views import dense

seeded = settings(derandomize=True, deadline=None, database=None, phases=[Phase.generate])
shapes = npst.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4) | npst.array_shapes(
    min_dims=2, max_dims=4, min_side=2, max_side=4
)


@st.composite
def same_size(draw, size):
    shape = []
    for _ in range(draw(st.integers(0, 3))):
        shape.append(draw(st.sampled_from([n for n in range(1, size + 3) if size % n == 0])))
        size //= shape[-1]
    return draw(st.permutations([*shape, size]))


def moves(x):
    return st.one_of(
        npst.basic_indices(x.shape, allow_newaxis=True).map(
            lambda key: lambda a: a[key] if np.ndim(x[key]) else a[key].reshape(1)
        ),
        st.permutations(range(x.ndim)).map(lambda order: lambda a: a.transpose(order)),
        same_size(x.size).map(lambda shape: lambda a: a.reshape(shape)),
        st.just(lambda a: np.broadcast_to(a, (2, *(3 if n == 1 else n for n in a.shape)))),
    )


def chain(data):
    shape = data.draw(shapes)
    theirs = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    ours = lazy.array(theirs)
    for _ in range(data.draw(st.integers(1, 4))):
        move, before, node = data.draw(moves(theirs)), theirs, ours.node
        theirs, ours = move(theirs), move(ours)
        if np.shares_memory(before, theirs):
            assert ours.node is node, "NumPy needed no copy"
    return ours, theirs


@settings(seeded, max_examples=300)
@given(st.data())
def test_a_chain_of_views_reads_like_numpys_and_copies_no_more(data):
    with on("cpu"):
        ours, theirs = chain(data)
        assert_array_equal(np.asarray(ours), theirs, strict=True)


@settings(seeded, max_examples=40)
@given(data=st.data())
@pytest.mark.parametrize("name", ["cpu", "gpu"])
def test_kernels_read_through_views_and_write_dense_results(name, data):
    with on(name):
        ours, theirs = chain(data)
        for made in (ours.contiguous(), ours.realise()):
            assert made.view == dense(theirs.shape) and made.view.offset == 0
            assert_array_equal(np.asarray(made), theirs, strict=True)


@settings(seeded, max_examples=40)
@given(data=st.data())
@pytest.mark.parametrize("name", ["cpu", "gpu"])
def test_index_arrays_read_and_add_like_numpys(name, data):
    theirs = np.arange(60, dtype=np.float32).reshape(3, 4, 5)[:, ::-1]
    part = st.sampled_from([slice(None), slice(None, None, -2), 1, -1, [0, -1, 0], [[1], [2]]])
    key = data.draw(st.lists(part, min_size=1, max_size=3))
    for extra in data.draw(st.sets(st.sampled_from([0, 1]))):
        key.insert(data.draw(st.integers(0, len(key))), [None, ...][extra])
    key = tuple(key)
    with on(name):
        ours = lazy.array(theirs[:, ::-1])[:, ::-1]
        assert_array_equal(np.asarray(ours[key]), theirs[key], strict=True)
        np.add.at(ours, key, ours[key])
        np.add.at(theirs, key, theirs[key].copy())
        assert_array_equal(np.asarray(ours), theirs)


@pytest.mark.parametrize(
    "pick", [lambda x: x[np.array(1), ...], lambda x: x[1].T, lambda x: x[1].squeeze()]
)
def test_a_single_entry_changes_in_place_only_where_numpys_does(pick):
    def updated(x):
        entry = other_name = pick(x)
        entry += 1
        return float(entry), float(other_name), x.tolist()

    with on("cpu"):
        assert updated(lazy.array([1.0, 2.0])) == updated(np.array([1.0, 2.0]))


def test_an_update_reaches_a_view_and_spares_a_pending_result(device):
    numbers = np.array([1, 2, 3], np.float32)
    x = lazy.array(numbers)
    view, pending = x[::-1], x * 2
    numbers[:] = 0
    x[0] = 10
    x[1:] = x[:-1]
    x += 1
    assert x.tolist() == [11, 11, 3]
    assert (view.tolist(), pending.tolist()) == ([3, 11, 11], [2, 4, 6])
    np.asarray(pending)[:] = 0
    assert pending.tolist() == [2, 4, 6]
