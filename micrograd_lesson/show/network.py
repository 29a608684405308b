"""Draw a neuron, a layer or an MLP as circles and lines, and give its graph the same names."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from micrograd_lesson.show.pictures import Picture, new_figure, picture
from micrograd_lesson.show.plots import BLUE, INK, ORANGE
from micrograd_lesson.show.sampling import number
from micrograd_lesson.tracing.adapter import adapted
from micrograd_lesson.tracing.outline import walk
from micrograd_lesson.tracing.probe import attributes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["label_network", "plot_network"]

MAX_WIDTH, MAX_LAYERS = 16, 6
MAX_WRITTEN = 6  # lines into one layer; with more, their numbers would overlap
RADIUS = 0.33  # inches, like every length here
POSITIVE: dict[str, Any] = {"color": BLUE, "linestyle": "-"}
NEGATIVE: dict[str, Any] = {"color": ORANGE, "linestyle": (0, (3, 1.5))}


@dataclass(frozen=True)
class Unit:
    """One neuron, and the nodes that it made from one sample."""

    name: str
    prefix: str  # of the names of its parts, as in h1.w2
    weights: list[Any]
    bias: Any
    steps: list[Any]  # the products and the running totals, the whole sum last
    output: Any

    @property
    def activation(self) -> str:
        if self.output is self.steps[-1]:
            return "no activation"
        is_one_node = all(child is self.steps[-1] for child in self.output._prev)
        return is_one_node and getattr(self.output, "_op", "") or "activation"


def plot_network(model: Any, x: Any, *, alt: str | None = None) -> Picture:
    """A neuron, a layer or an MLP at work on the sample `x`: a circle for each neuron.

    It takes up to 6 layers, and 16 inputs or neurons in each. `label_network` names the graph.
    """
    from matplotlib.lines import Line2D
    from matplotlib.patches import Rectangle

    inputs, layers = _run(model, x)
    sizes = [len(inputs), *map(len, layers)]
    if max(sizes) > MAX_WIDTH or len(layers) > MAX_LAYERS:
        raise ValueError(
            f"This network is too large to draw: the limit is {MAX_LAYERS} layers, and {MAX_WIDTH} "
            "inputs or neurons in each. plot_gradients(model) sums up a network of any size."
        )
    written = len(layers) <= 2 and all(n * m <= MAX_WRITTEN for n, m in itertools.pairwise(sizes))
    across, down = (3.7, 1.5) if written else (1.7, 0.8)
    columns = [
        [(k * across, ((size - 1) / 2 - i) * down) for i in range(size)]
        for k, size in enumerate(sizes)
    ]
    top = (max(sizes) - 1) / 2 * down + 0.55
    left, right, bottom = -0.8, len(layers) * across + 0.8, -top - (0.65 if written else 0.25)
    figure = new_figure(figsize=(right - left, top + 0.45 - bottom))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(bottom, top + 0.45))
    axes.set_axis_off()

    axes.text(0, top, "inputs", ha="center", color=INK)
    for i, (node, at) in enumerate(zip(inputs, columns[0]), start=1):
        corner = (at[0] - RADIUS, at[1] - RADIUS)
        axes.add_patch(Rectangle(corner, 2 * RADIUS, 2 * RADIUS, fc="white", ec=INK, zorder=3))
        _write_inside(axes, at, f"x{i}", node)
    for k, layer in enumerate(layers, start=1):
        kind = "hidden layer" if k < len(layers) else "output layer" if k > 1 else "layer"
        kind = kind if layer[0].prefix else "neuron"
        activations = ", ".join(dict.fromkeys(unit.activation for unit in layer))
        axes.text(k * across, top, f"{kind}\n({activations})", ha="center", color=INK)
        for unit, at in zip(layer, columns[k]):
            _draw_unit(axes, unit, at, columns[k - 1], written)
    key = [
        Line2D([], [], lw=2, label="positive weight", **POSITIVE),
        Line2D([], [], lw=2, label="negative weight", **NEGATIVE),
        Line2D([], [], lw=4, label="larger weight", color=INK),
    ]
    axes.legend(handles=key, loc="lower center", ncols=3, fontsize=8, frameon=False)
    return picture(figure, alt or _describe(inputs, layers))


def label_network(model: Any, x: Any) -> Any:
    """Compute `model(x)`, with each node of its graph labelled as `plot_network` names it."""
    inputs, layers = _run(model, x)
    for i, node in enumerate(inputs, start=1):
        node.label = f"x{i}"
    for layer in layers:
        for unit in layer:
            for i, weight in enumerate(unit.weights, start=1):
                weight.label = f"{unit.prefix}w{i}"
            unit.bias.label = f"{unit.prefix}b"
            products = {id(w): f"{w.label}*{given.label}" for w, given in zip(unit.weights, inputs)}
            totals = (f"{unit.prefix}sum{i}" for i in itertools.count(1))
            for node in unit.steps[:-1]:
                found = [products[id(child)] for child in node._prev if id(child) in products]
                node.label = found[0] if len(found) == 1 else next(totals)
            unit.steps[-1].label = f"{unit.prefix}sum"
            unit.output.label = unit.name
        inputs = [unit.output for unit in layer]
    return inputs[0] if len(inputs) == 1 else inputs


def _draw_unit(
    axes: "Axes", unit: Unit, at: tuple[float, float], sources: list[Any], written: bool
) -> None:
    from matplotlib.patches import Circle

    for i, (weight, (x, y)) in enumerate(zip(unit.weights, sources), start=1):
        w = number(weight)
        width = 0.7 + 3.6 * math.tanh(abs(w) / 2) if math.isfinite(w) else 0.7
        style = NEGATIVE if w < 0 else POSITIVE
        axes.plot((x, at[0]), (y, at[1]), lw=width * min(1, 6 / len(sources)), **style)
        if written:
            where = (x + 0.74 * (at[0] - x), y + 0.74 * (at[1] - y))
            behind = {"fc": "white", "ec": "none", "pad": 1}
            text = f"{unit.prefix}w{i} = {_short(weight)}"
            axes.text(*where, text, ha="center", va="center", fontsize=8.5, color=INK, bbox=behind)
    axes.add_patch(Circle(at, RADIUS, fc="#eef1f5", ec=INK, lw=1.4, zorder=3))
    _write_inside(axes, at, unit.name, unit.output)
    if written:
        parts = {"b": unit.bias}
        if unit.output is not unit.steps[-1]:
            parts["sum"] = unit.steps[-1]
        text = "\n".join(f"{unit.prefix}{name} = {_short(node)}" for name, node in parts.items())
        axes.text(at[0] - RADIUS, at[1] - RADIUS - 0.08, text, va="top", size=8.5, color=INK)


def _write_inside(axes: "Axes", at: tuple[float, float], name: str, node: Any) -> None:
    axes.text(at[0], at[1] + 0.04, name, ha="center", weight="bold", color=INK, zorder=4)
    axes.text(at[0], at[1] - 0.16, _short(node), ha="center", size=9, color=INK, zorder=4)


def _short(node: Any) -> str:
    value = number(node) + 0.0  # which turns -0.0 into 0.0
    return f"{value:.2f}" if abs(value) < 100 else f"{value:.3g}"


def _describe(inputs: list[Any], layers: list[list[Unit]]) -> str:
    def listed(names: list[str]) -> str:
        return " and ".join(names) if len(names) < 3 else f"{names[0]} to {names[-1]}"

    columns = [[f"x{i + 1}" for i in range(len(inputs))], *([u.name for u in us] for us in layers)]
    return (
        f"A {'-'.join(str(len(column)) for column in columns)} network, from left to right: "
        f"{', then '.join(map(listed, columns))}. "
        "A line for each weight joins each neuron to everything in the column before it."
    )


def _parts(module: Any) -> list[Any]:
    """An MLP's layers or a layer's neurons, under any name. A neuron has none."""
    lists = [held for held in attributes(module).values() if isinstance(held, list | tuple)]
    return [part for held in lists for part in held if hasattr(part, "parameters")]


def _layers(model: Any) -> list[list[Any]]:
    if isinstance(model, type) or not callable(model) or not hasattr(model, "parameters"):
        raise TypeError(
            f"Pass a neuron, a layer or an MLP, such as nn.Neuron(2), not {model!r:.60}."
        )
    parts = _parts(model)
    return (
        [_parts(part) or [part] for part in parts]
        if any(map(_parts, parts))
        else [parts or [model]]
    )


def _weights_and_bias(neuron: Any) -> tuple[list[Any], Any]:
    """The bias is the parameter that is kept outside a list, or else the last."""
    parameters = list(neuron.parameters())
    if len(parameters) < 2 or any(hasattr(getattr(p, "data", 0), "__len__") for p in parameters):
        raise TypeError(
            "Only neurons made of Values can be drawn, each with its weights and a bias in "
            f"parameters(). {neuron!r:.60} is not one."
        )
    alone = [p for p in parameters if any(p is held for held in attributes(neuron).values())]
    bias = (alone or parameters)[-1]
    return [p for p in parameters if p is not bias], bias


def _run(model: Any, x: Any) -> tuple[list[Any], list[list[Unit]]]:
    """Call the neurons one by one, so as to know which nodes each of them made."""
    neurons = _layers(model)
    weights, _ = _weights_and_bias(neurons[0][0])
    own = type(weights[0])
    viewer = adapted(own)

    def seen(node: Any) -> Any:
        return node if viewer is own else viewer(node)

    sample = list(x) if isinstance(x, Iterable) else [x]
    if len(sample) != len(weights) or any(isinstance(each, Iterable) for each in sample):
        raise ValueError(
            f"x must be one sample, a list with a number for each of the {len(weights)} inputs, "
            f"not {x!r:.60}."
        )
    inputs = current = [each if type(each) is own else own(number(each)) for each in sample]
    layers, hidden = [], (f"h{i}" for i in itertools.count(1))
    for layer in neurons:
        names = ["out"] if len(layer) == 1 else [f"out{i + 1}" for i in range(len(layer))]
        outputs, units = [neuron(list(current)) for neuron in layer], []
        for neuron, output, name in zip(layer, outputs, names if layer is neurons[-1] else hidden):
            weights, bias = _weights_and_bias(neuron)
            weights, bias, output = list(map(seen, weights)), seen(bias), seen(output)
            steps = _steps_to_the_sum(output, [*weights, bias], list(map(seen, current)))
            prefix = "" if neuron is model else f"{name}."
            units.append(Unit(name, prefix, weights, bias, steps, output))
        layers.append(units)
        current = outputs
    whole = model(list(inputs))
    whole = [number(seen(node)) for node in (whole if isinstance(whole, list | tuple) else [whole])]
    if str(whole) != str([number(unit.output) for unit in layers[-1]]):  # as text, for nan's sake
        raise ValueError(
            "This model does more than pass each layer's outputs to the next, so circles and "
            "lines would not show what it computes. draw_dot(model(x)) does."
        )
    return list(map(seen, inputs)), layers


def _steps_to_the_sum(output: Any, parameters: list[Any], inputs: list[Any]) -> list[Any]:
    """The sum is the first node that all of a neuron's parameters reach."""
    given, steps = set(map(id, inputs)), []
    reached_by = {id(p): {id(p)} for p in parameters}
    for node in walk(output, lambda node: () if id(node) in given else getattr(node, "_prev", ())):
        behind = [reached_by[id(c)] for c in getattr(node, "_prev", ()) if id(c) in reached_by]
        if behind:
            reached_by[id(node)] = set().union(*behind)
            steps.append(node)
            if len(reached_by[id(node)]) == len(parameters):
                return steps
    raise ValueError(
        "A neuron's output is not made from all of its parameters. "
        "Is one left out, or was .data taken on the way?"
    )
