"""DOSMA 0.1.2's fit, in an environment of its own, on the file that relaxation_fit.py saves."""

import sys
import time

import numpy as np
from dosma import MedicalVolume, MonoExponentialFit


def main(file: str) -> None:
    """The bias and the speed with DOSMA's own start, bounds and R2 limit, and with our limit."""
    stored = np.load(file)
    volumes = [MedicalVolume(image, np.eye(4)) for image in np.moveaxis(stored["signals"], -1, 0)]
    for r2 in (0.9, 0.7):
        start = time.process_time()
        fit = MonoExponentialFit(tc0="polyfit", r2_threshold=r2, decimal_precision=3)
        times = fit.fit(stored["times"], volumes)[0].volume
        seconds = (time.process_time() - start) / times.size
        errors = 100 * (
            np.nanmean(np.where(times > 0, times, np.nan), (1, 2)) / stored["truths"] - 1
        )
        print(f"R2 from {r2}: {1e6 * seconds:.0f} µs a voxel. Bias in %: {errors.round(1)}")
        print(f"Kept: {(times > 0).mean((1, 2)).round(2)}")


if __name__ == "__main__":
    main(sys.argv[1])
