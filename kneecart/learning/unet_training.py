"""The training loop of both networks. Needs PyTorch."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel

from kneecart.learning.folding import Patch
from kneecart.learning.unet import UNet
from kneecart.progress import Progress, silent

logger = logging.getLogger(__name__)

CHECKPOINT_STEPS = 200
WARM_UP_STEPS = 60
PLAIN_STRIDE = 8  # of the blocks that lie wholly in one bulky class, every n-th counts
FAR_WEIGHT = 0.4  # of the blocks that are not beside a thin class
USUAL_VOXELS = 24_000  # in and beside the thin classes of a patch


@dataclass(frozen=True)
class Schedule:
    """How long and how fast a network learns."""

    steps: int
    batch: int
    learning_rate: float
    decay_from: float = 0.4
    """The share of the steps after which the rate falls linearly to 0."""
    average_from: float = 1.0
    """The share of the steps after which the weights are averaged. Their mean is as good on what
    the network learned from, and steadier on scans that are unlike it."""

    def rate(self, step: int) -> float:
        """The learning rate at a step."""
        left = (1 - step / self.steps) / (1 - self.decay_from)
        return self.learning_rate * min(
            (step + 1) / min(WARM_UP_STEPS, 1 + self.steps // 10), 1, left
        )


@dataclass(frozen=True)
class Outputs:
    """What a network's output channels stand for."""

    classes: int
    """Their number, with the background. One more channel, if there is one, is a yes or a no."""
    bulky: tuple[int, ...]
    """The classes that fill most of a patch, and whose inside teaches little."""


def block_errors(logits: torch.Tensor, target: torch.Tensor, classes: int) -> torch.Tensor:
    """Each block's divergence and squared error against partial-volume shares.

    `logits` and `target` are `(blocks, channels, 8)`. Both errors are least when the prediction is
    the share, so the probabilities can be read as such. A channel beyond the `classes` is a yes or
    a no, outside the background.
    """
    shares = target[:, :classes]
    log_probability = logits[:, :classes].log_softmax(1)
    divergence = (torch.xlogy(shares, shares) - shares * log_probability).sum((1, 2))
    errors = 0.5 * divergence + (log_probability.exp() - shares).square().sum((1, 2))
    if target.shape[1] > classes:
        errors = errors + 0.2 * nn.functional.binary_cross_entropy_with_logits(
            logits[:, -1], target[:, -1], 1 - shares[:, 0], reduction="none"
        ).sum(1)
    return errors


def compute_loss(
    network: UNet, inputs: torch.Tensor, target: torch.Tensor, outputs: Outputs
) -> torch.Tensor:
    """The sum, over a stack of folded patches, of the logarithm of each one's errors.

    The logarithm gives each patch an equal say: without it, the noisy ones that no network can get
    right would drown the clear ones.
    """
    weights = _block_weights(target.unflatten(1, (-1, 8)), outputs.bulky)
    counted = torch.nonzero(weights, as_tuple=True)
    # On other processors bfloat16 is slow.
    halve = inputs.is_cuda or torch.cpu._is_avx512_bf16_supported()  # noqa: SLF001
    with torch.autocast(inputs.device.type, torch.bfloat16, enabled=halve):
        features = network.features(inputs.float().contiguous(memory_format=torch.channels_last_3d))
        logits = network.logits_of_blocks(features.movedim(1, -1)[counted])
    shares = target.movedim(1, -1)[counted].unflatten(1, (-1, 8)).float()
    errors = torch.zeros_like(weights)
    errors[counted] = block_errors(logits.float(), shares, outputs.classes)
    return torch.log((weights * errors).sum((1, 2, 3)) / USUAL_VOXELS + 0.1).sum()


def _block_weights(target: torch.Tensor, bulky: tuple[int, ...]) -> torch.Tensor:
    """From `(patches, channels, 8, z, y, x)`. Most blocks are plain; a sample of those will do."""
    bulk = torch.stack([target[:, channel].sum(1, dtype=torch.float32) for channel in bulky], 1)
    # Grown by a block, so that both sides of a thin class's edge weigh the same.
    near = nn.functional.max_pool3d((bulk.sum(1) < 7.9).float(), 3, 1, 1) > 0
    plain = ~near & (bulk.amax(1) > 7.99)
    sampled = PLAIN_STRIDE * (torch.rand(plain.shape, device=plain.device) < 1 / PLAIN_STRIDE)
    return torch.where(near, 1.0, FAR_WEIGHT * torch.where(plain, sampled, 1))


