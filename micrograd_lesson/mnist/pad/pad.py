"""Draw a digit and have it read. The browser sends strokes; the network runs here, in Python."""

from typing import Any

import numpy as np
import traitlets

from micrograd_lesson.mnist.framing import from_strokes
from micrograd_lesson.mnist.model import Model, pretrained, probabilities, to_inputs
from micrograd_lesson.mnist.plots import draw_digit
from micrograd_lesson.show.pictures import Picture, new_figure, picture
from micrograd_lesson.show.plots import BLUE, INK
from micrograd_lesson.show.shared.widget import PicturedWidget, front_end

EXAMPLE = [[(30, 45), (42, 30), (62, 26), (76, 38), (72, 60), (52, 88), (30, 110), (88, 108)]]


class DigitPad(PicturedWidget):
    """A pad to draw on. `model` turns (n, 784) pixels into (n, 10) logits; by default, ours."""

    _esm, _css = front_end(__file__)
    _strokes: Any = traitlets.List().tag(sync=True)
    _reading = traitlets.Dict().tag(sync=True)

    def __init__(self, model: Model | None = None) -> None:
        self._model = pretrained() if model is None else model
        try:
            self._read(from_strokes(EXAMPLE))
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"DigitPad needs a model that turns (n, 784) pixels into (n, 10) logits. {error}"
            ) from error
        super().__init__()

    @property
    def image(self) -> np.ndarray:
        """The drawing as the network sees it: 28 by 28, from 0 (paper) to 255 (ink)."""
        return from_strokes(self._strokes) if self._strokes else np.zeros((28, 28), np.uint8)

    def _read(self, image: np.ndarray) -> list[float]:
        chances = probabilities(self._model, to_inputs(image))
        if chances.shape != (1, 10):
            raise ValueError(f"For one image, the model gave shape {chances.shape}.")
        if not np.isfinite(chances).all():
            raise ValueError("The model gave nan or inf. Did its training diverge?")
        return chances[0].tolist()

    @traitlets.observe("_strokes")
    def _answer(self, _: Any) -> None:
        image = self.image
        # The count of points tells the browser which drawing this answers.
        reading = {"points": sum(map(len, self._strokes)), "pixels": image.ravel().tolist()}
        try:
            self._reading = reading | {"chances": self._read(image)}
        except Exception as error:  # the model may be the learner's, and no cell would show this
            self._reading = reading | {"error": f"{type(error).__name__}: {error}"}

    def _picture(self) -> Picture:
        image = from_strokes(EXAMPLE)
        figure = new_figure(figsize=(7.5, 2.5), layout="constrained")
        pad, seen, bars = figure.subplots(1, 3)
        pad.plot(*np.array(EXAMPLE[0]).T, color=INK, lw=4, solid_capstyle="round")
        pad.set(title="A drawing", xlim=(0, 280), ylim=(280, 0), xticks=[], yticks=[], aspect=1)
        draw_digit(seen, image, darkest=255)
        seen.set_title("What the network sees")
        bars.barh(range(10), self._read(image), color=BLUE)
        bars.set(xlabel="probability", ylabel="digit", xlim=(0, 1), ylim=(9.6, -0.6))
        bars.set_yticks(range(10))
        return picture(
            figure,
            "The drawing pad: a small 2 in a corner, the same 2 scaled and centred, and the "
            "probability of each digit. Run the cell to draw your own.",
        )
