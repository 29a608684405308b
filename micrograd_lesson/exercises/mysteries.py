"""Mystery runs: training with one hidden fault, to be named from its symptoms and then mended.

They run on Part II's tensors, so that trying a mend takes a moment whatever engine is in use.
"""

import copy
import itertools
import numbers
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from micrograd_lesson import datasets
from micrograd_lesson._support.argument_checks import require_count
from micrograd_lesson._support.neuron_chores import ACTIVATIONS, WEIGHT_LIMITS
from micrograd_lesson.exercises.comparing import describe
from micrograd_lesson.exercises.verdict import Mistake, Verdict
from micrograd_lesson.show.pictures import Picture, new_figure, picture
from micrograd_lesson.show.plots import BLUE, COLOURS, DASHES, FAINT, HUGE, ORANGE
from micrograd_lesson.tensor import Tensor
from micrograd_lesson.train import mse

__all__ = ["Mystery", "plot_record"]

Record: TypeAlias = dict[str, list[Any]]  # "loss", "held_out" and "gradients", at each step
Table: TypeAlias = list[list[float]]

STEPS = 400
DIVERGED = 1e6  # a run ends at a loss above this
GOAL = 0.2  # a mended run ends with its held-out loss below this


@dataclass(frozen=True)
class Settings:
    seed: int
    hidden: tuple[int, ...]
    activation: str
    limit: float
    lr: float
    clear: bool = True
    samples: int = 60


class Run(NamedTuple):
    record: Record
    tables: list[Table]  # what each hidden layer outputs at the last step

    @property
    def score(self) -> float:
        """Where the held-out loss ends. Neither a lucky dip nor a passing spike counts."""
        losses = self.record["held_out"]
        return float(np.median(losses[-40:]) if len(losses) == STEPS else np.max(losses))


def train(settings: Settings) -> Run:
    """Lesson 10's `train_and_record`, on a new network."""
    rng, limit, layers = random.Random(settings.seed), settings.limit, []
    for nin, nout in itertools.pairwise([2, *settings.hidden, 1]):
        weights = np.array([[rng.uniform(-limit, limit) for _ in range(nout)] for _ in range(nin)])
        layers.append([Tensor(p, requires_grad=True) for p in (weights, np.zeros(nout))])
    held_out, samples = (
        [Tensor(np.array(part)) for part in datasets.circles(count, seed=rng)]
        for count in (100, settings.samples)
    )

    def forward(x: Tensor, y: Tensor) -> tuple[Tensor, list[Tensor]]:
        outputs = []
        for w, b in layers[:-1]:
            outputs.append(x := getattr(x @ w + b, settings.activation)())
        return mse(x @ layers[-1][0] + layers[-1][1], y), outputs

    record: Record = {"loss": [], "held_out": [], "gradients": []}
    for _ in range(STEPS):
        loss, outputs = forward(*samples)
        if settings.clear:
            for p in itertools.chain(*layers):
                p.grad = None
        loss.backward()
        grads = [np.append(w.grad, b.grad) for w, b in layers]
        record["loss"].append(loss.item())
        record["held_out"].append(forward(*held_out)[0].item())
        record["gradients"].append([float(abs(grad).mean()) for grad in grads])
        if not loss.item() <= DIVERGED:
            break
        for p in itertools.chain(*layers):
            p.data = p.data - settings.lr * p.grad
    return Run(record, [out.data.tolist() for out in outputs])


