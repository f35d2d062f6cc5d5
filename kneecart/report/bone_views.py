"""The bones in 3-D, coloured by values at their vertices, drawn without a graphics card."""

from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageDraw

from kneecart.image.volume import Array
from kneecart.labels.structures import FEMUR, PATELLA, PLATES_OF, TIBIA
from kneecart.morphometry.plates import PlateMap
from kneecart.report.palettes import Palette
from kneecart.shape.mesh import Mesh, normalise

PIXELS_PER_MM = 4.0
AROUND = 10.0  # mm of bone that are shown around the cartilage
VIEWS = {
    "Femur, from the front and below": (FEMUR, (0, -1, -1)),
    "Femur, from behind and below": (FEMUR, (0, 1, -1)),
    "Tibia, from above": (TIBIA, (0, 0, 1)),
    "Patella, from behind": (PATELLA, (0, 1, 0)),
}
"""Each view's bone, and the direction from which the upright right knee is seen."""


def draw_bones(
    maps: Mapping[int, PlateMap], values: Mapping[int, Array], palette: Palette
) -> dict[str, Image.Image]:
    """Draw each bone with its plates' `values` `(vertices,)`, and give the pictures by title.

    Medial is to the right, as on the flat maps.
    """
    pictures = {}
    for title, (bone, eye) in VIEWS.items():
        plates = [plate for plate in PLATES_OF[bone] if plate in values]
        if not plates:
            continue
        mesh = maps[plates[0]].subchondral.mesh
        shown = np.fmax.reduce([values[plate] for plate in plates])
        colours = palette(shown)
        covered = np.any([maps[plate].cartilage.covered for plate in plates], 0)
        pictures[title] = _paint(mesh, colours, normalise(np.array(eye, float)), covered)
    return pictures


def _paint(mesh: Mesh, colours: Array, eye: Array, framed: Array) -> Image.Image:
    """Paint the faces that look at the eye from back to front, lit from the eye."""
    down = np.cross([1, 0, 0], eye)
    down *= -np.sign(down[2] or -down[1])  # the head is up, and from above the front
    flat = mesh.vertices @ np.column_stack([[1, 0, 0], down])
    low, high = flat[framed].min(0) - AROUND, flat[framed].max(0) + AROUND
    light = mesh.normals @ eye
    faces = mesh.faces[(light[mesh.faces] > 0).any(1) & (flat[mesh.faces] > low).all((1, 2))]
    faces = faces[np.argsort(mesh.vertices[faces[:, 0]] @ eye)]
    shaded = (colours * (0.6 + 0.4 * light.clip(0))[:, None])[faces].mean(1).astype(int)
    corners = ((flat - low) * PIXELS_PER_MM)[faces].reshape(-1, 6)
    width, height = ((high - low) * PIXELS_PER_MM).astype(int).tolist()
    picture = Image.new("RGB", (width, height), "white")
    draw = ImageDraw.Draw(picture)
    for triangle, colour in zip(corners.tolist(), shaded.tolist(), strict=True):
        draw.polygon(triangle, tuple(colour))
    return picture
