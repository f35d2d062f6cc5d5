"""Run a network with onnxruntime."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array
from kneecart.settings import thread_count

SLICES = "slices"
"""The input's name in a network that takes `(z, channels, y, x)`; see `slicewise`."""


class Network:
    """One stage's network."""

    def __init__(self, onnx: bytes) -> None:
        try:
            import onnxruntime  # noqa: PLC0415 - the publications' methods run without it
        except ImportError as error:
            raise KneeCartError("This model needs onnxruntime, which is not installed.") from error
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count()
        options.enable_mem_pattern = False  # tiles differ in size, and each pattern would be kept
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        with _damage_reported():
            self._session = onnxruntime.InferenceSession(onnx, options, ["CPUExecutionProvider"])

    def __call__(self, folded: Array) -> Array:
        """Folded logits for one folded input, both `(channels, z, y, x)`."""
        with _damage_reported():
            if self._session.get_inputs()[0].name == SLICES:
                slices = np.ascontiguousarray(folded.swapaxes(0, 1), np.float32)
                slabs = self._session.run(None, {SLICES: slices})[0]
                return slabs.reshape(-1, *slabs.shape[2:]).swapaxes(0, 1)
            inputs = {"input": np.ascontiguousarray(folded[None], np.float32)}
            return self._session.run(None, inputs)[0][0]


@contextmanager
def _damage_reported() -> Iterator[None]:
    """Turn the runtime's errors, which share no base class, into a refusal."""
    from onnxruntime.capi import onnxruntime_pybind11_state as state  # noqa: PLC0415

    try:
        yield
    except (state.InvalidProtobuf, state.InvalidGraph, state.InvalidArgument, state.Fail) as error:
        raise KneeCartError(f"The model's network is damaged or cannot run: {error}") from error


def softmax(logits: Array) -> Array:
    """Over the first axis, in place."""
    logits -= logits.max(0)
    np.exp(logits, out=logits)
    logits /= logits.sum(0)
    return logits
