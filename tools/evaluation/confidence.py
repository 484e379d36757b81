"""Whether confidence means what it says, and what pooling over a track gains."""

import random
from collections.abc import Sequence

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


def _calibration_error(outcomes: Sequence[Outcome], trait: str) -> float:
    """Expected calibration error, in ten bins."""
    judged = [
        (label.confidence, label.value == o.truth(trait))
        for o in outcomes
        if (label := getattr(o.profile, trait, None))
        and o.truth(trait) is not None
        and label.value != "partial"
    ]
    confidence, right = np.array(judged).T
    return float(
        np.abs(np.bincount((confidence * 9.99).astype(int), confidence - right)).sum() / len(judged)
    )


def calibration(faces: HeldOut, judge: Judge) -> Table:
    aged = [(o.profile.age, o.truth("age")) for o in faces.outcomes(judge, "utkface", "appa-real")]
    covered = mean(age.low <= truth <= age.high for age, truth in aged if age)
    yield ["", *SETS, "80% age interval covers"]
    errors = (
        _calibration_error(faces.outcomes(judge, *sets), trait) for trait, sets in SETS.items()
    )
    yield ["Calibration error", *(f"{error:.3f}" for error in errors), f"{covered:.1%}"]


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
