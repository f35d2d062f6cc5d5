"""Settings of `measure` and `compare`."""

from dataclasses import dataclass

from kneecart.settings import setting


@dataclass(frozen=True)
class MeasureSettings:
    """How a knee is measured."""

    femoral_cut: float = setting(
        60.0, "cMF and cLF end at this percentage of the way from notch to back; 60 or 75.", 30, 90
    )
    longest_time: float = setting(
        100.0, "In a map of T2 or T1rho, a longer time in ms is not valid.", 10, 5000
    )
    follow_scans: bool = setting(
        True, "Read the change of automatic plates from both visits' scans, where they are given."
    )
    across_protocols: bool = setting(
        False, "Compare visits even if their scans differ in voxel size, timing or flip angle."
    )
