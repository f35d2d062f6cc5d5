"""Segment and measure knee cartilage in MRI.

Each command of `kneecart` is a function here, with the same argument names, such as `run`,
`segment`, `measure`, `compare` and `batch`. docs/python.md has examples of all of them.
"""

import importlib
from typing import TYPE_CHECKING

from kneecart.errors import Cancelled, KneeCartError, UsageError

if TYPE_CHECKING:
    from kneecart.image.volume import Volume
    from kneecart.io.model_file import Model
    from kneecart.io.scan import Scan
    from kneecart.io.scan_files import read_scan
    from kneecart.labels.findings import Finding, FindingKind, Severity
    from kneecart.workflows.batch.running import BatchResult, batch
    from kneecart.workflows.compare.comparing import compare
    from kneecart.workflows.compare.result import Comparison
    from kneecart.workflows.corners import DetectedCorners, corners
    from kneecart.workflows.correct.correcting import correct
    from kneecart.workflows.correct.result import Correction
    from kneecart.workflows.crossval.result import CrossValidation
    from kneecart.workflows.crossval.validating import crossval
    from kneecart.workflows.edges import DetectedEdges, edges
    from kneecart.workflows.evaluate.evaluation import evaluate
    from kneecart.workflows.evaluate.result import Evaluation
    from kneecart.workflows.measure.measuring import measure
    from kneecart.workflows.measure.result import Measurement
    from kneecart.workflows.relax.relaxing import relax
    from kneecart.workflows.relax.result import RelaxationMap
    from kneecart.workflows.review.reviewing import KneeReview, review
    from kneecart.workflows.review.worklist import Worklist
    from kneecart.workflows.run.running import RunResult, run
    from kneecart.workflows.sample import sample
    from kneecart.workflows.segment.result import Segmentation
    from kneecart.workflows.segment.road import segment
    from kneecart.workflows.summarise.result import Summary
    from kneecart.workflows.summarise.summarising import summarise
    from kneecart.workflows.train.training import train

__version__ = "0.2.0"
__all__ = [
    "BatchResult",
    "Cancelled",
    "Comparison",
    "Correction",
    "CrossValidation",
    "DetectedCorners",
    "DetectedEdges",
    "Evaluation",
    "Finding",
    "FindingKind",
    "KneeCartError",
    "KneeReview",
    "Measurement",
    "Model",
    "RelaxationMap",
    "RunResult",
    "Scan",
    "Segmentation",
    "Severity",
    "Summary",
    "UsageError",
    "Volume",
    "Worklist",
    "__version__",
    "batch",
    "compare",
    "corners",
    "correct",
    "crossval",
    "edges",
    "evaluate",
    "measure",
    "read_scan",
    "relax",
    "review",
    "run",
    "sample",
    "segment",
    "summarise",
    "train",
]

# Imported on first use, so that neither Slicer's start nor `--help` waits for them.
_MODULES = {
    "batch": "workflows.batch.running",
    "compare": "workflows.compare.comparing",
    "corners": "workflows.corners",
    "correct": "workflows.correct.correcting",
    "crossval": "workflows.crossval.validating",
    "edges": "workflows.edges",
    "evaluate": "workflows.evaluate.evaluation",
    "measure": "workflows.measure.measuring",
    "read_scan": "io.scan_files",
    "relax": "workflows.relax.relaxing",
    "run": "workflows.run.running",
    "review": "workflows.review.reviewing",
    "KneeReview": "workflows.review.reviewing",
    "Worklist": "workflows.review.worklist",
    "sample": "workflows.sample",
    "segment": "workflows.segment.road",
    "summarise": "workflows.summarise.summarising",
    "train": "workflows.train.training",
    "BatchResult": "workflows.batch.running",
    "Comparison": "workflows.compare.result",
    "Correction": "workflows.correct.result",
    "CrossValidation": "workflows.crossval.result",
    "DetectedCorners": "workflows.corners",
    "DetectedEdges": "workflows.edges",
    "Evaluation": "workflows.evaluate.result",
    "Finding": "labels.findings",
    "FindingKind": "labels.findings",
    "Measurement": "workflows.measure.result",
    "Model": "io.model_file",
    "RelaxationMap": "workflows.relax.result",
    "RunResult": "workflows.run.running",
    "Scan": "io.scan",
    "Segmentation": "workflows.segment.result",
    "Severity": "labels.findings",
    "Summary": "workflows.summarise.result",
    "Volume": "image.volume",
}


def __dir__() -> list[str]:
    return list(__all__)


if not TYPE_CHECKING:  # a type checker would take any misspelt name for one of these

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'kneecart' has no attribute '{name}'")
        return getattr(importlib.import_module(f"kneecart.{_MODULES[name]}"), name)
