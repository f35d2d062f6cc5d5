import numpy as np
from scipy import ndimage

import kneecart
from kneecart.labels.structures import MTC, PLATES
from kneecart.methods.base import Knee, Prediction
from kneecart.methods.extras import Extras
from kneecart.methods.hybrid.method import fuse
from kneecart.methods.hybrid.settings import HybridSettings
from kneecart.progress import silent
from kneecart.workflows.models import load_model


def test_error_maps_are_learned_at_the_settings_that_the_model_stores(study):
    pairs = {
        f"{n}_{side}": (study / f"images/knee {n}.nii.gz", study / f"labels/knee {n}_seg.nrrd")
        for n, side in enumerate(["right", "left", "right"])
    }

    def errors(threshold):
        quick = {"k": 30, "most_samples": 15_000, "features": "table", "scaling": "per-image"}
        settings = quick | {"threshold": threshold}
        model = kneecart.train("hybrid", pairs=pairs, scheme="4=MTC", settings=settings)
        return model.arrays["MTC_errors"].astype(float).mean(1)

    (too_much, little_missed), (little_more, missed) = errors(0.15), errors(0.6)
    assert too_much > 1.5 * little_more
    assert missed > 1.5 * little_missed


def test_the_intersection_drops_small_pieces_and_has_probabilities_of_its_own(knee):
    image, plate = knee[0], knee[1].array == MTC
    z, y, x = np.round(np.argwhere(plate).mean(0)).astype(int)
    plate[:, y + 10 : y + 13] = False
    plate[z - 25 : z - 20, y : y + 3, x : x + 3] = True  # far from any fit
    votes = Extras({"MTC": image.with_array(np.float32(0.8) * plate)})
    classified, model = Prediction(np.uint8(MTC) * plate, PLATES, votes), load_model("hybrid", None)
    pieces = []
    for smallest in (0.02, 1):
        settings = HybridSettings(
            fusion="intersection", smallest_piece=smallest, probabilities=True
        )
        fused = fuse(Knee(image), classified, model, settings, silent)
        pieces.append(ndimage.label(fused.labels, np.ones((3, 3, 3)))[1])
    assert pieces == [2, 1]
    probability = fused.extras.probabilities["MTC"]
    places = probability.grid.points(np.argwhere(probability.array > 0.5))
    assert 0.7 * plate.sum() < len(places) < plate.sum() - 45
    assert np.round(image.grid.indices(places)[:, 0]).min() >= z - 20
