"""The names of the voxel features, and which of them each plate uses.

The thesis has 150 (section 4.1.2): 3 coordinates, 39 smoothed intensities and derivatives, and the
eigenvalues and eigenvectors of the Hessian (36) and of the structure tensor (72). In their names z
is superior, y posterior and x medial, and the numbers after `_` are scales in mm.
"""

from dataclasses import dataclass
from itertools import product
from typing import Literal

from kneecart.filters.tensors import ELEMENTS
from kneecart.labels.structures import FC, LTC, MTC, PC

SCALES, OUTER_SCALES = (0.65, 1.1, 2.5), (1.1, 2.5)  # mm
AXES = "zyx"
DERIVATIVES = ((), (0,), (1,), (2,), *ELEMENTS, (0, 0, 0), (1, 1, 1), (2, 2, 2))


@dataclass(frozen=True)
class Feature:
    """One voxel feature.

    Its `kind` is `c` for a coordinate, `I` for the smoothed intensity or a derivative of it, and
    `H` or `ST` for an eigenvalue or eigenvector component of the Hessian or the structure tensor.
    """

    kind: Literal["c", "I", "H", "ST"]
    scales: tuple[float, ...] = ()
    """The SDs of its Gaussians in mm; for `ST`, the outer and then the inner."""
    axes: tuple[int, ...] = ()
    """The axis of a coordinate, or one axis for each differentiation: 0 is z, 1 y and 2 x."""
    number: int = 0
    """1 to 3 are the ascending eigenvalues, 4 to 12 their vectors' z, y and x."""

    @property
    def family(self) -> str:
        """The name without the scales."""
        return self.kind + "".join(AXES[axis] for axis in self.axes) + str(self.number or "")

    @property
    def name(self) -> str:
        """Such as `cz`, `Izy_1.1` or `ST3_2.5_0.65`."""
        return "_".join([self.family, *map(str, self.scales)])

    @property
    def degree(self) -> int:
        """The feature grows by `gain ** degree` when the image is multiplied by `gain`."""
        return 0 if self.kind == "c" or self.number > 3 else 2 if self.kind == "ST" else 1


THESIS_FEATURES = {
    feature.name: feature
    for feature in (
        *(Feature("c", axes=(axis,)) for axis in range(3)),
        *(Feature("I", (scale,), axes) for scale in SCALES for axes in DERIVATIVES),
        *(Feature("H", (scale,), number=n) for scale in SCALES for n in range(1, 13)),
        *(
            Feature("ST", scales, number=n)
            for scales in product(OUTER_SCALES, SCALES)
            for n in range(1, 13)
        ),
    )
}
# Finer than any of the thesis's scales, it places a plate's surface and tells a film of fluid.
FEATURES = THESIS_FEATURES | {"I_0.3": Feature("I", (0.3,))}

# Table 4.1 of the thesis. docs/knn.md says how its illegible entries were read.
THESIS_TABLE = {
    FC: "cz cy cx Iz_2.5 Iy_2.5 Izz_0.65 Iyy_0.65 Izz_1.1 Izy_1.1 Iyy_1.1 Iyx_2.5 Iyyy_0.65 "
    "Izzz_2.5 H1_0.65 H1_1.1 ST3_2.5_0.65 ST4_2.5_0.65 ST3_2.5_1.1",
    MTC: "cz cy cx Iz_1.1 Iz_2.5 Ix_2.5 Izz_0.65 Izx_0.65 Izz_1.1 Izz_2.5 Izx_2.5 Izzz_2.5 "
    "Izzz_0.65 H1_0.65 H1_1.1 ST3_1.1_0.65 ST3_2.5_0.65 ST3_2.5_1.1",
    LTC: "cz cy cx Iz_2.5 Izz_0.65 Iyy_0.65 Izz_1.1 Izz_2.5 Iyx_2.5 Ixxx_2.5 Izzz_2.5 H1_0.65 "
    "H1_1.1 ST1_1.1_1.1 ST2_1.1_1.1 ST3_1.1_1.1 ST3_2.5_0.65 ST3_2.5_1.1",
    PC: "cz cy cx I_0.65 Iz_1.1 Iy_1.1 Iy_2.5 Iyy_0.65 Izx_0.65 Izz_1.1 Iyy_1.1 Izz_2.5 Iyx_2.5 "
    "Ixxx_1.1 Izzz_2.5 Iyyy_2.5 H1_1.1 ST1_1.1_1.1",
}
EXTRA_FEATURES = (
    "I_0.3 I_0.65 I_1.1 I_2.5 Iz_1.1 Iy_1.1 Iz_2.5 Iy_2.5 Ix_2.5 Izz_0.65 Iyy_0.65 "
    "Ixx_0.65 Izy_0.65 Izz_2.5 Iyy_2.5 Ixx_2.5 Izy_2.5 Izx_2.5 Iyx_2.5"
)


def list_features(plate: int, *, extended: bool) -> list[str]:
    """Name a plate's 18 features in the thesis's table 4.1, plus ours if `extended`."""
    return list(
        dict.fromkeys([*THESIS_TABLE[plate].split(), *(EXTRA_FEATURES.split() if extended else ())])
    )
