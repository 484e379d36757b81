"""A detector and an estimator that see whatever a script says, to drive the rest without models."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from passerby.audience.types import AGE_BINS, CLASSES, Box, Detection, Estimate, Floats, Image, Pose

_LANDMARKS = np.zeros((5, 2), np.float32)


def _chances(trait: str, value: object, confidence: float) -> Floats:
    if trait == "age":
        assert isinstance(value, int | float)
        bell = np.exp(-0.5 * ((np.arange(AGE_BINS) - value) / 3) ** 2).astype(np.float32)
        return np.asarray(bell / bell.sum(), np.float32)
    others = (1 - confidence) / (len(CLASSES[trait]) - 1)
    return np.array(
        [confidence if option == value else others for option in CLASSES[trait]], np.float32
    )


@dataclass
class Puppet:
    box: Box
    traits: Mapping[str, object] = field(default_factory=lambda: {"age": 30, "gender": "female"})
    yaw: float = 0
    score: float = 0.95
    confidence: float = 0.95
    quality: float = 0.6

    def estimate(self) -> Estimate:
        chances = {
            trait: _chances(trait, value, self.confidence) for trait, value in self.traits.items()
        }
        return Estimate(Pose(self.yaw, 0, 0), self.quality, chances)


class Puppeteer:
    def __init__(self) -> None:
        self.cast: list[Puppet] = []
        self.scans = self.estimates = 0

    def _visible(self, min_score: float) -> list[Detection]:
        return [Detection(p.box, p.score, _LANDMARKS) for p in self.cast if p.score >= min_score]

    def scan(self, image: Image, min_score: float) -> list[Detection]:
        self.scans += 1
        return self._visible(min_score)

    def look_near(self, image: Image, box: Box, min_score: float) -> list[Detection]:
        return [face for face in self._visible(min_score) if face.box.intersection(box)]

    def estimate(self, image: Image, face: Detection) -> Estimate:
        self.estimates += 1
        return next(puppet for puppet in self.cast if puppet.box == face.box).estimate()
