"""A slope, measured by nudging. All is worked out here, so sliding needs no kernel."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from micrograd_lesson._support.nudging import nudge
from micrograd_lesson.show.pictures import Picture, new_figure, picture
from micrograd_lesson.show.plots import BLUE, FAINT, INK, ORANGE
from micrograd_lesson.show.sampling import (
    evaluate,
    flattened,
    in_float32,
    interval,
    number,
    require_defined,
)
from micrograd_lesson.show.shared.widget import TableWidget, front_end

__all__ = ["plot_tangent"]


class Tangent(TableWidget):
    _esm, _css = front_end(__file__)

    def _picture(self) -> Picture:
        table = self.table
        point, h = table["points"][table["start"]], table["nudges"][0]
        x, y, nudged = point["x"], point["y"], point["nudged"][0]
        figure = new_figure(figsize=(5.6, 3.5))
        axes = figure.add_subplot(xlabel="x", ylabel="f(x)", xlim=table["across"], ylim=table["up"])
        axes.plot(*np.array(table["curve"], dtype=float).T, color=INK, lw=2, label="f")
        if y is not None and nudged is not None:
            label = f"secant for h = {h:g}: slope {(nudged - y) / h:.4g}"
            axes.axline((x, y), (x + h, nudged), color=BLUE, label=label)
            axes.plot([x, x + h, x + h], [y, y, nudged], "o:", color=BLUE, markevery=2)
        if point["slope"] is not None:
            label = f"tangent: slope {point['slope']:.4g}"
            axes.axline((x, y), slope=point["slope"], color=ORANGE, ls="--", label=label)
        axes.grid(color=FAINT)
        axes.legend(fontsize=9)
        return picture(figure, self.alt)


def plot_tangent(
    f: Callable[[Any], Any], x: Any, *, span: Any = None, alt: str | None = None
) -> Tangent:
    """The curve of `f`, its tangent at `x`, and the secant for a nudge that you can slide.

    `span` is the range of x to show: (lowest, highest), or a distance either side of `x`.
    """
    x = number(x)
    if not math.isfinite(x):
        raise ValueError(f"x must be a finite number, not {x}.")
    span = max(3, abs(x) / 2) if span is None else span
    low, high = interval(
        "span", (x - number(span), x + number(span)) if len(flattened(span)) == 1 else span
    )
    if not low <= x <= high:
        raise ValueError(f"x = {x:g} is outside the span from {low:g} to {high:g}. Widen the span.")
    alt = alt or f"A curve, with its tangent and a secant at x = {x:g}."
    return Tangent(table=_tabulate(f, x, low, high), alt=alt)


def _tabulate(function: Callable[[Any], Any], x: float, low: float, high: float) -> dict[str, Any]:
    f, width = partial(evaluate, function), high - low
    curve = [(at, f(at)) for at in np.linspace(low, high, 241).tolist()]
    require_defined([y for _, y in curve], function, x)
    bottom, top = _worth_showing([y for _, y in curve], f(x))
    nudges = _round_numbers(width / 3, min(1e-17, width * 1e-17))
    step = _round_numbers(width / 24, width / 240)[0]
    # Round places, so that the slider lands on 0 and on any other likely kink.
    marks = range(math.ceil(low / step), math.floor(high / step) + 1)
    places = sorted({x, *(float(f"{i * step:.15g}") for i in marks)})
    rough = any(in_float32(f, at, step / 2) for at in places)
    fine, rounding = (1e-3, 2**29) if rough else (1e-5, 1)  # a float32 has 29 bits fewer
    points = [
        {
            "x": at,
            "y": _json(f(at)),
            "slope": _json(_true_slope(f, at, width * fine, (top - bottom) / width, rounding)),
            "nudged": [_json(f(at + h)) for h in nudges],
        }
        for at in places
    ]
    return {
        "across": [low, high],
        "up": [bottom, top],
        "curve": [[at, _json(y)] for at, y in curve],
        "nudges": nudges,
        "points": points,
        "start": places.index(x),
    }


def _true_slope(
    f: Callable[[float], float], x: float, h: float, typical: float, rounding: int
) -> float:
    """The slope, or nan at a kink, a jump or an edge, where different nudges disagree."""
    near, middle, far = (nudge(f, x, step) for step in (h / 2, h, 2 * h))
    # Two nudges on one side cancel most of the error that a curve's bend causes.
    left, right = 2 * middle.left - far.left, 2 * middle.right - far.right
    closer = 2 * near.right - middle.right
    noise = 1e-8 * typical + rounding * near.rounding
    if not abs(left - right) + abs(right - closer) <= 1e-3 * abs(right) + 10 * noise:
        return math.nan
    return 0.0 if abs(left + right) < 2 * noise else (left + right) / 2


def _worth_showing(heights: list[float], centre: float) -> tuple[float, float]:
    """A vertical range with a margin, which leaves out the spike beside a pole."""
    finite = np.clip([y for y in heights if math.isfinite(y)], -1e300, 1e300)
    lowest, low, high, highest = np.quantile(finite, [0, 0.05, 0.95, 1]).tolist()
    low, high = max(lowest, 2 * low - high), min(highest, 2 * high - low)
    if math.isfinite(centre):
        low, high = min(low, centre), max(high, centre)
    margin = 0.12 * (high - low) or max(1, abs(low))
    return low - margin, high + margin


def _round_numbers(largest: float, smallest: float) -> list[float]:
    """..., 2, 1, 0.5, 0.2, 0.1, ...: about evenly spaced on a log scale."""
    powers = range(math.ceil(math.log10(largest)), math.floor(math.log10(smallest)) - 1, -1)
    numbers = (float(f"{digit}e{power}") for power in powers for digit in (5, 2, 1))
    return [n for n in numbers if smallest <= n <= largest]


def _json(y: float) -> float | None:
    return y if math.isfinite(y) else None  # JSON has no inf or nan
