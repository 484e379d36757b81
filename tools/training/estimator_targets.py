"""Turns labels into targets, and scores the network's outputs against them."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from passerby.audience.types import AGE_BINS, CLASSES, Floats
from passerby.vision.mobilenet import DEGREES_PER_UNIT
from tools.labels import Labels

# A class label is the set of classes that it allows; an unknown one allows all, at no loss.
TARGET = np.dtype(
    [(trait, "f4", len(classes)) for trait, classes in CLASSES.items()]
    + [("age", "f4", 2), ("pose", "f4", 3), ("pose_weight", "f4", 3)]
)
Targets = NDArray[np.void]
YEARS = torch.arange(AGE_BINS).float()
WEIGHTS = {"gender": 2.0, "ethnicity": 0.4, "age": 1.2, "pose": 0.5, "smile": 1.0}
OTHER_WEIGHT = 0.7
TRUST = 0.35  # a teacher's weight, against a label's
EYES_TRUST = 0.15  # of that: more would teach that eyes are open wherever the set is not CEW
# Rare classes weigh more in training. Calibration takes the bias that this causes back out.
CLASS_WEIGHTS = {"eyewear": (1, 3), "beard": (1, 2), "moustache": (1, 5), "eyes": (1, 1, 2)}
# Model-labelled eye states, by the gap between the eyelids over the eye's width. Narrow eyes are
# open, unless the lids all but meet.
EYELIDS = (
    (0.18, (1, 0, 0)),
    (0.12, (1, 1, 0)),
    (0.08, (0, 1, 0)),
    (0.045, (0, 1, 1)),
    (0, (0, 0, 1)),
)
# The trait teacher's logits under which a face lacks a trait, and over which it has it.
TAUGHT = {
    "smile": (-2.1, -1.3), "eyewear": (-2.2, 0.9), "beard": (-0.6, 0.3), "moustache": (0, 1.6),
    "covered": (-1.5, 0.8),
}  # fmt: skip
BEARDLESS_AGE = 12


def _model_labelled(labels: Labels, facts: np.void) -> dict[str, object]:
    taught: dict[str, object] = {
        trait: bool(facts[trait] > high)
        for trait, (low, high) in TAUGHT.items()
        if facts[trait] < low or facts[trait] > high
    }
    if labels.gender == "female" or (labels.age_range or (0, math.inf))[1] <= BEARDLESS_AGE:
        taught |= {"beard": False, "moustache": False}
    if labels.describes_a_face and math.isnan(facts["covered"]):
        taught["covered"] = False  # as all but a few portraits are
    return {"covered": True} if taught.get("covered") else taught


def target_of(labels: Labels, facts: np.void, *, model_labels: bool = True) -> tuple[object, ...]:
    stated = dict(labels) | {"ethnicity": labels.broad_ethnicity}
    known = _model_labelled(labels, facts) if model_labels else {}
    known |= {trait: value for trait, value in stated.items() if value is not None}
    allowed: dict[str, object] = {
        trait: [known.get(trait) in (None, value) for value in classes]
        for trait, classes in CLASSES.items()
    }
    if model_labels and labels.eyes is None:
        allowed["eyes"] = next((a for gap, a in EYELIDS if facts["eyelids"] >= gap), (1, 1, 1))
    pose, weight = list(facts["pose"]), [0.5] * 3
    if labels.yaw is not None and labels.pitch is not None and abs(labels.pitch) < 45:
        pose[:2], weight[:2] = (labels.yaw, labels.pitch), (3, 1)
    return (*allowed.values(), labels.age_range or (math.nan, math.nan), pose, weight)


def age_loss(logits: Tensor, ages: Tensor) -> Tensor:
    """An exact age is a bell over the years; a range asks only that the mass lie inside it."""
    known = ~ages[:, 0].isnan()
    low, high = ages.nan_to_num().clamp(max=AGE_BINS - 1).T[:, :, None]
    spread = 0.5 + 0.035 * low
    log_bell = -0.5 * ((YEARS - YEARS.clamp(low, high)) / spread) ** 2
    log_p, bell = logits.log_softmax(1), log_bell.softmax(1)
    divergence = F.kl_div(log_p, bell, reduction="none").sum(1)
    outside = -(log_p + log_bell).logsumexp(1)
    mean = log_p.exp() @ YEARS
    error = (mean - mean.detach().clamp(low[:, 0], high[:, 0])).abs()
    exact = (low == high)[:, 0]
    return (
        torch.where(exact, divergence, 0.75 * outside + 0.25 * divergence) + 0.05 * error
    ) * known


def _trust(name: str, target: Tensor, progress: float) -> Tensor:
    """A teacher fills in for missing labels. Beside a known one it fades, so it can be outdone."""
    unknown = target[:, 0].isnan() if name == "age" else target.min(1).values > 0
    trust = torch.where(unknown, TRUST, 2 * TRUST * max(0, 1 - progress / 0.8))
    return trust * EYES_TRUST if name == "eyes" else trust


def summed_loss(
    outputs: dict[str, Tensor], targets: Targets, taught: dict[str, Floats], progress: float
) -> Tensor:
    """`taught` holds a teacher's probabilities, all zero where it has nothing to say."""
    total = torch.zeros(())
    for name, output in outputs.items():
        logits, target = output.flatten(1).float(), torch.from_numpy(targets[name].copy())
        if name == "pose":
            errors = F.smooth_l1_loss(logits, target / DEGREES_PER_UNIT, reduction="none", beta=0.1)
            loss = (errors * torch.from_numpy(targets["pose_weight"].copy())).sum(1)
        elif name == "age":
            loss = age_loss(logits, target)
        else:
            weight = target @ torch.tensor(CLASS_WEIGHTS.get(name, [1] * target.shape[1])).float()
            log_p = logits.log_softmax(1)
            loss = -(log_p + target.log()).logsumexp(1) * weight / target.sum(1)
            # Keeps the logits in int8's range.
            loss -= 0.004 * log_p.mean(1) * (target.min(1).values == 0)
        if name in taught:
            soft = torch.from_numpy(taught[name])
            divergence = F.kl_div(logits.log_softmax(1), soft, reduction="none").sum(1)
            loss = loss + divergence * _trust(name, target, progress)
        total = total + WEIGHTS.get(name, OTHER_WEIGHT) * loss.mean()
    return total
