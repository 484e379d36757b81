"""Test faces as short tracks of small, blurred frames: what pooling gains, and who is protected."""

import random
from collections.abc import Callable, Iterator, Sequence

from cv2.typing import MatLike

from passerby.audience.pool import Pool
from passerby.audience.types import Estimate, Estimator
from passerby.picture import Decoded
from tools import degrade
from tools.evaluation import held_out
from tools.evaluation.conditions import with_face_height
from tools.evaluation.held_out import ALL_TRAITS, HeldOut, Outcome, Sample, mean, outcome_of
from tools.tables import Table

LOOKS, POOLED_TRACKS, TRACKS_PER_BAND = 5, 500, 500
BANDS = ((0, 12), (13, 17), (18, 25), (30, 120))


def _clear(sample: Sample, rng: random.Random) -> MatLike:
    return degrade.jpeg(degrade.noise(with_face_height(sample, rng.uniform(64, 112)), 2, rng), 80)


def _poor(sample: Sample, rng: random.Random) -> MatLike:
    small = with_face_height(sample, rng.uniform(32, 80))
    blurred = degrade.motion_blur(small, rng.uniform(1, 4), rng)
    return degrade.jpeg(degrade.random_camera(blurred, rng, 4), 60)


Camera = Callable[[Sample, random.Random], MatLike]


def estimates(
    faces: HeldOut, estimator: Estimator, sample: Sample, rng: random.Random, camera: Camera = _poor
) -> Iterator[Estimate]:
    for n in range(LOOKS):
        if (seen := faces.sample(sample.labels, camera(sample, rng))).face:
            yield estimator.estimate(Decoded(seen.image), seen.face, mirrored=n % 2 == 1)


def pooled(looks: Sequence[Estimate]) -> Pool:
    pool = Pool(ALL_TRAITS, profile_minors=True)
    pool.release()
    for n, estimate in enumerate(looks):
        pool.add(estimate, n / 5)
    return pool


def pooling(faces: HeldOut, estimator: Estimator) -> Table:
    rng, single, whole = random.Random(0), list[Outcome](), []
    for sample in faces.samples("utkface")[:POOLED_TRACKS]:
        looks = list(estimates(faces, estimator, sample, rng))
        single += [Outcome(sample.labels, outcome_of(sample.labels, e).profile) for e in looks]
        whole.append(Outcome(sample.labels, pooled(looks).profile))
    yield ["", "Gender right", "Gender null", "Age MAE"]
    for name, outcomes in (("Single frames", single), (f"Pooled over {LOOKS}", whole)):
        unsure = mean(not o.profile.gender for o in outcomes)
        right, error = held_out.accuracy(outcomes, "gender"), held_out.age_error(outcomes)
        yield [name, f"{right:.1%}", f"{unsure:.1%}", f"{error:.2f}"]


def minors(faces: HeldOut, estimator: Estimator) -> Table:
    rng, samples = random.Random(0), faces.samples("utkface", "appa-real")
    rng.shuffle(samples)
    yield [
        "True age",
        "Tracks",
        "Profile withheld: clear, poor",
        "`unless_minor` blocks: clear, poor",
    ]
    for low, high in BANDS:
        band = [s for s in samples if low <= (s.labels.age or 0) <= high][:TRACKS_PER_BAND]
        withheld, blocks = [], []
        for camera in (_clear, _poor):
            pools = [pooled(list(estimates(faces, estimator, s, rng, camera))) for s in band]
            withheld.append(f"{mean(pool.verdict.may_be_minor for pool in pools):.1%}")
            blocks.append(f"{mean(not pool.surely_adult for pool in pools):.1%}")
        name = f"{low} to {high}" if high < 100 else f"{low} up"
        yield [name, len(band), ", ".join(withheld), ", ".join(blocks)]
