"""Keep a GPU supplied with simulated patches.

It learns from a patch some hundred times faster than a core simulates one. So all cores simulate,
and the GPU keeps the latest patches and sees each several times.
"""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset

from kneecart.learning.folding import Patch

Draw = Callable[[np.random.Generator], Patch]
AT_ONCE = 8  # patches that a worker hands over together
USES_OF_A_PATCH = 4


class _Simulation(IterableDataset):
    """Patches without end. Each worker has a seed of its own."""

    def __init__(self, draw: Draw) -> None:
        self._draw = draw

    def __iter__(self) -> Iterator[list[torch.Tensor]]:
        rng = np.random.default_rng()
        while True:
            yield [torch.from_numpy(array).half() for array in self._draw(rng)]


class PatchSupply:
    """Draws from the latest patches, of which the device keeps `gigabytes`.

    A network learns a few thousand patches by heart, so the more are kept the better.
    """

    def __init__(self, draw: Draw, workers: int, device: str, gigabytes: float) -> None:
        loader = DataLoader(_Simulation(draw), AT_ONCE, num_workers=workers)
        self._fresh, self._device, self._drawn = iter(loader), device, 0
        size = sum(stack[0].nbytes for stack in next(self._fresh))
        self._kept: deque[Patch] = deque(maxlen=int(gigabytes * 1e9 / size))

    def __call__(self, rng: np.random.Generator) -> Patch:
        """The next patch, as tensors on the device."""
        if self._drawn % (AT_ONCE * USES_OF_A_PATCH) == 0:
            inputs, targets = (stack.to(self._device) for stack in next(self._fresh))
            self._kept.extend(zip(inputs, targets, strict=True))
        self._drawn += 1
        return self._kept[int(rng.integers(len(self._kept)))]
