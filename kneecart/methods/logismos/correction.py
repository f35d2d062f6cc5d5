"""Apply the user's points to a result, by the correction that serves every label map."""

from dataclasses import replace

from kneecart.image.volume import Volume
from kneecart.labels.correction.correcting import correct_labels
from kneecart.labels.correction.points import numbered_points, report_missed_points
from kneecart.methods.base import Prediction
from kneecart.methods.bonefirst.settings import LogismosSettings


def follow_points(prediction: Prediction, image: Volume, settings: LogismosSettings) -> Prediction:
    """Correct the labels at the points among the settings, and take any meshes along."""
    points = numbered_points("bone", settings.bone_points)
    points += numbered_points("surface", settings.cartilage_points)
    labels, changes = correct_labels(image.with_array(prediction.labels), image, points)
    surfaces = prediction.extras.surfaces
    for move in (move for change in changes for move in change.moves):
        surfaces = tuple(
            replace(surface, mesh=move.carry(surface.mesh, with_cartilage=surface.with_cartilage))
            if surface.structure == move.layer.bone
            else surface
            for surface in surfaces
        )
    return replace(
        prediction,
        labels=labels.array,
        extras=replace(prediction.extras, surfaces=surfaces),
        findings=report_missed_points(labels, points),
    )
