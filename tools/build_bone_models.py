"""Rebuild the built-in `logismos`, `bci` and `atlas` models."""

from dataclasses import replace
from pathlib import Path

from cohort import SOURCE, tool
from simulated import simulated_examples

from kneecart.anatomy.mean_knee import mean_knee
from kneecart.anatomy.population import builtin_bones
from kneecart.methods.atlas.method import model_of
from kneecart.methods.bci import training as bci
from kneecart.methods.bonefirst.settings import BoneFirstTraining
from kneecart.methods.bonefirst.training_bones import TrainingBones
from kneecart.methods.logismos import training as logismos
from kneecart.methods.table import METHODS
from kneecart.progress import Progress, subprogress
from kneecart.settings import settings_to_json
from kneecart.simulate.scans import Protocol, simulate_scan

ATLAS = Protocol(
    voxel=(0.5, 0.5, 0.7), field_of_view=(150, 130, 104), noise=0.01, wear=0, oddities=False
)


def build(data: Path, work: Path, progress: Progress) -> None:
    """The first two share the built-in shapes; the atlas is a simulated scan of the mean knee."""
    examples, source = simulated_examples(data, work)
    study = replace(
        TrainingBones.of(examples, subprogress(progress, 0, 0.4)), bones=builtin_bones()
    )
    settings = BoneFirstTraining(start="network")
    for learn, span in ((bci.learn, (0.4, 0.6)), (logismos.learn, (0.6, 1))):
        model = learn(study, settings, 0, subprogress(progress, *span))
        model = replace(
            model,
            settings=settings_to_json(settings),
            trained_on=source,
            parts={"population": None},
        )
        model.save(METHODS[model.method].builtin_model)
    image, labels = simulate_scan(mean_knee(), 7, ATLAS)
    atlas = model_of(image.with_array(image.array.astype("float32")), labels)
    source = f"A simulated scan of the average of {SOURCE}"
    replace(atlas, trained_on=source).save(METHODS["atlas"].builtin_model)


if __name__ == "__main__":
    tool(build)
