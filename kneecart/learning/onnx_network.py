"""Run a network with onnxruntime."""

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array
from kneecart.settings import thread_count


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
        self._session = onnxruntime.InferenceSession(onnx, options, ["CPUExecutionProvider"])

    def __call__(self, folded: Array) -> Array:
        """Folded logits for one folded input."""
        return self._session.run(None, {"input": np.ascontiguousarray(folded[None], np.float32)})[
            0
        ][0]


def softmax(logits: Array) -> Array:
    """Over the first axis, in place."""
    logits -= logits.max(0)
    np.exp(logits, out=logits)
    logits /= logits.sum(0)
    return logits
