"""Rewrite a 3-D ONNX network so that onnxruntime runs it in half the time and memory.

The runtime's 2-D convolutions are far better than its 3-D ones. So the new network holds a volume
as a stack of slices `(z, channels, y, x)`, and convolves only within them.

Across the slices it uses Winograd's minimal filtering (Lavin and Gray 2016). For four slices, a
3 x 3 x 3 kernel needs twelve 2-D convolutions. Six weighted sums of the slices, each convolved once
with a weighted sum of the kernel's planes, hold the same information. The result is the same but
for rounding.

A loop takes one such slab at a time through the convolution and through the voxelwise layers after
it, so that what lies between them stays in the processor's cache.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, helper

from kneecart.image.volume import Array
from kneecart.learning.onnx_network import SLICES

POINTS = {4: (1, 0, -1, 2, -0.5), 2: (1, 0, -1), 1: (1, 0)}
"""By a slab's height, where its slices are evaluated as a polynomial's coefficients."""
CHANNEL_BLOCK = 16  # the runtime's fast kernels take channels only in whole blocks


def winograd_matrices(height: int) -> tuple[Array, Array, Array]:
    """The weights of the sums of a slab's slices, of the kernel's planes, and of the results.

    For `n = height + 2` sums they are `(n, n)`, `(n, 3)` and `(height, n)`. This is Toom and Cook's
    product of polynomials, transposed, with infinity as the last point.
    """

    def powers(terms: int) -> Array:
        return np.vstack([np.vander(POINTS[height], terms, increasing=True), np.eye(terms)[-1]])

    return np.linalg.inv(powers(height + 2)).T, powers(3), powers(height).T


def slice_by_slice(model: onnx.ModelProto) -> onnx.ModelProto:
    """Rewrite a U-Net's convolutions, sums, ReLUs and doublings. Its weights keep their names.

    Its last layers must be voxelwise ones after a 3 x 3 x 3 convolution. The new input is `SLICES`,
    and the new output is `(slabs, height, channels, y, x)`.
    """
    source = model.graph
    graph = _Graph({tensor.name: tensor for tensor in source.initializer}, count())
    graph.add("Identity", SLICES, name=source.input[0].name)
    layers = [node for node in source.node if node.op_type != "Constant"]
    users = Counter(name for node in layers for name in node.input)
    halvings_left = sum(graph.kernel_size(node) == 2 for node in layers)
    while layers:
        layer = layers.pop(0)
        if graph.kernel_size(layer) != 3:
            graph.add_within_slices(layer)
            halvings_left += (layer.op_type == "Resize") - (graph.kernel_size(layer) == 2)
            continue
        chain = [layer]
        while layers and users[chain[-1].output[0]] == 1 and graph.follows(layers[0], chain[-1]):
            chain.append(layers.pop(0))
        # A stack that is yet to be halved n times has a multiple of 2^n slices.
        slabs = _add_loop(graph, chain, min(2**halvings_left, max(POINTS)))
        if layers:
            shape = graph.add("Concat", [-1], graph.add("Shape", slabs, start=2), axis=0)
            graph.add("Reshape", slabs, shape, name=chain[-1].output[0])
    rewritten = graph.finished([_tensor(SLICES, 4)], _tensor(slabs, 5))
    return helper.make_model(rewritten, opset_imports=model.opset_import, ir_version=8)


def _add_loop(graph: "_Graph", chain: list[NodeProto], height: int) -> str:
    """Add a 3 x 3 x 3 convolution and the voxelwise layers after it, in slabs of this height."""
    convolution, *voxelwise = chain
    count = graph.add("Gather", graph.add("Shape", convolution.input[0]), 0)
    firsts = graph.add("Range", 0, count, height)
    body, first = _Graph(graph.weights, graph.numbers), graph.new_name()

    wanted = body.add("Add", first, np.arange(-1, height + 1))
    rows = body.add("Mod", wanted, count)
    inside = body.add("Cast", body.add("Equal", rows, wanted), to=TensorProto.FLOAT)
    _add_convolution(body, convolution, rows, inside, height)
    for before, layer in zip(chain, voxelwise, strict=False):
        if layer.op_type == "Add":
            (shortcut,) = set(layer.input) - set(before.output)
            slab = body.add("Gather", shortcut, body.add("Add", first, np.arange(height)))
            body.add("Add", before.output[0], slab, name=layer.output[0])
        else:
            body.add_within_slices(layer)
    body.nodes[-1].output[0] = result = graph.new_name()  # the whole stack will have its name
    loop = body.finished([_tensor(first, 0, TensorProto.INT64)], _tensor(result, 4))
    return graph.add("Scan", firsts, body=loop, num_scan_inputs=1)


def _add_convolution(body: "_Graph", layer: NodeProto, rows: str, inside: str, height: int) -> None:
    """Convolve the slab whose `rows`, with a neighbour at each end, count as far as `inside`."""
    source, weight, bias = layer.input
    of_slices, of_planes, of_results = winograd_matrices(height)
    outputs, inputs = body.weights[weight].dims[:2]
    slab, kernel, sums = body.add("Gather", source, rows), body.weight(weight), height + 2
    if missing := -inputs % CHANNEL_BLOCK:
        slab = body.add("Pad", slab, [0] * 5 + [missing, 0, 0])
        kernel = body.add("Pad", kernel, [0] * 6 + [missing, 0, 0, 0])

    def mix(weights: ArrayLike, slices: str, shape: list[int]) -> str:
        mixed = body.add("MatMul", weights, body.add("Flatten", slices))
        plane = body.add("Shape", slices, start=2)
        return body.add("Reshape", mixed, body.add("Concat", shape, plane, axis=0))

    # The runtime computes these two once, as it loads.
    kernel = body.add("Einsum", of_planes, kernel, equation="sz,oizyx->soiyx")
    kernel = body.add("Reshape", kernel, [sums * outputs, -1, 3, 3])
    # Every slice takes the first sum with a weight of 1, so that one carries the bias.
    bias = body.add("Pad", body.weight(bias), [0, (sums - 1) * outputs])

    slab = mix(body.add("Mul", of_slices, inside), slab, [1, -1])
    slab = body.add("Conv", slab, kernel, bias, group=sums, pads=[1] * 4)
    slab = mix(of_results, body.add("Reshape", slab, [sums, -1, 0, 0]), [height, -1])
    body.add("Identity", slab, name=layer.output[0])


def stored_weights(graph: onnx.GraphProto) -> dict[str, Array]:
    """The arrays of a graph and of its loops, by their names."""
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for attribute in (one for node in graph.node for one in node.attribute if one.name == "body"):
        weights |= stored_weights(attribute.g)
    return weights


@dataclass
class _Graph:
    """An ONNX graph in the making."""

    weights: dict[str, TensorProto]
    numbers: Iterator[int]
    nodes: list[NodeProto] = field(default_factory=list)
    initializers: list[TensorProto] = field(default_factory=list)

    def new_name(self) -> str:
        return f"value{next(self.numbers)}"

    def add(self, operator: str, *inputs: ArrayLike, name: str = "", **attributes: Any) -> str:
        """Add a node and return its output's name. An input is such a name, or else a constant."""
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        name = name or self.new_name()
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def _constant(self, values: ArrayLike) -> str:
        array = np.asarray(values)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        return self.add("Constant", value=onnx.numpy_helper.from_array(array))

    def weight(self, name: str) -> str:
        self.initializers.append(self.weights[name])
        return name

    def kernel_size(self, layer: NodeProto) -> int:
        return self.weights[layer.input[1]].dims[2] if layer.op_type == "Conv" else 0

    def follows(self, layer: NodeProto, before: NodeProto) -> bool:
        """Whether a layer works voxel by voxel on what the one `before` gives."""
        voxelwise = layer.op_type in ("Add", "Relu") or self.kernel_size(layer) == 1
        return voxelwise and before.output[0] in layer.input

    def add_within_slices(self, layer: NodeProto) -> None:
        """Add any layer but a 3 x 3 x 3 convolution."""
        source, name = layer.input[0], layer.output[0]
        if size := self.kernel_size(layer):  # its kernels do not overlap: slices are more channels
            outputs, inputs = self.weights[layer.input[1]].dims[:2]
            kernel = self.add("Transpose", self.weight(layer.input[1]), perm=[0, 2, 1, 3, 4])
            kernel = self.add("Reshape", kernel, [outputs, -1, size, size])
            source = self.add("Reshape", source, [-1, size * inputs, 0, 0])
            bias = self.weight(layer.input[2])
            self.add("Conv", source, kernel, bias, strides=[size] * 2, name=name)
        elif layer.op_type == "Resize":
            planes = self.add(
                "Resize", source, "", [1.0, 1, 2, 2], nearest_mode="floor",
                coordinate_transformation_mode="asymmetric",
            )  # fmt: skip
            shape = self.add("Concat", [-1], self.add("Shape", planes, start=1), axis=0)
            self.add("Reshape", self.add("Concat", planes, planes, axis=1), shape, name=name)
        else:
            self.add(layer.op_type, *layer.input, name=name)

    def finished(self, inputs: list[Any], output: Any) -> onnx.GraphProto:
        return helper.make_graph(self.nodes, self.new_name(), inputs, [output], self.initializers)


def _tensor(name: str, axes: int, kind: int = TensorProto.FLOAT) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, [None] * axes)
