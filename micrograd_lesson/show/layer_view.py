"""A picture of each layer's activations and gradients, redrawn while a network trains."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from IPython.display import display

from micrograd_lesson._support.stopping import notebook
from micrograd_lesson.show.pictures import Picture, new_figure, picture
from micrograd_lesson.show.plots import BLUE, FAINT, INK, ORANGE

PAUSE = 0.7  # seconds of computing between two drawings
SIZES = (1e-12, 1e6)  # a size beyond these, 0 and nan included, is drawn at the nearer one
PASSING = {"this_computer": True}  # an output that is neither saved nor compared


class LayerView:
    """Call `add` at each step of training, and `finish` for the picture that stays."""

    def __init__(self) -> None:
        self.losses: list[float] = []
        self.first = self.latest = np.empty((2, 0))  # activations, then gradients
        self._output: Any = None
        self._drawn_at = time.thread_time()

    def add(self, loss: float, activations: Sequence[float], gradients: Sequence[float]) -> None:
        """One step's loss, and for each layer the size of its output and of that one's gradient."""
        self.latest = np.array([activations, gradients], float)
        if not self.losses:
            self.first = self.latest
        self.losses.append(loss)
        if notebook() and time.thread_time() - self._drawn_at > PAUSE:
            frame = self._draw("training", "Each layer's activations and gradients so far.")
            data, metadata = frame._repr_mimebundle_()
            show = self._output.update if self._output else self._open
            show(data, metadata=metadata | PASSING, raw=True)
            self._drawn_at = time.thread_time()

    def finish(self, title: str, alt: str) -> Picture:
        """Take the moving picture away, and return a still one."""
        still = self._draw(title, alt)
        if self._output:
            self._output.update({"text/plain": ""}, metadata=PASSING, raw=True)
        return still

    def _open(self, data: dict[str, Any], **options: Any) -> None:
        self._output = display(data, display_id=True, **options)

    def _draw(self, title: str, alt: str) -> Picture:
        from matplotlib.ticker import MaxNLocator

        figure = new_figure(figsize=(10, 2.8))
        figure.subplots_adjust(wspace=0.35, top=0.88)
        *panels, last = figure.subplots(1, 3)
        both = np.nan_to_num([self.first, self.latest], nan=np.inf).clip(*SIZES)
        layers = np.arange(1, both.shape[-1] + 1)
        for i, (axes, name) in enumerate(zip(panels, ["activations", "gradients"])):
            first, latest = both[:, i]
            axes.semilogy(layers, first, "--", color=ORANGE, label="first step")
            axes.semilogy(layers, latest, ".-", color=BLUE, label=f"step {len(self.losses)}")
            axes.set(xlabel="layer", ylabel=f"size of the {name}")
            if layers.size:  # with a margin, so that small differences look small
                axes.set_ylim(both[:, i].min() / 10, both[:, i].max() * 10)
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            axes.minorticks_off()
            axes.grid(color=FAINT)
        panels[0].legend()
        last.plot(self.losses, color=INK, lw=0.8)
        last.axhline(0, color=FAINT)  # so that the scale starts there
        last.set(xlabel="step", ylabel="loss on the batch")
        figure.suptitle(title)
        return picture(figure, alt)
