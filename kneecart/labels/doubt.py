"""How far an automatic outline of a plate can be trusted, in a form that travels with it.

The method knows how sure it was, but only `measure` knows the regions, and may run much later on a
saved file. So each plate carries its expected error at a few hundred points, and a signature of its
voxels. Once someone has edited the plate the signature no longer matches, and the doubt is void.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array, Volume, mask_of
from kneecart.labels.schemes import TC
from kneecart.labels.structures import LTC, MTC, PLATES, STRUCTURES
from kneecart.shape.pose import transform_points

CAUSES = {
    "outline": "the outline is uncertain there",
    "noise": "the scan is too noisy",
    "motion": "the scan is blurred or ghosted, as by motion",
    "contrast": "the cartilage differs too little from its neighbours",
}
DOUBT_TAG = "KneeCartilage.Doubt"
"""The segment's tag that holds it, which Slicer keeps through editing and saving."""
SAME_CENTROID = 0.002  # mm; files round their geometry by less


@dataclass(frozen=True)
class Signature:
    """A plate's `plate_signature`, by which an edit shows."""

    voxels: int
    centroid: Array

    @classmethod
    def of(cls, labels: Volume, plate: int) -> "Signature":
        """That of a plate as it is now."""
        return cls(*plate_signature(labels, plate))

    def matches(self, other: "Signature") -> bool:
        """Whether both are of the same voxels."""
        apart = np.abs(self.centroid - other.centroid).max()
        return self.voxels == other.voxels and bool(not self.voxels or apart < SAME_CENTROID)

    def moved(self, matrix: Array) -> "Signature":
        """Carried along by a rigid 4 x 4 transform."""
        return Signature(self.voxels, transform_points(matrix, self.centroid))


@dataclass(frozen=True)
class PlateDoubt:
    """Of one plate. Positions are in mm, in the space of its labels."""

    points: Array
    """The centres of cells along the plate, `(n, 3)`."""
    areas: Array
    """Of the plate in each cell, in mm2."""
    errors: Array
    """What each of `CAUSES` adds to the error of the thickness in each cell, `(n, 4)`, in mm."""
    holes: Array
    """Centre, radius and depth of each suspected hole, `(m, 5)`."""
    voxels: int
    centroid: Array
    relative_signal: float = 1.0
    """The plate's signal over that of the femoral cartilage opposite."""

    @property
    def signature(self) -> Signature:
        """That of the plate as it was drawn."""
        return Signature(self.voxels, self.centroid)

    def moved(self, matrix: Array) -> "PlateDoubt":
        """Carried along by a rigid 4 x 4 transform, which may mirror."""
        holes = np.hstack([transform_points(matrix, self.holes[:, :3]), self.holes[:, 3:]])
        centroid = transform_points(matrix, self.centroid)
        points = transform_points(matrix, self.points)
        return replace(self, points=points, holes=holes, centroid=centroid)

    def to_text(self) -> str:
        """One line of JSON."""
        cells = np.column_stack([self.points.round(1), self.areas.round(), self.errors.round(3)])
        stored = {"voxels": self.voxels, "centroid": self.centroid.tolist()}
        stored |= {"relative_signal": round(self.relative_signal, 3)}
        stored |= {"holes": self.holes.round(2).tolist(), "cells": cells.tolist()}
        return json.dumps(stored, separators=(",", ":"))

    @classmethod
    def from_text(cls, text: str, source: str) -> "PlateDoubt":
        """The inverse of `to_text`."""
        try:
            stored = json.loads(text)
            cells = np.array(stored["cells"], float).reshape(-1, 4 + len(CAUSES))
            holes = np.array(stored["holes"], float).reshape(-1, 5)
            centroid = np.array(stored["centroid"], float).reshape(3)
            voxels, signal = int(stored["voxels"]), float(stored["relative_signal"])
            return cls(cells[:, :3], cells[:, 3], cells[:, 4:], holes, voxels, centroid, signal)
        except (KeyError, TypeError, ValueError) as error:
            raise KneeCartError(
                f"The record of doubtful places in {source} is damaged. Segment the scan again."
            ) from error


Doubts = dict[int, PlateDoubt]
"""By the plate's label."""


def doubts_from_texts(texts: Mapping[str, str], source: str) -> Doubts:
    """From each plate's key to its `to_text`."""
    keys = {STRUCTURES[plate].key: plate for plate in PLATES}
    return {keys[key]: PlateDoubt.from_text(texts[key], source) for key in keys if key in texts}


def plate_signature(labels: Volume, plate: int) -> tuple[int, Array]:
    """A plate's voxel count and centroid, which cropping and reordering the axes leave alone.

    Merged tibial cartilage counts for both its plates.
    """
    values = (plate, TC) if plate in (MTC, LTC) else (plate,)
    indices = np.unravel_index(np.flatnonzero(mask_of(labels.array, *values)), labels.array.shape)
    count = len(indices[0])
    return count, labels.grid.points(np.mean(indices, 1)) if count else np.zeros(3)


@dataclass(frozen=True)
class SuspectedHole:
    """A patch that stays outlined as cartilage, though it may be fluid."""

    bone: int
    voxels: Array
    """Their positions `(n, 3)`."""
    volume: float
    """In mm3."""
