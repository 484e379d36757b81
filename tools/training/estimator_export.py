"""Calibrates the multitask network's confidence on the val split, and exports it."""

import json
import random
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar
from torch import Tensor

from passerby.audience.profile import INTERVAL, age_quantiles
from passerby.audience.types import CLASSES
from tools.training.dequantize import blend
from tools.training.estimator import predict
from tools.training.estimator_batches import Faces
from tools.training.estimator_network import V4, EstimatorNetwork
from tools.training.estimator_targets import Targets, is_labelled
from tools.training.face_store import FaceSet
from tools.training.layers import Conv, as_input
from tools.training.mobilenet_v4 import even_out_channels
from tools.training.tflite import to_tflite

MIN_LABELS = 30  # to calibrate a head on
OLDER_WOMEN = 1.0  # log odds; on val, it about evens out the errors of older women and men
PRIOR_WEIGHT = 1  # toward no change, which keeps a few labels from making a head certain


def _class_calibration(trait: str, logits: Tensor, allowed: Tensor) -> tuple[Tensor, Tensor]:
    """The gain and per-class shift of the greatest likelihood."""
    seen = allowed.sum(0) > 0  # the val split says nothing of any other class
    seen |= trait == "eyes"  # but eyes that people called open or closed are not "partial"

    def cost(values: list[float]) -> float:
        scaled = (logits.double() * values[0] + torch.tensor(values[1:]))[:, seen]
        likelihood = (scaled.log_softmax(1) + allowed[:, seen].log()).logsumexp(1).mean()
        change = (values[0] - 1) ** 2 + float(np.square(values[1:]).sum())
        return PRIOR_WEIGHT * change / len(logits) - float(likelihood)

    gain, *shift = minimize(cost, [1.0] + [0.0] * logits.shape[1]).x
    return torch.tensor(gain).float(), torch.tensor(shift).float()


def _age_calibration(logits: Tensor, ages: Tensor, sources: NDArray[np.str_]) -> Tensor:
    """The gain at which the interval covers what it claims, in the hardest set too."""
    groups = [sources == name for name in np.unique(sources)]
    groups = [group for group in groups if group.sum() >= MIN_LABELS] or groups

    def miss(gain: float) -> float:
        low, _, high = np.array([age_quantiles(p) for p in (logits * gain).softmax(1).numpy()]).T
        covered = (low <= ages.numpy()) & (ages.numpy() <= high)
        least = min(float(covered[group].mean()) for group in groups)
        return abs(least - (INTERVAL[1] - INTERVAL[0]))

    return torch.tensor(minimize_scalar(miss, bounds=(0.4, 2), options={"xatol": 0.01}).x).float()


def _last_layer(network: EstimatorNetwork, head: str) -> Conv:
    layer = network.get_submodule(f"heads.{head}.1")
    assert isinstance(layer, Conv)
    return layer


@torch.no_grad()
def _model_labelled(network: EstimatorNetwork, val: Faces) -> tuple[dict[str, Tensor], Targets]:
    """Logits and targets of faces damaged as in training. The teachers saw them clean."""
    rng = random.Random(0)
    batches = [
        val.draw(rng, 64, network.side, network.zoom) for _ in range(min(len(val) // 8 + 1, 100))
    ]
    outputs = [network(as_input(images)) for images, _ in batches]
    logits = {trait: torch.cat([o[trait] for o in outputs]).flatten(1) for trait in CLASSES}
    return logits, np.concatenate([targets for _, targets in batches])


def calibrated(network: EstimatorNetwork, sets: list[FaceSet]) -> EstimatorNetwork:
    """Each head by the val split's own labels, or else by its model-labelled faces."""
    val = Faces(sets, "val", model_labels=False)
    logits = predict(network, val)
    # Of the other faces only women and children have a beard's label, which would make it rarer.
    taught = Faces([face_set.taught for face_set in sets], "val")
    evidence = (logits, val.targets), _model_labelled(network, taught)
    for trait in CLASSES:
        for outputs, targets in evidence:
            if (known := torch.from_numpy(is_labelled(targets, trait))).sum() >= MIN_LABELS:
                allowed = torch.from_numpy(targets[trait].copy())[known]
                _last_layer(network, trait).rescale(
                    *_class_calibration(trait, outputs[trait][known], allowed)
                )
                break
    low, high = torch.from_numpy(val.targets["age"].copy()).T
    if (exact := low == high).sum() >= MIN_LABELS:
        gain = _age_calibration(logits["age"][exact], low[exact], val.sources[exact.numpy()])
        _last_layer(network, "age").rescale(gain)
    return network


def export_estimator(checkpoint: Path, sets: list[FaceSet], start: Path | None) -> bytes:
    network, rng = EstimatorNetwork.load(checkpoint), random.Random(0)
    if start:
        blend(network, start)
    network, train = calibrated(network, sets), Faces(sets, "train")
    # A head with no labels has learnt nothing, so the daemon must not find it.
    for name in list(network.heads):
        if name == "embedding" or (name != "pose" and not is_labelled(train.targets, name).any()):
            del network.heads[name]
    if "age" not in network.heads:
        raise ValueError("some faces need an age: the daemon withholds the traits of minors")
    batches = [as_input(train.draw(rng, 64, network.side, network.zoom)[0]) for _ in range(8)]
    if network.width == V4:
        even_out_channels(network.trunk, batches[0])
    view = {"side": network.side, "zoom": network.zoom}
    description = {"kind": "estimator", **view, "older_women": OLDER_WOMEN}
    return to_tflite(network, batches, json.dumps(description))
