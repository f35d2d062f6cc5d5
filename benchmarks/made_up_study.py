"""A batch folder of made-up knees with a known effect, for checking and timing `summarise`.

One measured knee gives the regions and the usual thickness. Each made-up knee adds smooth noise to
that, half of whose variance a person's two knees share. The tables hold the maps' own means.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

import kneecart
from kneecart.anatomy.common_mesh import common_mesh, vertex_ranges
from kneecart.image.volume import Array
from kneecart.io.json_files import write_json
from kneecart.io.tables import Cell, write_csv
from kneecart.morphometry.common_maps import in_regions
from kneecart.morphometry.measures import COMPARTMENTS, MEASURES
from kneecart.morphometry.regions import PLATE_REGION, SUBREGIONS
from kneecart.shape.distribution import smooth_fields
from kneecart.workflows.map_files import write_maps
from kneecart.workflows.sample import sample_knee

FIELDS, FIELD_WIDTH = 60, 8.0  # on each bone; mm
THICKNESS_SD, CHANGE_SD, VERTEX_SD = 0.3, 0.1, 0.05  # mm
WORN = "ccMF"
ARMS = ("placebo", "drug")
SCAN_HEADER = ("case", "subject", "visit", "side", "status", "findings", "method", "folder", "arm")
CHANGE_HEADER = ("subject", "side", "baseline", "followup", "status", "findings", "folder", "arm")


@dataclass(frozen=True)
class Maker:
    """Makes knees after the `common_maps` of a measured one."""

    template: Mapping[str, Array]
    rng: np.random.Generator

    @classmethod
    def after_a_sample(cls, seed: int) -> "Maker":
        """Measure a sample knee, and make knees after it."""
        return cls(kneecart.measure(sample_knee()[1]).common_maps(), np.random.default_rng(seed))

    @cached_property
    def fields(self) -> list[Array]:
        """Each bone's smooth modes of noise."""
        return [
            smooth_fields(common_mesh(b).vertices, FIELD_WIDTH, FIELDS) for b in vertex_ranges()
        ]

    @cached_property
    def regions(self) -> dict[str, Array]:
        """The vertices of every region with a thickness of its own."""
        parts: dict[str, tuple[str, ...]] = {"P": ("P",)}
        for plate, inner in SUBREGIONS.items():
            parts = {PLATE_REGION[plate]: sum(inner.values(), ()), **inner} | parts
        return {n: in_regions(self.template["region"], list(parts[n])) for n in parts}

    def noise(self, people: Array, sd: float) -> Array:
        """Maps `(knees, vertices)` for these people's knees, with NaN outside the cartilage."""
        shape = len(self.fields), len(people), FIELDS
        weights = self.rng.normal(size=shape)[:, people] + self.rng.normal(size=shape)
        smooth = np.hstack(
            [w.astype(np.float32) @ f for w, f in zip(weights, self.fields, strict=True)]
        )
        rough = self.rng.standard_normal(smooth.shape, np.float32)
        return sd / 2**0.5 * smooth + VERTEX_SD * rough + 0 * self.template["thickness"]

    def changes(self, people: Array, loss: Array) -> Array:
        """Maps of change, in which each knee also has its `loss` in mm in `WORN`."""
        return self.noise(people, CHANGE_SD) - np.outer(loss, self.regions[WORN]).astype(np.float32)

    def sd_of_mean(self, region: str) -> float:
        """The true SD in mm, between knees, of a region's mean change."""
        inside = self.regions[region]
        parts = zip(self.fields, vertex_ranges().values(), strict=True)
        smooth = sum(np.square(fields @ inside[vertices]).sum() for fields, vertices in parts)
        return float(np.sqrt(CHANGE_SD**2 * smooth + VERTEX_SD**2 * inside.sum()) / inside.sum())

    def cells(self, values: Array) -> dict[str, float]:
        """A table's numbers for one map. Every measure of a region gets its mean thickness."""
        means = {name: float(np.nanmean(values[inside])) for name, inside in self.regions.items()}
        means |= {name: means[a] + means[b] for name, (a, b) in COMPARTMENTS.items()}
        units = {name: measure.unit.replace("%", "percent") for name, measure in MEASURES.items()}
        return {f"{r}_{m}_{units[m]}": round(mean, 3) for r, mean in means.items() for m in units}


def write_study(
    folder: Path, maker: Maker, knees: int, *, loss: float, both_knees: bool = False,
    distinct: int | None = None,
) -> None:  # fmt: skip
    """Write a trial of two visits, in which the arm `placebo` loses `loss` mm more in `WORN`.

    With `distinct`, a multiple of 4, later knees are links to the maps of the first so many.
    """
    distinct = distinct or knees
    people = np.arange(knees) // (1 + both_knees)
    first = np.maximum(
        maker.template["thickness"] + maker.noise(people[:distinct], THICKNESS_SD), 0
    )
    change = maker.changes(people[:distinct], loss * (people[:distinct] % 2 == 0))
    kinds = {
        "cases/{}_0m/common_mesh": ("thickness", first),
        "cases/{}_24m/common_mesh": ("thickness", first + change),
        "changes/{}_24m/common_change": ("thickness_change", change),
    }
    cells = [[maker.cells(values) for values in maps] for _, maps in kinds.values()]
    annual = [[value / 2 for value in numbers.values()] for numbers in cells[2]]
    record = {"measured": {"version": "0.1.0", "measuring": {"femoral_cut": 60.0}}}
    scans: list[list[Cell]] = []
    changes: list[list[Cell]] = []
    for knee in range(knees):
        original = knee % distinct
        for pattern, (name, maps) in kinds.items():
            place, source = (folder / pattern.format(number) for number in (knee, original))
            if knee == original:
                write_maps(
                    place, {name: maps[knee], "region": maker.template["region"]}, meshes=False
                )
                write_json(place.parent / "record.json", record)
            else:
                place.mkdir(parents=True)
                for file in ("maps.npz", "../record.json"):
                    os.link(source / file, place / file)
        subject, arm = f"{people[knee]:04}", ARMS[people[knee] % 2]
        side = ("right", "left")[knee % 2 * both_knees]
        for visit, numbers in zip(("0m", "24m"), cells, strict=False):
            case = f"{knee}_{visit}"
            text = [case, subject, visit, side, "ok", "", "", f"cases/{case}", arm]
            scans.append([*text, 60, *numbers[original].values()])
        text = [subject, side, "0m", "24m", "ok", "", f"changes/{knee}_24m", arm]
        changes.append([*text, 60, *cells[2][original].values(), *annual[original]])
    values = ["femoral_cut_percent", *cells[0][0]]
    rates = ["_per_year_".join(heading.rsplit("_", 1)) for heading in cells[0][0]]
    write_csv(folder / "study.csv", [*SCAN_HEADER, *values], scans)
    write_csv(folder / "change.csv", [*CHANGE_HEADER, *values, *rates], changes)
