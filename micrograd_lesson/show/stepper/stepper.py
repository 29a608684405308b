"""The Stepper widget: Python works out every step once, and the browser shows them."""

import inspect
import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import traitlets

from micrograd_lesson._support import chosen
from micrograd_lesson._support.time_limit import run_guarded
from micrograd_lesson.graph import Node
from micrograd_lesson.show import layout
from micrograd_lesson.show.drawing import draw
from micrograd_lesson.show.pictures import Picture
from micrograd_lesson.show.shared.widget import PicturedWidget, front_end
from micrograd_lesson.tracing.adapter import Given, adapted_node, roles_of
from micrograd_lesson.tracing.heat_maps import shown
from micrograd_lesson.tracing.outline import Outline, outline
from micrograd_lesson.tracing.probe import as_float, viewed
from micrograd_lesson.tracing.questions import question
from micrograd_lesson.tracing.step_writer import Step
from micrograd_lesson.tracing.steps import trace_steps, why_no_backward

__all__ = ["Stepper"]

VERSION = 2  # of the data sent to the browser, which a saved notebook may hold
FUNCTION_SECONDS = 5
SHOWN_FIELDS = [
    "phase",
    "kind",
    "node",
    "sentence",
    "grads",
    "fault",
    "child",
    "edge",
    "texts",
    "why",
    "summed",
    "adds",
]


class Stepper(PicturedWidget):
    """Step through the forward pass node by node, then the backward pass edge by edge.

    Give it the last node of a graph, `Stepper(loss)`, or a function and a number for each of its
    inputs, `Stepper(lambda a, b: a * b + a, a=2.0, b=-3.0)`, which adds sliders.
    The last node may be a tensor too: then the nodes show shapes and heat maps.

    start:    "forward", "backward" or the number of a step.
    backward: False for the forward pass alone, or a function such as `type(loss).backward`,
              to replay what calling it on the last node really does.
    predict:  True hides each gradient until you have said what it will be.
    roles:    names in your own class that watching it does not show, as {"children": "inputs"}.

    `.steps` lists the steps as dictionaries, and `.step` is the number of the one on show.
    The graph's own gradients are left as they were.
    """

    _esm, _css = front_end(__file__)
    needs_kernel = False  # only its sliders and "Next graph" do

    step = traitlets.Int(0).tag(sync=True)
    inputs = traitlets.Dict().tag(sync=True)  # name -> the number that its slider is at
    _sliders: Any = traitlets.List().tag(sync=True)
    _scene = traitlets.Dict().tag(sync=True)
    _trouble = traitlets.Unicode().tag(sync=True)  # why the scene is not that of these inputs

    def __init__(
        self,
        root_or_function: Any,
        /,
        *,
        start: str | int = "forward",
        backward: bool | Callable[[Node], Any] = True,
        predict: bool = False,
        roles: Given = None,
        **inputs: float,
    ) -> None:
        super().__init__()
        if not (isinstance(backward, bool) or callable(backward)):
            raise TypeError(
                f"backward must be True, False or a function, not {backward!r}. "
                "Pass the function itself, without calling it: backward=Value.backward."
            )
        if predict and not backward:
            raise ValueError("predict=True asks for gradients, so it needs the backward pass.")
        self._backward_pass, self._predict, self._roles = backward, bool(predict), roles
        self._shape: Any = None
        self.steps: list[Step] = []
        if callable(root_or_function) and not hasattr(root_or_function, "_prev"):
            self._function, self._engine = root_or_function, chosen.engine
            self.inputs = _checked_inputs(root_or_function, inputs)
            self._sliders = [_slider(name, value) for name, value in self.inputs.items()]
            self._show(*self._evaluate(), start=start)
            self.observe(self._follow_inputs, "inputs")
        elif inputs:
            raise TypeError(
                f"Stepper has no option {next(iter(inputs))!r}. Its options are start, backward, "
                "predict and roles. For sliders, give a function: Stepper(lambda a: a * a, a=2.0)."
            )
        else:
            self._show(adapted_node(root_or_function, roles), start=start)

    def _evaluate(self) -> tuple[Node, dict[int, str]]:
        nodes = {name: self._engine(float(value)) for name, value in self.inputs.items()}
        root = run_guarded(lambda: self._function(**nodes), FUNCTION_SECONDS)
        root = adapted_node(root, self._roles)
        if not hasattr(root, "_prev"):
            raise TypeError(
                f"The function must return one Value, but returned {type(root).__name__}. Use "
                "x.exp() and x.tanh(): math.exp(x) gives a plain number that remembers nothing."
            )
        return root, {id(node): name for name, node in nodes.items()}

    def _follow_inputs(self, _change: Any) -> None:
        with self.hold_sync():
            try:
                self._show(*self._evaluate())
                self._trouble = ""
            except Exception as error:  # a callback has no cell to show a traceback in
                self._trouble = (
                    f"With these inputs: {type(error).__name__}: {str(error).rstrip('.')}. "
                    "The graph still shows the last inputs that worked."
                )

    def _show(
        self,
        root: Node,
        labels: Mapping[int, str] | None = None,
        start: str | int | None = None,
        **extras: Any,
    ) -> None:
        """Trace `root` and send it to the browser. With no `start`, stay on the current step."""
        graph = outline(root, labels)
        obstacle = why_no_backward(graph) if self._backward_pass else ""
        backward = False if obstacle else self._backward_pass
        steps = trace_steps(graph, _on_own_node(backward, root))
        step = min(self.step, len(steps) - 1) if start is None else _find_step(steps, start)
        shape = graph.names, graph.ops, graph.inputs, bool(backward)
        if shape != self._shape:
            self._shape, self._placed = shape, layout.place(graph, bool(backward))
        values = [shown(node.data) for node in graph.nodes]

        grads = {i: text for each in steps for i, text in each["grads"]}
        self._drawing = draw(graph, graph.names, values, {} if self._predict else grads)
        self._drawing.alt = (
            f"A stepper with {len(steps) - 1} {'step' if len(steps) == 2 else 'steps'} over "
            f"{len(values)} {'node' if len(values) == 1 else 'nodes'}, "
            f"ending in {graph.names[-1]}. Run this cell to step through it."
        )
        self.steps = steps
        with self.hold_sync():
            # Numbers travel as text, since JSON has no inf or nan.
            self._scene = {
                "version": VERSION,
                "names": graph.names,
                "terms": graph.terms,
                "grad": roles_of(type(root)).grad,
                "inputs": self.inputs,
                "arrays": graph.holds_arrays,
                "labelled": graph.labelled,
                "ops": graph.ops,
                "values": values,
                "edges": graph.edges,
                "layout": self._placed,
                "steps": [self._for_browser(each, graph) for each in steps],
                "note": obstacle and f"Forward pass only: {obstacle}.",
                **extras,
            }
            self.step = step

    def _for_browser(self, step: Step, graph: Outline) -> dict[str, Any]:
        fields = {field: step[field] for field in SHOWN_FIELDS if field in step}
        return fields | {"question": question(step, graph)} if self._predict else fields

    @traitlets.validate("step")
    def _check_step(self, proposal: Any) -> int:
        # Clamped, since the browser may still be on a longer trace that a slider has replaced.
        return max(-len(self.steps), min(proposal["value"], len(self.steps) - 1)) % len(self.steps)

    def _picture(self) -> Picture:
        return self._drawing.picture()


