"""How far a labelled knee lies turned against the patient's axes."""

import numpy as np

from kneecart.image.orientation import angle_of
from kneecart.image.volume import Array, Volume
from kneecart.labels.structures import FEMUR, LTC, MENISCI, MTC, PATELLA, PC, TIBIA

UPRIGHT_ENOUGH = 22.0  # degrees; the bones' models are fitted well from this far off
STEEPEST_TURN = 125.0  # degrees; beyond it, femur and tibia are more likely swapped
JOINT_END = 35.0  # mm of femur and of tibia, which any knee scan shows


def rotation_to_upright(labels: Volume) -> Array:
    """The 4 x 4 rotation after which the leg runs along z and the joint's width along x.

    It is the identity for a knee that lies as usual, and for labels that do not show which way is
    up: those without a tibia, or with neither a femur nor anything on the tibia.
    """
    sparse = labels.downsample(3)
    femur, tibia = sparse.points_of(FEMUR), sparse.points_of(TIBIA)
    if len(tibia) < 100:
        return np.eye(4)
    if len(femur) >= 100:
        up = femur.mean(0) - tibia.mean(0)
        up /= np.linalg.norm(up)
        ends = [femur[femur @ up < np.percentile(femur @ up, 1) + JOINT_END]]
    elif len(on_tibia := labels.downsample(1.5).points_of(MTC, LTC, *MENISCI)) >= 100:
        up = np.linalg.eigh(np.cov(on_tibia.T))[1][:, 0]  # they lie flat on the plateau
        up *= np.sign(up @ (on_tibia.mean(0) - tibia.mean(0)))
        ends = []
    else:
        return np.eye(4)
    ends.append(tibia[tibia @ up > np.percentile(tibia @ up, 99) - JOINT_END])
    # Condyles and plateau are wider than they are deep.
    flat = np.vstack([end - end.mean(0) for end in ends]) @ (np.eye(3) - np.outer(up, up))
    across = np.linalg.eigh(flat.T @ flat)[1][:, -1]
    patella = sparse.points_of(PATELLA, PC)
    back = ends[0].mean(0) - patella.mean(0) if len(patella) else np.array([0, 1.0, 0])
    across *= 1 if np.cross(up, across) @ back >= 0 else -1
    rotation = np.eye(4)
    rotation[:3, :3] = [across, np.cross(up, across), up]
    return rotation if UPRIGHT_ENOUGH < angle_of(rotation) < STEEPEST_TURN else np.eye(4)
