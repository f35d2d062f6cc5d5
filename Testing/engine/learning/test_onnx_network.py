import numpy as np
import pytest

from kneecart.errors import KneeCartError
from kneecart.io.model_file import BUILTIN, read_model
from kneecart.learning.onnx_network import Network


@pytest.mark.parametrize("damage", [lambda _: b"", lambda _: b"no network", lambda n: n[:5000]])
def test_a_damaged_network_is_refused(damage):
    with pytest.raises(KneeCartError, match="network is damaged"):
        Network(damage(read_model(BUILTIN / "auto.kcmodel").networks["coarse"]))


def test_a_network_with_other_inputs_than_its_model_states_is_refused():
    network = Network(read_model(BUILTIN / "auto.kcmodel").networks["coarse"])
    with pytest.raises(KneeCartError, match="network is damaged"):
        network(np.zeros((3, 8, 8, 8), np.float32))
