"""What `measure --map` reads: in the cohort with a known T2, and on the real knee."""

from pathlib import Path

import click
import numpy as np
from measuring import FOLDER, print_table
from simulated_maps import FEMORAL_T2, MapKind, simulate_map, tissues_of

import kneecart
from kneecart.io.label_files import read_labels
from kneecart.labels.structures import FC
from kneecart.relaxometry.partial_volume import nearest_values

KINDS = {
    "Fitted, 0.36 x 0.36 x 0.7 mm": MapKind((0.7, 0.365, 0.365), fitted=True),
    "Fitted, 0.63 x 0.63 x 1.5 mm": MapKind((1.5, 0.625, 0.625), fitted=True),
    "Fitted, 0.31 x 0.31 x 3.5 mm": MapKind((3.5, 0.31, 0.31), fitted=True, blur=0),
    "Fitted, 1.5 mm slices, moved by 3 mm and 3 degrees": MapKind(
        (1.5, 0.625, 0.625), fitted=True, motion=3
    ),
    "Times blurred, 0.36 x 0.36 x 0.7 mm": MapKind((0.7, 0.365, 0.365), fitted=False, blur=0.8),
    "Times averaged, 0.6 x 0.6 x 3 mm": MapKind((3, 0.6, 0.6), fitted=False, blur=0),
}
SPOILER = {"spoiler_area": 3132, "spoiler_time": 1760}  # the real DESS's, whose tags are removed


@click.group()
def main() -> None:
    """Benchmarks of the measures of maps."""


@main.command()
@click.argument("folder", type=FOLDER)
def cohort(folder: Path) -> None:
    """Read maps with 27 ms in the femoral cartilage. FOLDER is the cohort's test/."""
    results: dict[str, list[list[float]]] = {kind: [] for kind in KINDS}
    for seed, file in enumerate(sorted((folder / "labels").iterdir())[:6]):
        labels = read_labels(file).volume
        tissues = tissues_of(labels)
        maps = {
            f"T2-{n}": simulate_map(tissues, kind, seed) for n, kind in enumerate(KINDS.values())
        }
        result = kneecart.measure(file, maps=maps)
        for kind, (name, volume) in zip(KINDS, maps.items(), strict=True):
            plain = nearest_values(volume, labels.points_of(FC))[0]
            moved = any(f.code == "map-moved" and name in f.message for f in result.findings)
            means = [result.values[region][name] or np.nan for region in ("cMF", "FC")]
            results[kind].append([*means, plain[plain <= 100].mean(), moved])
    rows = [
        [kind, *(f"{min(c):.1f} to {max(c):.1f}" for c in columns[:3]), int(sum(columns[3]))]
        for kind, values in results.items()
        for columns in [np.transpose(values)]
    ]
    header = ["Map", "cMF", "FC", "Plain mean of FC", "Found to have moved"]
    print_table(f"Mean T2 in ms, where it is {FEMORAL_T2:g}", header, rows)


@main.command()
@click.argument("data", type=FOLDER)
def real(data: Path) -> None:
    """Segment the real DESS, and measure its T2 and T1rho. DATA is the maintainers' data folder."""
    scan = kneecart.read_scan(data / "real" / "dess")
    maps = {
        "T2": kneecart.relax(data / "real" / "dess", settings=SPOILER),
        "T1rho": kneecart.relax(data / "real" / "t1rho"),
    }
    plain = {"T2-plain": kneecart.relax(data / "real" / "dess", settings=SPOILER | {"noise": 0})}
    result = kneecart.measure(kneecart.segment(scan), image=scan, maps=maps | plain)
    header = [name + ending for name in maps for ending in ("", "_deep", "_superficial", "_valid")]
    header += plain
    rows = [
        [region, *(f"{result.values[region][name] or np.nan:.1f}" for name in header)]
        for region in ("FC", "MT", "LT", "P", "MM", "LM")
    ]
    print_table("The real knee", ["Region", *header], rows)
    print(*(finding.message for finding in result.findings), sep="\n")


if __name__ == "__main__":
    main()
