"""The training loop: seeded by step, so that a resumed run continues where it stopped."""

import ctypes
import random
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import torch
from torch import Tensor, nn
from tqdm import tqdm

from tools.shipping import sources_in_manifest
from tools.training.layers import Conv

CHECKPOINT_EVERY_S = 60
WARMUP_STEPS = 100
BFLOAT16 = torch.cpu._is_avx512_bf16_supported()  # elsewhere it is emulated, and slower than float


def autocast() -> torch.autocast:
    return torch.autocast("cpu", enabled=BFLOAT16)


def _keep_freed_memory() -> None:
    """Stop glibc returning every activation to the kernel, which doubles the time of a step."""
    for option in (-1, -3):  # M_TRIM_THRESHOLD, M_MMAP_THRESHOLD
        ctypes.CDLL(None).mallopt(option, 2**31 - 1)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Newton-Schulz iteration toward the nearest orthogonal matrix, as in the Muon optimiser."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.T if tall else matrix
    # Blocks of rows do nearly as well as the whole, for a fraction of the work.
    x = x.reshape(len(x) // 128 if len(x) > 256 and len(x) % 128 == 0 else 1, -1, x.shape[1])
    x = (x / (x.norm(dim=(1, 2), keepdim=True) + 1e-7)).to(
        torch.bfloat16 if BFLOAT16 else torch.float32
    )
    for _ in range(4):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x.flatten(0, 1).T if tall else x.flatten(0, 1)


class _Muon(torch.optim.Optimizer):
    """Muon for convolutions under a batch norm: each step is `lr` of the weight's own size."""

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.08)
                update = _orthogonalised(weight.grad.lerp(momentum, 0.92).flatten(1)).float()
                size = weight.norm()
                weight.sub_(
                    update.reshape(weight.shape), alpha=group["lr"] * size / (update.norm() + 1e-7)
                )
                weight.mul_(size / weight.norm())


def _optimisers(network: nn.Module, rate: float) -> list[torch.optim.Optimizer]:
    dense = [
        layer.conv.weight
        for layer in network.modules()
        if isinstance(layer, Conv) and layer.norm is not None and layer.conv.groups == 1
    ]
    rest = [weight for weight in network.parameters() if not any(weight is d for d in dense)]
    return [
        _Muon(dense, {"lr": rate}),
        torch.optim.AdamW(rest, rate / 5, weight_decay=0.01, fused=True),
    ]


def sources_of(checkpoint: Path) -> set[str]:
    """Of a checkpoint, or an exported file."""
    if checkpoint.suffix == ".tflite":
        return sources_in_manifest(checkpoint)
    return set(torch.load(checkpoint).get("sources", [f"an unknown checkpoint, {checkpoint.name}"]))


def fit(
    network: nn.Module,
    backward: Callable[[random.Random, float], float],
    checkpoint: Path,
    *,
    steps: int,
    rate: float,
    seed: int,
    sources: Iterable[str] = (),
) -> None:
    """`backward(rng, progress)` accumulates one batch's gradients and returns its loss.

    `sources` name the data, teachers and starting weights, for the terms of the result.
    """
    went_in = set(sources)
    _keep_freed_memory()
    network.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimisers, first = _optimisers(network, rate), 0
    peaks = [optimiser.param_groups[0]["lr"] for optimiser in optimisers]
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        network.load_state_dict(saved["network"])
        for optimiser, state in zip(optimisers, saved["optimisers"], strict=True):
            optimiser.load_state_dict(state)
        first, went_in = saved["step"], went_in | sources_of(checkpoint)
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    saved_at, mean_loss = time.monotonic(), 0.0
    for step in (bar := tqdm(range(first, steps), checkpoint.stem, steps, initial=first)):
        torch.manual_seed(seed << 32 | step)
        loss = backward(random.Random(seed << 32 | step), step / steps)
        for optimiser, peak in zip(optimisers, peaks, strict=True):
            optimiser.param_groups[0]["lr"] = peak * min(
                (step + 1) / WARMUP_STEPS, 1 - step / steps
            )
            optimiser.step()
            optimiser.zero_grad()
        mean_loss += (loss - mean_loss) / min(step - first + 1, 200)
        bar.set_postfix(loss=f"{mean_loss:.3f}", refresh=False)
        if step + 1 == steps or time.monotonic() - saved_at > CHECKPOINT_EVERY_S:
            state = {
                "network": network.state_dict(),
                "optimisers": [optimiser.state_dict() for optimiser in optimisers],
                "step": step + 1,
                "sources": sorted(went_in),
            }
            torch.save(state, partial := checkpoint.with_suffix(".partial"))
            partial.replace(checkpoint)
            saved_at = time.monotonic()
