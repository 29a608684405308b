"""Packed weights, eagerly and on each device, against the same weights in float32."""

import contextlib

import numpy as np
import pytest
from lazy_devices import on
from numpy.testing import assert_allclose, assert_array_equal

from micrograd_lesson import lazy
from micrograd_lesson.tensor import Tensor, packed
from micrograd_lesson.tensor.packed import Packed


@pytest.fixture(params=["eager", "cpu", "gpu"])
def anywhere(request):
    with contextlib.nullcontext() if request.param == "eager" else on(request.param):
        yield


def matrices(bits, outputs, inputs):
    """A packed matrix, and its weights worked out another way."""
    rng = np.random.default_rng(0)
    if bits == 16:
        halves = rng.normal(size=(outputs, inputs)).astype(np.float32).view(np.uint32) >> 16
        return Packed(halves.astype(np.uint16).view(np.uint32)), (halves << 16).view(np.float32)
    codes = rng.integers(256, size=(outputs, inputs), dtype=np.uint8)
    scales, biases = rng.normal(size=(2, outputs, inputs // 64)).astype(np.float32) / 100
    plain = scales.repeat(64, 1) * codes + biases.repeat(64, 1)
    return Packed(codes.view(np.uint32), scales, biases), plain


@pytest.mark.parametrize("batch", [(), (2, 3), (37,)])
@pytest.mark.parametrize("form", [(8, 5, 64), (8, 2100, 128), (16, 2100, 128), (16, 3, 6)])
def test_products_forward_and_backward(anywhere, form, batch):
    matrix, plain = matrices(*form)
    rng = np.random.default_rng(1)
    x, g = (rng.normal(size=(*batch, n)).astype(np.float32) for n in plain.shape[::-1])
    leaf = Tensor(x, requires_grad=True)
    out = matrix(leaf)
    out.backward(g)
    assert_allclose(np.asarray(out.data), x @ plain.T, 1e-4, 1e-3, strict=True)
    assert_allclose(np.asarray(leaf.grad), g @ plain, 1e-4, 1e-3, strict=True)


@pytest.mark.parametrize("bits", [8, 16])
def test_rows(anywhere, bits):
    matrix, plain = matrices(bits, 7, 128)
    assert_allclose(np.asarray(matrix.rows([[6, 0, 6]]).data), plain[None, [6, 0, 6]], 1e-6, 1e-6)
    with pytest.raises(IndexError, match="from 0 to 6"):
        matrix.rows([7])


@pytest.mark.parametrize("bits", [8, 16])
def test_weights_are_expanded_inside_the_kernel_that_uses_them(device, bits):
    matrix, plain = matrices(bits, 64, 128)
    with lazy.profile() as profile:
        out = matrix(matrix.rows([3]))
    assert profile.dispatches == [2] and profile.peak_arena == plain[3].nbytes
    assert_allclose(np.asarray(out.data)[0], plain @ plain[3], 1e-4, 1e-3)


def test_the_cpu_uses_the_weights_where_they_lie():
    matrix, _ = matrices(8, 4, 64)
    words = matrix.parts[0].data
    with lazy.device("cpu"):
        assert matrix.parts[0].data.node.buffer.storage.address == words.ctypes.data
    assert matrix.parts[0].data is words


def test_quantising_is_within_half_a_step(monkeypatch):
    monkeypatch.setattr(packed, "BLOCK", 256)
    source, plain = matrices(16, 5, 128)
    error = abs(Packed.quantise(plain).expand() - plain).reshape(5, 2, 64).max(-1)
    assert (error <= np.ptp(plain.reshape(5, 2, 64), axis=-1) / 510 + 1e-6).all()
    assert_array_equal(Packed.quantise(source).expand(), Packed.quantise(plain).expand())
    assert_array_equal(Packed.quantise(np.full((1, 64), 3.0)).expand(), 3)


def test_what_does_not_fit_is_explained():
    with pytest.raises(ValueError, match="groups of 64"):
        Packed.quantise(np.ones((2, 65)))
    with pytest.raises(ValueError, match="every 64"):
        Packed(np.ones((2, 32), np.uint32), np.ones((2, 4)), np.ones((2, 4)))
    with pytest.raises(ValueError, match=r"\(3,\) and \(2, 64\)"):
        matrices(8, 2, 64)[0]([1, 2, 3])


def test_replay_need_not_watch_a_matrix_but_sees_it_replaced(device):
    (first, plain), x = matrices(8, 4, 64), np.ones(64, np.float32)
    with pytest.raises(AttributeError, match="never change"):
        first.parts[1].data = first.parts[1].data * 2
    with pytest.raises(AttributeError):
        first.parts = ()
    with pytest.raises(ValueError, match="read-only"):
        first.parts[1].data[0] = 0
    held = [first]
    step = lazy.replay(lambda x: held[0](x))
    for _ in range(2):
        assert_allclose(np.asarray(step(x).data), plain @ x, 1e-4, 1e-3)
    held[0] = Packed.quantise(-plain)
    assert_allclose(np.asarray(step(x).data), -plain @ x, 0.02, 0.1)
