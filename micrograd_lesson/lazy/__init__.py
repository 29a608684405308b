"""The same tensors, computed late and fast. docs/lazy.md says where to start reading."""

from micrograd_lesson.lazy import indexing  # noqa: F401  (it teaches LazyArray its operations)
from micrograd_lesson.lazy.devices import NoDevice, key_value_memory
from micrograd_lesson.lazy.profiling import profile
from micrograd_lesson.lazy.replaying.replay import replay
from micrograd_lesson.lazy.tensors import array, device

__all__ = ["NoDevice", "array", "device", "key_value_memory", "profile", "replay"]
