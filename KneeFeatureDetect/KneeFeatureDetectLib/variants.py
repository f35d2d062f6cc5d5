"""The variants of the detectors that Compare offers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from kneecart.errors import KneeCartError
from kneecart.filters.corners import CornerSettings
from kneecart.filters.edges import EdgeSettings
from kneecart.settings import build_settings

Settings = Mapping[str, Any] | None
# By title: the detector, and what `compareVariant` changes in its settings for the second run.
VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "Edges: separable 3-D": ("edges", {"form": "separable"}),
    "Edges: full 3-D kernel": ("edges", {"form": "full"}),
    "Edges: slice-wise 2-D": ("edges", {"form": "slicewise"}),
    "Edges: Laplacian per voxel": ("edges", {"laplacian": "voxel"}),
    "Corners: Harris": ("corners", {"detector": "harris"}),
    "Corners: standard Harris": ("corners", {"detector": "harris-intensity"}),
    "Corners: LoG points": ("corners", {"detector": "log"}),
    "Corners: slice-wise 2-D": ("corners", {"slicewise": True}),
}


def checkDiffer(settingsClass: type, first: Settings, second: Settings) -> None:
    """Refuse two settings that mean the same. Their perfect overlap would look like a finding."""
    one, other = (_inEffect(build_settings(settingsClass, values)) for values in (first, second))
    if one == other:
        raise KneeCartError(
            "The two settings are the same, so there is nothing to compare. Choose another variant."
        )


def _inEffect(settings: EdgeSettings | CornerSettings) -> EdgeSettings | CornerSettings:
    """The settings with a number for each `auto`, and one value for any that is not used."""
    if isinstance(settings, EdgeSettings):
        return settings if settings.form == "slicewise" else replace(settings, slices="stored")
    return replace(
        settings,
        range_threshold=settings.value("range_threshold"),
        margin=settings.value("margin"),
        harris_k=None if settings.detector == "log" else settings.value("harris_k"),
        slices=settings.slices if settings.slicewise else "stored",
    )
