"""A detector and an estimator that see whatever a script says, to drive the rest without models."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from passerby.audience.types import (
    AGE_BINS,
    CLASSES,
    Box,
    Estimate,
    Face,
    Floats,
    Head,
    Pose,
    Sighting,
)
from passerby.picture import Picture

_LANDMARKS = np.zeros((5, 2), np.float32)
_WARDROBE = np.eye(8, dtype=np.float32)
SIDE_FROM, BACK_FROM = 50, 110  # degrees of yaw


def _chances(trait: str, value: object, confidence: float, spread: float) -> Floats:
    if trait == "age":
        assert isinstance(value, int | float)
        bell = np.exp(-0.5 * ((np.arange(AGE_BINS) - value) / spread) ** 2).astype(np.float32)
        return np.asarray(bell / bell.sum(), np.float32)
    others = (1 - confidence) / (len(CLASSES[trait]) - 1)
    return np.array(
        [confidence if option == value else others for option in CLASSES[trait]], np.float32
    )


@dataclass
class Puppet:
    box: Box  # of the head
    traits: Mapping[str, object] = field(default_factory=lambda: {"age": 30, "gender": "female"})
    yaw: float = 0
    pitch: float = 0
    score: float = 0.95
    confidence: float = 0.95
    age_spread: float = 3
    quality: float = 0.6
    has_body: bool = True
    clothes: int = 0  # one of eight colours

    def head(self) -> Head:
        face = Face(self.box, self.score * (abs(self.yaw) < BACK_FROM), _LANDMARKS)
        return Head(self.score, face, float(abs(self.yaw) < SIDE_FROM), Pose(self.yaw, self.pitch))

    def sighting(self) -> Sighting:
        if not self.has_body:
            return Sighting(self.box, self.score)
        (x, y), unit = self.box.centre, self.box.height
        body = Box(x - 1.2 * unit, y - 0.7 * unit, 2.4 * unit, 8 * unit)
        return Sighting(self.box, self.score, body, self.score, _WARDROBE[[self.clothes] * 2])

    def estimate(self) -> Estimate:
        chances = {
            trait: _chances(trait, value, self.confidence, self.age_spread)
            for trait, value in self.traits.items()
        }
        return Estimate(Pose(self.yaw, self.pitch), self.quality, chances)


class Puppeteer:
    finds_bodies = True

    def __init__(self) -> None:
        self.cast: list[Puppet] = []
        self.scans = self.looks = self.estimates = 0

    def _visible(self, min_score: float) -> list[Puppet]:
        return [puppet for puppet in self.cast if puppet.score >= min_score]

    def scan(self, picture: Picture, min_score: float) -> list[Sighting]:
        self.scans += 1
        return [puppet.sighting() for puppet in self._visible(min_score)]

    def look(self, picture: Picture, box: Box, min_score: float) -> list[Head]:
        self.looks += 1
        patch = Box.around(*box.centre, 2 * box.height, 2 * box.height)
        return [p.head() for p in self._visible(min_score) if p.box.scaled(0.1).intersection(patch)]

    def faces(self, picture: Picture, min_score: float) -> list[Face]:
        return [puppet.head().face for puppet in self._visible(min_score)]

    def estimate(self, picture: Picture, face: Face, *, mirrored: bool = False) -> Estimate:
        self.estimates += 1
        return next(puppet for puppet in self.cast if puppet.box == face.box).estimate()