def _on_own_node(backward: Any, root: Node) -> Any:
    """The learner's own `backward` expects their node, and not the adapter's view of it."""
    is_theirs = callable(backward) and backward is not getattr(type(root), "backward", None)
    return (lambda node: backward(viewed(node))) if is_theirs else backward


def _find_step(steps: list[Step], start: Any) -> int:
    if isinstance(start, numbers.Integral) and -len(steps) <= int(start) < len(steps):
        return int(start) % len(steps)
    if isinstance(start, str) and start in ("forward", "backward"):
        phases = [step["phase"] for step in steps]
        return phases.index(start) if start in phases else len(steps) - 1
    raise ValueError(
        f"start must be 'forward', 'backward' or a step from 0 to {len(steps) - 1}, not {start!r}."
    )


def _checked_inputs(function: Callable[..., Any], inputs: dict[str, Any]) -> dict[str, float]:
    try:
        inspect.signature(function).bind(**inputs)
    except TypeError as error:
        raise TypeError(
            f"The inputs do not fit the function ({error}). Give each a number, as in "
            "Stepper(lambda a, b: a * b, a=2.0, b=-3.0). For a model, use Stepper(model(x))."
        ) from None
    for name, value in inputs.items():
        if not math.isfinite(as_float(value)):
            raise TypeError(f"A slider needs a plain, finite number, but {name} is {value!r}.")
    return {name: float(value) for name, value in inputs.items()}


def _slider(name: str, value: float) -> dict[str, Any]:
    """From -5 to 5 in tenths, or more coarsely or finely to suit a very large or small start."""
    unit = (
        1.0 if value == 0 or 0.1 <= abs(value) <= 10 else 10 ** math.floor(math.log10(abs(value)))
    )
    reach = max(5, 2 * math.ceil(abs(value) / unit))
    return {"name": name, "reach": min(reach * unit, 1e308), "step": unit / 10}
