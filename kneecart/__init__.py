"""Segment and measure knee cartilage in MRI. The command line's verbs are functions here."""

import importlib
from typing import TYPE_CHECKING, Any

from kneecart.errors import Cancelled, KneeCartError, UsageError

if TYPE_CHECKING:
    from kneecart.image.volume import Volume
    from kneecart.io.scan_files import read_scan
    from kneecart.workflows.batch.running import batch
    from kneecart.workflows.compare.comparing import compare
    from kneecart.workflows.detect import corners, edges
    from kneecart.workflows.evaluate.evaluation import evaluate
    from kneecart.workflows.measure.measuring import measure
    from kneecart.workflows.sample import sample
    from kneecart.workflows.segment.road import segment
    from kneecart.workflows.train.training import train

__version__ = "0.1.0"
__all__ = [
    "Cancelled",
    "KneeCartError",
    "UsageError",
    "Volume",
    "__version__",
    "batch",
    "compare",
    "corners",
    "edges",
    "evaluate",
    "measure",
    "read_scan",
    "sample",
    "segment",
    "train",
]  # fmt: skip

# Imported on first use, so that neither Slicer's start nor `--help` waits for them.
_HOMES = {
    "Volume": "image.volume",
    "read_scan": "io.scan_files",
    "sample": "workflows.sample",
    "segment": "workflows.segment.road",
    "edges": "workflows.detect",
    "corners": "workflows.detect",
    "train": "workflows.train.training",
    "evaluate": "workflows.evaluate.evaluation",
    "measure": "workflows.measure.measuring",
    "compare": "workflows.compare.comparing",
    "batch": "workflows.batch.running",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kneecart' has no attribute '{name}'")
    return getattr(importlib.import_module(f"kneecart.{_HOMES[name]}"), name)
