"""Rebuild the built-in `aam` and `hybrid` models, which share the built-in `knn` model."""

from dataclasses import replace
from pathlib import Path

from build_knn_model import SETTINGS as KNN_SETTINGS
from cohort import provenance, tool, with_provenance
from simulated import SIMULATION, simulated_cases

from kneecart.methods.table import METHODS
from kneecart.progress import Progress
from kneecart.workflows.train.training import train_on

SETTINGS = KNN_SETTINGS | {
    "tibial_fluid": 2.5,
    "penalty": 5,
    "knn_weight": 0.5,
    "fusion_threshold": 0.55,
}
"""For a fusion that learns from simulated scans and is used on real ones.

The surface of real tibial cartilage has over 1.5 times the plate's signal, and the simulated scans
have defects to learn from. A perceptron that is left free learns the simulator's own traits.
"""


def build(data: Path, work: Path, progress: Progress) -> None:
    """Rebuild `aam` and `hybrid` from one simulated scan of each person in DATA.

    Training `hybrid` trains `aam` and `knn` with it. The files hold only their own part, and refer
    to the built-in `knn`, which has the same settings.
    """
    made_from = provenance(data, SETTINGS | {"simulation": SIMULATION})
    cases, source = simulated_cases(data, work)
    model = train_on(cases, METHODS["hybrid"], SETTINGS, progress)
    aam = replace(model.submodel("aam"), settings=model.settings, parts={"knn": None})
    hybrid = replace(model, parts={"aam": None})
    for built in (aam, hybrid):
        with_provenance(built, source, made_from).save(METHODS[built.method].builtin_model)


if __name__ == "__main__":
    tool(build)
