"""The standard regions (Wirth and Eckstein 2008), in frames that the bones give."""

from dataclasses import dataclass

import numpy as np

from kneecart.image.quantiles import weighted_quantiles
from kneecart.image.volume import Array
from kneecart.labels.structures import FC, LTC, MTC, PC
from kneecart.morphometry.bone import Bone
from kneecart.shape.mesh import Mesh, normalise

UNDIVIDED_REGIONS = (
    "TrF", "ccMF", "ecMF", "icMF", "ccLF", "ecLF", "icLF", "pMF", "pLF",
    "cMT", "eMT", "iMT", "aMT", "pMT", "cLT", "eLT", "iLT", "aLT", "pLT", "P",
)  # fmt: skip
"""The regions that are not divided further, numbered from 1."""
PLATE_REGION = {FC: "FC", MTC: "MT", LTC: "LT", PC: "P"}
# By plate, its regions, and for each the undivided ones that it consists of.
SUBREGIONS: dict[int, dict[str, tuple[str, ...]]] = {
    FC: {"TrF": UNDIVIDED_REGIONS[:1], "cMF": UNDIVIDED_REGIONS[1:4], "cLF": UNDIVIDED_REGIONS[4:7]}
    | {name: (name,) for name in (*UNDIVIDED_REGIONS[7:9], *UNDIVIDED_REGIONS[1:7])},
    MTC: {name: (name,) for name in UNDIVIDED_REGIONS[9:14]},
    LTC: {name: (name,) for name in UNDIVIDED_REGIONS[14:19]},
    PC: {},
}
CENTRAL_SHARE = 0.2  # of a tibial plate's tAB, in its central ellipse
SHAFT_LEVELS = ((42, 58), (72, 88))  # mm over the joint, on the mean femur


def region_number(region: str) -> int:
    """The number that stands for an undivided region in `Layout.regions` and in mesh files."""
    return UNDIVIDED_REGIONS.index(region) + 1


@dataclass(frozen=True)
class Layout:
    """Each vertex's region `(n,)`, by `region_number`, and its place `(n, 2)` on a flat map.

    The map's axes are in mm: medial, and forwards or upwards.
    """

    regions: Array
    flat: Array


def femoral_layout(bone: Bone, extent: Array, cut: float) -> Layout:
    """Divide the femoral cartilage into the trochlea and the condyles' regions.

    A plane through the notch, parallel to the shaft, has the trochlea (TrF) in front of it. From
    there the central regions (cMF, cLF) reach back by the share `cut` of the way to the back of the
    condyles, and the posterior ones (pMF, pLF) lie behind. Each central region is cut lengthwise
    into three strips of equal tAB. `extent` `(n,)` is each vertex's share in tAB.

    The flat map unrolls the cartilage about an axis through both condyles.
    """
    mesh, weights = bone.mesh, bone.mesh.areas * extent
    axes, backs = _femoral_frame(bone)
    notch = _notch(bone, extent, axes)
    across, back, up = axes @ (mesh.vertices - notch).T
    depth, level = (axes @ (backs.mean(0) - notch))[1:]
    regions = np.full(len(across), region_number("TrF"))
    for side, sign in (("M", 1), ("L", -1)):
        condyle = (back >= 0) & (sign * across >= 0)
        regions[condyle] = region_number(f"p{side}F")
        # The condyles curl forwards again above their hindmost points.
        central = condyle & (back < cut * depth) & (up < level)
        if weights[central].sum() > 0:
            slant = np.polyfit(back[central], across[central], 1, w=np.sqrt(weights[central]))[0]
            outwards = sign * (across - slant * back)[central]
            thirds = np.digitize(
                outwards, weighted_quantiles(outwards, weights[central], [1 / 3, 2 / 3])
            )
            regions[central] = np.array([region_number(f"{strip}c{side}F") for strip in "ice"])[
                thirds
            ]
    centre = np.array([0.3 * depth, level + 0.1 * depth])
    angle = np.arctan2(centre[0] - back, centre[1] - up)
    angle = np.where(angle > 2.6, angle - 2 * np.pi, angle)
    radius = np.average(np.hypot(back - centre[0], up - centre[1]), weights=weights)
    return Layout(regions, np.column_stack([across, radius * angle]))


