"""Scores of change that do not depend on where in a knee the change is.

Loss falls in different places in different knees, so a group's mean in any one subregion dilutes
it. The thinning and thickening scores and the ordered values take each knee's subregions wherever
they lie.
"""

from collections.abc import Mapping

from kneecart.morphometry.map_measures import measure_named
from kneecart.morphometry.measures import Measure, Values
from kneecart.morphometry.regions import UNDIVIDED_REGIONS

JOINT = "FTJ"
"""The femorotibial joint: the region under which tables list the scores."""
SCORED = tuple(name for name in UNDIVIDED_REGIONS if name not in ("TrF", "pMF", "pLF", "P"))
"""The 16 femorotibial subregions."""
SCORES = {
    measure.name: measure
    for measure in (
        Measure("thinning", "mm", "sum of the subregions' losses of ThCtAB", 3),
        Measure("thickening", "mm", "sum of the subregions' gains of ThCtAB", 3),
        *(
            Measure(f"OV{rank}", "mm", f"change number {rank}, from the greatest loss up", 3)
            for rank in range(1, len(SCORED) + 1)
        ),
    )
}


def measure_or_score(name: str) -> Measure:
    """The record of anything that a table of change lists."""
    return SCORES[name] if name in SCORES else measure_named(name)


def change_scores(changes: Mapping[str, Values]) -> Values:
    """Compute the `SCORES` from `changes[region]["ThCtAB"]`.

    All are `None` if a subregion has no change, since a sum over fewer would be too small.
    """
    known = [changes.get(region, {}).get("ThCtAB") for region in SCORED]
    ordered = sorted(change for change in known if change is not None)
    if len(ordered) < len(SCORED):
        return dict.fromkeys(SCORES)
    thinning = sum(min(change, 0.0) for change in ordered)
    thickening = sum(max(change, 0.0) for change in ordered)
    return dict(zip(SCORES, (thinning, thickening, *ordered), strict=True))
