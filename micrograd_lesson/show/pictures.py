"""Still pictures, which show where widgets and SVG do not: on GitHub, or before a cell is run."""

import base64
import hashlib
import io
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from micrograd_lesson._support.files import set_aside

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["picture"]

_exported: set[bytes] = set()  # checksums, so that saving again and again leaves one file


@dataclass(frozen=True, repr=False)
class Picture:
    """A PNG and the words that stand in for it."""

    png: bytes
    alt: str

    def __repr__(self) -> str:
        return self.alt

    @property
    def address(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"

    def save(self, path: str | Path) -> None:
        if Path(path).suffix.lower() not in (".png", ""):
            raise ValueError(f"This picture is a PNG, so {path} is the wrong name. End it in .png.")
        export(Path(path), self.png)

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        data = {"image/png": base64.b64encode(self.png).decode(), "text/plain": self.alt}
        return data, {"image/png": {"alt": self.alt}}


def export(path: Path, content: bytes) -> None:
    """Write a file. One that is there is kept, unless this same program wrote it."""
    _exported.add(hashlib.sha256(content).digest())
    if path.is_file() and hashlib.sha256(path.read_bytes()).digest() not in _exported:
        print(f"The {path.name} that was there is now {set_aside(path, 'earlier').as_posix()}.")
    path.write_bytes(content)


def compact(png: bytes, alt: str) -> Picture:
    """Use a palette, which makes a diagram about a third of the size."""
    from PIL import Image

    image, smaller = Image.open(io.BytesIO(png)).convert("RGB"), io.BytesIO()
    image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(smaller, "PNG", optimize=True)
    return Picture(smaller.getvalue(), alt)


def new_figure(**options: Any) -> "Figure":
    from matplotlib.figure import Figure  # large and slow to load, and a lesson may never plot

    return Figure(**options)


def picture(figure: "Figure", alt: str) -> Picture:
    """Show a matplotlib figure with alt text, on white so that it reads in a dark theme too."""
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=90, facecolor="white", bbox_inches="tight")
    if figure.canvas.manager:  # made by pyplot, which would show it a second time
        from matplotlib import pyplot

        pyplot.close(figure)
    return compact(png.getvalue(), alt)
