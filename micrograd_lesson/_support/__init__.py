"""Chores that the rest of the package shares. No lesson needs them read."""

from micrograd_lesson._support import browser  # noqa: F401  (it has to start before all else)
