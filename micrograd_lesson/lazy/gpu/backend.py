"""The GPU back end, on wgpu. It records commands, and sends them to the GPU in one batch."""

import contextlib
import functools
import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

from micrograd_lesson.lazy.arena import Buffer, Pool
from micrograd_lesson.lazy.backend import Bound
from micrograd_lesson.lazy.devices import NoDevice
from micrograd_lesson.lazy.gpu.dispatches import Dispatch, dispatches
from micrograd_lesson.lazy.gpu.pieces import in_pieces
from micrograd_lesson.lazy.gpu_source import given, stored_as
from micrograd_lesson.lazy.scheduling import Limits, Schedule

# A scope that outgrows either of these is sent in several batches.
STAGING_BYTES = 16 * 2**20
MOST_COMMANDS = 8192
MOST_AHEAD = 16  # full batches that the host may send before it waits for the GPU to catch up
MOST_WORKGROUPS = 65_535  # along one side of the grid
ALIGNMENT = 64  # in numbers: each shader's own must start at a multiple of 256 bytes
WANTED = [
    "max-storage-buffers-per-shader-stage",
    "max-storage-buffer-binding-size",
    "max-buffer-size",
]
USAGE = wgpu.BufferUsage
MAKE_IT_SMALLER = "Use a smaller batch, 8-bit weights (--quant), or the CPU."


