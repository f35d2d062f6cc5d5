"""Decide whether a knee is a left or a right one."""

from typing import Literal

import numpy as np

from kneecart.anatomy.mean_knee import joint_poses, mean_knee
from kneecart.errors import KneeCartError
from kneecart.image.orientation import Side, upright
from kneecart.image.threads import in_threads
from kneecart.image.volume import Volume
from kneecart.labels.findings import Finding, FindingKind
from kneecart.labels.frame import rotation_to_upright
from kneecart.labels.structures import LTC, MTC
from kneecart.localise.coarse import CoarseSegmentation
from kneecart.shape.pose import FEW_STEPS, Pose

SideSource = Literal["given", "anatomy", "header"]
DISAGREEMENTS = {
    "anatomy": FindingKind.SIDE_ANATOMY_DISAGREES,
    "header": FindingKind.SIDE_HEADER_DISAGREES,
}
SURE = 1.0
"""The leftness, or its negative, from which the anatomy decides."""
SURE_MISFIT = 0.12  # mm by which bones must fit one side better than the other


def _leftness_of_bones(plain: dict[int, Pose], mirrored: dict[int, Pose]) -> float:
    """How much better femur and tibia fit the mean knee when mirrored, in units of `SURE`."""
    if not (plain and mirrored):
        return 0.0
    right, left = (
        np.mean([np.minimum(pose.distances, 4).mean() for pose in poses.values()])
        for poses in (plain, mirrored)
    )
    return float(right - left) / SURE_MISFIT


def coarse_leftness(coarse: CoarseSegmentation) -> float:
    """The mean of two witnesses: what looks lateral to the network, and the bones' shapes."""
    return (coarse.leftness + _leftness_of_bones(coarse.poses, coarse.mirrored.poses)) / 2


def side_of_labels(labels: Volume, stated: Side | None, otherwise: Side | None = None) -> Side:
    """The side by the tibial plates' places, the bones' shapes or a statement, which must agree."""
    sparse = labels.downsample(1.5).moved(rotation_to_upright(labels))
    medial, lateral = sparse.points_of(MTC), sparse.points_of(LTC)
    votes: dict[str, Side] = {}
    if len(medial) and len(lateral):
        votes["the tibial plates' labels"] = (
            "left" if medial[:, 0].mean() < lateral[:, 0].mean() else "right"
        )
    mean_knee()  # loaded once, and not by each thread
    as_either = upright(sparse, "right"), upright(sparse, "left")
    plain, mirrored = in_threads(lambda knee: joint_poses(knee, FEW_STEPS), as_either)
    if abs(leftness := _leftness_of_bones(plain, mirrored)) >= SURE:
        votes["the bones' shapes"] = "left" if leftness > 0 else "right"
    if stated:
        votes["its name, header or `side`"] = stated
    if not votes and otherwise:
        return otherwise
    if not votes:
        raise KneeCartError(
            "Nothing tells its side. Put left or right in its name, or give `side`."
        )
    if len(set(votes.values())) > 1:
        told = ", ".join(f"{side} by {witness}" for witness, side in votes.items())
        raise KneeCartError(f"The knee is {told}. Are medial and lateral swapped?")
    return next(iter(votes.values()))


def decide_side(
    given: Side | None, leftness: float, header: Side | None
) -> tuple[Side, SideSource, list[Finding]]:
    """The given side, else the anatomy's where that is sure, else the header's."""
    anatomy: Side | None = "left" if leftness >= SURE else "right" if leftness <= -SURE else None
    votes: list[tuple[Side | None, SideSource]] = [
        (given, "given"),
        (anatomy, "anatomy"),
        (header, "header"),
    ]
    known = [(side, source) for side, source in votes if side]
    if not known:
        raise KneeCartError(
            "Neither the anatomy nor the header tells whether this is a left or a right knee. "
            "Give `side` as left or right."
        )
    side, source = known[0]
    witnesses = {"anatomy": "The anatomy shows", "header": "The DICOM header says"}
    findings = [
        Finding(
            DISAGREEMENTS[witness],
            f"{witnesses[witness]} a {other} knee, but it was segmented as a {side} one. "
            "If that is wrong, the medial and lateral tibial cartilage are swapped.",
        )
        for other, witness in known[1:]
        if other != side
    ]
    return side, source, findings
