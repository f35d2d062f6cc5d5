"""Rebuild the built-in `logismos`, `bci` and `atlas` models."""

from dataclasses import replace
from pathlib import Path

from cohort import SOURCE, kept, provenance, tool, with_provenance
from simulated import SIMULATION, simulated_cases

from kneecart.anatomy.mean_knee import mean_knee
from kneecart.anatomy.population import builtin_bones
from kneecart.methods.atlas.training import build_model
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
ATLAS_SEED = 7


def build(data: Path, work: Path, progress: Progress) -> None:
    """Rebuild `logismos`, `bci` and `atlas` from the label maps in DATA.

    The first two learn the look of bone and cartilage from one simulated scan of each person, and
    share the built-in shape models. The atlas is a simulated scan of the mean knee.
    """
    settings = BoneFirstTraining(start="network")
    made_from = provenance(data, settings_to_json(settings) | {"simulation": SIMULATION})
    atlas_made_from = provenance(data, {"protocol": ATLAS, "seed": ATLAS_SEED})
    cases, source = simulated_cases(data, work)
    matching = subprogress(progress, 0, 0.4)
    knees = kept(work / "labelled_bones", lambda: TrainingBones.of(cases, matching).knees)
    bones = TrainingBones(cases, knees, builtin_bones())
    for learn, span in ((bci.learn, (0.4, 0.6)), (logismos.learn, (0.6, 1))):
        model = learn(bones, settings, 0, subprogress(progress, *span))
        model = replace(model, settings=settings_to_json(settings), parts={"population": None})
        with_provenance(model, source, made_from).save(METHODS[model.method].builtin_model)
    image, labels = simulate_scan(mean_knee(), ATLAS_SEED, ATLAS)
    atlas = build_model(image.with_array(image.array.astype("float32")), labels)
    source = f"A simulated scan of the average of {SOURCE}"
    with_provenance(atlas, source, atlas_made_from).save(METHODS["atlas"].builtin_model)


if __name__ == "__main__":
    tool(build)
