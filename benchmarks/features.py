"""Time every feature through every interface, on a small and on a large scan, for docs/speed.md.

    python benchmarks/features.py [--only FEATURE]... [--size SIZE]

Run it on idle cores. It makes its own scans, and needs the test host for Slicer's side.
"""

import json
import os
import resource
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import click
from feature_inputs import SIZES, TRAINING, Inputs
from measuring import print_table, timed_process

HERE = Path(__file__).parent
INTERFACES = ("command", "function", "logic", "panel")
EITHER_SIZE = (
    "run", "segment", "segment DICOM", "measure", "compare", "evaluate", "correct", "review",
    "relax", "edges", "corners", "KneeAAM atlases",
)  # fmt: skip
SMALL_ONLY = (
    "sample", "segment again", "batch", "summarise", "train", "KneeAAM landmarks",
    "KneeAAM correspondences", "KneeAAM k-NN", "KneeAAM fit", "KneeAAM fuse", "KneeAAM errors",
)  # fmt: skip
"""These read no scan, repeat another feature, or would make the whole run last over 5 minutes."""
NEEDS = {
    **dict.fromkeys(
        ["segment again", "measure", "compare", "evaluate", "correct", "review", "relax"], "segment"
    ),
    "summarise": "batch",
    "KneeAAM landmarks": "KneeAAM atlases",
    "KneeAAM correspondences": "KneeAAM atlases",
    "KneeAAM errors": "KneeAAM fit",
}
"""The feature on whose result another one works."""
TIMED_COMMAND = """
import json, os, pathlib, sys, time, kneecart
from kneecart.cli.main import main

def timed(*args, **kwargs):
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    result = kneecart.__getattr__(verb)(*args, **kwargs)
    file.write_text(json.dumps([time.perf_counter() - wall, sum(os.times()[:4]) - cpu]))
    return result

file, verb = pathlib.Path(sys.argv.pop(1)), sys.argv[1]
setattr(kneecart, verb, timed)
main()
"""
"""Runs a command, and notes how long the Python function took that it calls."""
Times = dict[str, dict[str, list[float]]]
"""The wall and CPU times in s, by feature and interface."""


def commands(inputs: Inputs) -> dict[str, list[object]]:
    """Each feature's call. Those that come later use the results of earlier ones."""
    scan, truth, out = inputs.scan, inputs.truth, inputs.folder / "command"
    knee = out / "knee.seg.nrrd"
    study = ["--images", scan.parent, "--labels", truth.parent]
    settings = [f"--set={name}={value}" for name, value in TRAINING.items()]
    visits = ["--baseline-image", scan, "--followup-image", scan]  # as Slicer gives them
    point = ["--bare", inputs.points]
    return {
        "run": ["run", scan, "-o", out / "run"],
        "segment": ["segment", scan, "-o", knee],
        "segment DICOM": ["segment", inputs.dicom, "-o", out / "dicom.seg.nrrd"],
        "measure": ["measure", knee, "--image", scan, "-o", out / "measure"],
        "compare": ["compare", truth, knee, *visits, "-o", out / "compare"],
        "evaluate": ["evaluate", knee, truth],
        "correct": ["correct", knee, "--image", scan, *point, "-o", out / "corrected.nrrd"],
        "review": ["review", knee, "--verdict", "accepted"],
        "relax": ["relax", inputs.dicom, "-o", out / "t2.nrrd"],
        "edges": ["edges", scan, "-o", out / "edges.nrrd"],
        "corners": ["corners", scan, "-o", out / "corners.csv"],
        "train": ["train", "--method", "knn", *study, *settings, "-o", out / "knn.kcmodel"],
        "batch": ["batch", scan.parent, "-o", out / "batch"],
        "summarise": ["summarise", out / "batch", "-o", out / "summary"],
    }


def time_command(call: list[object], file: Path) -> dict[str, list[float]]:
    """The times of a command and of its function, and under `memory` its peak in GB."""
    file.unlink(missing_ok=True)
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    wall, peak = timed_process("-c", TIMED_COMMAND, file, *call)
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    function = json.loads(file.read_text("utf-8"))
    return {"command": [wall, cpu], "function": function, "memory": [peak, peak]}


def print_times(title: str, by_size: dict[str, Times], clock: int) -> None:
    """Print a row for each feature, with the sizes side by side in each cell."""

    def cell(feature: str, column: str) -> str:
        found = (times[feature].get(column) for times in by_size.values())
        return " / ".join(
            f"{one[clock]:.{2 if column == 'memory' else 1}f}" for one in found if one
        )

    features = sorted({name for times in by_size.values() for name in times}, key=str.lower)
    rows = [
        [name, *(cell(name, column) for column in (*INTERFACES, "memory"))] for name in features
    ]
    header = ["Feature", "Command", "Python function", "Logic class", "Panel", "Peak, GB"]
    print_table(f"{title}: {' / '.join(by_size)}", header, rows)


@click.command(help=__doc__)
@click.option("--size", "sizes", multiple=True, default=[*SIZES], type=click.Choice([*SIZES]))
@click.option(
    "--only",
    multiple=True,
    type=click.Choice([*EITHER_SIZE, *SMALL_ONLY]),
    help="Time this feature, and the one that it needs.",
)
def main(sizes: tuple[str, ...], only: tuple[str, ...]) -> None:
    """Print the tables."""
    chosen = {*only, *(NEEDS.get(name, name) for name in only)} or {*EITHER_SIZE, *SMALL_ONLY}
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every run would compile its package
    start, by_size = time.perf_counter(), dict[str, Times]()
    with tempfile.TemporaryDirectory() as temporary:
        sample, file = Path(temporary, "sample"), Path(temporary, "times.json")
        sampling = time_command(["sample", sample], file)
        for size in sizes:
            inputs = Inputs(Path(temporary, size))
            features = chosen if size == "small" else chosen.intersection(EITHER_SIZE)
            times = by_size[size] = defaultdict(
                dict, {"sample": sampling} if "sample" in features else {}
            )
            timed_process(HERE / "feature_inputs.py", sample, inputs.folder)
            for feature, call in commands(inputs).items():
                if feature in features:
                    times[feature] = time_command(call, file)
                    print(size, feature, times[feature], file=sys.stderr)
            peak = timed_process(HERE / "feature_clicks.py", inputs.folder, file, *features)[1]
            for interface, clicked in json.loads(file.read_text("utf-8")).items():
                for feature, clocks in clicked.items():
                    times[feature][interface] = clocks
            print(f"With the {size} scan, Slicer or a child of it took at most {peak:.2f} GB.")
    print_times(f"Wall seconds on {os.cpu_count()} cores", by_size, 0)
    print_times("CPU seconds", by_size, 1)
    print(f"\nAll this took {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main()
