"""Fine-tune the built-in model on a lab's own scans. Needs PyTorch."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.masks import dice
from kneecart.image.resample import resample
from kneecart.image.volume import Array, Grid, Volume, mask_of
from kneecart.io.model_file import BUILTIN, Model, read_model
from kneecart.labels.classes import CERTAIN, DEFECT, ClassMaps
from kneecart.labels.structures import BONES, LABEL_OF, PLATES, PLATES_OF, STRUCTURES
from kneecart.learning.folding import Patch, compress, fold
from kneecart.learning.unet import from_onnx, to_onnx
from kneecart.learning.unet_training import Outputs, Schedule, fit
from kneecart.localise.coarse import CoarseSegmentation
from kneecart.localise.search import locate
from kneecart.methods.auto.augmentation import cut_defects, fluid_signal
from kneecart.methods.auto.fine import make_fine_inputs
from kneecart.methods.auto.patches import FINE, FINE_SHAPE
from kneecart.methods.auto.settings import AutoSettings, AutoTraining
from kneecart.methods.base import Knee, Prediction, TrainingCase
from kneecart.progress import Progress, silent, subprogress
from kneecart.quality.fat_suppression import marrow_is_bright

Segmenter = Callable[[Knee, Model, AutoSettings, Progress], Prediction]
PATCH_CHANCES = {
    "femur": 0.06, "FC": 0.33, "tibia": 0.05, "MTC": 0.25, "patella": 0.03, "PC": 0.2, "MM": 0.08,
}  # fmt: skip
"""That a patch lies on the class of each of these."""
WORN_PATCHES = 0.2
PATCH_GRID = Grid.around(np.zeros(3), FINE_SHAPE, FINE.spacing)


@dataclass(frozen=True)
class PreparedCase:
    """One scan on the fine grid. The arrays lie on disk, so that many scans fit in memory."""

    signal: Array
    hints: Array
    shares: Array
    places: list[Array]
    """Voxels at the edge of each class of `PATCH_CHANCES`."""
    fluid: float


def fine_tune(
    cases: Sequence[TrainingCase],
    settings: AutoTraining,
    seed: int,
    segment: Segmenter,
    progress: Progress,
) -> Model:
    """Train the fine network further, and score the result on the scans that were held back."""
    rng, builtin = np.random.default_rng(seed), read_model(BUILTIN / "auto.kcmodel")
    order = [cases[n] for n in rng.permutation(len(cases))]
    count = min(int(np.ceil(settings.held_back * len(order))), len(order) - 1)
    held, used = order[:count], order[count:]
    for case in held:
        _locate_case(case, builtin)  # for its refusal, before the long work
    scans, knows_bright_marrow = [], False
    with tempfile.TemporaryDirectory(prefix="kneecart-", ignore_cleanup_errors=True) as folder:
        for number, case in enumerate(used):
            progress(0.08 * number / len(used), f"Preparing {case.name}")
            image, labels, coarse = _locate_case(case, builtin)
            knows_bright_marrow |= marrow_is_bright(coarse.labels, image)
            if missing := set(FINE.classes.structures) - set(case.structures):
                # What the labels do not speak of stays as the built-in model sees it.
                found = segment(Knee(image, coarse), builtin, AutoSettings(), silent).labels
                labels.array[:] += found * ((labels.array == 0) & mask_of(found, *missing))
            scans.append(_prepare_case(image, coarse, labels, Path(folder, str(number)), rng))
        network = fit(
            from_onnx(builtin.networks["fine"]),
            Outputs(len(FINE.classes.labels), FINE.classes.bulky),
            Schedule(settings.steps, 4, 2 * settings.learning_rate),
            partial(_patch, scans),
            progress=subprogress(progress, 0.08, 0.95),
        )
        del scans  # Windows deletes no file that is mapped
    model = replace(
        builtin,
        values={
            "layouts": builtin.values["layouts"],
            "doubt": builtin.values["doubt"],
            "knows_bright_marrow": knows_bright_marrow,
        },
        networks={**builtin.networks, "fine": to_onnx(network)},
    )
    if held:
        progress(0.95, "Scoring the scans that were held back")
        plates = [plate for plate in PLATES if all(plate in case.structures for case in held)]
        scores = np.mean([_dice((builtin, model), case, plates, segment) for case in held], 0)
        keys = [STRUCTURES[plate].key for plate in plates]
        model.values["held_back"] = {
            "scans": count,
            "dice": dict(zip(keys, scores.T.round(4).tolist(), strict=True)),
        }
    return model


def _locate_case(case: TrainingCase, model: Model) -> tuple[Volume, Volume, CoarseSegmentation]:
    """The scan and a copy of its labels, set upright as for segmenting, and the outline."""
    image, labels = case.load()
    try:
        location = locate(image, model)
    except KneeCartError as error:
        raise KneeCartError(f"Nothing was trained. {case.name}: {error}") from error
    image = image.moved(location.rotation)
    return image, image.with_array(labels.array.copy()), location.coarse


def _prepare_case(
    image: Volume, coarse: CoarseSegmentation, labels: Volume, stem: Path, rng: np.random.Generator
) -> PreparedCase:
    signal, hints = make_fine_inputs(image, coarse, FINE)
    shares = np.zeros((len(FINE.classes.labels), *signal.grid.shape), np.uint8)
    for share, keys in zip(shares[1:], FINE.classes.keys, strict=True):
        if keys != (DEFECT,):
            mask = mask_of(labels.array, *(LABEL_OF[key] for key in keys))
            share[:] = resample(labels.with_array(mask), signal.grid).array * CERTAIN + 0.5
    places = []
    for key in PATCH_CHANCES:
        inside = shares[FINE.classes.channel(key)] > CERTAIN // 2
        edge = np.argwhere(inside[1:, 1:, 1:] != inside[:-1, :-1, :-1])
        places.append(edge[rng.permutation(len(edge))[:5000]])

    def on_disk(name: str, array: Array) -> Array:
        np.save(path := stem.with_suffix(f".{name}.npy"), array)
        return np.load(path, mmap_mode="r")

    return PreparedCase(
        on_disk("signal", np.minimum(signal.array, 100).astype(np.float16)),
        on_disk("hints", hints.astype(np.float16)),
        on_disk("shares", shares),
        places,
        fluid_signal(image, labels),
    )


def _patch(scans: Sequence[PreparedCase], rng: np.random.Generator) -> Patch:
    """A piece of a scan, perhaps mirrored or worn, under another contrast."""
    scan = scans[int(rng.integers(len(scans)))]
    chances = np.array([*PATCH_CHANCES.values()]) * [len(edge) > 0 for edge in scan.places]
    places = scan.places[rng.choice(len(chances), p=chances / chances.sum())]
    centre = places[rng.integers(len(places))] + rng.normal(0, 8, 3)
    size = np.array(FINE_SHAPE)
    first = np.clip(centre - size / 2, 0, scan.signal.shape - size).astype(int)
    box = tuple(map(slice, first, first + size))
    blocks = tuple(map(slice, first // 2, (first + size) // 2))
    signal, shares = scan.signal[box].astype(np.float32), scan.shares[:, *box] / np.float32(CERTAIN)
    if rng.random() < WORN_PATCHES:
        maps = ClassMaps(shares, PATCH_GRID.affine, FINE.classes)
        plates = [maps[PLATES_OF[bone][0]] for bone in BONES]
        cartilage, lost = np.sum(plates, 0), rng.uniform(0.05, 0.35)
        signal, kept = cut_defects(Volume(signal, maps.affine), cartilage, scan.fluid, lost, rng)
        shares[FINE.classes.channel(DEFECT)] = cartilage * (1 - kept)
        for plate in plates:
            plate *= kept  # noqa: PLW2901
    shares[0] = np.maximum(1 - shares[1:].sum(0), 0)
    gamma, gain = np.exp(rng.normal(0, 0.12, 2)).tolist()
    signal = signal**gamma * gain
    signal += rng.uniform(0, 0.04) * rng.standard_normal(signal.shape, np.float32)
    mirror = slice(None, None, rng.choice([-1, 1]))
    inputs = [
        fold(compress(signal)[None, ..., mirror]),
        scan.hints[:, *blocks][..., mirror],
    ]
    return np.concatenate(inputs, dtype=np.float32), fold(shares[..., mirror])


def _dice(
    models: Sequence[Model], case: TrainingCase, plates: Sequence[int], segment: Segmenter
) -> list[list[float]]:
    """Of each model on each plate."""
    image, labels, coarse = _locate_case(case, models[0])
    found = [segment(Knee(image, coarse), model, AutoSettings(), silent).labels for model in models]
    return [[dice(drawn == plate, labels.array == plate) for plate in plates] for drawn in found]
