"""A back end that interprets its kernels, for more programs than there is time to compile."""

import contextlib

import numpy as np

from micrograd_lesson import lazy
from micrograd_lesson.lazy import devices
from micrograd_lesson.lazy.backend import Bound
from micrograd_lesson.lazy.cpu.backend import Cpu

COMBINE = {"sum": np.add, "max": np.maximum, "min": np.minimum, "put_add": np.add}


class Interpreter(Cpu):
    limits = Cpu.limits._replace(most_buffers=5)  # so that kernels are often split

    def bind(self, schedule, storages):
        scalars = []

        def run():
            for launch in schedule.launches:
                memories = [storages[n].memory for n in launch.buffers]
                if launch.kernel:
                    with np.errstate(all="ignore"):
                        interpret(launch, memories, scalars)
                else:
                    multiply(launch, memories, schedule.program[launch.instructions[0]].dtype)

        return Bound(lambda values: scalars.__setitem__(slice(None), values), [run])


def multiply(launch, memories, dtype):
    a, b, out = (view.of(x.view(dtype)) for view, x in zip(launch.views, memories))
    out[...] = np.nan
    with np.errstate(all="ignore"):
        out[...] = a @ b


def interpret(launch, memories, scalars):
    """One turn of the loops at a time, as a real kernel would, so that overwriting shows."""
    buffers = [x.view(dtype) for x, dtype in zip(memories, launch.kernel.buffers)]
    for turn in np.ndindex(launch.sizes):
        at = [view.offset + np.dot(turn, view.strides) for view in launch.views]
        first = not any(i for i, reduced in zip(turn, launch.kernel.loops) if reduced)
        values = []
        for op, dtype, args in launch.kernel.body:
            value = 0
            if op in ("load", "take"):
                value = buffers[args[0]][(at if op == "load" else values)[args[1]]]
            elif op in ("address", "scalar"):
                value = at[args[0]] if op == "address" else scalars[launch.scalars[args[0]]]
            elif op in ("store", "put", *COMBINE):
                buffer, value = buffers[args[0]], values[args[2]]
                place = (values if op.startswith("put") else at)[args[1]]
                assert place >= 0
                combines = op == "put_add" or (op in COMBINE and not first)
                buffer[place] = COMBINE[op](buffer[place], value) if combines else value
            else:
                function = np.asarray if op == "cast" else getattr(np, op)
                value = function(*(values[i] for i in args))
            values.append(np.asarray(value).astype(dtype)[()])


@contextlib.contextmanager
def interpreting():
    with lazy.device("cpu"):  # which teaches tensors to follow the device
        before = devices.current.set(devices.Device("interpreter", Interpreter()))
        try:
            yield
        finally:
            devices.current.reset(before)