class Optimiser:
    """Muon for the convolutions' kernels, and Adam for the biases and the last layer.

    Muon orthogonalises each layer's update, and needs far fewer steps than Adam alone. It takes
    matrices, so it is given views of the kernels.
    """

    def __init__(self, network: UNet) -> None:
        weights = list(network.parameters())
        self.kernels = [w for w in weights if w.ndim == 5 and w is not network.logits.weight]
        self.matrices = [_as_matrix(kernel.detach()) for kernel in self.kernels]
        others = [w for w in weights if w.ndim == 1 or w is network.logits.weight]
        self.parts = (
            torch.optim.Muon(self.matrices, weight_decay=0.03, adjust_lr_fn="original"),
            torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0),
        )

    def step(self, rate: float) -> None:
        """Follow the gradients."""
        for matrix, kernel in zip(self.matrices, self.kernels, strict=True):
            matrix.grad = None if kernel.grad is None else _as_matrix(kernel.grad)
        for part, factor in zip(self.parts, (1.0, 0.25), strict=True):
            part.param_groups[0]["lr"] = rate * factor
            part.step()


def _as_matrix(kernel: torch.Tensor) -> torch.Tensor:
    """A view of a kernel that is stored with its channels last."""
    return kernel.movedim(1, -1).view(len(kernel), -1)


def learn_from(patches: Sequence[Patch], network: UNet, outputs: Outputs) -> torch.Tensor:
    """Leave the gradients of the patches' mean loss in the network, and return that loss."""
    device = network.logits.weight.device
    # One at a time, a patch stays in the processor's cache. A GPU wants them all at once.
    at_once = len(patches) if device.type == "cuda" else 1
    network.zero_grad()
    total = torch.zeros((), device=device)
    for start in range(0, len(patches), at_once):
        inputs, target = (
            torch.stack([torch.as_tensor(array, device=device) for array in arrays])
            for arrays in zip(*patches[start : start + at_once], strict=True)
        )
        loss = compute_loss(network, inputs, target, outputs) / len(patches)
        loss.backward()
        total += loss.detach()
    nn.utils.clip_grad_norm_(network.parameters(), 1.0)
    return total


def fit(
    network: UNet, outputs: Outputs, schedule: Schedule,
    draw: Callable[[np.random.Generator], Patch], checkpoint: Path | None = None,
    progress: Progress = silent,
) -> UNet:  # fmt: skip
    """Train on patches from `draw`, on a GPU if there is one, going on from a checkpoint."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = network.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    optimiser, mean, done = Optimiser(network), AveragedModel(network), 0
    if checkpoint and checkpoint.exists():
        state = torch.load(checkpoint, device)
        network.load_state_dict(state["network"])
        for part, stored in zip(optimiser.parts, state["optimiser"], strict=True):
            part.load_state_dict(stored)
        mean.load_state_dict(state["mean"])
        done = state["step"]
    losses: list[torch.Tensor] = []
    for step in range(done, schedule.steps):
        progress(step / schedule.steps, f"Training, step {step + 1} of {schedule.steps}")
        rng = np.random.default_rng(step)
        torch.manual_seed(step)
        patches = [draw(rng) for _ in range(schedule.batch)]
        losses.append(learn_from(patches, network, outputs))
        optimiser.step(schedule.rate(step))
        if step + 1 >= schedule.average_from * schedule.steps:
            mean.update_parameters(network)
        if checkpoint and ((step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == schedule.steps):
            loss = torch.stack(losses).mean()
            logger.info("step %d of %d: loss %.4f", step + 1, schedule.steps, loss)
            losses.clear()
            parts = [part.state_dict() for part in optimiser.parts]
            state = {
                "network": network.state_dict(), "mean": mean.state_dict(), "optimiser": parts,
                "step": step + 1,
            }  # fmt: skip
            checkpoint.parent.mkdir(parents=True, exist_ok=True)
            torch.save(state, draft := checkpoint.with_suffix(".draft"))
            draft.replace(checkpoint)
    return mean.module.cpu().eval()