def plot_record(record: Record, title: str = "", alt: str | None = None) -> Picture:
    """A run's two losses, beside the size of each layer's gradients, step by step."""
    from matplotlib.ticker import MaxNLocator

    figure = new_figure(figsize=(9, 3.1), layout="constrained")
    left, right = figure.subplots(1, 2, sharex=True)
    dot = "." if len(record["loss"]) <= 30 else ""
    loss, held_out = np.clip([record["loss"], record["held_out"]], 1e-12, HUGE)
    left.plot(loss, marker=dot, color=BLUE, label="training")
    left.plot(held_out, "--", marker=dot, color=ORANGE, label="held out")
    sizes = np.minimum(record["gradients"], HUGE).T
    for i, layer in enumerate(sizes):
        label = f"layer {i + 1}" + (" (ends at exactly 0)" if layer[-1] == 0 else "")
        look: dict[str, Any] = {"ls": DASHES[i % 4], "color": COLOURS[i % 5], "marker": dot}
        right.plot(np.where(layer > 0, layer, np.nan), label=label, **look)
    for axes, name, least in [(left, "loss", (0.1, 3)), (right, "gradient size", (1e-3, 1))]:
        axes.set(xlabel="step", ylabel=f"{name} (log scale)", yscale="log")
        low, high = axes.get_ylim()  # a flat line must look flat, not be magnified
        axes.set_ylim(min(max(low / 2, 1e-12), least[0]), max(high * 3, least[1]))
        axes.minorticks_off()
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5], min_n_ticks=1))
        axes.grid(color=FAINT)
    left.legend(fontsize=9)
    right.legend(fontsize=9, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.suptitle(title)
    return picture(figure, alt or f"Losses and gradient sizes at each step. {title}".strip())


class Fault(NamedTuple):
    symptom: str
    # The same symptom, as a test of the training loss, held-out loss and gradient sizes.
    shows: Callable[[np.ndarray, np.ndarray, np.ndarray], Any]
    activations: list[str]  # of the networks that it is planted in
    setting: str
    values: list[Any]
    advice: str


FAULTS = {
    "rate too high": Fault(
        "a loss that starts near 1, and then climbs out of sight",
        lambda loss, _, grads: loss[0] < 10 and loss[-1] > DIVERGED,
        ["tanh"],
        "lr",
        [0.6, 0.7, 0.8, 1.0],
        "Try a tenth of the rate that failed.",
    ),
    "rate too low": Fault(
        "a loss that barely falls, although the gradients are of an ordinary size",
        lambda loss, _, grads: (
            (np.diff(loss) < 0).all() and 0.5 < loss[-1] < 10 and grads.min() > 1e-3
        ),
        ["tanh", "relu"],
        "lr",
        [0.0001, 0.0002, 0.0005],
        "Raise the rate threefold at a time, until the loss falls briskly.",
    ),
    "stale gradients": Fault(
        "a loss that swings up and down, with gradients that build up and stay large",
        lambda loss, _, grads: (
            (np.diff(loss) > 0).sum() > STEPS / 8 and loss[0] < 10 and grads[-100:, 0].min() > 0.1
        ),
        ["tanh"],
        "clear",
        [False],
        "Each update should follow this step's gradients alone.",
    ),
    "vanishing gradients": Fault(
        "a flat loss, with gradients that are tiny from the first step",
        lambda loss, _, grads: grads.max() < 1e-4,
        ["tanh", "relu"],
        "limit",
        [0.02, 0.03, 0.05],
        "Work out the limit that suits this activation and this width.",
    ),
    "exploding gradients": Fault(
        "a loss and gradients in the thousands or more, before any update",
        lambda loss, _, grads: loss[0] > 1000 and grads[0].max() > 1000,
        ["relu"],
        "limit",
        [3, 4, 5],
        "Work out the limit that suits this activation and this width.",
    ),
    "saturation": Fault(
        "a loss that starts in the tens, drops, and stalls as the gradients fade",
        lambda loss, _, grads: (
            10 < loss[0] < 200 and 0.3 < loss[-1] < 2 and np.median(grads[-100:]) < 0.01
        ),
        ["tanh"],
        "limit",
        [5, 6, 8],
        "Work out the limit that suits this activation and this width.",
    ),
    "dead ReLUs": Fault(
        "a few wild steps, and then a flat loss with gradients of exactly 0",
        lambda loss, _, grads: loss[0] < 10 and len(loss) == STEPS and grads[-1, 0] == 0,
        ["relu"],
        "lr",
        [0.5, 0.6, 0.7, 0.8],
        "An oversized update killed them. Try a tenth of the rate that failed.",
    ),
    "overfitting": Fault(
        "a training loss that falls smoothly towards 0, and leaves the held-out loss behind",
        lambda loss, held_out, grads: loss[-1] < 0.01 and held_out[-1] > 0.3 and grads[-1, 0] < 0.1,
        ["tanh", "relu"],
        "samples",
        [4, 6, 8],
        "The network can learn only what its samples show. Give it ten times as many.",
    ),
}

# What a mend may change, with a test of the new value, and that test in words.
MENDS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "lr": (lambda x: isinstance(x, numbers.Real) and 0 < float(x) <= 100, "above 0, up to 100"),
    "limit": (lambda x: isinstance(x, numbers.Real) and 0 <= float(x) <= 100, "from 0 to 100"),
    "clear": (lambda x: isinstance(x, bool), "True or False"),
    "samples": (lambda x: isinstance(x, int) and 2 <= x <= 1000, "a whole number from 2 to 1000"),
}


def symptoms(record: Record) -> list[str]:
    """The faults whose symptoms this record shows."""
    curves = [np.array(record[key]) for key in ("loss", "held_out", "gradients")]
    return [name for name, fault in FAULTS.items() if fault.shows(*curves)]


def is_mended(run: Run, fault: str) -> bool:
    """A low loss is not enough: a run with stale gradients can swing down to one."""
    return run.score < GOAL and fault not in symptoms(run.record)


class Case(NamedTuple):
    fault: str
    settings: Settings
    run: Run


