"""Notice that two visits were scanned differently, which alone changes a thickness."""

from collections.abc import Mapping

from kneecart.image.volume import Grid
from kneecart.io.scan import Scan
from kneecart.labels.findings import Finding, FindingKind

Protocol = Mapping[str, tuple[float, ...]]
"""What is known of how a scan was taken, by each parameter's name in a message."""
TIMING = "echo time in ms", "repetition time in ms", "flip angle"
LARGEST_RATIO = 1.15  # a scanner varies its shortest times a little from one knee to the next


def protocol_of(scan: Scan | None, outlined_on: Grid | None) -> Protocol:
    """From a scan, or else only the voxel size, from the grid on which a method outlined it."""
    grid = scan.volume.grid if scan else outlined_on
    known = {"voxel size in mm": tuple(sorted(map(float, grid.spacing)))} if grid else {}
    timing = zip(TIMING, scan.timing if scan else (), strict=False)
    return known | {name: (value,) for name, value in timing if value > 0}


def compare_protocols(first: Protocol, later: Protocol) -> list[Finding]:
    """A finding that lists the parameters which both state, and which differ, if any do."""
    differences = [
        f"{name} {_as_text(values)} and {_as_text(later[name])}"
        for name, values in first.items()
        if name in later
        and any(
            max(both) > LARGEST_RATIO * min(both) for both in zip(values, later[name], strict=True)
        )
    ]
    message = (
        f"The visits were not scanned alike: {'; '.join(differences)}. That alone can change a "
        "thickness by more than years of disease do."
    )
    return [Finding(FindingKind.PROTOCOLS_DIFFER, message)] if differences else []


def _as_text(values: tuple[float, ...]) -> str:
    return " x ".join(f"{round(value, 2):g}" for value in values)
