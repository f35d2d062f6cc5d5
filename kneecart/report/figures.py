"""Figures for papers: a journal's page wide, as SVG with text that can be edited."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

WIDTH = 7.1  # inches: 180 mm, two columns
RASTER_DPI = 300
# Okabe and Ito's colours, which stay apart under colour blindness, and then Tol's.
COLOURS = (
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#882255",
    "#999933", "#332288", "#44AA99", "#888888",
)  # fmt: skip
LONGEST_LABEL = 34
STYLE: dict[Any, Any] = {
    "font.family": "sans-serif", "font.sans-serif": ["Arial", "Helvetica", "DejaVu Sans"],
    "font.size": 8, "axes.titlesize": 9, "axes.linewidth": 0.6, "axes.spines.top": False,
    "axes.spines.right": False, "xtick.major.width": 0.6, "ytick.major.width": 0.6,
    "legend.frameon": False, "svg.fonttype": "none", "svg.hashsalt": "kneecart",
    "text.parse_math": False, "text.usetex": False,  # a group may be called $5 or $10
}  # fmt: skip


@contextmanager
def paper_figure(height: float, width: float = WIDTH) -> Iterator[Figure]:
    """A figure of this size in inches. Draw it and call `to_svg` within the block."""
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        # The text stays text, and the viewer's fonts draw it.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield Figure((width, height), layout="constrained")


def to_svg(figure: Figure) -> str:
    """The figure as an SVG document. The same figure gives the same text."""
    file = io.StringIO()
    figure.savefig(file, format="svg", dpi=RASTER_DPI, metadata={"Date": None})
    return file.getvalue()


def label(text: str) -> str:
    """A user's text, short enough for a figure and without what XML cannot hold."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    half = LONGEST_LABEL // 2  # groups' names often differ only at their ends
    return text if len(text) <= LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"
