"""Whether confidence means what it says, and what pooling over a track gains."""

import random
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from passerby.audience.pool import Pool
from passerby.audience.types import Estimator
from tools import degrade
from tools.evaluation import held_out
from tools.evaluation.conditions import with_face_height
from tools.evaluation.held_out import (
    ALL_TRAITS,
    CELEBA_SETS,
    EYE_SETS,
    HeldOut,
    Judge,
    Outcome,
    mean,
)
from tools.tables import Table

SETS = {
    "gender": ("fairface", "utkface"), "smile": ("genki4k", *CELEBA_SETS), "eyewear": CELEBA_SETS,
    "beard": CELEBA_SETS, "moustache": CELEBA_SETS, "eyes": EYE_SETS,
    "ethnicity": ("fairface", "utkface"),
}  # fmt: skip
TRACKS, LOOKS = 600, 8


def _calibration_error(judged: Iterable[tuple[float, bool]]) -> float:
    """Expected calibration error in ten bins, of confidences and whether each was right."""
    confidence, right = np.array(list(judged)).T
    gaps = np.bincount((confidence * 9.99).astype(int), confidence - right)
    return float(np.abs(gaps).sum() / len(right))


def _published(outcomes: Sequence[Outcome], trait: str) -> Iterator[tuple[float, bool]]:
    for o in outcomes:
        label = getattr(o.profile, trait, None)
        if label and o.truth(trait) is not None and label.value != "partial":
            yield label.confidence, label.value == o.truth(trait)


def _closed_or_not(faces: HeldOut, estimator: Estimator) -> Iterator[tuple[float, bool]]:
    for sample in faces.samples(*EYE_SETS):
        if sample.face:
            closed = float(estimator.estimate(sample.image, sample.face).probabilities["eyes"][-1])
            yield max(closed, 1 - closed), (closed > 0.5) == (sample.labels.eyes == "closed")


def calibration(faces: HeldOut, judge: Judge, estimator: Estimator) -> Table:
    aged = [(o.profile.age, o.truth("age")) for o in faces.outcomes(judge, "utkface", "appa-real")]
    covered = mean(age.low <= truth <= age.high for age, truth in aged if age)
    judged = {name: _published(faces.outcomes(judge, *sets), name) for name, sets in SETS.items()}
    judged["eyes, closed or not"] = _closed_or_not(faces, estimator)
    yield ["", *judged, "80% age interval covers"]
    errors = (f"{_calibration_error(pairs):.3f}" for pairs in judged.values())
    yield ["Calibration error", *errors, f"{covered:.1%}"]


def pooling(faces: HeldOut, estimator: Estimator) -> Table:
    rng, judge, single, pooled = random.Random(0), held_out.judge_by(estimator), [], []
    for sample in faces.samples("utkface")[:TRACKS]:
        pool = Pool(ALL_TRAITS, profile_minors=True)
        for look in range(LOOKS):
            image = degrade.motion_blur(
                with_face_height(sample, rng.uniform(24, 64)), rng.uniform(1, 5), rng
            )
            seen = faces.sample(
                sample.labels, degrade.jpeg(degrade.random_camera(image, rng, 4), 50)
            )
            if seen.face:
                single.append(judge(seen))
                pool.add(estimator.estimate(seen.image, seen.face), look / 5)
        pooled.append(Outcome(sample.labels, pool.profile))
    yield ["", "Gender", "Age MAE"]
    for name, outcomes in (("Single frames", single), (f"Pooled over {LOOKS}", pooled)):
        yield [
            name,
            f"{held_out.accuracy(outcomes, 'gender'):.1%}",
            f"{held_out.age_error(outcomes):.2f}",
        ]
