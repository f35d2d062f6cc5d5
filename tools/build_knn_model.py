"""Rebuild the built-in `knn` model from simulated scans."""

from pathlib import Path

from cohort import provenance, tool, with_provenance
from simulated import SIMULATION, simulated_cases

from kneecart.learning.stored import list_as_arrays
from kneecart.methods.knn.classifier import sample_sets_from_arrays
from kneecart.methods.table import METHODS
from kneecart.progress import Progress
from kneecart.workflows.train.training import train_on

SETTINGS = {"centring": "bones", "most_samples": 190_000, "condensing": 7, "threshold": 0.55}
"""Condensing drops only background, which tilts the votes; the threshold makes up for that."""


def build(data: Path, work: Path, progress: Progress) -> None:
    """Rebuild `knn` from one simulated scan of each person in DATA.

    The samples are stored in one byte a value, to keep the file small.
    """
    made_from = provenance(data, SETTINGS | {"simulation": SIMULATION})
    cases, source = simulated_cases(data, work)
    model = train_on(cases, METHODS["knn"], SETTINGS, progress)
    for key in model.values["plates"]:
        sets = [samples.quantise() for samples in sample_sets_from_arrays(key, model.arrays)]
        model.arrays.update(list_as_arrays(sets, key))
    with_provenance(model, source, made_from).save(METHODS["knn"].builtin_model)


if __name__ == "__main__":
    tool(build)
