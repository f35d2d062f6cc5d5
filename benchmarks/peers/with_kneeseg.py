"""Train and time kneeseg 0.2.5 on the cohort at 1 mm, in an environment of its case: COHORT."""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from kneeseg.bone_rf import BoneClassifier
from kneeseg.rf_seg import CartilageClassifier

TREES, SPACING, SCANS = 50, (1.0, 1.0, 1.0), 3
THEIR_LABELS = np.array([0, 1, 2, 3, 4, 4, 5, 6], np.uint8)


def read(scan: Path) -> tuple[Any, Any]:
    """The scan and its labels, as a right knee."""
    arrays = []
    for path, kind in (
        (scan, sitk.sitkLinear),
        (scan.parents[1] / "labels" / scan.name, sitk.sitkNearestNeighbor),
    ):
        image = sitk.ReadImage(path)
        size = [
            round(n * step) for n, step in zip(image.GetSize(), image.GetSpacing(), strict=True)
        ]
        image = sitk.Resample(
            image, size, sitk.Transform(), kind, image.GetOrigin(), SPACING, image.GetDirection()
        )
        arrays.append(sitk.GetArrayFromImage(image)[:: -1 if "left" in scan.name else 1].copy())
    return arrays[0].astype(np.float32), THEIR_LABELS[arrays[1]]


def main(cohort: Path) -> None:
    """Its two passes for the bones, and its two for the cartilage."""
    bones = [BoneClassifier(TREES, n_jobs=1) for _ in range(2)]
    plates = [
        CartilageClassifier(TREES, n_jobs=1, target_bones=["femur", "tibia", "patella"])
        for _ in range(2)
    ]

    def masks(image: Any, rough: Any) -> dict[str, Any]:
        found = bones[1].predict(image, prob_map=rough, spacing=SPACING)[0]
        return {
            name: (found == label).astype(np.uint8) for name, label in bones[1].bone_Map.items()
        }

    images, labels = map(list, zip(*map(read, sorted(cohort.glob("train/images/*"))), strict=True))
    spacings = [SPACING] * len(images)
    bones[0].train(images, labels, spacings=spacings)
    rough = [bones[0].predict(image, spacing=SPACING)[1] for image in images]
    bones[1].train(images, labels, prob_maps=rough, spacings=spacings)
    solids = list(map(masks, images, rough))
    plates[0].train(images, solids, labels, spacings=spacings)
    first = [
        plates[0].predict_proba_map(*case, spacing=SPACING)
        for case in zip(images, solids, strict=True)
    ]
    plates[1].train(images, solids, labels, prob_maps=first, spacings=spacings)
    for scan in sorted(cohort.glob("test/images/*"))[:SCANS]:
        start = time.process_time()
        image, truth = read(scan)
        solid = masks(image, bones[0].predict(image, spacing=SPACING)[1])
        guess = plates[0].predict_proba_map(image, solid, spacing=SPACING)
        found = plates[1].predict(image, solid, prob_map=guess, spacing=SPACING)[0]
        dice = [
            2 * ((found == n) & (truth == n)).sum() / ((found == n).sum() + (truth == n).sum())
            for n in (2, 4)
        ]
        print(scan.stem, f"{time.process_time() - start:.1f} CPU s; FC, TC", np.round(dice, 3))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
