"""The test splits through the daemon's own detection. A missed face scores as wrong."""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from tqdm import tqdm

from passerby.app import build_detector, build_estimator
from passerby.audience.events import Profile
from passerby.audience.profile import raw_profile
from passerby.audience.types import (
    AGE_BINS,
    CLASSES,
    Estimate,
    Estimator,
    Face,
    Floats,
    Image,
    Pose,
)
from passerby.picture import Decoded
from passerby.settings.perception import DetectorSettings, EstimatorSettings
from passerby.vision.still import estimate_still
from tools.faces import labelled_face
from tools.labels import Labels, read_labels

MISSED_AGE = 30
FAIRFACE_GROUP_STARTS = (3, 10, 20, 30, 40, 50, 60, 70)
ALL_TRAITS = frozenset([*CLASSES, "age"]) - {"covered"}
EYE_SETS, CELEBA_SETS = ("cew-closed", "lfw"), ("celeba", "celeba-64")


@dataclass(frozen=True)
class Sample:
    labels: Labels
    image: Image
    face: Face | None


@dataclass(frozen=True)
class Outcome:
    labels: Labels
    profile: Profile
    pose: Pose | None = None
    chances: Mapping[str, Floats] = field(default_factory=dict)

    def guess(self, trait: str) -> Any:
        """The likelier value, whether or not it is sure enough to publish."""
        if trait in self.chances and trait in CLASSES:
            return CLASSES[trait][self.chances[trait].argmax()]
        label = getattr(self.profile, trait, None)
        return label.value if label else MISSED_AGE if trait == "age" else None

    def truth(self, trait: str) -> Any:
        return getattr(self.labels, "broad_ethnicity" if trait == "ethnicity" else trait)


Judge = Callable[[Sample], Outcome]


def shipped(model: str = "default", backend: Any = "mobilenet") -> Estimator:
    return build_estimator(EstimatorSettings(backend=backend, model=model, ethnicity=True))[1]


def outcome_of(labels: Labels, estimate: Estimate) -> Outcome:
    chances = estimate.probabilities
    return Outcome(labels, raw_profile(chances, ALL_TRAITS), estimate.pose, chances)


def judge_by(estimator: Estimator) -> Judge:
    def judge(sample: Sample) -> Outcome:
        if not sample.face:
            return Outcome(sample.labels, Profile())
        return outcome_of(
            sample.labels, estimate_still(estimator, Decoded(sample.image), sample.face)
        )

    return judge


class HeldOut:
    def __init__(self, data: Path) -> None:
        self.data, self._settings = data, DetectorSettings()
        self._detector = build_detector(self._settings)[1]
        self._set, self._outcomes = cache(self._load), cache(self._judge)

    def sample(self, labels: Labels, image: Any) -> Sample:
        return Sample(labels, image, labelled_face(self._detector, image, self._settings.min_score))

    def samples(self, *sets: str) -> list[Sample]:
        """In a fixed random order, so that the first few are a fair subset."""
        return [sample for name in sets for sample in self._set(name)]

    def outcomes(self, judge: Judge, *sets: str) -> list[Outcome]:
        return [outcome for name in sets for outcome in self._outcomes(judge, name)]

    def _load(self, name: str) -> list[Sample]:
        rows = [row for row in read_labels(self.data / name) if row.split == "test"]
        rows = [row for row in rows if row.eyes or name not in EYE_SETS]
        random.Random(0).shuffle(rows)
        return [
            self.sample(row, cv2.imread(str(row.file))) for row in tqdm(rows, name, leave=False)
        ]

    def _judge(self, judge: Judge, name: str) -> list[Outcome]:
        return [judge(sample) for sample in self._set(name)]


def mean(values: Iterable[float]) -> float:
    return float(np.mean(list(values)))


def accuracy(outcomes: Sequence[Outcome], trait: str) -> float:
    return mean(o.guess(trait) == o.truth(trait) for o in outcomes if o.truth(trait) is not None)


def balanced_accuracy(outcomes: Sequence[Outcome], trait: str) -> float:
    """Eyes are scored as closed or not: no test label says "partial"."""
    same = {"partial": "open"}
    return mean(
        mean(
            same.get(o.guess(trait), o.guess(trait)) == value
            for o in outcomes
            if o.truth(trait) == value
        )
        for value in {o.truth(trait) for o in outcomes} - {None}
    )


def age_error(outcomes: Sequence[Outcome]) -> float:
    return mean(abs(o.guess("age") - o.truth("age")) for o in outcomes)


def age_group_accuracy(outcomes: Sequence[Outcome], slack: int = 0) -> float:
    """In FairFace's nine groups."""

    def group(age: float) -> int:
        return int(np.digitize(min(round(age), AGE_BINS), FAIRFACE_GROUP_STARTS))

    return mean(
        bool(o.profile.age) and abs(group(o.guess("age")) - group(o.truth("age_min"))) <= slack
        for o in outcomes
    )


def yaw_error(outcomes: Sequence[Outcome]) -> float:
    """A missed face counts as facing the camera."""
    return mean(abs((o.pose.yaw if o.pose else 0) - o.truth("yaw")) for o in outcomes)
