"""The knees per arm that a trial would need, judging by the reference group."""

from kneecart.statistics.sample_size import knees_per_arm
from kneecart.statistics.settings import SummarySettings
from kneecart.workflows.summarise.group_tables import GroupEstimates, Record, rounded
from kneecart.workflows.summarise.study_table import THICKNESS

SIZE_COLUMNS = (
    "group", "visit", "region", "measure", "of", "n", "mean", "sd", "effect_mm", "knees_for_effect",
    "slowing_percent", "knees_for_slowing", "power_percent",
)  # fmt: skip


def size_records(
    estimates: GroupEstimates, reference: str, settings: SummarySettings
) -> list[Record]:
    """A record for each visit and region's thickness. Only a change can be slowed."""
    records, of_change, power = [], estimates.rows.of_change, settings.power / 100
    for (group, visit), found in estimates.cells.items():
        design = found.design_effect
        for n, (region, measure, _) in enumerate(estimates.rows.table.columns):
            if group == reference and measure == THICKNESS and found.sd[n] > 0:
                mean, sd = float(found.mean[n]), float(found.sd[n])
                for_effect = knees_per_arm(settings.effect, sd, power, design[n])
                slowed = mean * settings.slowing / 100
                for_slowing = knees_per_arm(slowed, sd, power, design[n]) if of_change else None
                cells = (
                    group, visit, region, measure, "change" if of_change else "value",
                    int(found.n[n]), rounded(mean), rounded(sd), settings.effect, for_effect,
                    settings.slowing if of_change else None, for_slowing, settings.power,
                )  # fmt: skip
                records.append(dict(zip(SIZE_COLUMNS, cells, strict=True)))
    return records
