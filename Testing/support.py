"""Helpers that many tests share."""

import csv
import importlib.util
import re
import subprocess
import sys
from contextlib import contextmanager
from html.parser import HTMLParser
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.spatial.transform import Rotation

from kneecart.cli.main import main
from kneecart.image.volume import Grid, Volume
from kneecart.io import atomic, overwriting
from kneecart.labels.doubt import Signature
from kneecart.shape.surfaces import even_out_triangles, isosurface

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
REAL = SHARED / "data" / "real"

NETWORKS = ("onnxruntime", "torch", "sklearn")
"""The libraries that a user's own model of a published method must segment without."""

OWN_BOOKKEEPING = re.compile(
    r"/\.kneecart-|/(record|worklist)\.json$|/cases/.*/segmentation\.seg\.nrrd$"
)
"""Drafts, and the files of a batch that its records watch over."""

needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="needs the maintainers' data in ../shared"
)


def run(*arguments):
    """The `kneecart` command, in this process. Gives its `exit_code` and `output`.

    It fails if the command writes a file about which it has not asked the rule on overwriting.
    """
    with outputs_watched() as (checked, written):
        outcome = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    unchecked = [path for path in written - checked if not OWN_BOOKKEEPING.search(path.as_posix())]
    assert not unchecked, f"pass {unchecked} to `check_outputs` before the work starts"
    return outcome


@contextmanager
def outputs_watched():
    """The sets of the paths that `check_outputs` is asked about, and of those that are written."""
    checked, written = set(), set()
    with (
        mock.patch.object(
            overwriting, "_check_replaceable", wraps=overwriting._check_replaceable
        ) as check,
        mock.patch.object(atomic, "seal_and_move", wraps=atomic.seal_and_move) as write,
    ):
        yield checked, written
    checked.update(call.args[0].absolute() for call in check.call_args_list)
    written.update(call.args[1].absolute() for call in write.call_args_list)


def run_without(packages, *arguments, **options):
    """The command in a process in which these packages cannot be imported."""
    code = f"""
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in {packages} else find(name, *rest)
from kneecart.cli.main import main
main()
"""
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def read_table(path):
    """A CSV file's rows, each by its headings."""
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def is_as_drawn(labels, plate):
    """Whether a label map's plate is still the one that its doubt was estimated for."""
    return labels.doubts[plate].signature.matches(Signature.of(labels.volume, plate))


def dice(first, second):
    """Of two masks. It is written out here so that no test relies on the engine's own."""
    return (
        2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second))
    )


def dice_by_label(first, second, labels=range(1, 8)):
    """Of two label arrays; by default for the bones and the plates."""
    return np.array([dice(first == label, second == label) for label in labels])


def oblique_grid(shape, spacing, seed=0, centre=(0, 0, 0)):
    """A grid with randomly turned axes, on which a mix-up of axes shows."""
    return Grid.around(centre, shape, spacing, Rotation.random(random_state=seed).as_matrix())


def positions(grid):
    """The LPS position of every voxel, `(z, y, x, 3)`."""
    return grid.points(np.moveaxis(np.indices(grid.shape), 0, -1))


def box_phantom(spacing, slanted):
    """A binary box on an oblique grid, along the grid or slanted against it, and its corners."""
    grid = oblique_grid((30 / np.array(spacing)).astype(int), spacing, 3, (20, -35, 10))
    axes, half = (
        oblique_grid((1, 1, 1), 1, 5).axes if slanted else grid.axes,
        np.array([5.03, 7.02, 8.33]),
    )
    inside = (np.abs((positions(grid) - [20, -35, 10]) @ axes) < half).all(-1)
    corners = (np.array(list(np.ndindex(2, 2, 2))) * 2 - 1) * half @ axes.T + [20, -35, 10]
    return Volume(inside.astype(np.uint8), grid.affine), corners


def ball_mesh(radius, spacing):
    """A sphere about the origin, meshed from voxels of that spacing."""
    grid = Grid.around([0.01, 0.02, 0.03], [int(2 * radius / spacing) + 5] * 3, spacing)
    return even_out_triangles(
        isosurface(Volume(-np.linalg.norm(positions(grid), axis=-1), grid.affine), -radius)
    )


class Page(HTMLParser):
    """An HTML file's tags with their attributes, and its text."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def scorer():
    """The independent scorer in ../shared."""
    spec = importlib.util.spec_from_file_location("score", SHARED / "bench" / "score.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def broken(constraints, nodes):
    """How many of a graph's constraints the chosen node of each column violates."""
    return np.count_nonzero(nodes[constraints.first] - nodes[constraints.second] > constraints.most)
