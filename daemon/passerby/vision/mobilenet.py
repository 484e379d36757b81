"""The multitask MobileNet: one trunk, and a head for each trait and for head pose."""

import math
from collections.abc import Callable, Collection
from typing import Self

import numpy as np

from passerby.audience.types import Detection, Estimate, Floats, Image, Pose
from passerby.vision.alignment import face_roll, upright_square
from passerby.vision.litert import Network, describe, keep_outputs
from passerby.vision.quality import quality
from passerby.vision.warp import warp

DEGREES_PER_UNIT = 10.0  # of the pose head


class MobileNetEstimator:
    def __init__(self, network: Callable[[Image], dict[str, Floats]], side: int) -> None:
        self._network, self._side = network, side

    @classmethod
    def load(cls, content: bytes, traits: Collection[str]) -> Self:
        """The heads of all other traits are cut from the graph, and so never computed."""
        side = describe(content, "estimator")["side"]
        return cls(Network(keep_outputs(content, {"pose", *traits})), side)

    def estimate(self, image: Image, face: Detection) -> Estimate:
        aligned = warp(image, upright_square(face, self._side), self._side, smooth=True)
        outputs = self._network(aligned)
        yaw, pitch, roll = (
            unit * DEGREES_PER_UNIT for unit in outputs.pop("pose").ravel().tolist()
        )
        probabilities = {}
        for trait, logits in outputs.items():
            odds = np.exp(logits.ravel())  # the export bounds every logit
            probabilities[trait] = odds / odds.sum()
        pose = Pose(yaw, pitch, roll + math.degrees(face_roll(face)))
        return Estimate(pose, quality(aligned[::2, ::2], face), probabilities)
