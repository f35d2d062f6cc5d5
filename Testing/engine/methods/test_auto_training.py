import numpy as np
import pytest
from support import dice_by_label, run

import kneecart
from kneecart.io.images import write_volume
from kneecart.labels.structures import BONES, FC, MTC, PLATES

torch = pytest.importorskip("torch", reason="PyTorch is the optional extra [train]")

from kneecart.anatomy.mean_knee import mean_knee  # noqa: E402
from kneecart.learning import unet_training as fitting  # noqa: E402
from kneecart.learning.onnx_network import Network  # noqa: E402
from kneecart.learning.unet import UNet, from_onnx, to_onnx  # noqa: E402
from kneecart.methods.auto import patches  # noqa: E402


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("scene", "layout", "extra"),
    [(patches.CoarseScene, patches.COARSE, 1), (patches.FineScene, patches.FINE, 0)],
)
def test_a_network_learns_resumes_and_exports(tmp_path, scene, layout, extra):
    x, y = scene(patches.Knees([mean_knee()], []), np.random.default_rng(1)).patch()
    outputs = fitting.Outputs(len(layout.classes.labels), layout.classes.bulky)
    assert len(x) == 7 + len(layout.inputs)
    assert np.allclose(y[: 8 * outputs.classes].reshape(outputs.classes, -1).sum(0), 1, atol=1e-4)
    x, y = (np.ascontiguousarray(array[:, 8:24, 8:24, 4:20]) for array in (x, y))
    size = len(x), outputs.classes + extra, (8, 8)
    schedule = fitting.Schedule(steps=60, batch=1, learning_rate=0.025)
    batch, shares = torch.from_numpy(x[None]), torch.from_numpy(y).unflatten(0, (-1, 8))

    def error(network):
        logits = network(batch)[0].unflatten(0, (-1, 8))[: outputs.classes]
        return (logits.softmax(0) - shares[: outputs.classes]).square().mean()

    torch.manual_seed(0)
    trained = fitting.fit(UNet(*size), outputs, schedule, lambda rng: (x, y), tmp_path / "state.pt")
    assert error(trained) < 0.4 * error(UNet(*size))
    resumed = fitting.fit(UNet(*size), outputs, schedule, pytest.fail, tmp_path / "state.pt")
    exported, expected = to_onnx(resumed), trained(batch)[0].detach().numpy()
    assert np.allclose(Network(exported)(x), expected, rtol=1e-3, atol=1e-2)
    assert np.allclose(
        from_onnx(exported)(batch)[0].detach().numpy(), expected, rtol=1e-3, atol=1e-2
    )


def test_tuning_on_cartilage_alone_learns_a_labs_habit_and_keeps_bones_and_defects(knee, tmp_path):
    labels = knee[1].array * np.isin(knee[1].array, PLATES)
    labels[(np.roll(knee[1].array, 1, 0) == 0) & (labels == FC)] = 0  # this lab draws it thinner
    for name in "ab":
        write_volume(knee[0], tmp_path / "images" / f"{name}.nrrd")
        write_volume(knee[1].with_array(labels), tmp_path / "labels" / f"{name}.nrrd")
    folders = [f"--{kind}={tmp_path / kind}" for kind in ("images", "labels")]
    output = run(
        "train", "--method", "auto", *folders, "-o", tmp_path / "m", "--set", "steps=20"
    ).output
    before, _, after = output.split("held back, before and after: FC ")[1].split(",")[0].split()
    assert float(after) > float(before) + 0.02
    fluid = knee[1].array == MTC  # this scan's fluid is about twice as bright as its cartilage
    worn = knee[0].with_array(np.where(fluid, 2 * np.median(knee[0].array[fluid]), knee[0].array))
    result = kneecart.segment(worn, model=tmp_path / "m")
    assert np.isin(result.labels.array[fluid], PLATES).mean() < 0.25  # though it saw no defect
    assert dice_by_label(result.labels.array, knee[1].array, BONES).min() > 0.93
