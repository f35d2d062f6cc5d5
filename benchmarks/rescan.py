"""Scan unseen knees twice, with no change and with a known loss, and see what change is measured.

Each change is measured in two ways: by segmenting and measuring each scan alone, and by `compare`
with both scans. The real DESS, in other poses and noise, is measured likewise.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from pathlib import Path

import click
import joblib
import numpy as np
from measuring import FOLDER, label_maps, print_table
from rescan_scans import SimulatedKnee, acquired, random_pose
from scipy import stats

import kneecart
from kneecart.image.resample import resample
from kneecart.image.volume import Array, Volume
from kneecart.labels.structures import FC
from kneecart.methods.table import METHODS
from kneecart.morphometry.regions import region_number
from kneecart.morphometry.scores import SCORED
from kneecart.morphometry.settings import MeasureSettings
from kneecart.morphometry.statuses import PLATES_UNDER
from kneecart.progress import silent
from kneecart.shape.profiles import measure_layer
from kneecart.workflows.compare.visits import PreparedVisit, compare_visits
from kneecart.workflows.measure.labelled_knee import LabelledKnee

LOSSES = (0.1, 0.3)  # mm
REGIONS = (*SCORED, "MFTC", "LFTC")
MEDIAL, LATERAL = ([name for name in SCORED if name[-2] == side] for side in "ML")
WAYS = ("Alone", "Together")
REAL_COPIES, REAL_NOISE = 3, 0.1  # the noise's SD over the cartilage's signal
SETTINGS = MeasureSettings()
Segment = Callable[[Volume], kneecart.Segmentation]


def unseen_knees(data: Path) -> list[Path]:
    """The label maps from which no built-in model has learned."""
    with_slices = [data / "labels" / f"{person}_00m.nii.gz" for person in ("9002430", "9017909")]
    with_menisci = sorted(data.glob("labels_menisci/*.nii.gz"))[:6]
    return [*label_maps(data, "test")[:6], *with_slices, *with_menisci]


def segment_with(model_digest: str, scan: Volume) -> kneecart.Segmentation:  # noqa: ARG001
    """Segment a scan. The digest only keeps the cache from answering for another model."""
    return kneecart.segment(scan)


def prepared(scan: Volume, segment: Segment) -> PreparedVisit:
    """A visit as `compare` and `batch` have it before they look at the other."""
    knee = LabelledKnee.read(segment(scan), scan, None, None, None, silent)
    return PreparedVisit.of(knee, {}, SETTINGS, silent)


def changes(first: PreparedVisit, later: PreparedVisit) -> Array:
    """The change of ThCtAB in mm, `(WAYS, REGIONS)`; NaN where it is withheld."""
    (together,) = compare_visits([first, later], SETTINGS, silent)
    if isinstance(together, kneecart.KneeCartError):
        raise together
    alone = kneecart.Comparison(first.measured(SETTINGS), later.measured(SETTINGS), ())
    return np.array([[c.changes[r]["ThCtAB"] for r in REGIONS] for c in (alone, together)], float)


def thinned(
    knee: SimulatedKnee, baseline: PreparedVisit, pose: Array, names: list[str], loss: float
) -> tuple[SimulatedKnee, Array]:
    """Thin some of the baseline's subregions. Also gives the true change in each of `REGIONS`.

    That is less than `loss` where the true plate is bare, or ends within the subregion.
    """
    truth, measured = np.zeros(len(REGIONS)), baseline.measured(SETTINGS)
    for name in names:
        (plate,) = PLATES_UNDER[name]
        if plate in measured.maps and (layout := measured.maps[plate].subchondral.layout):
            area = measured.maps[plate].subchondral
            bone = area.mesh.moved(np.linalg.inv(pose) @ measured.to_patient)
            chosen = (layout.regions == region_number(name)) & (area.extent >= 0.5)
            mask = knee.labels.with_array(knee.labels.array == plate)
            depth = measure_layer(mask, bone.vertices[chosen], bone.normals[chosen]).depth
            truth[REGIONS.index(name)] = -np.average(
                depth.clip(max=loss), weights=bone.areas[chosen]
            )
            knee = knee.thinned(plate, bone.vertices, chosen, loss)
    return knee, truth


def subregion_areas(visit: PreparedVisit) -> Array:
    """The tAB of each of `SCORED` in mm2; NaN where it is withheld."""
    values = visit.measured(SETTINGS).values
    return np.array([values[name]["tAB"] for name in SCORED], float)


def rescans(knee: SimulatedKnee, number: int, segment: Segment) -> tuple[Array, Array, Array]:
    """Measured `(1 + LOSSES, WAYS, REGIONS)` and true `(LOSSES, REGIONS)` changes of one knee.

    The knees take turns through the subregions, with one in each compartment. The three rescans
    share their pose, coil and noise. The third result is the subregions' areas.
    """
    scan, pose = knee.scan(2 * number)
    baseline = prepared(scan, segment)
    names = [MEDIAL[number % 8], LATERAL[(number + 4) % 8]]
    later, truths = zip(
        *(thinned(knee, baseline, pose, names, loss) for loss in LOSSES), strict=True
    )
    visits = (prepared(one.scan(2 * number + 1)[0], segment) for one in (knee, *later))
    found = np.array([changes(baseline, visit) for visit in visits])
    return found, np.array(truths), subregion_areas(baseline)


def real_visits(data: Path, segment: Segment) -> Iterator[PreparedVisit]:
    """The real DESS, and copies that are resampled in other poses, with other coils and noise."""
    scan, rng = kneecart.read_scan(data / "real/dess/echo1").volume, np.random.default_rng(0)
    yield prepared(scan, segment)
    noise = REAL_NOISE * float(np.median(scan.array[segment(scan).labels.array == FC]))
    for _ in range(REAL_COPIES):
        moved = resample(scan.moved(random_pose(scan.grid, rng)), scan.grid)
        yield prepared(acquired(moved, noise, rng), segment)


def print_precision(title: str, found: Array) -> None:
    """Print the errors of changes `(pairs, WAYS, REGIONS)` that are truly 0."""
    rows = []
    for way, errors in zip(WAYS, found.swapaxes(0, 1), strict=True):
        rms, mftc = np.sqrt(np.nanmean(errors**2, 0)), errors[:, REGIONS.index("MFTC")]
        worst, low_high = np.nanargmax(rms[:16]), stats.ttest_1samp(mftc, 0, nan_policy="omit")
        bias = "{:+.3f} ({:+.3f} to {:+.3f})".format(
            np.nanmean(mftc), *low_high.confidence_interval()
        )
        rows.append([
            way, *rms[16:], float(np.sqrt(np.nanmean(errors[:, :16] ** 2))),
            f"{rms[worst]:.3f} ({REGIONS[worst]})", bias, float(np.nanmean(errors[:, :16])),
            f"{np.isnan(errors).sum()} of {errors.size}",
        ])  # fmt: skip
    header = ["", "RMS of MFTC", "Of LFTC", "Of the subregions", "Of the worst one"]
    print_table(title, [*header, "Mean of MFTC (95 %)", "Mean of the subregions", "Withheld"], rows)


def print_recovery(found: Array, truths: Array, areas: Array) -> None:
    """Print the share of each loss that is measured, from all knees' results of `rescans`."""
    rows = []
    for n, loss in enumerate(LOSSES):
        for way, unchanged, changed in zip(
            WAYS, *found.transpose(1, 2, 0, 3)[[0, n + 1]], strict=True
        ):
            truth, net = truths[:, n, :16], (changed - unchanged)[:, :16]
            lost = (truth < 0) & np.isfinite(net)
            shares = [100 * x[lost].sum() / truth[lost].sum() for x in (changed[:, :16], net)]
            shares.append(100 * np.nansum(net * areas) / np.sum((truth * areas)[lost]))
            spread = "{:.0f} to {:.0f}".format(
                *np.percentile(100 * net[lost] / truth[lost], [10, 90])
            )
            elsewhere = float(np.sqrt(np.nanmean(net[truth == 0] ** 2)))
            rows.append([f"{loss} mm", way, lost.sum(), *map(round, shares), spread, elsewhere])
    header = ["Loss", "", "Subregions", "Recovered, %", "Net of the rescan's own error, %"]
    further = ["Net in all 16, by area, %", "10th to 90th percentile", "RMS elsewhere, mm"]
    print_table("Known loss", [*header, *further], rows)


