"""How many knees a trial needs."""

import math

from scipy import optimize, stats

ALPHA = 0.05  # two-sided
MOST_KNEES = 1_000_000


def knees_per_arm(effect: float, sd: float, power: float, design_effect: float = 1.0) -> int | None:
    """Find the size of two equal arms with which a t test finds `effect` with this `power`.

    `effect` is the difference between the arms' means, in the unit of `sd`, and `power` a share.
    The test's power comes from the noncentral t distribution. `design_effect` is over 1 where
    people give two knees. The result is `None` if it is unknown, or over `MOST_KNEES`.
    """
    if not sd > 0 or not math.isfinite(effect):
        return None

    def lacking_power(knees: float) -> float:
        freedom, shift = 2 * knees - 2, abs(effect) / sd * math.sqrt(knees / 2)
        # Beyond a shift of 30 the power is 1, and SciPy's series no longer converges.
        return power - stats.nct.sf(stats.t.isf(ALPHA / 2, freedom), freedom, min(shift, 30))

    if lacking_power(MOST_KNEES) > 0:
        return None
    knees = 2 if lacking_power(2) <= 0 else optimize.brentq(lacking_power, 2, MOST_KNEES)
    return math.ceil(knees * max(1, design_effect))
