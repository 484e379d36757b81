"""From an aligned face to its Fisher vector."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from passerby.audience.types import Floats, Image
from passerby.vision.fisher.sift import DenseSift

NEGLIGIBLE = -25.0  # log odds; smaller ones would be denormal floats, which are slow


@dataclass(frozen=True)
class Mixture:
    """Gaussians with diagonal covariance."""

    priors: Floats
    means: Floats
    deviations: Floats

    @cached_property
    def _log_density(self) -> Floats:
        """Each Gaussian's weighted log density, as a linear map of x, x squared and 1."""
        precision = self.deviations**-2
        constant = np.log(self.priors) - (
            np.log(self.deviations) + self.means**2 * precision / 2
        ).sum(1)
        return np.column_stack([self.means * precision, -precision / 2, constant]).astype(
            np.float32
        )

    def gradients(self, features: Floats) -> Floats:
        """The paper's equations 1 and 2, the first over the deviation and not the variance."""
        moments = np.concatenate([features, features**2, np.ones_like(features[:, :1])], axis=1)
        shares = self._log_density @ moments.T
        shares -= shares.max(0)
        np.exp(np.maximum(shares, NEGLIGIBLE, out=shares), out=shares)
        shares /= shares.sum(0)
        sums, size = shares @ moments, features.shape[1]
        first, second, mass = sums[:, :size], sums[:, size:-1], sums[:, -1:]
        centred = first - self.means * mass
        spread = (second - self.means * (first + centred)) / self.deviations**2 - mass
        root = np.sqrt(self.priors)[:, None]
        return np.stack([centred / (self.deviations * root), spread / (root * 2**0.5)]).ravel()


def normalised(gradients: Floats) -> Floats:
    """Signed square root, then unit length."""
    sizes = np.abs(gradients)
    roots: Floats = np.sqrt(sizes / (sizes.sum() + 1e-12))
    return np.copysign(roots, gradients)


@dataclass(frozen=True)
class LocalFeatures:
    """Dense SIFT, reduced by PCA and joined by its place."""

    sift: DenseSift
    mean: Floats
    components: Floats

    def __call__(self, face: Image) -> Floats:
        return np.concatenate(
            [(self.sift(face) - self.mean) @ self.components, self.sift.places], axis=1
        )
