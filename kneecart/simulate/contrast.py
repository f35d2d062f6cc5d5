"""Random tissue signals for the families of knee sequences."""

from dataclasses import dataclass, replace

import numpy as np

Range = tuple[float, float]


@dataclass(frozen=True)
class Contrast:
    """Signals relative to the middle of the femoral cartilage."""

    fat: float
    marrow: float
    muscle: float
    fluid: float
    synovium: float
    meniscus: float
    tendon: float
    cortex: float
    deep_loss: float
    """The share of its signal that cartilage loses next to the bone."""
    layering: float
    """The logarithm of how much brighter femoral cartilage is at its surface than at its base."""


# Lowest and highest value of each field of Contrast, in its order.
SEQUENCES: dict[str, tuple[Range, ...]] = {
    "dess": ((.08, .45), (.03, .38), (.45, 1.1), (1.1, 2.1), (.4, 1.), (.2, .7), (.08, .5),
             (.02, .12), (0., .4), (-.1, .5)),
    "spgr": ((.1, .4), (.04, .28), (.5, 1.), (.25, .75), (.4, .85), (.35, .8), (.15, .55),
             (.02, .14), (0., .35), (-.1, .3)),
    "pd": ((.2, .85), (.15, .75), (.5, 1.1), (1.3, 2.6), (.5, 1.3), (.06, .35), (.05, .3),
           (.03, .25), (.1, .7), (0., .7)),
    "spin-lock": ((.25, .6), (.2, .5), (.7, 1.4), (1.1, 2.), (.6, 1.2), (.05, .3), (.05, .3),
                  (.05, .25), (.55, .9), (.1, .6)),
    "t2": ((.3, 1.2), (.25, 1.1), (.45, 1.15), (1.9, 4.), (.7, 1.8), (.06, .3), (.05, .3),
           (.04, .25), (.3, .8), (.1, .9)),
    "unsuppressed": ((1.3, 3.2), (1.2, 2.8), (.55, 1.05), (.5, 2.), (.6, 1.3), (.1, .5), (.08, .4),
                     (.05, .35), (0., .5), (0., .5)),
}  # fmt: skip


def random_contrast(sequence: str, rng: np.random.Generator) -> Contrast:
    """One scan's signals. Marrow is mostly fat, so the two rise and fall together."""
    low, high = np.array(SEQUENCES[sequence]).T
    position = rng.random(len(low))
    position[1] = 0.6 * position[0] + 0.4 * position[1] if rng.random() < 0.7 else position[1]
    contrast = Contrast(*(low + position * (high - low)).tolist())
    if rng.random() < 0.25:  # then only the cortex tells bone from fat
        return replace(contrast, marrow=min(contrast.fat * rng.uniform(0.7, 1.15), high[1]))
    return contrast
