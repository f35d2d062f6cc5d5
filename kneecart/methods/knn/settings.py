"""Settings of the `knn` method."""

from dataclasses import dataclass
from typing import Any, Literal

from kneecart.settings import setting

Subsampling = Literal["vc-sparse", "vc-dense", "gaussian", "uniform"]
Background = Literal["matched", "equal"]


@dataclass(frozen=True)
class KnnSettings:
    """How `knn` segments. A model file holds its own defaults for these."""

    k: int = setting(100, "How many neighbours vote.", 1, 500)
    threshold: float = setting(0.5, "The share of votes that makes a voxel cartilage.", 0.01, 1)
    index: Literal["cells", "kd-tree"] = setting(
        "cells", "The fast index, or the thesis's k-d tree."
    )
    error_bound: float = setting(3.0, "The k-d tree's relative error bound; 0 is exact.", 0, 100)
    seeds: int = setting(1000, "Growing starts from at least this many voxels.", 1, 100_000)
    alignment: bool = setting(True, "Move each plate to its usual place and grow it again.")
    smoothing: float = setting(0.3, "Of the probabilities before the threshold, in mm.", 0, 2)
    smallest_piece: float = setting(
        0.1, "Keep pieces of this share of a plate's largest; 1 keeps only that.", 0, 1
    )
    seed: int = setting(0, "Of the random numbers.", 0)
    probabilities: bool = setting(False, "Also give each plate's probability map.")
    before_alignment: bool = setting(False, "Also give the first pass's result.")


@dataclass(frozen=True)
class KnnTraining:
    """How `knn` learns."""

    subsampling: Subsampling = setting("vc-sparse", "Where background samples are drawn.")
    background: Background = setting(
        "matched", "As dense at the plate as the plate's samples, or equal to them in number."
    )
    features: Literal["extended", "table", "select"] = setting(
        "extended",
        "The thesis's table with more derivatives, the table alone, or a forward selection.",
    )
    normalisation: Literal["cartilage", "min-max"] = setting(
        "cartilage",
        "Intensity relative to a percentile and then to the plate, or to the crop's range.",
    )
    scaling: Literal["learned", "per-image"] = setting(
        "learned",
        "Standardise features and learn their weights, or scale them to each image's range.",
    )
    centring: Literal["template", "scan", "bones"] = setting(
        "template",
        "Positions count from a match with the mean image, the scan's centre, or the bones' pose.",
    )
    most_samples: int = setting(
        500_000, "A plate's samples are thinned to this many.", 1000, 20_000_000
    )
    condensing: int = setting(
        1, "Draw this many times as many samples, and drop most of the clear background.", 1, 20
    )
    selection_samples: int = setting(
        1200, "Samples of each scan in the forward selection.", 100, 5000
    )


PRESETS: dict[str, dict[str, Any]] = {
    "thesis": {
        "background": "equal",
        "most_samples": 20_000_000,
        "features": "table",
        "normalisation": "min-max",
        "scaling": "per-image",
        "centring": "scan",
        "threshold": 0.9,
        "index": "kd-tree",
        "smoothing": 0.0,
        "seeds": 100,
        "smallest_piece": 1.0,
    }
}
