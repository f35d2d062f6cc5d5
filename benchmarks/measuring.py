"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def timed_process(*arguments: object) -> tuple[float, float]:
    """Run Python with these arguments. Returns its wall time in s and its peak memory in GB."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise click.ClickException(f"{arguments} ended with status {child.returncode}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, for the docs."""
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(
            "|",
            " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row),
            "|",
        )
