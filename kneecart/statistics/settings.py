"""Settings of `summarise`."""

from dataclasses import dataclass

from kneecart.settings import setting


@dataclass(frozen=True)
class SummarySettings:
    """How a study's groups are compared, and for which effect a trial is sized."""

    reference: str = setting(
        "",
        "The group to compare the others with. Default: a placebo or control, or the first.",
    )
    effect: float = setting(0.05, "The difference in mm that a trial should find.", 0.001, 5)
    slowing: float = setting(
        50.0, "Or the percentage of the reference group's change that it should find.", 1, 200
    )
    power: float = setting(80.0, "The chance in percent that the trial finds it.", 50, 99.9)
    permutations: int = setting(1999, "How often the map test deals the groups out.", 99, 100_000)
    numbered_visits: bool = setting(
        False, "Pool each knee's first, second, ... visit, as where visits are named by dates."
    )
    seed: int = setting(0, "Of the random numbers for resampling.", 0, 2**32)
    remeasure: int = setting(
        200,
        "If up to this many cases have no maps, as from release 0.1.0, they are measured for them.",
        0,
    )
