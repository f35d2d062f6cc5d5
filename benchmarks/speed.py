"""Time the commands side by side with release 0.1.0, start-up included.

    python benchmarks/speed.py SCAN SCAN...

Give full-size scans. The first is used for the single commands, and all of them for `batch`. For
`compare`, the follow-up is the first scan in another pose. Run it on idle cores. The release is
taken from git, and runs on this environment's libraries. No peak of memory reads under this
script's own, which a child inherits.
"""

import io
import os
import shutil
import statistics
import subprocess
import tarfile
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path

import click
import numpy as np
from measuring import print_table, timed_process

import kneecart
from kneecart.image.resample import resample
from kneecart.io.images import write_volume
from kneecart.shape.pose import motion_about

ROOT = Path(__file__).parents[1]
RELEASE = "f729ffb"
Call = Sequence[object]


def unpack_release(folder: Path) -> Path:
    """Write the release's package into a folder, from which `python -m` then takes it."""
    command = ["git", "-C", str(ROOT), "archive", RELEASE, "kneecart"]
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(command))) as archive:
        archive.extractall(folder, filter="data")
    return folder


def time_calls(home: Path, calls: Sequence[Call], output: Path) -> tuple[float, float]:
    """The wall time in s of the calls together, and their peak memory in GB, from a clean start."""
    shutil.rmtree(output, ignore_errors=True)
    with chdir(home):
        runs = [timed_process("-m", "kneecart", *call) for call in calls]
    return sum(seconds for seconds, _ in runs), max(memory for _, memory in runs)


def write_turned(scan: Path, file: Path) -> Path:
    """Write the scan as if the knee had lain a few degrees and mm otherwise."""
    volume = kneecart.read_scan(scan).volume
    motion = motion_about(volume.grid.corners.mean(0), np.array([0.05, 0.03, 0.06, 1, 2, 1]))
    write_volume(resample(volume.moved(motion), volume.grid), file)
    return file


def calls_to_time(
    scan: Path, labels: Path, followup: Path, study: Path, output: Path
) -> dict[str, list[Call]]:
    """The calls of each work, as today's release takes them. `labels` is the scan's result."""
    return {
        "--help": [["--help"]],
        "run": [["run", scan, "-o", output]],
        "segment": [["segment", scan, "-o", output / "knee.seg.nrrd"]],
        "measure": [["measure", labels, "-o", output]],
        "measure --image": [["measure", labels, "--image", scan, "-o", output]],
        "compare": [["compare", labels, followup, "-o", output]],
        "batch": [["batch", study, "-o", output]],
    }


@click.command(help=__doc__)
@click.argument("scans", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--repeats", default=3, help="The median of so many runs counts.")
@click.option(
    "--only", multiple=True, help="Time only this work, such as measure. May be repeated."
)
def main(scans: tuple[Path, ...], repeats: int, only: tuple[str, ...]) -> None:
    """Print the table."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every run would compile its package
    scans = tuple(scan.resolve() for scan in scans)
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        homes, output = (unpack_release(work / "release"), ROOT), work / "output"
        study = work / "study.csv"
        study.write_text("\n".join(["scan", *(f'"{scan}"' for scan in scans)]), "utf-8")
        with ProcessPoolExecutor(1) as elsewhere:  # to keep this process small
            turned = elsewhere.submit(write_turned, scans[0], work / "turned.nrrd").result()
        plans = []
        for number, home in enumerate(homes):
            # Each release measures its own result. Making it also warms the caches.
            labels, followup = (work / f"{name}{number}.seg.nrrd" for name in ("knee", "later"))
            warm_up = [["segment", scans[0], "-o", labels], ["measure", labels, "-o", output]]
            time_calls(home, [*warm_up, ["segment", turned, "-o", followup]], output)
            plans.append(calls_to_time(scans[0], labels, followup, study, output))
        in_two_steps = ["measure", output / "knee.seg.nrrd", "--image", scans[0], "-o", output]
        plans[0]["run"] = [*plans[0]["segment"], in_two_steps]

        rows = []
        for name in only or plans[1]:
            # The releases take turns, so that a slow spell of the machine meets both.
            runs = [
                [
                    time_calls(home, plan[name], output)
                    for home, plan in zip(homes, plans, strict=True)
                ]
                for _ in range(repeats)
            ]
            knees = len(scans) if name == "batch" else 1
            then, now = (statistics.median(run[n][0] for run in runs) / knees for n in (0, 1))
            memory = [max(run[n][1] for run in runs) for n in (0, 1)]
            rows.append([name, then, now, then / now, *memory])
    header = ["Work", "0.1.0, s a knee", "Now", "Times faster", "0.1.0, GB a process", "Now"]
    print_table(f"Against release 0.1.0, on {os.cpu_count()} cores", header, rows)


if __name__ == "__main__":
    main()
