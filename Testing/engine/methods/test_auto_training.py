import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="PyTorch is the optional extra [train]")

from kneecart.methods.auto import fitting, patches  # noqa: E402
from kneecart.methods.auto.runtime import Network  # noqa: E402
from kneecart.simulate.mean_knee import mean_knee  # noqa: E402


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("draw", "inputs", "outputs"), [(patches.coarse_patch, 8, 8), (patches.fine_patch, 12, 7)]
)
def test_a_network_learns_resumes_and_exports(tmp_path, draw, inputs, outputs):
    x, y = draw([mean_knee()], np.random.default_rng(1))
    assert np.allclose(y[:56].reshape(7, -1).sum(0), 1, atol=1e-4)
    x, y = (np.ascontiguousarray(array[:, 8:24, 8:24, 4:20]) for array in (x, y))
    recipe = fitting.Recipe(inputs, outputs, (8, 8), steps=40, batch=2, learning_rate=0.05)
    batch, target = torch.from_numpy(x[None]), fitting._by_block(torch.from_numpy(y[None]))

    trained = fitting.fit(recipe, lambda rng: (x, y), tmp_path / "state.pt")
    before, after = (
        fitting.loss_of(fitting._by_block(n(batch)), target) for n in (recipe.network(), trained)
    )
    assert after < 0.6 * before
    resumed = fitting.fit(recipe, pytest.fail, tmp_path / "state.pt")
    exported = Network(fitting.to_onnx(resumed, inputs))(x)
    assert np.allclose(exported, trained(batch)[0].detach().numpy(), atol=1e-3)
