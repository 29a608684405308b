"""What is peculiar to the GPU: its limits, its 32-bit numbers, and when it talks to the host."""

import gc
import os
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from lazy_devices import on
from numpy.testing import assert_allclose, assert_array_equal

from micrograd_lesson import lazy
from micrograd_lesson.lazy import devices
from micrograd_lesson.lazy.gpu import dispatches
from micrograd_lesson.lazy.lazy_array import place
from micrograd_lesson.optim import AdamW
from micrograd_lesson.tensor import Linear, Tensor


@pytest.fixture
def gpu():
    with on("gpu"):
        yield devices.named("gpu").backend


@pytest.fixture
def module(gpu):
    return sys.modules[type(gpu).__module__]


@pytest.fixture
def calls(gpu, monkeypatch):
    """How often each of wgpu's costly methods is called."""
    counts = Counter()

    def watch(kind, method, name):
        real = getattr(kind, method)

        def counted(*args, **options):
            counts[name] += 1
            return real(*args, **options)

        monkeypatch.setattr(kind, method, counted)

    gpu.wait()
    watch(type(gpu.device.queue), "submit", "batches")
    watch(type(gpu.device.queue), "on_submitted_work_done_sync", "waits")
    watch(type(gpu.staging), "map_sync", "waits")
    watch(type(gpu.device), "create_buffer", "buffers")
    watch(type(gpu.device), "create_bind_group", "bindings")
    watch(type(gpu.device), "create_shader_module", "shaders")
    return counts


def whole(*shape):
    """Small whole numbers, whose sums and products are exact in any order."""
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(np.float32)


def exactly(function, *arrays):
    with np.errstate(all="ignore"):
        expected, got = function(*arrays), function(*map(lazy.array, arrays))
    for n, (ours, theirs) in enumerate(zip(got, expected, strict=True)):
        assert_array_equal(np.asarray(ours), theirs, f"result {n}", strict=True)


def enormous():
    return np.broadcast_to(lazy.array(np.float32([1])), 2**31)


def python(code, **environment):
    environment = {**os.environ, **environment}
    environment.pop("XDG_RUNTIME_DIR", None)
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, env=environment, check=True)


def training_step():
    model = Linear(20, 20, seed=0)
    optimiser = AdamW(model.parameters(), 0.01)

    def step(xs):
        loss = ((model(xs) - 1) ** 2).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss

    return lazy.replay(step, model, optimiser)


def test_a_scope_is_one_batch_and_only_reading_waits(calls):
    step, xs = training_step(), whole(4000, 20)
    with lazy.device("gpu"):
        losses = [step(xs) for _ in range(10)]
        assert calls["batches"] == 0
    assert (calls["batches"], calls["waits"]) == (1, 0)
    last = losses[-1].item()
    assert (calls["batches"], calls["waits"]) == (2, 1)
    assert last < losses[0].item()


def test_a_replayed_step_creates_nothing_even_when_it_is_read(calls):
    step, xs = training_step(), whole(4000, 20)  # enough rows to need partial totals
    for _ in range(5):
        step(xs).item()
    calls.clear()
    for _ in range(5):
        step(xs).item()
    assert calls == {"batches": 5, "waits": 5}


def test_new_sizes_strides_and_numbers_need_no_new_shader(calls):
    for n in (20, 33, 70):
        calls.clear()
        exactly(lambda x, n=n: [(x[:, ::2] * n).sum(1), x @ x.T], whole(n, 2 * n + 1))
    assert calls["bindings"] and not calls["shaders"]


def test_writes_and_scalars_keep_their_order_within_a_batch(calls):
    step = lazy.replay(lambda x, scale: x * scale)
    results = [step(np.float32([n, 1]), n + 0.5) for n in range(20)]
    results += [(lazy.array(np.float32([n, 1])) * (n + 0.5)).realise() for n in range(20, 40)]
    assert calls["batches"] == 0
    assert [x.tolist() for x in results] == [[n * (n + 0.5), n + 0.5] for n in range(40)]


