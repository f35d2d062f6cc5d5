"""Make any scan the upright right knee that the methods work on."""

import importlib.util
from dataclasses import dataclass

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.orientation import Side, Turn, upright
from kneecart.image.volume import Array, Volume
from kneecart.io.images import NO_ORIENTATION
from kneecart.io.model_file import Model
from kneecart.io.scan import Scan, fingerprint
from kneecart.labels.compartments import split_compartments
from kneecart.labels.findings import Finding, FindingKind
from kneecart.localise.search import locate
from kneecart.localise.side import SideSource, coarse_leftness, decide_side
from kneecart.methods.base import Knee
from kneecart.quality.fat_suppression import marrow_is_bright
from kneecart.workflows.models import load_model, needs_coarse_segmentation


@dataclass(frozen=True)
class PlacedKnee:
    """A knee as the methods take it, and the way back to the scan."""

    knee: Knee
    turn: Turn
    rotation: Array
    """The part of the turn that set the knee upright, 4 x 4."""
    side: Side
    side_source: SideSource
    findings: list[Finding]
    leftness: float
    """What the anatomy says of the side; see `decide_side`."""

    def coarse_labels(self) -> Volume | None:
        """The labels by which the knee was found, if any, on their own grid in the patient."""
        if self.knee.coarse is None:
            return None
        labels = self.knee.coarse.labels
        return labels.with_array(split_compartments(labels)).moved(self.turn.to_patient)

    def record_in(self, state: Model, scan: Scan) -> None:
        """Write into a method's kept state which scan it is for, and that scan's side and pose."""
        state.values.update(
            side=self.side,
            side_source=self.side_source,
            leftness=float(self.leftness),
            rotation=self.rotation.tolist(),
            scan=fingerprint(scan.volume),
        )


def place_knee(
    scan: Scan, signal: Volume, model: Model, side: Side | None, state: Model | None
) -> PlacedKnee:
    """Find the knee, its pose and its side, as far as the model needs and no `state` has them.

    `signal` is the preprocessed scan, without its padding. A model that does not start from the
    coarse segmentation takes the knee as it lies, like the scans that it learned from.
    """
    unoriented = NO_ORIENTATION in scan.findings
    if unoriented and not (side or state):
        raise KneeCartError(
            "The file states no orientation, so the anatomy cannot tell a left knee from a "
            "mirrored right one. Convert the scan again with its orientation, or give `side`."
        )
    image = upright(signal)
    coarse, leftness, rotation = None, 0.0, np.eye(4)
    if state:
        side, leftness = _side_as_before(state, side)
        rotation = np.array(state.values.get("rotation", rotation))
    elif needs_coarse_segmentation(model):
        location = locate(image, model if model.networks else load_model("auto", None))
        coarse, rotation = location.coarse, location.rotation
        leftness = coarse_leftness(coarse)
        if not model.networks and marrow_is_bright(coarse.labels, image.moved(rotation)):
            raise KneeCartError(
                "The scan is not fat-suppressed: its marrow is brighter than its cartilage. This "
                "model needs a fat-suppressed DESS, SPGR/FLASH, PD or T2 scan; 'auto' finds its "
                "bones."
            )
    elif side is None:
        leftness = _leftness_if_known(image)
    side, side_source, findings = decide_side(side, leftness, scan.header_side)
    if unoriented and any(f.kind == FindingKind.SIDE_ANATOMY_DISAGREES for f in findings):
        raise KneeCartError(
            f"The file states no orientation, and as it is stored it shows no {side} knee: it may "
            "be mirrored. Convert the scan again with its orientation."
        )
    if coarse and side == "left":
        coarse = coarse.mirrored
    knee = Knee(upright(image, side, rotation), coarse)
    turn = Turn.of(signal.grid, side, rotation)
    return PlacedKnee(knee, turn, rotation, side, side_source, findings, leftness)


def _side_as_before(state: Model, given: Side | None) -> tuple[Side | None, float]:
    """The given side and the leftness from which the run that kept a state decided the side."""
    side = state.values["side"]
    if given not in (None, side):
        raise KneeCartError(f"The graph was kept for a {side} knee, but `side` is {given}.")
    was_given = state.values.get("side_source", "given") == "given"
    return side if was_given else given, state.values.get("leftness", 0.0)


def _leftness_if_known(image: Volume) -> float:
    """What the built-in network says of an upright scan's side, or 0 where it cannot say."""
    if importlib.util.find_spec("onnxruntime") is None:
        return 0.0
    try:
        return coarse_leftness(locate(image, load_model("auto", None)).coarse)
    except KneeCartError:
        return 0.0  # a user's own model may well know a contrast that the network does not
