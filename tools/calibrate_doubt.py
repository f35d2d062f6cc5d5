"""Fit how the built-in `auto` model turns a scan's quality into an expected error."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import numpy as np
from cohort import kept, knees_with_donated_menisci, provenance, tool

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
FAULTS = ("", "noise", "", "motion", "", "late echo")
CAUSE_OF = {"noise": "noise", "motion": "motion", "late echo": "contrast"}
ONSET = 75  # the percentile of a measure in sound scans above which it starts to count
LEAST_LIMIT = 1.5  # times the onset, so that a small excess never withholds by itself
GOOD_WITHHELD = 0.04  # of the right regions of sound scans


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


def group_of(number: int) -> str:
    """A scan's fault, or nothing for a sound one.

    Sound scans are those of the cartilage sequences. PD, with its bright marrow, is counted apart:
    among them it would set the limits so wide that the real faulty scans pass.
    """
    return FAULTS[number % len(FAULTS)] or "pd" * (SEQUENCES[number % len(SEQUENCES)] == "pd")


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


def fit(errors: Array, measures: Array, faults: Array) -> dict[str, list[float]]:
    """Each cause's onset and slope, from each region's error, measures and its scan's fault.

    The measures are first put on one scale. One of the scan counts as `TRUSTED_TO` where it is as
    large as in the typical wrong region of the scans with that fault, and the outline's where few
    right regions reach it. Then all are scaled together until `GOOD_WITHHELD` is withheld.
    """
    sound, wrong = faults == "", errors > TRUSTED_TO
    onsets, slopes = np.percentile(measures[sound], ONSET, axis=0), np.zeros(len(CAUSES))
    for fault, cause in CAUSE_OF.items():
        column = list(CAUSES).index(cause)
        typical = np.median(measures[wrong & (faults == fault), column])
        slopes[column] = TRUSTED_TO / (max(typical, LEAST_LIMIT * onsets[column]) - onsets[column])
    good = measures[sound & ~wrong]
    onsets[0], limit = np.quantile(good[:, 0], [0.5, 1 - GOOD_WITHHELD])
    slopes[0] = TRUSTED_TO / (limit - onsets[0])
    slopes *= TRUSTED_TO / np.quantile(np.maximum(good - onsets, 0) @ slopes, 1 - GOOD_WITHHELD)
    return dict(zip(CAUSES, np.column_stack([onsets, slopes]).round(6).tolist(), strict=True))


def print_outcome(errors: Array, expected: Array, faults: Array) -> None:
    """How many wrong regions are withheld, and how many right ones, by the scans' fault."""
    wrong, withheld = errors > TRUSTED_TO, expected > TRUSTED_TO
    for fault in np.unique(faults):
        bad, good = (withheld[(faults == fault) & side] for side in (wrong, ~wrong))
        click.echo(
            f"{fault or 'sound'}: withheld {bad.sum()} of {len(bad)} wrong regions, "
            f"and {good.sum()} of {len(good)} right ones"
        )


def build(data: Path, work: Path, progress: Progress) -> None:
    """Segment and measure simulated scans, and write the calibration into the model file."""
    made_from = provenance(data, {"scans": SCANS, "good_withheld": GOOD_WITHHELD})
    model, knees = read_model(MODEL), knees_with_donated_menisci(data, work)
    rows: list[list[float]] = []
    faults: list[str] = []
    for number in range(SCANS):
        progress(number / SCANS, "Simulating, segmenting and measuring")
        make = partial(simulate, knees[number % len(knees)], number)
        image, truth = kept(work / "doubt" / str(number), make)
        rows += regions_of(image, truth, model)
        faults += [group_of(number)] * (len(rows) - len(faults))
    errors, measures = np.array(rows)[:, 0], np.array(rows)[:, 1:]
    stored, model.values["doubt"] = (
        model.values.get("doubt"),
        fit(errors, measures, np.array(faults)),
    )
    for title, calibration in (("As stored", stored), ("As fitted", model.values["doubt"])):
        if calibration:
            onsets, slopes = np.transpose([calibration[cause] for cause in CAUSES])
            click.echo(title)
            print_outcome(errors, np.maximum(measures - onsets, 0) @ slopes, np.array(faults))
    model.values["doubt_made_from"] = made_from
    model.save(MODEL)


if __name__ == "__main__":
    tool(build)
