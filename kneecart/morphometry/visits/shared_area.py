r"""One tAB for all visits, which invents no bare bone and hides no loss.

A plate's margin is never drawn twice in the same place, and cartilage grows over osteophytes. The
union of the visits' areas would count all that as bare bone. Their intersection would drop the
cartilage that was really lost at the margin. So the area is that of the least worn visit, less the
strips along its margin that are only drawn differently in another:

    ======------======......======          the least worn visit's margin
    ######\____/######\    /######          another visit's
    ###################\__/#######
           strip        loss                tAB leaves out the strip, and keeps the loss

What another visit lacks is a loss if it lies beside bone that is plainly denuded, or if it is deep
and reaches to where nearly everyone has cartilage. The least worn visit keeps its own bare bone.
"""

from collections.abc import Sequence

import numpy as np

from kneecart.image.volume import Array
from kneecart.morphometry.extent import RARELY_BARE, patch_maximum, ramp
from kneecart.shape.mesh import Mesh

STRIP_WIDTH = (1.5, 2.5)  # mm; a retreat starts to count at the first, and in full from the second
BESIDE_DENUDED = (5.0, 8.0)  # mm from denuded bone, within which every retreat is a loss
SPREAD_RINGS = 6  # of vertices, about 4 mm, over which a retreat counts as deep as its deepest part


def shared_extent(
    mesh: Mesh, extents: Sequence[Array], covered: Sequence[Array], cover: Array
) -> Array:
    """Give each vertex's share, from 0 to 1, in the tAB of all visits.

    `extents` are the visits' own shares in tAB, that of the least worn first, and `covered` marks
    where each has cartilage. `cover` is the share of people who do. All are `(n,)` on `mesh`.
    """
    agreed = np.min(extents, 0)
    disputed = (extents[0] >= 0.5) & (agreed < 0.5)
    depth = mesh.distance_along(agreed >= 0.5, 2 * STRIP_WIDTH[1])
    deep = _spread(mesh, ramp(depth, STRIP_WIDTH) * disputed, disputed)
    lost = deep * patch_maximum(mesh.patches(deep > 0), ramp(cover, RARELY_BARE))

    bare = np.any([(e >= 0.5) & ~c for e, c in zip(extents, covered, strict=True)], 0)
    denuded = ~mesh.grown(~bare)  # without the single vertices at which margins differ
    beside = 1 - ramp(mesh.distance_along(denuded, BESIDE_DENUDED[1]), BESIDE_DENUDED)
    return agreed + (extents[0] - agreed) * np.max([lost, beside, ~covered[0]], 0)


def _spread(mesh: Mesh, values: Array, region: Array) -> Array:
    """Give each vertex of a region the largest value within `SPREAD_RINGS` steps through it."""
    starts, ends = mesh.edges[:, region[mesh.edges].all(0)]
    for _ in range(SPREAD_RINGS):
        before = values.copy()
        np.maximum.at(values, starts, before[ends])
        np.maximum.at(values, ends, before[starts])
    return values
