"""The parts that a page is built from."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from eigencurves.plot.style import plain, tidy

# Small enough that the lettering is still legible at the width of a phone.
_INCHES = (4.2, 2.9)
_MOST_AS_VECTORS = 600
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "eigencurves",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 9,
    "agg.path.chunksize": 10_000,
    "axes.formatter.limits": (-4, 5),
}


@dataclass
class Section:
    """Plain text, which the template escapes. The first row of `table` is its header. Each of the
    `pictures` is a caption, and an address that carries the image's data."""

    title: str
    paragraphs: list[str] = field(default_factory=list)
    table: list[list[str]] = field(default_factory=list)
    parts: list["Section"] = field(default_factory=list)
    pictures: list[tuple[str, str]] = field(default_factory=list)

    @contextmanager
    def picture(self, caption: str, **labels: str | None) -> Iterator[Axes]:
        """Fresh axes, which become a picture with the user's `labels`, such as `xlabel`."""
        buffer = io.BytesIO()
        with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
            # The browser sets the text, with fonts of its own.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            figure = Figure(figsize=_INCHES)
            # Fixed margins halve the time, since an automatic layout draws everything twice.
            ax = tidy(figure.add_axes((0.17, 0.16, 0.79, 0.76)))
            yield ax
            ax.set(**{name: plain(text) for name, text in labels.items() if text is not None})
            for line in ax.lines:
                if np.size(line.get_xdata()) > _MOST_AS_VECTORS:
                    line.set_rasterized(True)
            figure.savefig(buffer, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
        data = base64.b64encode(buffer.getvalue()).decode()
        self.pictures.append((caption, f"data:image/svg+xml;base64,{data}"))
