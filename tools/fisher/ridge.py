"""Ridge regression whose constant is chosen by five-fold cross-validation."""

import numpy as np
from tqdm import trange

from passerby.audience.types import Floats

FOLDS = 5
PENALTIES = (0.03, 0.1, 0.3, 1.0, 3.0)  # for points of unit length
ITERATIONS = 60


def cross_validated_ridge(points: Floats, targets: Floats) -> tuple[Floats, float, Floats, float]:
    """Weights, offset, each point's held-out prediction and the chosen penalty.

    `points` are centred; a NaN target leaves a point out. Every fold and penalty is a column of one
    conjugate-gradient solve, which reads the points far fewer times than a solve for each.
    """
    known = ~np.isnan(targets)
    offset, fold = float(targets[known].mean()), np.arange(len(points)) % FOLDS
    # The extra fold leaves nothing out.
    used = np.tile((fold != np.arange(FOLDS + 1)[:, None]) & known, (len(PENALTIES), 1)).astype(
        np.float32
    )
    penalties = np.repeat(np.array(PENALTIES, np.float32), FOLDS + 1)[:, None]
    residual = (used * np.nan_to_num(targets - offset)) @ points
    weights, direction = np.zeros_like(residual), residual.copy()
    size = (residual**2).sum(1, keepdims=True)
    for _ in trange(ITERATIONS, desc="ridge"):
        product = (direction @ points.T * used) @ points + penalties * direction
        stride = size / ((direction * product).sum(1, keepdims=True) + 1e-30)
        weights += stride * direction
        residual -= stride * product
        size, before = (residual**2).sum(1, keepdims=True), size
        direction = residual + size / (before + 1e-30) * direction
    predictions = (weights @ points.T).reshape(len(PENALTIES), FOLDS + 1, -1) + offset
    held_out = predictions[:, fold, np.arange(len(points))]
    best = int(np.abs(held_out - targets)[:, known].mean(1).argmin())
    return weights[best * (FOLDS + 1) + FOLDS], offset, held_out[best], PENALTIES[best]
