"""The real scans as the maintainers' `bench/real.py` prepares them, so that the figures agree."""

import importlib
import sys
from pathlib import Path
from types import ModuleType

import SimpleITK as sitk

from kneecart.image.volume import Array

UNSCORED = 2  # slices at each end of the slab, where it meets the other knee


def real_bench(shared: Path) -> ModuleType:
    """The script `bench/real.py` in the maintainers' folder `shared`."""
    sys.path.append(str(shared / "bench"))
    return importlib.import_module("real")


def real_dess(shared: Path) -> sitk.Image:
    """The first echo of the real DESS."""
    real = real_bench(shared)
    return real.read_series((real.REAL / "dess" / "echo1").iterdir())


def real_slab(shared: Path) -> tuple[sitk.Image, slice, Array]:
    """The slab set into that knee, the slices of it that are scored, and their expert labels.

    Those have one label for both tibial plates, and no patella.
    """
    real = real_bench(shared)
    slab, labels = (sitk.ReadImage(real.REAL / f"oai_slab{end}.nii.gz") for end in ("", "_labels"))
    scan, middle = real.set_into_knee(slab, real_dess(shared), real.SLAB_TO_DESS)
    scored = slice(middle.start + UNSCORED, middle.stop - UNSCORED)
    return scan, scored, sitk.GetArrayFromImage(labels)[UNSCORED:-UNSCORED]