@pytest.mark.parametrize(("limit", "value"), [("STAGING_BYTES", 4096), ("MOST_COMMANDS", 7)])
def test_a_scope_that_never_reads_is_sent_in_batches(gpu, module, calls, monkeypatch, limit, value):
    monkeypatch.setattr(module, limit, value)
    state = [np.zeros(300, np.float32)]

    def add(x):
        state[0] = state[0] + x

    step = lazy.replay(add, state)
    for n in range(200):
        step(np.full(300, n, np.float32))
        assert len(gpu.staged) <= 4096 + 1200 and gpu.commands <= 12
    assert 1 <= calls["waits"] <= calls["batches"] / module.MOST_AHEAD
    assert state[0].tolist() == [sum(range(200))] * 300
    exactly(lambda x: [x + 1], whole(5000))  # more than one batch can carry


def test_a_buffer_that_died_in_a_cycle_can_be_used_again(gpu):
    cycle = [lazy.array(whole(1237))]
    cycle.append(cycle)
    del cycle
    gc.collect()
    exactly(lambda x: [x * 2], whole(1237))


def test_spare_workgroups_in_a_grid_of_several_rows_do_nothing(module, monkeypatch):
    monkeypatch.setattr(module, "MOST_WORKGROUPS", 4)
    x, counts = whole(300, 11), lazy.array(np.zeros(3, np.float32))
    exactly(lambda x: [x + 1, x[:, None] * x[:5], x @ x.T, x[:2] @ x.T], x)
    exactly(lambda x: [x.sum(1), x.max(0)], whole(1100, 70))
    np.add.at(counts, np.arange(1200) % 3, np.float32(1))
    assert counts.tolist() == [400] * 3


def test_it_keeps_within_the_least_that_webgpu_promises(module):
    adapter = module.wgpu.gpu.request_adapter_sync()
    least = dict(zip(module.WANTED, [8, 128 * 2**20, 256 * 2**20]))
    modest = SimpleNamespace(limits=least, request_device_sync=adapter.request_device_sync)
    device, rows = devices.Device("gpu", module.Gpu(modest)), whole(20, 3)
    assert sum(place(row, device) for row in rows).sum().item() == rows.sum()
    words = np.arange(33 * 2**20, dtype=np.uint32)  # more than one binding holds
    around_the_cut = [0, 32 * 2**20 - 1, 32 * 2**20, len(words) - 1]
    assert place(words, device)[around_the_cut].tolist() == around_the_cut
    with pytest.raises(MemoryError, match="at most 256 MiB"):
        device.buffer([64 * 2**20 + 1], rows.dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.int32, bool])
def test_an_array_longer_than_a_binding_is_read_and_written_in_pieces(gpu, monkeypatch, dtype):
    monkeypatch.setattr(gpu, "piece", 3 * 1024)  # so pieces end in mid-row, and the last is short

    def everything(x, at):
        assigned, added = x.copy(), x.copy()
        assigned[::-3] = x[1]
        np.add.at(added, at, x[2])
        return [np.maximum(x, x.T), x[at], x.max(0), x.reshape(-1, 2).min(1), assigned, added]

    exactly(everything, whole(42, 42).astype(dtype), np.array([41, 18, 0, 18, 36]))


def test_products_of_matrices_in_pieces(gpu, monkeypatch):
    monkeypatch.setattr(gpu, "piece", 3 * 1024)
    exactly(lambda x: [x @ x.T, x[:2] @ x, x[0] @ x.T], whole(42, 42))


def test_more_pieces_than_the_gpu_can_bind(gpu, monkeypatch):
    monkeypatch.setattr(gpu, "piece", 2**20)
    monkeypatch.setattr(gpu, "most_bindings", 3)
    with pytest.raises(MemoryError, match="4 pieces of up to 1 MiB.*only 3.*smaller batch"):
        np.asarray(lazy.array(whole(300_000)) + 1)


