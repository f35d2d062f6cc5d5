"""Redraw the pictures in docs/pictures: two of a simulated knee, and two diagrams."""

from pathlib import Path

import click
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Circle

import kneecart
from kneecart.labels.structures import FC, FEMUR, STRUCTURES
from kneecart.report.flat_maps import draw_flat_maps
from kneecart.report.palettes import DENUDED, THICKNESS
from kneecart.report.slices import draw_slices
from kneecart.workflows.sample import sample_knee

PICTURES = Path(__file__).parent.parent / "docs" / "pictures"
BONE, CARTILAGE, BARE = (
    "#{:02x}{:02x}{:02x}".format(*colour)
    for colour in (STRUCTURES[FEMUR].colour, STRUCTURES[FC].colour, DENUDED)
)


def draw_sample_knee(folder: Path) -> None:
    """The first sample knee's exact outlines, and its flat maps as the report shows them."""
    image, labels = sample_knee()
    draw_slices(image, labels).save(folder / "outlines.jpg", quality=80)
    maps = draw_flat_maps(kneecart.measure(labels).maps)
    figure = Figure((11, 8), layout="constrained")
    grid = figure.add_gridspec(2, 2)
    for place, (title, picture) in zip(
        (grid[:, 0], grid[0, 1], grid[1, 1]), maps.items(), strict=True
    ):
        axes = figure.add_subplot(place, title=title)
        axes.imshow(picture)
        axes.set_axis_off()
    colours = ListedColormap(THICKNESS(np.linspace(THICKNESS.low, THICKNESS.high, 256)) / 255)
    scale = ScalarMappable(Normalize(THICKNESS.low, THICKNESS.high), colours)
    figure.colorbar(scale, ax=figure.axes, shrink=0.5, label="Thickness (mm)")
    figure.savefig(folder / "regions.jpg", pil_kwargs={"quality": 85})


def draw_measures(folder: Path) -> None:
    """A cut through a plate with a full-thickness defect."""
    x = np.linspace(0, 10, 1001)
    defect = (x > 6) & (x < 7.6)
    thickness = np.sqrt(np.clip(1 - ((x - 5) / 4) ** 4, 0, 1)) * ~defect
    figure = Figure((8, 2.6), layout="constrained")
    axes = figure.add_subplot(xlim=(0, 10), ylim=(-1.5, 1.5))
    axes.fill_between(x, -1.5, 0, color=BONE)
    axes.fill_between(x, 0, thickness, color=CARTILAGE, linewidth=0)
    axes.plot(x, np.where(thickness > 0, thickness, np.nan), color="black")
    axes.plot([6, 7.6], [0, 0], color=BARE, linewidth=4, solid_capstyle="butt")
    for start, end, level, name in (
        (1, 6, -0.2, "cAB: covered"), (6, 7.6, -0.2, "denuded"), (7.6, 9, -0.2, "cAB"),
        (1, 9, -0.9, "tAB: all of the subchondral bone"),
    ):  # fmt: skip
        axes.annotate("", (start, level), (end, level), arrowprops={"arrowstyle": "<->"})
        axes.text((start + end) / 2, level - 0.1, name, ha="center", va="top")
    axes.annotate("", (4, 0), (4, 1), arrowprops={"arrowstyle": "<->", "color": "white"})
    axes.text(4.1, 0.45, "thickness", color="white")
    axes.text(3.8, 1.12, "AC: the cartilage's surface", ha="center")
    axes.text(0.1, -1.35, "bone")
    axes.set_axis_off()
    figure.savefig(folder / "measures.png")


def draw_subchondral_area(folder: Path) -> None:
    """Three ways of losing cartilage, seen from above, and what counts as denuded."""
    figure = Figure((8, 3), layout="constrained")
    losses = {
        "A hole is denuded": (1, (0.1, 0.1)),
        "So is a deep bay": (1, (0.85, 0.2)),
        "An even retreat looks\nlike a small plate": (0.85, None),
    }
    for axes, (title, (radius, centre)) in zip(figure.subplots(1, 3), losses.items(), strict=True):
        plate = axes.add_patch(Circle((0, 0), radius, color=CARTILAGE))
        if centre:
            axes.add_patch(Circle(centre, 0.38, color=BARE)).set_clip_path(plate)
        axes.add_patch(Circle((0, 0), 1, fill=False, linestyle="--"))
        axes.set(title=title, xlim=(-1.1, 1.1), ylim=(-1.1, 1.1), aspect=1)
        axes.set_axis_off()
    figure.supxlabel(
        "Blue: cartilage. Pink: denuded bone. Dashed: the plate's usual outline.", size=10
    )
    figure.savefig(folder / "subchondral-area.png")


@click.command(help=__doc__)
def main() -> None:
    """Draw them all."""
    for draw in (draw_measures, draw_subchondral_area, draw_sample_knee):
        draw(PICTURES)


if __name__ == "__main__":
    main()
