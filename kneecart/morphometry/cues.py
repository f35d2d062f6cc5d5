"""Signs, at each vertex of a plate, that its outline is wrong there.

They need no reference, and so serve for any method's result and for anyone's mask. Some come from
the plate's shape: it is bare, dented, or thicker than in other knees. Others come from the scan,
along a ray from the bone through the plate, whose signal is divided by the cartilage's nearby:

    bone     | cartilage   | fluid, fat or meniscus
    ---------B------M------S-----------> the ray
             B, S: an edge should lie here, and no stronger one just beside it
                    M to S: the signal should be that of the cartilage around

Each cue is scaled to about the mm by which such outlines are off, so that they can be added and
ranked. Disease gives the same signs, so a cue is a reason to look, and never one to withhold.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from kneecart.image.volume import Array, Volume
from kneecart.labels.doubt import PlateDoubt
from kneecart.morphometry.bone import Bone
from kneecart.morphometry.plates import PlateMap
from kneecart.morphometry.withholding import errors_at
from kneecart.shape.mesh import Mesh, normalise
from kneecart.shape.profiles import sample_profiles

BLUR = 2.0  # mm; a smaller error hardly changes a region's mean
ACROSS_AN_EDGE = np.linspace(-1.5, 1.5, 11)  # mm along the ray
AT_THE_OUTLINE = slice(3, 6)  # of the nine gradients across an edge: those within 0.3 mm
USUAL_RELIEF = 0.4  # mm by which sound cartilage departs from that around it
USUAL_SCATTER = 0.8  # mm by which it falls short of the usual thickness
USUAL_SHADING = 0.3  # share by which sound cartilage's signal varies, by depth and by angle
BARE = "The bone is outlined as bare"
THIN = "The cartilage is thinner than around it, or than is usual here"


@dataclass(frozen=True)
class Cues:
    """The strength of each cue over a plate and its tAB."""

    vertices: Array
    """Which of the bone's vertices these are, `(n,)`."""
    strengths: dict[str, Array]
    """`(n,)` each, by the reason that it gives for looking."""

    @property
    def total(self) -> Array:
        """Their sum at each vertex."""
        return np.sum(list(self.strengths.values()), 0)

    def reason_at(self, index: int) -> str:
        """That of the strongest cue at one of the `n` vertices."""
        return max(self.strengths, key=lambda reason: self.strengths[reason][index])


def find_cues(
    measured: PlateMap, bone: Bone, image: Volume | None, doubt: PlateDoubt | None
) -> Cues | None:
    """Gather a plate's cues, if it has any area. `image` is the scan in the plate's space."""
    whole, cartilage = measured.subchondral.mesh, measured.cartilage
    in_tab = measured.subchondral.extent >= 0.5
    # With a border that has no cues, so that a sliver at the rim does not blur into a peak.
    mesh, kept = whole.submesh(whole.grown(in_tab | cartilage.covered, 3))
    if not len(kept):
        return None
    thickness = cartilage.thickness[kept]
    usual = bone.model.thickness[bone.fit.mesh.tree.query(mesh.vertices, eps=0.2)[1]]
    cues = _of_shape(mesh, thickness, in_tab[kept], usual if bone.has_its_shape else thickness)
    if image is not None and (thickness > 0).any():
        of_scan, beyond = _of_scan(mesh, thickness, image)
        # A loss is likelier an error if what lies in its place looks like cartilage.
        cues |= of_scan | {reason: cues[reason] * (0.7 + 1.3 * beyond) for reason in (BARE, THIN)}
    if doubt:
        cues["The method is unsure of the outline"] = 1.2 * errors_at(mesh.vertices, doubt)[:, 0]
    smooth = mesh.smoothed(np.column_stack(list(cues.values())), mesh.rounds_for(BLUR))
    return Cues(kept, dict(zip(cues, smooth.T, strict=True)))


