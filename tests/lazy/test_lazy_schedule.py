"""What gets fused, what shares memory, and what the profiler says about it."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from micrograd_lesson import lazy
from micrograd_lesson.lazy import arena, devices
from micrograd_lesson.lazy.cpu import backend
from micrograd_lesson.optim import AdamW
from micrograd_lesson.tensor import Linear, Tensor

SQUARE = np.ones((8, 8), np.float32)


@pytest.mark.parametrize(
    ("function", "kernels", "entries_moved"),
    [
        (lambda x: ((x * 2 + 1).tanh() - x).exp(), 1, 128),
        (lambda x: (x * x + x[0]).sum(1), 1, 64 + 8 + 8),
        (lambda x: x.T.reshape(2, 4, 8)[:, ::-1], 0, 0),
        (lambda x: x.T.reshape(64), 1, 128),
        (lambda x: (x @ x + 1).relu(), 2, 192 + 128),
        (lambda x: x - (x * 2).max(), 2, 65 + 129),
    ],
)
def test_chains_are_fused_and_views_are_free(device, function, kernels, entries_moved):
    x = Tensor(SQUARE)
    with lazy.profile() as profile:
        kept = function(x)
    assert kept.data.node.op == "input"
    assert sum(profile.dispatches) == kernels
    assert sum(row.bytes for row in profile.rows) == 4 * entries_moved


def test_a_read_computes_only_what_it_needs_and_the_scope_does_the_rest_in_one_batch(device_name):
    with lazy.profile() as profile, lazy.device(device_name):
        x = Tensor(SQUARE)
        read, *others = (x + 1).sum(), x @ x, x.exp()
        assert profile.dispatches == []
        assert read.item() == 128 and profile.dispatches == [1]
    assert profile.dispatches == [1, 2] and others[0].data[0, 0] == 8


def test_a_training_loop_settles_into_one_schedule(device):
    model = Linear(8, 2, seed=0)
    optimiser = AdamW(model.parameters())
    with lazy.profile() as profile:
        for step in range(12):
            optimiser.lr = 0.1 / (1 + step)
            loss = (model(SQUARE) ** 2).mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            loss.item()
            if step == 4:
                planned = devices.schedule.cache_info().misses
        assert devices.schedule.cache_info().misses == planned
    assert len(set(profile.dispatches[3:12])) == 1


def test_graphs_that_differ_in_one_detail_do_not_share_a_program():
    with lazy.device("cpu"):
        x, y, wide = lazy.array(SQUARE), lazy.array(SQUARE), lazy.array(SQUARE.astype(float))
        sums = [x + y, x + x, x - y, x + y.T, x + y[::-1], wide + wide, x.sum(0), x.sum(1)]
        programs = [devices.listing([each.node])[0] for each in sums]
        assert all(programs.count(program) == 1 for program in programs)
        assert devices.listing([(y + x).node])[0] is programs[0]
        end = (sums[0] * 2).node
        for in_use, count in [([], 1), ([sums[0].node], 2), ([(-sums[0]).node], 2)]:
            assert sum(each.wanted for each in devices.listing([end], in_use)[0]) == count


def test_a_long_chain_of_products_needs_two_buffers(device):
    with lazy.profile() as profile:
        y = x = lazy.array(SQUARE / 8)
        for _ in range(10):
            y = y @ x
    assert profile.peak_arena == 2 * SQUARE.nbytes
    (row,) = profile.rows
    assert (row.name, row.calls) == ("matmul 8×8 @ 8×8", 10) and row.seconds > 0


@settings(derandomize=True, database=None)
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 4), st.integers(1, 99))))
def test_results_alive_together_never_share_a_slot(spans):
    lifetimes = [arena.Lifetime(first, first + length, size) for first, length, size in spans]
    slots, sizes = arena.share(lifetimes)
    assert all(life.size <= sizes[slot] for life, slot in zip(lifetimes, slots))
    alive = [[s for s, (a, b, _) in zip(slots, lifetimes) if a <= t <= b] for t in range(14)]
    assert all(len(set(now)) == len(now) for now in alive)
    assert len(sizes) == max(map(len, alive))


def test_the_profile_is_a_table_and_a_plot():
    with lazy.profile() as profile:
        assert "No kernel ran" in repr(profile)
        with lazy.device("cpu"):
            Tensor(SQUARE).sum().item()
    for text in (repr(profile), profile._repr_html_()):
        assert "sum 64" in text and "of bandwidth" in text and "Flushes: 1" in text
    assert profile.plot().png.startswith(b"\x89PNG")


def test_compiled_kernels_are_vectorised_and_kept_on_disk(tmp_path):
    script = """
import re, sys, numpy as np
from micrograd_lesson import lazy
with lazy.device("cpu"):
    assert np.exp(lazy.array(np.zeros(4, np.float32)) * 2).tolist() == [1] * 4
(kernel,) = [module.kernel for name, module in sys.modules.items() if name.startswith("kernel_")]
print("cached" if kernel.cache_hits else re.search(r"fmul <\\d+ x float>", kernel.inspect_llvm()))
"""
    environment = os.environ | {"MICROGRAD_LESSON_KERNELS": str(tmp_path)}
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
        for _ in range(2)
    )
    assert "fmul <" in first and second.strip() == "cached"
    for ending in ("nbi", "nbc"):  # Numba's index, and its machine code
        (file,) = tmp_path.rglob(f"*.{ending}")
        file.write_bytes(b"")
        again = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
        assert again == first


def test_a_kernel_folder_that_cannot_be_written_says_so_and_loses_nothing(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    with lazy.device("cpu"):
        x = np.cos(lazy.array(np.zeros((2, 1), np.float64))).min()
        with monkeypatch.context() as patch, pytest.raises(OSError, match="LESSON_KERNELS"):
            patch.setenv("MICROGRAD_LESSON_KERNELS", str(tmp_path / "file"))
            patch.setattr(backend, "compile_kernel", backend.compile_kernel.__wrapped__)
            x.item()
        assert x.item() == 1
