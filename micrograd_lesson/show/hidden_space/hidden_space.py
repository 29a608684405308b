"""Where two hidden neurons put the samples, step by step. Playing it needs no kernel."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from micrograd_lesson.show.pictures import Picture, new_figure, picture
from micrograd_lesson.show.plots import BLUE, INK, ORANGE, SHADES
from micrograd_lesson.show.sampling import flattened, number
from micrograd_lesson.show.shared.widget import TableWidget, front_end

__all__ = ["plot_hidden_space"]

MOST_FRAMES, LINES = 151, 13  # LINES of the grid, each way


class HiddenSpace(TableWidget):
    _esm, _css = front_end(__file__)

    def _picture(self) -> Picture:
        frames, (across, up) = self.table["frames"], self.table["hidden_ranges"]
        halfway = (frames[0]["loss"] + frames[-1]["loss"]) / 2
        middle = min(frames, key=lambda frame: abs(frame["loss"] - halfway))
        figure = new_figure(figsize=(9, 3.5), layout="constrained")
        panels = figure.subplots(1, 3, sharey=True)
        for axes, frame in zip(panels, (frames[0], middle, frames[-1])):
            w1, w2, b = frame["output"]
            above = w1 * np.array(across) + w2 * np.array(up)[:, None] + b
            axes.contourf(across, up, above, [-1e100, 0, 1e100], colors=SHADES[2:4])
            if above.min() < 0 < above.max():
                axes.contour(across, up, above, [0], colors=INK, linewidths=1.6)
            grid = np.array(frame["grid"])
            for lines in (grid, grid.swapaxes(0, 1)):
                axes.plot(*lines.T, color="0.65", lw=0.5)
            for label, colour, marker in zip((-1, 1), (ORANGE, BLUE), "so"):
                points = np.array(frame["samples"])[np.equal(self.table["targets"], label)]
                axes.plot(*points.T, marker, ms=8, color=colour, mec="w", label=f"class {label}")
            title = f"step {frame['step']}, loss {frame['loss']:.2f}"
            axes.set(xlim=across, ylim=up, xlabel="hidden neuron 1", title=title)
        panels[0].set_ylabel("hidden neuron 2")
        figure.legend(handles=panels[0].lines[-2:], loc="outside lower center", ncols=2)
        return picture(figure, self.alt)


def plot_hidden_space(
    stages: Iterable[Any], xs: Any, ys: Any, *, alt: str | None = None
) -> HiddenSpace:
    """Play how a network with two inputs, and two neurons in its last hidden layer, learns.

    `stages` holds a `copy.deepcopy` of the network from the start, and one from after each step.
    """
    stages = list(stages) if isinstance(stages, Iterable) else []
    if not stages or len(set(map(id, stages))) < len(stages):
        raise ValueError(
            "Give a list with a copy of the network for each step: "
            "stages.append(copy.deepcopy(model)). Without a copy, each stage is the last one."
        )
    samples, targets = [[*map(number, flattened(x))] for x in xs], [number(y) for y in ys]
    if {*map(len, samples)} != {2} or len(samples) != len(targets) or {*targets} - {-1, 1}:
        raise ValueError("Each sample needs two inputs in xs, and a target of -1 or 1 in ys.")
    ranges = _ranges(samples, margin=0.25)
    across, up = (np.linspace(low, high, LINES).tolist() for low, high in ranges)
    grid = [[[x, y] for x in across] for y in up]
    steps = np.linspace(0, len(stages) - 1, min(len(stages), MOST_FRAMES)).round().astype(int)
    frames = [_frame(stages[step], step, grid, samples, targets) for step in steps.tolist()]
    table = {"grid": grid, "samples": samples, "targets": targets, "frames": frames}
    table["ranges"] = ranges
    table["hidden_ranges"] = _ranges([frame["grid"] for frame in frames], margin=0.12)
    alt = alt or "The samples as two hidden neurons see them, before, during and after training."
    return HiddenSpace(table=table, alt=alt)


def _frame(model: Any, step: int, grid: Any, samples: Any, targets: list[float]) -> dict[str, Any]:
    *before, last = getattr(model, "layers", [None])
    output = [p.data for p in last.parameters()] if before else []  # two weights and a bias
    if len(output) != 3:
        raise ValueError(
            "Hidden space is drawn for a network of Values whose `layers` end with two hidden "
            "neurons and one output, such as MLP(2, [2, 1])."
        )

    def hidden(x: Any) -> list[float]:
        for layer in before:
            x = layer(x)
        return [round(number(h), 4) for h in x]

    loss = np.square([number(model(x)) - y for x, y in zip(samples, targets)]).mean()
    if not loss < 1e100:
        raise ValueError(f"The loss is {loss:.3g} at step {step}. Train with a smaller rate.")
    return {
        "step": step,
        "loss": float(loss),
        "output": [*map(number, output)],
        "samples": [*map(hidden, samples)],
        "grid": [[*map(hidden, row)] for row in grid],
    }


def _ranges(points: Any, margin: float) -> list[list[float]]:
    pairs = np.reshape(points, (-1, 2))
    room = margin * (np.ptp(pairs, axis=0) + (np.ptp(pairs, axis=0) == 0))
    return np.transpose([pairs.min(axis=0) - room, pairs.max(axis=0) + room]).tolist()
