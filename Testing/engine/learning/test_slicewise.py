import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="PyTorch is the optional extra [train]")

from kneecart.io.model_file import BUILTIN, read_model  # noqa: E402
from kneecart.learning.onnx_network import Network  # noqa: E402
from kneecart.learning.slicewise import POINTS, winograd_matrices  # noqa: E402
from kneecart.learning.unet import UNet, from_onnx, to_onnx  # noqa: E402


@pytest.mark.parametrize("height", POINTS)
def test_winograds_sums_give_the_correlation(height):
    rng = np.random.default_rng(height)
    line, kernel = rng.normal(size=height + 2), rng.normal(size=3)
    of_slices, of_planes, of_results = winograd_matrices(height)
    found = of_results @ ((of_slices @ line) * (of_planes @ kernel))
    assert found == pytest.approx(np.correlate(line, kernel))


def assert_runs_as_in_pytorch(network, exported, shape):
    inputs = torch.randn(1, network.inputs, *shape)
    expected = network(inputs)[0].detach().numpy()
    assert np.abs(Network(exported)(inputs[0].numpy()) - expected).max() < 1e-4 * expected.std()


@pytest.mark.parametrize("widths", [(16, 32), (5, 7, 9), (16, 8, 8, 8)])
def test_an_exported_network_gives_pytorchs_result_for_any_number_of_slabs(widths):
    torch.manual_seed(0)
    network, multiple = UNet(11, 2, widths), 2 ** (len(widths) - 1)
    exported = to_onnx(network)
    for shape in ((1, 2, 3), (3, 1, 2)):
        assert_runs_as_in_pytorch(network, exported, [multiple * n for n in shape])


@pytest.mark.parametrize("stage", ["coarse", "fine"])
def test_a_builtin_network_gives_what_its_weights_give_in_pytorch(stage):
    torch.manual_seed(0)
    exported = read_model(BUILTIN / "auto.kcmodel").networks[stage]
    assert_runs_as_in_pytorch(from_onnx(exported), exported, (24, 16, 8))