@click.command(help=__doc__)
@click.argument("shared", type=FOLDER)
@click.option("--work", type=Path, default="work", help="Folder that keeps knees and outlines.")
@click.option("--knees", default=12, help="How many of the 14 unseen knees to take.")
def main(shared: Path, work: Path, knees: int) -> None:
    """Print the tables."""
    memory, data = joblib.Memory(work / "rescan", verbose=0), shared / "data"
    digest = joblib.hash(METHODS["auto"].builtin_model.read_bytes())
    segment, simulate = partial(memory.cache(segment_with), digest), memory.cache(SimulatedKnee.of)
    real = [changes(*pair) for pair in combinations(real_visits(data, segment), 2)]
    print_precision(f"The real DESS, {len(real)} pairs, mm", np.array(real))
    results = []
    for number, file in enumerate(unseen_knees(data)[:knees]):
        results.append(rescans(simulate(shared.resolve(), file.resolve()), number, segment))
        click.echo(f"{number + 1} of {knees} knees", err=True)
    found, truths, areas = map(np.array, zip(*results, strict=True))
    np.savez(work / "rescan" / "changes.npz", found=found, truths=truths, real=real)
    print_precision(f"No change, {len(found)} simulated knees, mm", found[:, 0])
    print_recovery(found, truths, areas)


if __name__ == "__main__":
    main()
