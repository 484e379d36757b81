"""Estimates a face that is seen only once."""

from passerby.audience.types import Estimate, Estimator, Face, Pose
from passerby.picture import Picture


def estimate_still(estimator: Estimator, picture: Picture, face: Face) -> Estimate:
    """The mean of the face and its mirror image, which a track's estimates take in turns."""
    plain, mirrored = (estimator.estimate(picture, face, mirrored=m) for m in (False, True))
    return Estimate(
        Pose(*((a + b) / 2 for a, b in zip(plain.pose, mirrored.pose, strict=True))),
        plain.quality,
        {name: (p + mirrored.probabilities[name]) / 2 for name, p in plain.probabilities.items()},
    )
