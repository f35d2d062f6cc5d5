"""The `knn` method's entry points: `train`, and segmentation (thesis section 4.1.4)."""

import numpy as np

from kneecart.filters.separable import smooth
from kneecart.image.masks import main_components
from kneecart.image.resample import resample
from kneecart.image.volume import Array, Volume
from kneecart.io.model_file import Model
from kneecart.labels.structures import FC, PLATES, STRUCTURES
from kneecart.localise.template import make_centred_frame, match_template
from kneecart.methods.base import Knee, Prediction
from kneecart.methods.extras import Extras
from kneecart.methods.knn import frame as frames
from kneecart.methods.knn.classifier import KnnClassifier, adjust_features, sample_sets_from_arrays
from kneecart.methods.knn.features import FeatureBank
from kneecart.methods.knn.growing import RegionGrowing
from kneecart.methods.knn.postprocess import Claim, resolve_overlaps
from kneecart.methods.knn.settings import KnnSettings
from kneecart.methods.knn.subsampling import GAUSSIAN_WIDTH
from kneecart.methods.knn.training import train
from kneecart.progress import Progress, subprogress

__all__ = ["segment", "train"]

SHARE_OF_TIME = np.array([0, 0.62, 0.74, 0.86, 1])  # at which each of PLATES starts
LEVEL_LEEWAY = 1.3  # how far one plate's signal may lie from what is expected


def segment(knee: Knee, model: Model, settings: KnnSettings, progress: Progress) -> Prediction:
    """Segment each cartilage plate that the model knows.

    The scan is moved into the model's frame, cropped and normalised. Each plate is grown, aligned
    and grown again (`PlateSearch`), and overlaps between the plates are resolved. The femoral
    cartilage comes first, and its brightness tells the smaller plates what to expect.
    """
    frame = _find_frame(knee, model)
    crop = frames.crop_in_frame(
        knee.image, frame, np.array(model.values["crop"]), model.values["spacing"]
    )
    crop = frames.normalise_intensity(crop, model.settings["normalisation"])
    first, final = {}, {}
    brightness = 1.0
    for number, plate in enumerate(PLATES):
        if STRUCTURES[plate].key in model.values["plates"]:
            search = PlateSearch(
                crop,
                model,
                plate,
                settings,
                subprogress(progress, *SHARE_OF_TIME[number : number + 2]),
            )
            first[plate], final[plate], plate_brightness = search.run_both_passes(brightness)
            brightness = plate_brightness if plate == FC else brightness
            del search

    def to_patient(array: Array, affine: Array) -> Volume:
        return Volume(array, np.linalg.inv(frame) @ affine)

    def to_label_map(claims: dict[int, Claim]) -> Volume:
        return to_patient(
            resolve_overlaps(claims, crop.array.shape, settings.smallest_piece), crop.affine
        )

    probabilities = {
        STRUCTURES[plate].key: to_patient(claim.probability, crop.grid.crop(claim.box).affine)
        for plate, claim in final.items()
        if settings.probabilities
    }
    extras = Extras(probabilities, to_label_map(first) if settings.before_alignment else None)
    return Prediction(
        resample(to_label_map(final), knee.image.grid, nearest=True).array, tuple(final), extras
    )


def _find_frame(knee: Knee, model: Model) -> Array:
    """Find the scan's frame in the way that the model's training scans got theirs."""
    if model.settings["centring"] == "bones" and (bones := knee.bones):
        return frames.frame_from_bones(bones)
    if model.settings["centring"] == "template":
        return match_template(knee.image, model.arrays["template"])
    return make_centred_frame(knee.image.grid, knee.image.grid.corners.mean(0))


class PlateSearch:
    """The search for one plate: its classifier and filtered volumes, which both passes share."""

    def __init__(
        self, crop: Volume, model: Model, plate: int, settings: KnnSettings, progress: Progress
    ) -> None:
        structure = STRUCTURES[plate]
        learned = model.values["plates"][structure.key]
        self._names, self._level = learned["features"], learned["level"]
        self._centre = np.array(learned["centre"])
        self._relative = model.settings["normalisation"] == "cartilage"
        self._settings, self._progress = settings, progress
        self._message = f"Growing the {structure.name}"
        progress(0, self._message)
        self._box = crop.grid.box_around(np.array(learned["box"]))
        self._spread = GAUSSIAN_WIDTH * np.array(crop.array.shape)
        self._bank = FeatureBank(crop.crop(self._box))
        self._classifier = KnnClassifier(
            sample_sets_from_arrays(structure.key, model.arrays), settings
        )
        self._rng = np.random.default_rng([settings.seed, plate])

    def run_both_passes(self, brightness: float) -> tuple[Claim, Claim, float]:
        """Grow the plate, move it to its usual place, and grow it again (thesis section 4.1.4.4).

        Position is a feature, so a plate that lies off the training plates' centre is classified
        badly. The first pass tells the second how far off it lies, how bright it is, and where the
        seeds are.

        `brightness` is the plate's expected signal as a multiple of the training plates'. Returns
        the claims before and after alignment, and the brightness that was measured.
        """
        first = self._grow(np.zeros(3), brightness, np.empty((0, 3), np.intp), 0.2)
        if not first.region.any():
            return first, first, brightness
        voxels = np.argwhere(first.region)
        shift = self._centre - self._bank.image.grid.points(voxels.mean(0))
        measured = frames.median_signal(self._bank.image.array, first.region) / self._level
        brightness = float(np.clip(measured, brightness / LEVEL_LEEWAY, brightness * LEVEL_LEEWAY))
        if not self._settings.alignment:
            return first, first, brightness
        return first, self._grow(shift, brightness, voxels, 0.7), brightness

    def _grow(self, shift: Array, brightness: float, seeds: Array, progress_share: float) -> Claim:
        """Run one pass as if the scan were moved by `shift` mm, trying `seeds` `(n, 3)` first."""
        gain = 1 / (self._level * brightness) if self._relative else 1

        def classify(voxels: Array) -> Array:
            self._progress(progress_share, self._message)
            return self._classifier(
                adjust_features(self._bank.at(self._names, voxels), self._names, shift, gain)
            )

        grid = self._bank.image.grid
        growth = RegionGrowing(grid.shape, classify, self._settings.threshold)
        growth.add_seeds(seeds)
        growth.sample_seeds(
            grid.indices(self._centre - shift), self._spread, self._settings.seeds, self._rng
        )
        growth.grow()
        probability, region = growth.probability, growth.region
        if self._settings.smoothing:
            probability = smooth(probability, self._settings.smoothing, grid.spacing, 3)
            region = probability >= self._settings.threshold - 1e-6
        return Claim(self._box, main_components(region, self._settings.smallest_piece), probability)
