"""The training loop: seeded by step, so that a resumed run continues where it stopped."""

import ctypes
import random
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeVar

import cv2
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader
from tqdm import tqdm

from tools.shipping import sources_in_manifest
from tools.training.hardware import DEVICE, ON_GPU
from tools.training.optimisers import optimisers_for

Batch = TypeVar("Batch")
CHECKPOINT_EVERY_S = 60
WARMUP_STEPS = 100
SHOW_EVERY = 20  # steps; reading a loss makes the CPU wait for the GPU


@dataclass(frozen=True)
class Run:
    steps: int
    rate: float
    seed: int
    scale: int = 1  # times the usual batch
    workers: int = 0  # processes that draw batches

    def schedule(self, first: int) -> Iterator[tuple[int, float]]:
        """Each step from this one on, and its share of the way."""
        return ((step, step / self.steps) for step in range(first, self.steps))


@dataclass
class _Drawn(torch.utils.data.Dataset[Any]):
    draw: Callable[[random.Random, float], Any]
    seed: int

    def __getitem__(self, when: tuple[int, float]) -> tuple[int, float, Any]:
        step, progress = when
        return step, progress, self.draw(random.Random(self.seed << 32 | step), progress)


def _keep_freed_memory() -> None:
    """Stop glibc returning every activation to the kernel, which doubles the time of a step."""
    for option in (-1, -3):  # M_TRIM_THRESHOLD, M_MMAP_THRESHOLD
        ctypes.CDLL(None).mallopt(option, 2**31 - 1)


def read_checkpoint(checkpoint: Path) -> dict[str, Any]:
    return dict(torch.load(checkpoint, "cpu", mmap=True))


def sources_of(checkpoint: Path) -> set[str]:
    """Of a checkpoint, or an exported file."""
    if checkpoint.suffix == ".tflite":
        return sources_in_manifest(checkpoint)
    unknown = [f"an unknown checkpoint, {checkpoint.name}"]
    return set(read_checkpoint(checkpoint).get("sources", unknown))


def fit(
    network: nn.Module,
    draw: Callable[[random.Random, float], Batch],
    backward: Callable[[Batch, float], Tensor],
    checkpoint: Path,
    run: Run,
    *,
    sources: Iterable[str] = (),
    until: float = 1,
) -> None:
    """`draw` makes a batch; `backward` accumulates its gradients and returns its loss.

    Both are told the run's progress, from 0 to 1, and it pauses at `until`. `sources` name the
    data, teachers and starting weights, for the terms of the result.
    """
    _keep_freed_memory()
    cv2.setNumThreads(0)  # its threads do not survive a fork
    network.to(DEVICE, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimisers, done, went_in = optimisers_for(network, run.rate), 0, set(sources)
    peaks = [optimiser.param_groups[0]["lr"] for optimiser in optimisers]
    if checkpoint.exists():
        saved = read_checkpoint(checkpoint)
        network.load_state_dict(saved["network"])
        for optimiser, state in zip(optimisers, saved["optimisers"], strict=True):
            optimiser.load_state_dict(state)
        done, went_in = saved["step"], went_in | sources_of(checkpoint)

    def save() -> None:
        state = {
            "network": network.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in optimisers],
            "step": done,
            "sources": sorted(went_in),
        }
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
        torch.save(state, partial := checkpoint.with_suffix(".partial"))
        partial.replace(checkpoint)

    batches = DataLoader(
        _Drawn(draw, run.seed),
        batch_size=None,
        sampler=takewhile(lambda when: when[1] < until, run.schedule(done)),
        num_workers=run.workers,
        collate_fn=tuple,
        pin_memory=ON_GPU,
        multiprocessing_context="fork" if run.workers else None,
    )
    saved_at, losses = time.monotonic(), []
    for step, progress, batch in (bar := tqdm(batches, checkpoint.stem, run.steps, initial=done)):
        torch.manual_seed(run.seed << 32 | step)
        losses.append(backward(batch, progress).detach())
        for optimiser, peak in zip(optimisers, peaks, strict=True):
            optimiser.param_groups[0]["lr"] = peak * min((step + 1) / WARMUP_STEPS, 1 - progress)
            optimiser.step()
            optimiser.zero_grad()
        if (done := step + 1) % SHOW_EVERY == 0:
            losses = losses[-200:]
            bar.set_postfix(loss=f"{torch.stack(losses).mean():.3f}", refresh=False)
        if time.monotonic() - saved_at > CHECKPOINT_EVERY_S:
            save()
            saved_at = time.monotonic()
    save()
