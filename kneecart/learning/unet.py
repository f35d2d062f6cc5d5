"""The U-Net behind both stages. Needs PyTorch, so only training imports it."""

import io
import warnings
from itertools import pairwise

import onnx
import torch
from torch import nn

from kneecart.learning.slicewise import slice_by_slice, stored_weights


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Conv3d:
    layer = nn.Conv3d(inputs, outputs, size, stride, (size - 1) // 2)
    nn.init.kaiming_normal_(layer.weight, a=0.5)
    return layer


class Residual(nn.Module):
    """Two convolutions added to their input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = _convolution(width, width), _convolution(width, width)
        self.second.weight.data *= 0.1  # starting near the identity, it needs no normalisation

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Refine the features."""
        return (x + self.second(self.first(x).relu_())).relu_()


class UNet(nn.Module):
    """A residual U-Net on folded voxels: `outputs` logits for each of a block's eight voxels."""

    def __init__(self, inputs: int, outputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.inputs, top = inputs, widths[0]
        self.stem = nn.Sequential(
            _convolution(inputs, top), nn.ReLU(True), _convolution(top, top), nn.ReLU(True)
        )
        self.down = nn.ModuleList(
            nn.Sequential(_convolution(a, b, 2, 2), nn.ReLU(True), Residual(b))
            for a, b in pairwise(widths)
        )
        self.narrow = nn.ModuleList(_convolution(b, a, 1) for a, b in pairwise(widths))
        self.up = nn.ModuleList(Residual(width) for width in widths[:-1])
        self.mix, self.logits = nn.Conv3d(top, 2 * top, 1), nn.Conv3d(2 * top, 8 * outputs, 1)

    def features(self, x: torch.Tensor) -> torch.Tensor:
        """What the last two layers see, `(batch, width, z, y, x)`."""
        levels = [self.stem(x)]
        for down in self.down:
            levels.append(down(levels[-1]))
        x = levels.pop()
        for level in reversed(range(len(levels))):
            doubled = nn.functional.interpolate(self.narrow[level](x), scale_factor=2.0)
            x = self.up[level](levels[level] + doubled)
        return x

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Logits, folded like the input."""
        return self.logits(self.mix(self.features(x)).relu_())

    def logits_of_blocks(self, features: torch.Tensor) -> torch.Tensor:
        """The last two layers for chosen blocks alone: `(n, width)` to `(n, outputs, 8)`."""
        mixed = nn.functional.linear(features, self.mix.weight.flatten(1), self.mix.bias).relu_()
        logits = nn.functional.linear(mixed, self.logits.weight.flatten(1), self.logits.bias)
        return logits.unflatten(1, (-1, 8))


def to_onnx(network: UNet) -> bytes:
    """The network for onnxruntime, for inputs of any size."""
    file = io.BytesIO()
    free = {2: "z", 3: "y", 4: "x"}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=DeprecationWarning)
        torch.onnx.export(
            network.eval(),
            (torch.zeros(1, network.inputs, 16, 16, 16),),
            file,  # type: ignore[arg-type]
            input_names=["input"],
            output_names=["logits"],
            dynamic_axes={"input": free, "logits": free},
            opset_version=17,
            dynamo=False,
        )
    return slice_by_slice(onnx.load_from_string(file.getvalue())).SerializeToString()


def from_onnx(exported: bytes) -> UNet:
    """The network that `to_onnx` wrote, to be trained further."""
    stored = stored_weights(onnx.load_from_string(exported).graph)
    weights = {name: torch.tensor(array) for name, array in stored.items()}
    top, inputs = weights["stem.0.weight"].shape[:2]
    levels = sum(name.startswith("narrow.") and name.endswith("weight") for name in weights)
    widths = (top, *(len(weights[f"down.{level}.0.weight"]) for level in range(levels)))
    network = UNet(inputs, len(weights["logits.bias"]) // 8, widths)
    network.load_state_dict(weights)
    return network
