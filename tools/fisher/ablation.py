"""The paper's Table 7 and Figure 4, and the readings of its unclear passages, on a subset."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.linear_model import Ridge

from passerby.audience.types import Detector, Floats
from passerby.vision.fisher.encoder import Mixture, normalised
from passerby.vision.fisher.geometry import TRIANGLE, align
from passerby.vision.fisher.sift import DenseSift
from tools.fisher.vocabulary import find_faces, learn_vocabulary
from tools.tables import Table

TRAIN_FACES, DESCRIPTORS = 3000, 30_000


@dataclass(frozen=True)
class Variant:
    scales: tuple[int, ...] = (4, 8)
    step: int = 6
    gaussians: int = 128
    paper_mouth: float | None = None  # with the paper's eyes, in place of the shipped triangle
    variance_in_equation_1: bool = False
    normalise: bool = True


VARIANTS = {
    "As shipped: scales 4 and 8, step 6, 128 Gaussians": Variant(),
    "Equation 1 over the variance, as printed": Variant(variance_in_equation_1=True),
    "No power or L2 normalisation": Variant(normalise=False),
    "The paper's triangle, mouth at half height": Variant(paper_mouth=0.5),
    "The paper's triangle, mouth at 0.8": Variant(paper_mouth=0.8),
    "Scales 4, 6, 8 and 10, step 2": Variant(scales=(4, 6, 8, 10), step=2),
    "Step 2": Variant(step=2),
    "Step 8": Variant(step=8),
    **{f"{count} Gaussians": Variant(gaussians=count) for count in (16, 64, 256)},
}


def _encode(variant: Variant, mixture: Mixture, features: Floats) -> Floats:
    gradients = mixture.gradients(features)
    if variant.variance_in_equation_1:
        gradients[: mixture.means.size] /= mixture.deviations.ravel()
    return normalised(gradients) if variant.normalise else gradients


def ablation(folder: Path, detector: Detector) -> Table:
    """On the val split, since the shipped reading was chosen by it."""
    yield ["Variant", "Age MAE", "Gender", "ms a face"]
    train, val = (
        list(find_faces(folder, split, TRAIN_FACES, detector)) for split in ("train", "val")
    )
    truth = np.array([(row.age, row.gender == "male") for *_, row in train + val], np.float32)
    for name, variant in VARIANTS.items():
        mouth = variant.paper_mouth
        triangle = (
            np.array([(0.2, 0.2), (0.8, 0.2), (0.5, mouth)], np.float32) if mouth else TRIANGLE
        )
        faces = [align(image, face, triangle) for image, face, _ in train + val]
        sift = DenseSift(variant.scales, variant.step)
        features, mixture = learn_vocabulary(
            faces[: len(train)], sift, variant.gaussians, DESCRIPTORS, 0
        )
        start = time.process_time()
        points = np.array([_encode(variant, mixture, features(face)) for face in faces])
        ms = (time.process_time() - start) * 1000 / len(faces)
        points /= np.linalg.norm(points, axis=1).mean()  # one penalty then suits every variant
        guess = (
            Ridge(0.5).fit(points[: len(train)], truth[: len(train)]).predict(points[len(train) :])
        )
        error = np.abs(guess - truth[len(train) :])
        yield [name, f"{error[:, 0].mean():.2f}", f"{(error[:, 1] < 0.5).mean():.1%}", f"{ms:.2f}"]
