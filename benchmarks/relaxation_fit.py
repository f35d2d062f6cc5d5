"""The bias of `relax` at known times, and its speed beside a loop over `curve_fit`."""

import resource
import tempfile
import time
from pathlib import Path

import click
import numpy as np
from measuring import FOLDER, print_table, timed_process
from scipy import optimize

import kneecart
from kneecart.image.volume import Array, Volume
from kneecart.io.time_series import read_time_series
from kneecart.relaxometry.decay import fit_decay

PROTOCOLS = {
    "T1rho at 1, 10, 30, 60 ms": ("t1rho", [1, 10, 30, 60]),
    "T1rho at 0, 10, 40, 80 ms": ("t1rho", [0, 10, 40, 80]),
    "T2, 7 echoes 10 ms apart": ("t2", np.arange(1, 8) * 10),
    "T2, 8 echoes 6.3 ms apart": ("t2", np.arange(1, 9) * 6.312),
    "T1rho at 10, 20, 30, 40 ms": ("t1rho", [10, 20, 30, 40]),
}
TRUTHS = np.arange(20, 81, 10)
AIR, SIDE = 32, 176  # rows, and a slice's side
LOOPED = 2000  # voxels


def simulate(times: Array, ratio: float) -> Array:
    """Decays with S0 at `ratio` times the noise; see `with_noise`."""
    return with_noise(ratio * np.exp(-times / TRUTHS[:, None]))


def with_noise(exact: Array) -> Array:
    """Magnitudes `(truths, SIDE, SIDE, times)` beside air, from signals in units of the noise."""
    signals = np.zeros((len(TRUTHS), SIDE, SIDE, exact.shape[1]))
    signals[:, AIR:] = exact[:, None, None]
    real, imaginary = np.random.default_rng(0).normal(size=(2, *signals.shape))
    return 50 * np.hypot(signals + real, imaginary)


def worst_bias(estimates: Array) -> str:
    """The largest of the truths' biases."""
    errors = 100 * (estimates / TRUTHS - 1)
    return f"{errors[np.abs(errors).argmax()]:+.1f}"


def bias_row(name: str, ratio: float) -> list[object]:
    """The worst bias of the mean and the median, of a plain fit's mean, and the share kept."""
    kind, times = PROTOCOLS[name]
    series = Volume(simulate(np.array(times, float), ratio), np.eye(4))
    ours, plain = (
        kneecart.relax(series, kind=kind, times=times, settings=settings).map.array[:, AIR:]  # type: ignore[arg-type]
        for settings in ({"align": False}, {"align": False, "noise": 0})
    )
    means = np.nanmean(ours, (1, 2)), np.nanmedian(ours, (1, 2)), np.nanmean(plain, (1, 2))
    return [name, ratio, *map(worst_bias, means), f"{np.isfinite(ours).mean((1, 2)).min():.0%}"]


def dess_row(ratio: float) -> list[object]:
    """Likewise for a DESS with TR 25 ms, TE 7.48 ms and 30 degrees, by its first echo's SNR."""
    echoes = np.stack([np.ones(len(TRUTHS)), 0.3 * np.exp(35.04 * (1 / 32.79 - 1 / TRUTHS))], -1)
    series = Volume(with_noise(ratio * echoes), np.eye(4))
    settings = {"sequence": "dess", "flip_angle": 30}
    t2 = kneecart.relax(series, times=[7.48, 42.52], settings=settings).map.array[:, AIR:]
    means = np.nanmean(t2, (1, 2)), np.nanmedian(t2, (1, 2))
    return ["DESS", ratio, *map(worst_bias, means), "", f"{np.isfinite(t2).mean((1, 2)).min():.0%}"]


def speed_rows(series: Path) -> list[list[object]]:
    """Time both fits on the real series' tissue, and the whole command."""
    images = read_time_series(series)[0]
    times = np.array([image.acquisition.echo_time for image in images])
    tissue = images[0].volume.array > np.percentile(images[0].volume.array, 70)
    signals = np.array([image.volume.array[tissue] for image in images])
    start = time.process_time()
    fit_decay(times, signals, 30)
    ours = (time.process_time() - start) / signals.shape[1]
    start = time.process_time()
    for signal in np.random.default_rng(0).choice(signals.T, LOOPED):
        optimize.curve_fit(
            lambda t, s, rate: s * np.exp(-rate * t), times, signal, (signal[0], 0.03)
        )
    looped = (time.process_time() - start) / LOOPED
    with tempfile.TemporaryDirectory() as folder:
        _, memory = timed_process("-m", "kneecart", "relax", series, "-o", f"{folder}/m.nrrd")
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    return [
        ["Our fit, µs a voxel", 1e6 * ours],
        ["curve_fit, µs a voxel", 1e6 * looped],
        ["Times faster", round(looped / ours)],
        ["The command, CPU s", seconds],
        ["The command, GB", memory],
    ]


@click.command()
@click.argument("data", type=FOLDER)
@click.option("--save", type=click.Path(path_type=Path), help="An .npz for peers/with_dosma.py.")
def main(data: Path, save: Path | None) -> None:
    """DATA is the maintainers' data folder."""
    rows = [bias_row(name, ratio) for name in PROTOCOLS for ratio in (20, 50)]
    rows += [dess_row(ratio) for ratio in (20, 50)]
    header = ["Protocol", "SNR", "Mean", "Median", "Plain fit's mean", "Least kept"]
    print_table("Worst bias from 20 to 80 ms, in %", header, rows)
    print_table("Speed on the real t1rho", ["", ""], speed_rows(data / "real" / "t1rho"))
    if save:
        times = np.arange(1, 8) * 10.0
        np.savez(save, times=times[1:], truths=TRUTHS, signals=simulate(times, 20)[:, -24:, :, 1:])


if __name__ == "__main__":
    main()
