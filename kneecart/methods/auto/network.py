"""The U-Net behind both stages. Needs PyTorch, so only training imports it."""

from itertools import pairwise

import torch
from torch import nn


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv3d(inputs, outputs, size, stride, (size - 1) // 2, bias=False),
        nn.BatchNorm3d(outputs),
    )


class Residual(nn.Module):
    """Two convolutions added to their input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = _convolution(width, width), _convolution(width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Refine the features."""
        return torch.relu(x + self.second(torch.relu(self.first(x))))


class UNet(nn.Module):
    """A residual U-Net on folded voxels: `outputs` logits for each of a block's eight voxels."""

    def __init__(self, inputs: int, outputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        top = widths[0]
        self.stem = nn.Sequential(
            _convolution(inputs, top), nn.ReLU(), _convolution(top, top), nn.ReLU()
        )
        self.down = nn.ModuleList(
            nn.Sequential(_convolution(a, b, 2, 2), nn.ReLU(), Residual(b))
            for a, b in pairwise(widths)
        )
        self.narrow = nn.ModuleList(_convolution(b, a, 1) for a, b in pairwise(widths))
        self.up = nn.ModuleList(Residual(width) for width in widths[:-1])
        self.head = nn.Sequential(
            nn.Conv3d(top, 2 * top, 1), nn.ReLU(), nn.Conv3d(2 * top, 8 * outputs, 1)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Logits, folded like the input."""
        levels = [self.stem(x)]
        for down in self.down:
            levels.append(down(levels[-1]))
        x = levels.pop()
        for level in reversed(range(len(levels))):
            wider = nn.functional.interpolate(self.narrow[level](x), scale_factor=2.0)
            x = self.up[level](levels[level] + wider)
        return self.head(x)
