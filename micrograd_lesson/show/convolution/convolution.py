"""A filter that slides over a small image, forward and then backward. It needs no kernel."""

from typing import Any

import numpy as np

from micrograd_lesson.show.pictures import Picture, new_figure, picture
from micrograd_lesson.show.plots import BLUE, INK, ORANGE
from micrograd_lesson.show.shared.widget import TableWidget, front_end

__all__ = ["plot_convolution"]

LONGEST_SIDE = 8


class SlidingFilter(TableWidget):
    _esm, _css = front_end(__file__)

    def _picture(self) -> Picture:
        from matplotlib.patches import Rectangle

        steps = self.table["steps"]
        step = steps[-1] if steps[-1]["backward"] else steps[len(steps) // 2]
        names = self.table["names"][3:] if step["backward"] else self.table["names"][:3]
        grids = [np.array(grid, float) for grid in step["grids"][-3:]]
        row, column = step["place"]
        height, width = grids[1].shape
        boxes = [(column, row, width, height), (0, 0, width, height), (column, row, 1, 1)]
        sides = [max(grid.shape[1], 2.5) for grid in grids]
        figure = new_figure(figsize=(7.5, 3), layout="constrained")
        panels = figure.subplots(1, 3, width_ratios=sides)
        for axes, name, grid, (x, y, *size) in zip(panels, names, grids, boxes):
            axes.pcolormesh(np.zeros(grid.shape), cmap="gray_r", vmin=0, vmax=1, ec="0.8", lw=0.5)
            for i, j in np.argwhere(~np.isnan(grid)):
                axes.text(j + 0.5, i + 0.5, f"{grid[i, j]:z.3g}", ha="center", va="center", c=INK)
            colour = ORANGE if step["backward"] else BLUE
            axes.add_patch(Rectangle((x, y), *size, fill=False, ec=colour, lw=3, clip_on=False))
            axes.set(title=name, aspect=1, xticks=[], yticks=[], ylim=(len(grid), 0))
        return picture(figure, self.alt)


def plot_convolution(
    image: Any, weights: Any, upstream: Any = None, *, alt: str | None = None
) -> SlidingFilter:
    """Slide a filter over an image, a place at a time. Each is a table of at most 8 by 8 numbers.

    Given `upstream`, the gradient of the output, it goes on to the backward pass, and opens there.
    """
    x, w = _table("image", image), _table("weights", weights)
    shape = (len(x) - len(w) + 1, x.shape[1] - w.shape[1] + 1)
    if min(shape) < 1:
        raise ValueError(f"A filter of shape {w.shape} does not fit on an image of {x.shape}.")
    windows = {(i, j): np.s_[i : i + len(w), j : j + w.shape[1]] for i, j in np.ndindex(shape)}
    steps = []

    def record(place: tuple[int, int], *grids: np.ndarray) -> None:
        lists = [grid.tolist() for grid in grids]
        steps.append({"place": list(place), "backward": len(grids) > 3, "grids": lists})

    out = np.full(shape, None)
    for place, window in windows.items():
        out[place] = float((x[window] * w).sum())
        record(place, x, w, out)
    if upstream is not None:
        g, x_grad, w_grad = _table("upstream", upstream), np.zeros(x.shape), np.zeros(w.shape)
        if g.shape != shape:
            raise ValueError(f"upstream needs the output's shape, {shape}, and not {g.shape}.")
        for place, window in reversed(windows.items()):
            x_grad[window] += g[place] * w
            w_grad += g[place] * x[window]
            record(place, x, w, out, x_grad, w_grad, g)
    names = ["image", "filter", "output", "image's gradient", "filter's gradient", "upstream"]
    alt = alt or "A filter slides over an image, and each place gives one number of the output."
    return SlidingFilter(table={"names": names, "steps": steps}, alt=alt)


def _table(name: str, given: Any) -> np.ndarray:
    try:
        table = np.array(given.tolist() if hasattr(given, "tolist") else given, float)
    except (TypeError, ValueError):
        table = np.zeros(0)
    if table.ndim != 2 or not table.size or not (abs(table) < 1e100).all():
        raise ValueError(f"{name} must be a table of finite numbers, such as [[1, 0], [2, -1]].")
    if max(table.shape) > LONGEST_SIDE:
        raise ValueError(
            f"{name} has shape {table.shape}, which is too much to read. Take a piece of at most "
            f"{LONGEST_SIDE} by {LONGEST_SIDE}."
        )
    return table