def test_more_entries_than_one_row_of_workgroups_holds(gpu):
    exactly(lambda a, b: [a + b], whole(4100, 1), whole(4100))


@pytest.mark.parametrize("shape", [(3, 70_000), (70_000, 3), (5000, 257), (20, 3, 4000)])
def test_long_totals_with_a_fused_result(gpu, shape):
    axis = (0, 2) if len(shape) == 3 else int(np.argmax(shape))

    def totals(x):
        fused = x + 1
        return [fused.sum(axis), fused, (x - 9).max(axis), (x > -4).min(axis)]

    exactly(totals, whole(*shape))


def test_a_store_inside_a_reduction_happens_once(gpu):
    state = [lazy.array(np.zeros(100_000, np.float32))]

    def count():
        state[0] = state[0] + 1  # in place, so that doing it twice would show
        return state[0].sum()

    step = lazy.replay(count, state)
    assert [step().item() for _ in range(3)] == [100_000, 200_000, 300_000]
    assert [launch.name for launch in step.recordings[0][1].plan.launches] == ["add sum"]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((65, 17), (17, 129)),
        ((2, 1, 20, 33), (3, 33, 70)),
        ((16, 98_303), (98_303, 16)),  # past the software driver's limit on loops
        ((2, 100_001), (100_001, 3)),
        ((3, 300), (300, 400)),
        ((400, 300), (300, 2)),
        ((5, 9, 7), (5, 7, 9)),
        ((20, 1), (1, 20)),
        ((2, 1), (1, 3)),
    ],
)
def test_products_of_every_layout(gpu, monkeypatch, left, right):
    monkeypatch.setattr(dispatches, "ENOUGH_TILES", 1)  # cut the inner axis only if it must be
    a, b = whole(*left), whole(*right)
    a[..., 0, 0] = np.inf  # which must not leak into other rows

    def products(a, b, at, bt):
        return [a @ b, at.mT @ bt.mT, a[..., ::-1, ::-1] @ b[..., ::-1, :]]

    exactly(products, a, b, a.mT.copy(), b.mT.copy())


@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.uint8, bool])
def test_threads_that_add_at_one_address_lose_nothing(gpu, dtype):
    def scatter(totals, at, values):
        totals = totals.copy()
        np.add.at(totals, at, values)
        return [totals]

    exactly(scatter, np.zeros(4, dtype), np.arange(50_000) % 3, abs(whole(50_000)).astype(dtype))


