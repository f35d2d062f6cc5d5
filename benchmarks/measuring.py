"""What the benchmarks share: timing a process, reading the label maps, printing a table."""

import csv
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from kneecart.image.volume import Volume
from kneecart.io.label_files import read_labels
from kneecart.labels.compartments import upright_labels

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
ONE_CORE = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"), "1"
)
"""The environment in which a child process uses one core."""


def timed_process(*arguments: object) -> tuple[float, float]:
    """Run Python with these arguments. Returns its wall time in s and its peak memory in GB."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise click.ClickException(f"{arguments} ended with status {child.returncode}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def label_maps(data: Path, role: str) -> list[Path]:
    """The first visits of the people who are to `train` or to `test` on."""
    with (data / "split.csv").open(encoding="utf-8") as table:
        people = [row["person"] for row in csv.DictReader(table) if row["role"] == role]
    return [data / "labels" / f"{person}_00m.nii.gz" for person in people]


def read_upright(file: Path) -> Volume:
    """One of the `label_maps` as an upright right knee, in the numbering `kneecart`."""
    return upright_labels(read_labels(file, "oai-uq").volume, "right")


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, to paste into the docs."""
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(
            "|",
            " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row),
            "|",
        )
