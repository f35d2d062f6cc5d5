"""The training loop of both networks. Needs PyTorch."""

import io
import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from kneecart.methods.auto import layout
from kneecart.methods.auto.network import UNet
from kneecart.methods.auto.patches import Patch

logger = logging.getLogger(__name__)

CHECKPOINT_STEPS = 200
WAITING_PATCHES = 60
# Batches this small have unsteady statistics, so the end of training uses the running ones.
FROZEN_NORMALISATION_FROM = 0.6


@dataclass(frozen=True)
class Recipe:
    """A network's size and training schedule."""

    inputs: int
    outputs: int
    widths: tuple[int, ...]
    steps: int
    batch: int
    learning_rate: float = 3e-3

    def network(self) -> UNet:
        """An untrained network."""
        return UNet(self.inputs, self.outputs, self.widths)


def loss_of(logits: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """Cross-entropy and squared soft Dice against partial-volume shares, and the side's loss.

    Both are `(voxel blocks, channels, 8)`. Either loss is least when the prediction is the share.
    """
    shares = target[:, : layout.CLASSES]
    log_probability = logits[:, : layout.CLASSES].log_softmax(1)
    probability = log_probability.exp()
    entropy = -(shares * log_probability).sum() / (8 * len(shares))
    missed = (probability - shares).square().sum(0).sum(1)
    size = (probability.square() + shares.square()).sum(0).sum(1)
    loss = 2 * entropy + (missed / (size + 200))[1:].mean()
    if target.shape[1] > layout.CLASSES:
        in_knee = 1 - shares[:, 0]
        wrong = nn.functional.binary_cross_entropy_with_logits(
            logits[:, -1], target[:, -1], in_knee, reduction="sum"
        )
        loss = loss + 0.5 * wrong / (in_knee.sum() + 1000)
    return loss


def fit(recipe: Recipe, draw: Callable[[np.random.Generator], Patch], checkpoint: Path) -> UNet:
    """Train on patches from `draw`, going on from the checkpoint if there is one."""
    torch.manual_seed(0)
    network = recipe.network().to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(
        network.parameters(), betas=(0.9, 0.98), weight_decay=0.02, fused=True
    )
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint)
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        done = state["step"]
    halve = torch.cpu._is_avx512_bf16_supported()  # noqa: SLF001 - bfloat16 is slow without it
    losses: list[float] = []
    waiting: list[Patch] = []
    for step in range(done, recipe.steps):
        share = step / recipe.steps
        network.train(share < FROZEN_NORMALISATION_FROM)
        for group in optimiser.param_groups:
            group["lr"] = recipe.learning_rate * min((step + 1) / 100, 1, (1 - share) / 0.75 + 0.01)
            group["lr"] *= 1 if network.training else 0.5
        rng = np.random.default_rng(step)
        patches = [draw(rng) for _ in range(recipe.batch // 2)]
        # Simulating costs as much as learning, so each patch is used once more, later.
        waiting += patches
        if len(waiting) > WAITING_PATCHES:
            patches += [waiting.pop(rng.integers(len(waiting) // 2)) for _ in patches]
        inputs, target = (torch.from_numpy(np.stack(part)) for part in zip(*patches, strict=True))
        with torch.autocast("cpu", enabled=halve):
            logits = network(inputs.contiguous(memory_format=torch.channels_last_3d))
        loss = loss_of(_by_block(logits).float(), _by_block(target))
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        losses.append(loss.item())
        if (step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == recipe.steps:
            logger.info("step %d of %d: loss %.4f", step + 1, recipe.steps, np.mean(losses))
            losses.clear()
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
            torch.save({**state, "step": step + 1}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
    return network.eval()


def _by_block(folded: torch.Tensor) -> torch.Tensor:
    return folded.movedim(1, -1).reshape(-1, folded.shape[1] // 8, 8)


def to_onnx(network: UNet, inputs: int) -> bytes:
    """The network for onnxruntime, for inputs of any size."""
    file = io.BytesIO()
    free = {2: "z", 3: "y", 4: "x"}
    torch.onnx.export(
        network.eval(),
        (torch.zeros(1, inputs, 16, 16, 16),),
        file,  # type: ignore[arg-type]
        input_names=["input"],
        output_names=["logits"],
        dynamic_axes={"input": free, "logits": free},
        opset_version=17,
        dynamo=False,
    )
    return file.getvalue()
