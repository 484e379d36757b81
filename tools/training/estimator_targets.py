"""Turns labels, and what the teachers say of a face, into targets."""

import math

import numpy as np
from numpy.typing import NDArray

from passerby.audience.types import CLASSES
from tools.labels import Labels
from tools.training.face_teachers import EMBEDDING

# A class label is the set of classes that it allows; an unknown one allows all, at no loss.
TARGET = np.dtype(
    [(trait, "f4", len(classes)) for trait, classes in CLASSES.items()]
    + [
        ("age", "f4", 2),
        ("pose", "f4", 3),
        ("pose_weight", "f4", 3),
        ("embedding", "f2", EMBEDDING),
    ]
)
Targets = NDArray[np.void]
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
    "smile": (-1.3, -0.4), "eyewear": (-1.5, 0), "beard": (-2.2, -1.3), "moustache": (-0.8, 0.4),
    "covered": (-1.3, 0),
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
    ages = labels.age_range or (math.nan, math.nan)
    return (*allowed.values(), ages, pose, weight, facts["embedding"])


def is_labelled(targets: Targets, trait: str) -> NDArray[np.bool_]:
    values = targets[trait]
    return np.asarray(~np.isnan(values[:, 0]) if trait == "age" else values.min(1) == 0)
