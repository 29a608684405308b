"""The benchmark's right engines, and its ways of breaking them, for the tutor's tests."""

import sys
from functools import cache
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))

import tensor_mutants  # noqa: E402
from mutants import RIGHT, catalogued, edited, load  # noqa: E402

from micrograd_lesson.exercises import diagnose  # noqa: E402

__all__ = ["RIGHT", "catalogued", "edited", "library", "load", "tensor_mutants", "variant"]


@cache
def report_on(source):
    return diagnose(load(source))


def library(parent, *edits, without=""):
    """A right tensor class and its functions, after each (function, old, new) edit."""
    source = tensor_mutants.RIGHT[parent]
    for edit in edits:
        source = edited(source, *edit)
    cls, functions = tensor_mutants.load(source)
    for name in without.split():
        delattr(cls, name)
    return cls, functions


def variant(parent, *edits, without=""):
    """A right engine after each (function, old, new) edit, and without some of its methods."""
    source = RIGHT[parent]
    for edit in edits:
        source = edited(source, *edit)
    cls = load(source)
    for name in without.split():
        delattr(cls, name)
    return cls
