"""Scores the estimator's outputs against labels, and against a teacher's."""

import torch
import torch.nn.functional as F
from torch import Tensor

from passerby.audience.types import AGE_BINS, CLASSES
from passerby.vision.mobilenet import DEGREES_PER_UNIT
from tools.training.estimator_network import OUTPUTS
from tools.training.hardware import on_device

WEIGHTS = {"gender": 2.0, "ethnicity": 0.4, "age": 1.2, "pose": 0.5, "smile": 1.0}
OTHER_WEIGHT = 0.7
# Rare classes weigh more in training. Calibration takes the bias that this causes back out.
CLASS_WEIGHTS = {"eyewear": (1, 3), "beard": (1, 2), "moustache": (1, 5), "eyes": (1, 1, 2)}
TEMPERATURES = {"age": 1.0} | dict.fromkeys(CLASSES, 2.0)  # at which a teacher is imitated


def _age_loss(logits: Tensor, ages: Tensor) -> Tensor:
    """An exact age is a bell over the years; a range asks only that the mass lie inside it."""
    known, years = ~ages[:, 0].isnan(), torch.arange(AGE_BINS, device=ages.device).float()
    low, high = ages.nan_to_num().clamp(max=AGE_BINS - 1).T[:, :, None]
    spread = 0.5 + 0.035 * low
    log_bell = -0.5 * ((years - years.clamp(low, high)) / spread) ** 2
    log_p, bell = logits.log_softmax(1), log_bell.softmax(1)
    divergence = F.kl_div(log_p, bell, reduction="none").sum(1)
    outside = -(log_p + log_bell).logsumexp(1)
    mean = log_p.exp() @ years
    error = (mean - mean.detach().clamp(low[:, 0], high[:, 0])).abs()
    exact = (low == high)[:, 0]
    return (
        torch.where(exact, divergence, 0.75 * outside + 0.25 * divergence) + 0.05 * error
    ) * known


def _class_loss(trait: str, logits: Tensor, allowed: Tensor) -> Tensor:
    weight = allowed @ on_device(CLASS_WEIGHTS.get(trait, [1] * allowed.shape[1])).float()
    log_p = logits.log_softmax(1)
    loss = -(log_p + allowed.log()).logsumexp(1) * weight / allowed.sum(1)
    # Keeps the logits in int8's range.
    return loss - 0.004 * log_p.mean(1) * (allowed.min(1).values == 0)


def summed(losses: dict[str, Tensor]) -> Tensor:
    parts = [WEIGHTS.get(name, OTHER_WEIGHT) * loss.mean() for name, loss in losses.items()]
    return torch.stack(parts).sum()


def label_loss(outputs: dict[str, Tensor], targets: dict[str, Tensor]) -> Tensor:
    """Of the first faces, as many as there are targets."""
    logits = {name: outputs[name][: len(targets[name])].flatten(1).float() for name in OUTPUTS}
    losses = {trait: _class_loss(trait, logits[trait], targets[trait]) for trait in CLASSES}
    errors = F.smooth_l1_loss(
        logits["pose"], targets["pose"] / DEGREES_PER_UNIT, reduction="none", beta=0.1
    )
    losses["pose"] = (errors * targets["pose_weight"]).sum(1)
    return summed(losses | {"age": _age_loss(logits["age"], targets["age"])})


def imitation_losses(outputs: dict[str, Tensor], taught: dict[str, Tensor]) -> dict[str, Tensor]:
    """By trait and face."""
    losses = {}
    for name, heat in TEMPERATURES.items():
        own, wanted = (
            (o[name].flatten(1).float() / heat).log_softmax(1) for o in (outputs, taught)
        )
        losses[name] = heat**2 * F.kl_div(own, wanted, reduction="none", log_target=True).sum(1)
    return losses