def _of_shape(mesh: Mesh, thickness: Array, in_tab: Array, usual: Array) -> dict[str, Array]:
    """`usual` is the population's mean thickness, which is scaled to this plate's volume."""
    covered = thickness > 0
    usual = usual * (thickness @ mesh.areas) / max(usual @ mesh.areas, 1e-6)
    around = _mean_around(mesh.vertices, thickness, mesh.areas * covered, 5)
    # Every plate thins out towards its rim, so a dent counts only away from that.
    away_from_rim = ~mesh.grown(~covered, 4)
    dent = _over(around - thickness, USUAL_RELIEF) * away_from_rim
    thin = 0.4 * _over(usual - thickness, USUAL_SCATTER) + dent
    thick = 0.35 * _over(thickness - np.minimum(usual, around + USUAL_RELIEF), USUAL_RELIEF)
    return {
        BARE: 1.0 * (in_tab & ~covered),
        THIN: thin * covered,
        "The cartilage is thicker than around it, or than is usual here": thick,
        "Cartilage is outlined beyond the plate, or on an osteophyte": 0.5 * (covered & ~in_tab),
    }


def _of_scan(mesh: Mesh, thickness: Array, image: Volume) -> tuple[dict[str, Array], Array]:
    """The cues along the rays, and how like cartilage the scan is 1 mm beyond the outline."""
    covered, normals = thickness > 0, normalise(mesh.smoothed(mesh.normals, 6))
    depths = thickness[:, None]
    offsets = np.hstack([depths / 2, 0 * depths + ACROSS_AN_EDGE, depths + ACROSS_AN_EDGE])
    rays = sample_profiles(image, mesh.vertices[:, None] + offsets[..., None] * normals[:, None])
    rays = np.nan_to_num(rays, posinf=0, neginf=0)
    # Thin cartilage is blurred with its neighbours, so thick counts most.
    level = _mean_around(mesh.vertices, rays[:, 0], mesh.areas * np.minimum(thickness, 2) ** 2, 10)
    rays = np.divide(rays, level[:, None], out=np.ones_like(rays), where=level[:, None] > 0)
    middle, inner, outer = np.split(
        mesh.smoothed(rays.clip(0, 3), mesh.rounds_for(1)), [1, 1 + len(ACROSS_AN_EDGE)], axis=1
    )
    shallow = np.where(thickness > 1.2, outer[:, 2:4].mean(1), middle[:, 0])
    # The shallow zone is bright in many a sound scan, so there only darkness counts.
    unlike = np.maximum(np.abs(middle[:, 0] - 1), 1 - shallow)
    inner_edges, outer_edges = (np.abs(ray[:, 2:] - ray[:, :-2]) for ray in (inner, outer))
    # Under thin cartilage each ray meets the plate's other face, which is no rival.
    inner_edges[depths - ACROSS_AN_EDGE[1:-1] < 0.8] = 0
    outer_edges[depths + ACROSS_AN_EDGE[1:-1] < 0.8] = 0
    # The cartilage's signal goes on for a little beyond the outline, and ends only then.
    goes_on = _likeness(outer[:, 6:8]).min(1)
    then_ends = 1 - _likeness(outer[:, 9:].mean(1))
    beside = 1.3 * _rival(outer_edges) + 0.4 * goes_on * then_ends
    cues = {
        "The signal is unlike that of the cartilage around": 1.5 * _over(unlike, USUAL_SHADING),
        "The scan shows the cartilage's surface beside its outline": beside,
        "The scan shows the bone's surface beside its outline": 2 * _rival(inner_edges),
    }
    return {reason: cue * covered for reason, cue in cues.items()}, _likeness(outer[:, 8])


def _likeness(signal: Array) -> Array:
    """1 at the cartilage's own signal, and 0 from `USUAL_SHADING` away."""
    return np.clip(1 - np.abs(signal - 1) / USUAL_SHADING, 0, 1)


def _rival(edges: Array) -> Array:
    """By how much the strongest of each ray's edges `(n, 9)` exceeds that at the outline."""
    return edges.max(1) - edges[:, AT_THE_OUTLINE].max(1)


def _over(values: Array, onset: float) -> Array:
    return np.maximum(values - onset, 0)


def _mean_around(points: Array, values: Array, weights: Array, sigma: float) -> Array:
    """Each point's weighted mean of the values around it, by a Gaussian of `sigma` mm.

    It is taken in cells of half that size: over the mesh, such a blur needs hundreds of rounds.
    """
    cells = ((points - points.min(0)) * 2 / sigma).astype(int)
    shape = cells.max(0) + 1
    flat = np.ravel_multi_index(tuple(cells.T), shape)
    total, weight = (
        ndimage.gaussian_filter(
            np.bincount(flat, part, shape.prod()).reshape(shape), 2, mode="constant"
        ).ravel()[flat]
        for part in (values * weights, weights)
    )
    return total / np.maximum(weight, 1e-9)