def tibial_layouts(bone: Bone, extents: dict[int, Array]) -> dict[int, Layout]:
    """Divide each tibial plate into a central ellipse and four regions around it.

    The ellipse follows the plate's principal axes and holds `CENTRAL_SHARE` of its tAB. The rest is
    cut, at 45 degrees to the line between the two plates' centres, into external, internal,
    anterior and posterior. `extents` holds, by plate, each vertex's share in tAB.
    """
    points, weights = (
        bone.mesh.vertices,
        {p: bone.mesh.areas * extent for p, extent in extents.items()},
    )
    centres = {plate: np.average(points, 0, areas) for plate, areas in weights.items()}
    medial = normalise(centres[MTC] - centres[LTC])
    up = np.average(bone.mesh.normals, 0, weights[MTC] + weights[LTC])
    flat = (points - centres[LTC]) @ np.column_stack([medial, normalise(np.cross(medial, up))])
    layouts = {}
    for plate, side, sign in ((MTC, "MT", 1), (LTC, "LT", -1)):
        centred = flat - np.average(flat, 0, weights[plate])
        spread = np.cov(centred.T, aweights=weights[plate])
        radii = (centred @ np.linalg.inv(spread) * centred).sum(1)
        central = radii <= weighted_quantiles(radii, weights[plate], [CENTRAL_SHARE])[0]
        sideways = np.abs(centred[:, 0]) > np.abs(centred[:, 1])
        conditions = [central, sideways & (sign * centred[:, 0] > 0), sideways, centred[:, 1] > 0]
        names = [region_number(f"{initial}{side}") for initial in "ceiap"]
        layouts[plate] = Layout(np.select(conditions, names[:4], names[4]), flat)
    return layouts


def patellar_layout(bone: Bone) -> Layout:
    """Lay the patella out as one region, on a flat map in its frontal plane."""
    axes = normalise(bone.fit.matrix[:3, :3].T)
    return Layout(
        np.full(len(bone.mesh.vertices), region_number("P")), bone.mesh.vertices @ axes[[0, 2]].T
    )


def _farthest(points: Array, heights: Array, softness: float) -> Array:
    """The middle of the points that are within about `softness` mm of the highest."""
    return np.average(points, 0, np.exp((heights - heights.max()) / softness))


def _femoral_frame(bone: Bone) -> tuple[Array, Array]:
    """Find the femur's axes, as the rows medial, posterior and up, and each condyle's back.

    Up follows the fitted model's shaft. Medial follows the line between the condyles' hindmost
    points, which in turn depend on the axes, so the two are refined together.
    """
    mean, fitted = bone.model.shape.mean, bone.fit.mesh
    low, high = (
        _centre(fitted, (mean.vertices[:, 2] > a) & (mean.vertices[:, 2] < b))
        for a, b in SHAFT_LEVELS
    )
    up, medial = normalise(high - low), normalise(bone.fit.matrix[:3, 0])
    condyles = [
        fitted.vertices[(bone.model.cover > 0.5) & (s * mean.vertices[:, 0] > 0)] for s in (1, -1)
    ]
    for _ in range(3):
        back = normalise(np.cross(up, medial))
        backs = np.array([_farthest(condyle, condyle @ back, 0.5) for condyle in condyles])
        medial = np.cross(normalise(np.cross(up, backs[0] - backs[1])), up)
    return np.array([medial, np.cross(up, medial), up]), backs


def _centre(mesh: Mesh, chosen: Array) -> Array:
    return np.average(mesh.vertices, 0, mesh.areas * chosen)


def _notch(bone: Bone, extent: Array, axes: Array) -> Array:
    """The front of the bare gap between the condyles, sought near the mean femur's."""
    mean = bone.model.shape.mean
    across, back, up = mean.vertices.T
    gap = (bone.model.cover < 0.5) & (np.abs(across) < 10) & (up < 22) & (mean.normals[:, 2] < -0.2)
    usual = _farthest(bone.fit.mesh.vertices[gap], -back[gap], 0.5)
    bare = (extent < 0.5) & (np.linalg.norm(bone.mesh.vertices - usual, axis=1) < 7)
    points = bone.mesh.vertices[bare]
    return _farthest(points, -points @ axes[1], 0.5) if len(points) else usual
