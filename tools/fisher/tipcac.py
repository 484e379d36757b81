"""T-IPCAC: Fisher's direction after whitening only the leading principal components."""

import numpy as np
from numpy.typing import NDArray

from passerby.audience.types import Floats


def partly_whiten(vectors: Floats, axes: Floats, singular_values: Floats) -> Floats:
    """The paper's equation 7 without its D x D matrix. `axes` are rows, the last the weakest."""
    gains = singular_values[-1] / singular_values - 1
    whitened: Floats = vectors + (vectors @ axes.T * gains) @ axes
    return whitened


def threshold(first: Floats, second: Floats) -> float:
    """Equation 4: as many deviations from one class's mean as from the other's."""
    return float(
        first.mean() + first.std() * (second.mean() - first.mean()) / (first.std() + second.std())
    )


class Tipcac:
    """Trains classifiers on subsets of the same points.

    Each takes its principal components within one shared `basis`, whose rows span the leading
    components of all the points: one truncated SVD then serves every pair of classes.
    """

    def __init__(self, points: Floats, basis: Floats) -> None:
        self._points, self._basis, self._reduced = points, basis, points @ basis.T

    def fit(
        self, first: NDArray[np.bool_], second: NDArray[np.bool_], rank: int
    ) -> tuple[Floats, float]:
        """Weights and offset of a score that is positive for the first class."""
        reduced = self._reduced[first | second]
        reduced = reduced - reduced.mean(0)
        variances, axes = np.linalg.eigh(reduced.T @ reduced)
        rank = min(rank, len(reduced) // 2, len(variances))
        axes, singular_values = axes.T[::-1][:rank] @ self._basis, np.sqrt(variances[::-1][:rank])
        gap = (first / first.sum() - second / second.sum()).astype(np.float32) @ self._points
        direction = partly_whiten(gap, axes, singular_values)
        weights = partly_whiten(direction / np.linalg.norm(direction), axes, singular_values)
        scores = self._points @ weights
        return weights, -threshold(scores[first], scores[second])