def test_a_repeated_index_is_given_its_last_value(gpu):
    x = lazy.array(np.zeros(3, np.float32))
    x[np.arange(1000) % 2] = np.arange(1, 1001, dtype=np.float32)
    assert x.tolist() == [999, 1000, 0]


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32])
def test_whole_numbers_wrap_as_numpys_do(gpu, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x, n = np.array([low, low + 1, 0, 1, 100, high], dtype), np.array([0, 1, 7, 31, 32, 40], dtype)

    def everything(x, n):
        results = [x + 100, x - n, x * x, -x, abs(x), ~x, x**n, np.sign(x), x < n, x.max(), x.min()]
        results += [np.left_shift(x[:, None], n), np.right_shift(x[:, None], n), np.isnan(x)]
        return [*results, x.astype(np.int8), x.astype(np.uint16), x.astype(bool)]

    exactly(everything, x, n)


def test_booleans_and_casts(gpu):
    a, b = np.array([[False], [True]]), np.array([False, True])
    exactly(lambda a, b: [a < b, a >= b, a == b, a * b, np.maximum(a, b), abs(b), a.max()], a, b)
    exactly(lambda x: [x.astype(bool), x.astype(float)], np.float32([0, -0.0, np.nan, -np.inf]))
    exactly(lambda x: [x.astype(np.int8), x.astype(int)], np.float32([-2.7, 2.7, 100]))
    exactly(lambda i: [i + (2**31 - 2), i * -(2**24 + 1)], np.arange(2))  # scalars stay exact


@pytest.mark.filterwarnings("ignore:The GPU has no float64")
def test_64_bit_numbers_lose_nothing(gpu):
    exactly(lambda x: [x, x * 2, x.max(), x[::-1]], np.array([0.1, 1e300, 1 + 1e-12]))
    exactly(lambda x: [x * x, x.sum(), x - -(2**40)], np.array([2**31 - 1, 2**31 - 1]))
    exactly(lambda x: [x + 1, x > 1], np.uint64([2**32, 2**63]))
    exactly(lambda x: [x.mean(), x.sum()], np.full(20_000_000, 255, np.uint8))


def test_a_float64_tensor_keeps_its_digits(gpu):
    x = Tensor([0.1], requires_grad=True)
    with pytest.warns(UserWarning, match="no float64.*Use float32"):
        (x * x).backward()
    assert (x.item(), x.grad.item()) == (0.1, 0.2)


def test_tanh_is_as_exact_near_zero_as_elsewhere(gpu):
    x = np.geomspace(1e-10, 50, 2000, dtype=np.float32)
    assert_allclose(np.asarray(np.tanh(lazy.array(-x))), np.tanh(-x), 3e-6)


@pytest.mark.parametrize(
    ("function", "error", "says"),
    [
        (lambda: enormous().sum(), OverflowError, "in pieces"),
        (lambda: enormous() + 1, MemoryError, "8,192.0 MiB.*smaller batch"),
    ],
)
def test_what_does_not_fit_is_explained_and_harms_nothing(gpu, function, error, says):
    x = lazy.array(whole(3)) + 1
    with pytest.raises(error, match=says):
        np.asarray(function())
    gc.collect()
    assert_array_equal(np.asarray(x), whole(3) + 1)


def test_a_shader_can_be_shown_without_wgpu():
    shown = python(
        """
import sys
sys.modules["wgpu"] = None
import numpy as np
from micrograd_lesson.lazy import gpu_source
from micrograd_lesson.lazy.kernels import Kernel, Line
f = np.dtype("f")
body = Line("load", f, (0, 0)), Line("tanh", f, (0,)), Line("store", f, (1, 0, 1))
print(gpu_source.render(Kernel((False,), (f, f), ((1,),), body)))
"""
    ).stdout
    assert "let v1 = np_tanh(v0);" in shown and "x1[given.offset0 + i0] = v1;" in shown
    assert "fn np_tanh" in shown and "fn is_nan" in shown and "fn np_log" not in shown


def test_with_no_adapter_it_says_what_to_do(module, monkeypatch):
    monkeypatch.setenv("WGPU_BACKEND_TYPE", "OpenGL")  # which the back end has switched off
    with pytest.raises(lazy.NoDevice, match='device\\("cpu"\\).*mesa-vulkan-drivers'):
        module.start()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux's drivers can be hidden like this")
@pytest.mark.parametrize(
    "hidden", [{}, dict.fromkeys(["VK_ICD_FILENAMES", "VK_DRIVER_FILES"], "-")]
)
def test_it_starts_or_gives_up_quietly(gpu, hidden):
    code = """
from micrograd_lesson import lazy
try:
    with lazy.device("gpu"):
        print((lazy.array([1.0]).astype("f") + 1).item())
except lazy.NoDevice as reason:
    print(reason)
"""
    done = python(code, **hidden)
    assert done.stdout.startswith("No GPU" if hidden else "2.0") and not done.stderr


def test_an_array_that_fails_does_not_fail_later_scopes(gpu):
    with pytest.raises(MemoryError), lazy.device("gpu"):
        too_large = enormous() + 1
    with lazy.device("gpu"):
        assert too_large.shape == (2**31,)