class Gpu:
    def __init__(self, adapter: Any) -> None:
        limits = {name: adapter.limits[name] for name in WANTED}
        self.device = adapter.request_device_sync(required_limits=limits)
        self.most_bindings, binding, buffer = limits.values()
        self.limits = Limits(min(16, self.most_bindings), stored_as)
        self.largest = min(buffer, 2**32)  # in bytes, so that an address fits in an i32
        self.piece = min(binding, self.largest) // 256 * 256  # a binding starts at such a multiple
        self.pool = Pool(self.allocate)  # for the shaders' given numbers, and for partial totals
        self.pipelines: dict[str, tuple[Any, Any]] = {}
        # What the host writes waits in `staged`, and crosses to `staging` with its batch.
        self.staged = bytearray()
        self.staging = self.allocate(STAGING_BYTES)
        self.readback: Any = None
        self.encoder: Any = None
        self.compute_pass: Any = None
        self.commands, self.ahead = 0, 0.0

    def allocate(self, size: int) -> Any:
        if size > self.largest:
            raise MemoryError(
                f"An array needs {size / 2**20:,.1f} MiB, but this GPU allows one array at most "
                f"{self.largest / 2**20:,.0f} MiB. {MAKE_IT_SMALLER}"
            )
        usage = USAGE.STORAGE | USAGE.UNIFORM | USAGE.COPY_SRC | USAGE.COPY_DST
        return self.device.create_buffer(size=size, usage=usage)

    def borrow(self, array: np.ndarray) -> None:
        """The GPU cannot see the host's memory."""

    def write(self, storage: Any, array: np.ndarray) -> None:
        # Writing straight to `storage` would overtake the commands that are not yet submitted.
        data = _narrowed(array, array.dtype).reshape(-1).view(np.uint8)
        for start in range(0, len(data), STAGING_BYTES):
            piece = data[start : start + STAGING_BYTES]
            if len(self.staged) + len(piece) > STAGING_BYTES:
                self.submit()
            encoder, at = self._between_passes(), len(self.staged)
            self.staged += piece.data
            encoder.copy_buffer_to_buffer(self.staging, at, storage, start, len(piece))

    def read(self, storage: Any, count: int, dtype: np.dtype) -> np.ndarray:
        size = 4 * max(1, count)
        readback, self.readback = self.readback, None  # so that an interrupt cannot leave it mapped
        if readback is None or readback.size < size:
            readback = self.device.create_buffer(size=size, usage=USAGE.MAP_READ | USAGE.COPY_DST)
        self.copy(readback, storage, size)
        self.ahead = 0
        self.submit()
        readback.map_sync("READ_NOSYNC", 0, size)  # plain READ would submit an empty batch first
        data = readback.read_mapped()
        readback.unmap()
        self.readback = readback
        return np.frombuffer(data, stored_as(dtype), count).astype(dtype, copy=False)

    def copy(self, target: Any, source: Any, size: int) -> None:
        self._between_passes().copy_buffer_to_buffer(source, 0, target, 0, size)

    def submit(self) -> None:
        if self.encoder is None:
            return
        self._end_pass()
        encoder, staged, commands = self.encoder, self.staged, self.commands
        self.encoder, self.staged, self.commands = None, bytearray(), 0
        if staged:
            self.device.queue.write_buffer(self.staging, 0, staged)
        self.device.queue.submit([encoder.finish()])
        self.ahead += max(len(staged) / STAGING_BYTES, commands / MOST_COMMANDS)
        if self.ahead > MOST_AHEAD:  # the driver keeps each batch in memory until it has run
            self.wait()

    def wait(self) -> None:
        self.ahead = 0
        self.submit()
        self.device.queue.on_submitted_work_done_sync()

    def bind(self, schedule: Schedule, storages: list[Any]) -> Bound:
        held: list[Buffer] = []

        def scratch(count: int) -> Any:
            held.append(self.pool.take(4 * count))
            return held[-1].storage

        launches = []
        for launch in schedule.launches:
            own = [storages[place] for place in launch.buffers]
            arg = schedule.program[launch.instructions[0]].arg
            launches.append(dispatches(launch, arg, own, scratch))
        table = Table([each for stages in launches for each in stages])
        uniform, spans = scratch(len(table.numbers)), iter(table.spans)
        ready = [[self._ready(each, uniform, *next(spans)) for each in one] for one in launches]

        def set_scalars(values: Sequence[float]) -> None:
            self.write(uniform, table.filled(values))

        return Bound(set_scalars, [functools.partial(self._run, one, held) for one in ready])

    def _ready(self, dispatch: Dispatch, uniform: Any, offset: int, size: int) -> tuple[Any, ...]:
        source, resources = self._bindings(dispatch)
        if source not in self.pipelines:
            module = self.device.create_shader_module(code=source)
            pipeline = self.device.create_compute_pipeline(
                layout="auto", compute={"module": module, "entry_point": "main"}
            )
            self.pipelines[source] = pipeline, pipeline.get_bind_group_layout(0)
        pipeline, layout = self.pipelines[source]
        resources.insert(0, {"buffer": uniform, "offset": offset, "size": size})
        entries = [{"binding": n, "resource": each} for n, each in enumerate(resources)]
        rows = -(-dispatch.workgroups // MOST_WORKGROUPS)
        grid = (-(-dispatch.workgroups // rows), rows)
        return pipeline, self.device.create_bind_group(layout=layout, entries=entries), grid

    def _bindings(self, dispatch: Dispatch) -> tuple[str, list[dict[str, Any]]]:
        """The shader and the parts of buffers that it sees. A long buffer has several."""
        starts = [range(0, x.size, self.piece) for x in dispatch.storages]
        resources = [
            {"buffer": x, "offset": start, "size": min(self.piece, x.size - start)}
            for x, own in zip(dispatch.storages, starts)
            for start in own
        ]
        if len(resources) > self.most_bindings:
            raise MemoryError(
                f"One kernel's arrays make {len(resources)} pieces of up to {self.piece >> 20} "
                f"MiB, but this GPU can bind only {self.most_bindings}. {MAKE_IT_SMALLER}"
            )
        if len(resources) == len(starts):
            return dispatch.source, resources
        return in_pieces(dispatch.source, tuple(map(len, starts)), self.piece // 4), resources

    def _run(self, stages: list[tuple[Any, ...]], held: list[Buffer]) -> None:
        """`held` is here to stay out of the pool for as long as this can be called."""
        for pipeline, bindings, grid in stages:
            encoder = self._next_command()
            if self.compute_pass is None:
                self.compute_pass = encoder.begin_compute_pass()
            self.compute_pass.set_pipeline(pipeline)
            self.compute_pass.set_bind_group(0, bindings)
            self.compute_pass.dispatch_workgroups(*grid)

    def _next_command(self) -> Any:
        if self.commands >= MOST_COMMANDS:
            self.submit()
        if self.encoder is None:
            self.encoder = self.device.create_command_encoder()
        self.commands += 1
        return self.encoder

    def _between_passes(self) -> Any:
        """Shaders run inside a compute pass, and copies only outside one."""
        self._end_pass()
        return self._next_command()

    def _end_pass(self) -> None:
        running, self.compute_pass = self.compute_pass, None
        if running is not None:
            running.end()


class Table:
    """The numbers given to all of a schedule's shaders, side by side, to be sent in one write."""

    def __init__(self, everything: list[Dispatch]) -> None:
        numbers: list[int] = []
        self.spans: list[tuple[int, int]] = []  # of each dispatch: offset and size, in bytes
        gaps = defaultdict(list)  # for each type of scalar: where one goes, and which it is
        for dispatch in everything:
            if max(dispatch.numbers.values()) >= 2**31:
                raise OverflowError(
                    "This operation has more entries than the GPU can count in 32 bits. "
                    'Work on it in pieces, or use the "cpu" device.'
                )
            start = len(numbers)
            for name in given(dispatch.source):
                if name in dispatch.scalars:
                    which, dtype = dispatch.scalars[name]
                    gaps[dtype].append((len(numbers), which))
                numbers.append(0 if name in dispatch.scalars else dispatch.numbers[name])
            numbers += [0] * (-len(numbers) % ALIGNMENT)
            self.spans.append((4 * start, 4 * (len(numbers) - start)))
        self.numbers = np.array(numbers, np.int32)
        self.gaps = {dtype: np.transpose(pairs) for dtype, pairs in gaps.items()}

    def filled(self, scalars: Sequence[float]) -> np.ndarray:
        values = np.array(scalars, np.float64)
        for dtype, (where, which) in self.gaps.items():
            self.numbers[where] = _narrowed(values[which], dtype).view(np.int32)
        return self.numbers


def _narrowed(numbers: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Numbers that stand for `dtype`, laid out densely as the GPU stores that type."""
    with np.errstate(over="ignore"):  # a float that is too large becomes inf
        return np.ascontiguousarray(numbers, stored_as(dtype))


def start() -> Gpu:
    if "XDG_RUNTIME_DIR" not in os.environ:
        # With no desktop, Mesa's search for the GPU that drives the screen prints errors.
        os.environ.setdefault("NODEVICE_SELECT", "1")
    with contextlib.suppress(RuntimeError):  # wgpu is in use already
        set_instance_extras(backends=["Vulkan", "Metal", "DX12"])
    try:
        return Gpu(wgpu.gpu.request_adapter_sync(power_preference="high-performance"))
    except (RuntimeError, wgpu.GPUError) as error:
        raise NoDevice(
            "No GPU was found that speaks Metal, Vulkan or DirectX 12. Update the graphics driver, "
            'or use lazy.device("cpu"). On Debian or Ubuntu, a software driver can stand in: '
            "sudo apt install mesa-vulkan-drivers libvulkan1, then restart Python."
        ) from error
