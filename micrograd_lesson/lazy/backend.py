"""What a back end must do. It sees buffers and launches, and knows nothing of graphs."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from micrograd_lesson.lazy.scheduling import Limits, Schedule


class Bound(NamedTuple):
    """A schedule, compiled and tied to its storage. It can be run any number of times."""

    set_scalars: Callable[[Sequence[float]], None]  # begins every run
    calls: list[Callable[[], object]]  # one for each launch
    all_calls: Callable[[], object] | None = None  # the same, if there is a quicker way


class Backend(Protocol):
    """Writes, copies and calls take effect in the order given, though perhaps not at once."""

    limits: Limits

    def allocate(self, size: int) -> Any:
        """Storage of `size` bytes, a multiple of 64."""

    def borrow(self, array: np.ndarray) -> Any:
        """A dense array that will never change, as storage without a copy; or else None."""

    def write(self, storage: Any, array: np.ndarray) -> None:
        """Lay the array out densely. The caller may change it afterwards."""

    def read(self, storage: Any, count: int, dtype: np.dtype) -> np.ndarray:
        """Wait for the work so far, and return the first `count` entries as a new flat array."""

    def copy(self, target: Any, source: Any, size: int) -> None: ...

    def bind(self, schedule: Schedule, storages: list[Any]) -> Bound: ...

    def submit(self) -> None:
        """Start all the work so far, without waiting for it."""

    def wait(self) -> None:
        """Finish all the work so far. Only the profiler needs this."""