@lru_cache(maxsize=32)
def planted(number: int) -> Case:
    """Draw runs until one trains well without its fault, and fails in the usual way with it."""
    turn, place = divmod(number - 1, len(FAULTS))  # each turn has every fault once
    name = random.Random(turn).sample(list(FAULTS), len(FAULTS))[place]
    fault, rng = FAULTS[name], random.Random(number)
    while True:
        activation, width = rng.choice(fault.activations), rng.choice([6, 8, 10])
        limit = WEIGHT_LIMITS["he" if activation == "relu" else "glorot"](width, width)
        hidden, lr = (width,) * rng.choice([3, 4]), rng.choice([0.04, 0.05, 0.06])
        healthy = Settings(rng.getrandbits(32), hidden, activation, round(limit, 2), lr)
        broken = replace(healthy, **{fault.setting: rng.choice(fault.values)})
        run = train(broken)
        is_clear = run.score > 1.5 * GOAL and name in symptoms(run.record)
        if is_clear and train(healthy).score < GOAL / 2:
            return Case(name, broken, run)


class Mystery:
    """A run on the rings with one hidden fault. Each number, from 1 up, gives another."""

    def __init__(self, number: int) -> None:
        require_count("A mystery's number", number)
        self.number = int(number)

    @property
    def record(self) -> Record:
        """The numbers in its picture."""
        return copy.deepcopy(self._case.run.record)

    @property
    def tables(self) -> list[Table]:
        """What each hidden layer outputs at the last step, as `hidden_outputs` gives it."""
        return copy.deepcopy(self._case.run.tables)

    @property
    def _case(self) -> Case:
        return planted(self.number)  # on first use, so a stopped cell still leaves a Mystery

    def __repr__(self) -> str:
        hidden, kind = self._case.settings.hidden, ACTIVATIONS[self._case.settings.activation]
        kind = kind.replace("Tanh", "tanh")
        return f"Mystery {self.number}: {len(hidden)} hidden layers of {hidden[0]} {kind} neurons"

    def _repr_mimebundle_(self, **_: Any) -> Any:
        return plot_record(self.record, repr(self))._repr_mimebundle_()

    def solve(self, fault: Any = ..., **mend: Any) -> Verdict:
        """Name the fault, to see the settings. Then name it and change one: `lr=0.1`, say."""
        if fault is ...:
            return Verdict("Not attempted", f"Name one of: {', '.join(FAULTS)}.")
        try:
            return Verdict("Correct", self.require_solved(fault, mend))
        except Mistake as mistake:
            return Verdict("Not yet", f"Mystery {self.number}", mistake)

    def require_solved(self, fault: Any, mend: dict[str, Any]) -> str:
        """Raise a Mistake, unless the fault is named and the mended run trains."""
        self._require_name(fault)
        change = self._require_one_change(mend)
        tried = f"mystery {self.number}, trained again with {change}"
        run, hidden = train(replace(self._case.settings, **mend)), FAULTS[self._case.fault]
        if not is_mended(run, self._case.fault):
            if hidden.setting not in mend:
                cause = f"The fault is still there: that setting did not cause it. {hidden.advice}"
            else:
                cause = f"That is the setting to change, but not to that value. {hidden.advice}"
            got, drawn = f"a held-out loss of {run.score:.2g}", plot_record(run.record, tried)
            raise Mistake(tried, got, f"below {GOAL}, with the symptom gone", cause, drawn)
        said = f"With {change}, mystery {self.number} ends at a held-out loss of {run.score:.2f}."
        if hidden.setting not in mend:
            said += f" That gets round the fault, whose cause is still there. {hidden.advice}"
        return said

    def _require_name(self, given: Any) -> None:
        name = next((n for n in FAULTS if n.lower() == str(given).strip().lower()), None)
        tried = f"your name for mystery {self.number}"
        if name is None:
            cause = f"Write one of these, in quotes: {', '.join(FAULTS)}."
            raise Mistake(tried, describe(given), "the name of a fault", cause)
        if name != self._case.fault:
            cause = f"That would show {FAULTS[name].symptom}. Where does this run differ?"
            if (name, self._case.fault) == ("rate too high", "dead ReLUs"):
                cause = "It began that way, but did not diverge. What do its gradients do?"
            raise Mistake(tried, name, "another fault", cause)

    def _require_one_change(self, mend: dict[str, Any]) -> str:
        tried = f"your mend for mystery {self.number}"
        if len(mend) != 1 or not mend.keys() <= MENDS.keys():
            settings = ", ".join(f"{key}={getattr(self._case.settings, key)}" for key in MENDS)
            cause = f"The name is right. The run had `{settings}`. Change just one of these."
            raise Mistake(tried, describe(mend) if mend else "none yet", "one new setting", cause)
        [(setting, value)] = mend.items()
        is_allowed, allowed = MENDS[setting]
        if not is_allowed(value):
            cause = f"Give `{setting}` a value like its old one, with no quotes."
            raise Mistake(tried, f"{setting}={describe(value)}", allowed, cause)
        return f"{setting}={describe(value)}"
