"""The options of `run`, which all cases of a batch share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kneecart.io.model_file import BUILTIN, Model
from kneecart.labels.schemes import numbering_of
from kneecart.methods.table import METHODS
from kneecart.morphometry.settings import MeasureSettings
from kneecart.relaxometry.settings import RelaxSettings
from kneecart.settings import build_several_settings, settings_to_json
from kneecart.workflows.batch.records import Record, digest_of
from kneecart.workflows.models import load_model


@dataclass(frozen=True)
class Options:
    """How a case is segmented, measured and written, in values that JSON can hold."""

    method: str
    model: str | None
    model_digest: str
    segmenting: dict[str, Any]
    measuring: dict[str, Any]
    scheme: str | None
    meshes: bool
    dicom_seg: bool
    relaxing: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def checked(
        cls, method: str | None, model: Model | Path | str | None, settings: Mapping[str, Any],
        scheme: str | None, meshes: bool, dicom_seg: bool,
    ) -> "Options":  # fmt: skip
        """Refuse a wrong call before any scan is read, and share the settings out over the steps.

        Settings that name a file are not kept. A model in memory has neither path nor digest.
        """
        loaded = load_model(method, model)
        entry = METHODS[loaded.method]
        segmenting, measuring, relaxing = build_several_settings(
            [entry.settings, MeasureSettings, RelaxSettings],
            {**entry.defaults_of(loaded), **settings},
        )
        numbering_of(scheme or "kneecart")
        path = Path(model).resolve() if model and not isinstance(model, Model) else None
        builtin = [entry.builtin_model, *(BUILTIN / f"{n}.kcmodel" for n in loaded.shared_parts())]
        files = [path] if path else [] if model else builtin
        return cls(
            entry.name,
            str(path) if path else None,
            "".join(digest_of(file, {}) for file in files),
            settings_to_json(segmenting),
            settings_to_json(measuring),
            scheme,
            meshes,
            dicom_seg,
            settings_to_json(relaxing),
        )

    def segmenting_recipe(self, scan: list[str] | None, side: str) -> Record:
        """All that a segmentation depends on. `scan` is the scan's digest and its series."""
        chosen = {name: getattr(self, name) for name in ("method", "model_digest", "segmenting")}
        return chosen | {"scan": scan, "side": side}
