"""Fit how the built-in `auto` model turns a scan's quality into an expected error."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from cohort import kept, knees_with_donated_menisci, provenance, tool
from scipy import optimize

import kneecart
from kneecart.anatomy.fields import Anatomy
from kneecart.image.volume import Array, Volume
from kneecart.io.model_file import BUILTIN, Model, read_model
from kneecart.labels.doubt import CAUSES
from kneecart.morphometry.measures import Values
from kneecart.morphometry.withholding import TRUSTED_TO, region_doubts
from kneecart.progress import Progress
from kneecart.simulate.contrast import Contrast, random_contrast
from kneecart.simulate.scans import Protocol, simulate_scan

MODEL = BUILTIN / "auto.kcmodel"
SCANS = 48
SEQUENCES = ("dess", "dess", "spgr", "dess", "pd", "dess", "dess")
FAULTS = (None, "noise", None, "motion", None, "late echo")
ONSET = 60  # the percentile of a measure in sound scans above which it starts to count
GOOD_WITHHELD = 0.04


def late_echo(rng: np.random.Generator) -> Contrast:
    """As a DESS's second echo: the deep cartilage has faded to the level of the marrow's noise."""
    floor = rng.uniform(0.25, 0.55)
    return replace(
        random_contrast("dess", rng), fluid=rng.uniform(2.2, 4.5), marrow=floor, cortex=floor,
        deep_loss=rng.uniform(0.4, 0.7), layering=rng.uniform(1.0, 2.2),
    )  # fmt: skip


def simulate(anatomy: Anatomy, number: int) -> tuple[Volume, dict[str, Values]]:
    """A scan of one of many protocols, perhaps with one of `FAULTS`, and the true values."""
    rng, fault = np.random.default_rng(number), FAULTS[number % len(FAULTS)]
    pixel = rng.uniform(0.45, 0.62)
    protocol = Protocol(
        late_echo(rng) if fault == "late echo" else SEQUENCES[number % len(SEQUENCES)],
        (pixel, pixel, rng.choice([0.8, 1.0, 1.5])),
        (96, 112, 98),
        noise=rng.uniform(0.15, 0.5) if fault == "noise" else rng.uniform(0.02, 0.1),
        motion=rng.uniform(0.5, 2.0) if fault == "motion" else 0.0,
        wear=0,  # the label maps have their own
    )
    image, labels = simulate_scan(anatomy, 5000 + number, protocol)
    return image, kneecart.measure(labels, side="right").values


def regions_of(image: Volume, truth: dict[str, Values], model: Model) -> list[list[float]]:
    """For each region, the error of its ThCtAB and then its mean of each measure of `CAUSES`."""
    raw = replace(model, values={**model.values, "doubt": dict.fromkeys(CAUSES, (0, 1))})
    try:
        result = kneecart.segment(image, model=raw, side="right")
    except kneecart.KneeCartError:
        return []
    measured = kneecart.measure(replace(result, doubts={}))
    to_upright, rows = np.linalg.inv(measured.to_patient), []
    for plate, plate_map in measured.maps.items():
        doubts = region_doubts(plate, plate_map, result.doubts[plate].moved(to_upright))
        for name, doubt in doubts.items():
            found, true = (values[name]["ThCtAB"] for values in (measured.values, truth))
            if found is not None and true is not None:
                rows.append([abs(found - true), *doubt.errors])
    return rows


def fit(errors: Array, measures: Array, sound: Array) -> dict[str, list[float]]:
    """Each cause's onset and slope.

    The slopes are fitted to the errors, and then scaled together until `GOOD_WITHHELD` of the
    regions that are right to `TRUSTED_TO` would be withheld.
    """
    onsets = np.percentile(measures[sound], ONSET, axis=0)
    onsets[0] = measures[:, 0].min()  # no outline is without error
    excess = np.maximum(measures - onsets, 0)
    slopes = optimize.nnls(excess, np.minimum(errors, 2 * TRUSTED_TO))[0]
    slopes *= TRUSTED_TO / np.quantile(excess[errors <= TRUSTED_TO] @ slopes, 1 - GOOD_WITHHELD)
    return dict(zip(CAUSES, np.column_stack([onsets, slopes]).round(4).tolist(), strict=True))


def build(data: Path, work: Path, progress: Progress) -> None:
    """Segment and measure simulated scans, and write the calibration into the model file."""
    made_from = provenance(data, {"scans": SCANS, "good_withheld": GOOD_WITHHELD})
    model, knees, rows = read_model(MODEL), knees_with_donated_menisci(data, work), []
    for number in range(SCANS):
        progress(number / SCANS, "Simulating, segmenting and measuring")
        make = partial(simulate, knees[number % len(knees)], number)
        image, truth = kept(work / "doubt" / str(number), make)
        sound = FAULTS[number % len(FAULTS)] is None
        rows += [[sound, *row] for row in regions_of(image, truth, model)]
    table = np.array(rows)
    model.values["doubt"] = fit(table[:, 1], table[:, 2:], table[:, 0] > 0)
    model.values["doubt_made_from"] = made_from
    model.save(MODEL)


if __name__ == "__main__":
    tool(build)
