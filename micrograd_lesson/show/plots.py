"""Still pictures of activations, losses, decision boundaries and gradients."""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from micrograd_lesson._support import numerics
from micrograd_lesson._support.argument_checks import choose, require_count
from micrograd_lesson.show.loss_log import read_runs
from micrograd_lesson.show.pictures import Picture, new_figure, picture
from micrograd_lesson.show.sampling import (
    evaluate,
    flattened,
    interval,
    number,
    require_defined,
    score_grid,
    slope,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = ["plot_activations", "plot_boundary", "plot_gradients", "plot_loss", "plot_surface"]

BLUE, ORANGE, INK, FAINT = "#0b6bb5", "#c8500a", "#1c2430", "#d9dde3"
COLOURS = [BLUE, ORANGE, "#0a7d55", "#9c3d9b", INK]
DASHES = ["-", "--", ":", "-."]  # four against five colours, so twenty curves all differ
MARKERS = ["o", "s", "^", "D"]
SHADES = ["#f3bd90", "#f8d5b8", "#fcebdd", "#e3effa", "#c3ddf3", "#9fc8eb"]  # below to above
HUGE = 1e100  # larger numbers count as infinite: a log axis overflows near the largest float

ACTIVATIONS: dict[str, Callable[[float], float]] = {
    "tanh": numerics.tanh,
    "sigmoid": numerics.sigmoid,
    "relu": lambda x: max(x, 0.0),
    "linear": lambda x: x,
}


def plot_activations(*activations: str | Callable[[Any], Any], alt: str | None = None) -> Picture:
    """Each activation, given by name or as a function of one number, with its derivative."""
    activations = activations or ("tanh", "sigmoid", "relu")
    figure, panels = _panels(len(activations), width=2.7, height=2.8)
    xs, names = np.linspace(-4, 4, 400), []  # an even count steps over a kink at 0
    for axes, given in zip(panels, activations):
        if isinstance(given, str):
            name, function = given, ACTIVATIONS[choose("activation", given, ACTIVATIONS)]
        else:
            name, function = getattr(given, "__name__", "f").replace("<lambda>", "f"), given
        f = partial(evaluate, function)
        outputs = _drawable([f(x) for x in xs])
        require_defined(outputs, function, 1)
        axes.plot(xs, outputs, color=BLUE, lw=2, label="output")
        slopes = _drawable([slope(f, x) for x in xs])
        axes.plot(xs, slopes, "--", color=ORANGE, lw=2, label="derivative")
        axes.set(title="ReLU" if name == "relu" else _as_typed(name), xlabel="input x")
        axes.grid(color=FAINT)
        names.append(name)
    panels[0].set_ylabel("output and derivative")
    panels[0].legend(fontsize=9)
    return picture(figure, alt or f"{', '.join(names)} from -4 to 4, with derivatives dashed.")


def plot_loss(
    history: Any, *, log: bool = True, smooth: int = 1, alt: str | None = None
) -> Picture:
    """The loss at each step of one run, or of several given as {name: history}.

    A history is a list of losses, or the name of a log, whose last five runs are drawn.
    Mini-batches make a noisy curve. `smooth=50` draws the mean of the last 50 steps over it.
    """
    from matplotlib.ticker import MaxNLocator

    require_count("smooth", smooth)
    runs = [run for name, each in _named(history, "loss").items() for run in _runs(name, each)]
    figure, [axes] = _panels(1, width=6.4, height=3.4)
    everything = np.concatenate([_drawable(losses) for _, _, losses in runs])
    log = bool(log and (everything > 0).any() and not (everything < 0).any())
    floor = everything[everything > 0].min() / 10 if log else -math.inf
    for (name, steps, losses), colour, dash in zip(runs, cycle(COLOURS), cycle(DASHES)):
        shown = np.maximum(_drawable(losses), floor)
        if (broken := np.flatnonzero(np.isnan(shown))).size:
            name += f" (× {losses[broken[0]]:.0e} at step {steps[broken[0]]})"
            at, edge = steps[broken[0]], axes.get_xaxis_transform()
            axes.plot(at, 1, "x", color=colour, ms=9, mew=2, transform=edge, clip_on=False)
        if log and (zeros := np.flatnonzero(losses == 0)).size:
            name += f" (▼ exactly 0 at step {steps[zeros[0]]})"  # a log axis has no place for 0
            axes.plot(steps[zeros[0]], floor, "v", color=colour)
        if smooth > 1 and shown.size:
            axes.plot(steps, shown, color=colour, lw=0.6, alpha=0.2, zorder=1.8)
            counts = np.minimum(np.arange(shown.size) + 1, min(smooth, shown.size))
            shown = np.convolve(shown, np.ones(counts[-1]))[: shown.size] / counts
            name += f" (mean of {smooth} steps)"
        dot = "." if np.isfinite(shown).sum() <= 30 else ""
        axes.plot(steps, shown, ls=dash, marker=dot, color=colour, lw=1.8, label=name)
    if not everything.size:
        axes.set_title("No steps yet")
    axes.set(xlabel="step", ylabel="loss (log scale)" if log else "loss")
    axes.set_yscale("log" if log else "linear")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.grid(color=FAINT)
    axes.legend(fontsize=9)
    return picture(figure, alt or f"The loss at each step of training{_for_each(history)}.")


def plot_surface(
    loss: Callable[[Any, Any], Any],
    x_range: tuple[float, float],
    y_range: tuple[float, float],
    *,
    path: Any = None,
    point: Any = None,
    names: tuple[str, str] = ("w", "b"),
    alt: str | None = None,
) -> Picture:
    """A contour map of `loss(w, b)`, with paths of descent and the gradient at `point`."""
    across, up = interval("x_range", x_range), interval("y_range", y_range)
    xs, ys, height = np.linspace(*across, 45), np.linspace(*up, 45), partial(evaluate, loss)
    heights = _drawable([[height(x, y) for x in xs] for y in ys])
    require_defined(heights, loss, across[0], up[0])
    figure, [axes] = _panels(1, width=6.6, height=5.4)
    # Closer contours low down, so that the bottom of a steep bowl still shows its shape.
    levels = np.unique(np.nanquantile(heights, np.linspace(0, 1, 9) ** 2))
    levels = levels if len(levels) > 1 else levels + np.array([-1, 1]) * max(1, abs(levels[0]))
    shades = np.linspace((1, 1, 1), (0.66, 0.71, 0.77), len(levels) - 1)
    filled = axes.contourf(xs, ys, heights, levels, colors=shades)
    axes.contour(filled, colors="0.55", linewidths=0.5, linestyles="-")
    bar = axes.inset_axes((1.04, 0, 0.04, 1))  # as tall as the map, whatever its shape
    figure.colorbar(filled, bar, label="loss", format="%.3g", ticks=levels)
    axes.set(xlim=across, ylim=up, xlabel=_as_typed(names[0]), ylabel=_as_typed(names[1]))
    size = np.array([across[1] - across[0], up[1] - up[0]])
    if size.max() <= 3 * size.min():
        axes.set_aspect("equal")  # only then does a gradient cross the contours at right angles
    description = f"Contours of the loss over {names[0]} and {names[1]}"
    if path is not None:
        _draw_paths(axes, _named(path, "path of descent"))
        description += f", with the path of descent{_for_each(path)}"
    if point is not None:
        _draw_gradient(axes, height, _pairs([point], "point")[0], size)
        description += ", with an arrow for the gradient at one point"
    if path is not None or point is not None:
        figure.legend(loc="outside lower center", ncols=2, handlelength=4, frameon=False)
    return picture(figure, alt or f"{description}.")


def _draw_paths(axes: "Axes", paths: dict[str, Any]) -> None:
    low, high = np.transpose([axes.get_xlim(), axes.get_ylim()])
    styles = zip(cycle(COLOURS), cycle(DASHES), cycle(MARKERS))
    starts: set[tuple[float, float]] = set()
    for (name, path), (colour, dash, marker) in zip(paths.items(), styles):
        points = _pairs(path, "Each point of a path")
        inside = ((low <= points) & (points <= high)).all(axis=1)
        if not inside.all():
            name += " (leaves the map)"
            # Leaps from outside to outside would scribble over everything else.
            points[np.convolve(inside, [1, 1, 1])[1:-1] == 0] = math.nan
        x, y = _drawable(points).T
        dots = marker if len(paths) == 1 or len(points) <= 40 else ""  # a race needs clear lines
        axes.plot(x, y, dash, marker=dots, ms=3.5, lw=1.5, color=colour)
        end: dict[str, Any] = {"marker": marker, "ms": 8, "mec": "white", "zorder": 3}
        axes.plot(x[-1:], y[-1:], dash, color=colour, label=name if len(points) else "", **end)
        starts.update(zip(x[:1], y[:1]))
    for start in sorted(starts):
        axes.plot(*start, "o", ms=8, mfc="white", mew=1.5, color=INK)
        axes.annotate("start", start, (0, 8), textcoords="offset points", ha="center", fontsize=9)


def _draw_gradient(axes: "Axes", height: Callable[..., float], at: np.ndarray, size: Any) -> None:
    x, y = at.tolist()
    gradient = np.array([slope(lambda w: height(w, y), x), slope(lambda b: height(x, b), y)])
    gradient[abs(gradient) < 1e-9 * abs(height(x, y)) + 1e-12] = 0  # the nudge's rounding error
    label = f"gradient ({gradient[0]:.4g}, {gradient[1]:.4g}) at ({x:.4g}, {y:.4g})"
    if 0 < (length := math.hypot(*gradient / size)) < math.inf:
        arrow = {"arrowstyle": "-|>", "color": INK, "lw": 2, "shrinkA": 0}
        tip = at + 0.16 * gradient / length  # true in direction only: it could be any length
        axes.annotate("", tip, (x, y), arrowprops=arrow, annotation_clip=False).set_in_layout(False)
        label += ": uphill"
    axes.plot(x, y, "o", color=INK, label=label)


def plot_boundary(model: Any, xs: Any, ys: Any, *, alt: str | None = None) -> Picture:
    """The samples of two classes, and where a model with two inputs changes its mind."""
    points = _pairs(xs, "A boundary is drawn for two inputs, so each sample")
    labels = np.array([number(y) for y in ys])
    if len(points) != len(labels) or not len(points):
        raise ValueError(f"Give one label a sample: got {len(points)} xs and {len(labels)} ys.")
    if not np.isfinite(points).all():
        raise ValueError("Some of the samples in xs are inf or nan, which have no place on a plot.")
    classes = [-1, 1] if set(labels) <= {-1, 1} else sorted(set(labels))
    if len(classes) != 2:
        raise ValueError(f"ys must hold two classes, such as -1 and 1, but has {len(classes)}.")
    middle, half = (classes[1] + classes[0]) / 2, (classes[1] - classes[0]) / 2

    batched = any(np.ndim(p.data) for p in getattr(model, "parameters", list)())

    def score(x: float, y: float) -> float:
        outputs = flattened(model(np.array([[x, y]]) if batched else [x, y]))
        if len(outputs) == 2:  # softmax's probability for the second class, less the first's
            return math.tanh((number(outputs[1]) - number(outputs[0])) / 2)
        if len(outputs) != 1:
            raise ValueError(
                f"A boundary needs one output, or one for each of two classes, not {len(outputs)}."
            )
        return (number(outputs) - middle) / half

    margin = 0.15 * (np.ptp(points, axis=0) + (np.ptp(points, axis=0) == 0))
    across, up = zip(points.min(axis=0) - margin, points.max(axis=0) + margin)
    grid_x, grid_y, grid = score_grid(score, across, up)
    figure, [axes] = _panels(1, width=5.2, height=4.4)
    grid = np.clip(grid, -1, 1)
    axes.contourf(grid_x, grid_y, grid, np.linspace(-1, 1, 7), colors=SHADES)
    if (grid > 0).any() and (grid < 0).any():
        axes.contour(grid_x, grid_y, grid, [0], colors=INK, linewidths=1.6)
    for label, colour, marker in zip(classes, (ORANGE, BLUE), "so"):
        x, y = points[labels == label].T
        axes.plot(x, y, marker, color=colour, mec="white", mew=0.6, label=f"class {label:g}")
    right = np.array([score(x, y) for x, y in points.tolist()]) * (labels - middle) > 0
    if not right.all():
        axes.plot(*points[~right].T, "o", ms=11, mfc="none", color=INK, label="wrong")
    title = f"{right.sum()} of {len(right)} classified correctly"
    axes.set(xlabel="input 1", ylabel="input 2")
    axes.set_title("The model's output is nan" if np.isnan(grid).all() else title)
    figure.legend(loc="outside lower center", ncols=3, fontsize=9, frameon=False)
    return picture(figure, alt or "Squares and circles, and the model's boundary between them.")


def plot_gradients(model: Any, *, alt: str | None = None) -> Picture:
    """How large the gradients now in each layer are, for one model or {name: model}."""
    models = {name: _gradient_sizes(each) for name, each in _named(model, "").items()}
    sizes = np.concatenate([layer for layers in models.values() for layer in layers])
    powers = np.log10(sizes[(sizes > 0) & (sizes < math.inf)])
    low, high = (math.floor(powers.min()), math.floor(powers.max()) + 1) if powers.size else (-3, 0)
    edges = np.linspace(min(low, high - 3), high, 37)  # shared, so that models can be compared
    depth = max(map(len, models.values()))
    figure, panels = _panels(len(models), 6 if len(models) == 1 else 3.7, 1.4 + min(0.4 * depth, 8))
    for axes, (name, layers) in zip(panels, models.items()):
        _draw_histograms(axes, layers, edges)
        untouched = not any(layer.any() for layer in layers)
        axes.set_title(f"{name}\nAll 0. Was backward() called?".strip() if untouched else name)
    panels[0].set_ylabel("layer (1 is first)")
    handles = {handle.get_label(): handle for axes in panels for handle in axes.lines[:-1]}
    figure.legend(handles=handles.values(), loc="outside lower center", fontsize=9, frameon=False)
    return picture(figure, alt or f"Histograms of gradient size in each layer{_for_each(model)}.")


def _draw_histograms(axes: "Axes", layers: list[np.ndarray], edges: np.ndarray) -> None:
    """A row for each layer. Zero has no logarithm, so it gets a column of its own."""
    from matplotlib.ticker import FuncFormatter

    span = edges[-1] - edges[0]
    zero = edges[0] - 0.25 * span
    for row, sizes in enumerate(layers, start=1):
        powers, floor = np.log10(sizes[(sizes > 0) & (sizes < math.inf)]), row + 0.4
        if powers.size:
            counts = np.histogram(powers, edges)[0]
            top = floor - 0.8 * counts / counts.max()
            axes.stairs(top, edges, baseline=floor, fill=True, color="#6aa9dc")
            axes.plot(
                np.median(powers), row + 0.2, "D", ms=5, color=INK, label="median, without 0s"
            )
        if share := np.mean(sizes == 0):
            axes.barh(row, 0.22 * span * share, 0.8, zero, color=SHADES[0])
            text = f"{share:.0%}" if 0.01 <= share <= 0.99 or share == 1 else f"{share:.1%}"
            axes.text(zero + 0.11 * span, row, text, ha="center", va="center", fontsize=9)
        if broken := np.sum(~np.isfinite(sizes)):
            axes.text(edges[-1], row, f"{broken} inf or nan ", ha="right", va="center", fontsize=9)
    axes.axvline(edges[0] - 0.03 * span, color=INK, lw=0.8)
    ticks = np.arange(edges[-1], edges[0] + 0.08 * span, -math.ceil(span / 5))
    axes.set_xticks([zero + 0.11 * span, *ticks])
    axes.xaxis.set_major_formatter(
        FuncFormatter(lambda x, _: "exactly 0" if x < edges[0] else f"$10^{{{round(x)}}}$")
    )
    axes.set_yticks(range(1, len(layers) + 1, 1 + len(layers) // 25))
    axes.set(xlim=(zero, edges[-1]), ylim=(len(layers) + 0.5, 0.5), xlabel="size of the gradient")
    axes.hlines(np.arange(len(layers)) + 1.4, zero, edges[-1], color=FAINT, lw=0.8, zorder=0)


def _gradient_sizes(model: Any) -> list[np.ndarray]:
    layers = getattr(model, "layers", [model])  # a lone layer or neuron is one row
    layers = [layer for layer in layers if hasattr(layer, "parameters")]  # not Tensor.relu
    if not layers:
        raise TypeError(f"Pass a model whose `layers` each have `parameters()`, not {model!r:.60}.")
    rows = [np.abs([g for p in layer.parameters() for g in _gradients(p)]) for layer in layers]
    if not any(row.size for row in rows):
        raise ValueError("This model's layers list no parameters, so it has no gradients to plot.")
    return [row for row in rows if row.size]


def _gradients(parameter: Any) -> list[float]:
    grad = np.zeros_like(parameter.data) if parameter.grad is None else parameter.grad
    return grad.ravel().tolist() if isinstance(grad, np.ndarray) else [number(grad)]


def _panels(count: int, width: float, height: float) -> "tuple[Figure, list[Axes]]":
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    figure = new_figure(figsize=(max(4, width * columns), height * rows), layout="constrained")
    panels = [figure.add_subplot(rows, columns, i + 1) for i in range(count)]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _named(given: Any, default: str) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        return {default: given}
    if not given:
        raise ValueError("This dictionary is empty, so there is nothing to plot.")
    return {_as_typed(name): each for name, each in given.items()}


def _for_each(given: Any) -> str:
    return f" for each of: {', '.join(map(str, given))}" if isinstance(given, Mapping) else ""


def _as_typed(text: Any) -> str:
    """Matplotlib reads $...$ as a formula, and hides a legend entry that starts with _."""
    text = str(text).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def _runs(name: str, history: Any) -> list[tuple[str, list[int], np.ndarray]]:
    """The name, the steps and the losses of each curve."""
    if isinstance(history, str | os.PathLike):
        runs = read_runs(history)
        names = [f"{name}, run {n + 1}" for n in range(len(runs))] if len(runs) > 1 else [name]
        curves = [(each, [*run], np.array([*run.values()])) for each, run in zip(names, runs)]
        return curves[-len(COLOURS) :]
    if not isinstance(history, Iterable):
        raise TypeError(f"Pass a list of losses, such as trainer.history, not {history!r:.60}.")
    losses = np.array([number(loss) for loss in history])
    return [(name, [*range(len(losses))], losses)]


def _pairs(points: Iterable[Any], what: str) -> np.ndarray:
    pairs = []
    for point in points:
        if len(pair := flattened(point)) != 2:
            raise ValueError(f"{what} must be a pair of numbers, not {point!r:.60}.")
        pairs.append([number(x) for x in pair])
    return np.reshape(pairs, (-1, 2))


def _drawable(values: Any) -> np.ndarray:
    """Matplotlib leaves a gap at nan."""
    return np.where(np.abs(values) < HUGE, values, math.nan)
