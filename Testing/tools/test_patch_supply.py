from collections import Counter

import numpy as np
import pytest
from support import ROOT

pytest.importorskip("torch", reason="PyTorch is the optional extra [train]")


def test_patches_are_reused_and_stay_with_their_targets(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    from patch_supply import USES_OF_A_PATCH, PatchSupply

    def draw(rng):
        inputs = rng.integers(1000, size=(2, 2, 2, 2)).astype(np.float32)
        return inputs, inputs + 1

    supply, rng = PatchSupply(draw, 0, "cpu", 64 * 40 / 1e9), np.random.default_rng(0)
    patches = [supply(rng) for _ in range(2000)]
    assert all((target == inputs + 1).all() for inputs, target in patches)
    uses = Counter(inputs.numpy().tobytes() for inputs, _ in patches)
    assert np.mean([*uses.values()]) == pytest.approx(USES_OF_A_PATCH, rel=0.15)
