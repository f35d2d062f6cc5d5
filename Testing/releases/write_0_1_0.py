"""How the files in `0.1.0` were written. It runs on that release (commit f729ffb), not on today's.

    PYTHONPATH=RELEASE_TREE python write_0_1_0.py      # in an empty folder

Never write them again with a later release: they stand for the files that users have kept.
"""

# isort: skip_file
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import kneecart
from kneecart.io.images import write_volume
from kneecart.simulate.mean_knee import mean_knee
from kneecart.simulate.scans import Protocol, simulate_scan

PROTOCOL = Protocol(
    voxel=(0.9, 0.9, 1.5), field_of_view=(100, 110, 100), noise=0.02, wear=0, oddities=False
)
SCAN = "scans/knee.nrrd"
MTC = 4


def correct(path):
    """Erase a disc of 6 mm radius from the medial tibial cartilage, and keep the header."""
    image = sitk.ReadImage(path)
    labels = sitk.GetArrayFromImage(image)
    voxels = np.argwhere(labels == MTC)
    away = np.linalg.norm((voxels - voxels.mean(0)) * image.GetSpacing()[::-1], axis=1)
    for voxel in voxels[away < 6]:
        image[voxel[::-1].tolist()] = 0
    sitk.WriteImage(image, path, useCompression=True)


if __name__ == "__main__":
    pairs = {f"knee {seed}": simulate_scan(mean_knee(), seed, PROTOCOL) for seed in range(2)}
    settings = {"k": 10, "most_samples": 3000, "features": "table"}
    kneecart.train("knn", output="lab.kcmodel", pairs=pairs, settings=settings)

    # Few grey levels keep the file small.
    scan = simulate_scan(mean_knee(), 2, PROTOCOL, "left")[0]
    write_volume(scan.with_array((scan.array // 40).astype(np.uint8)), Path(SCAN))
    kneecart.segment(SCAN, model="lab.kcmodel", side="left").save("lab.seg.nrrd")
    kneecart.segment(SCAN, settings={"refinement": False}).save("auto.seg.nrrd")
    kneecart.measure("auto.seg.nrrd").save("measured", meshes=False)
    Path("measured/report.html").unlink()

    kneecart.batch("scans", "batch", jobs=1)
    correct(next(Path("batch").glob("cases/*/segmentation.seg.nrrd")))
    kneecart.batch("scans", "batch", jobs=1)
