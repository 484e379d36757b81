"""Gender, age, age group and ethnicity, each from dot products with the Fisher vector."""

import io
import zipfile
from collections.abc import Collection

import numpy as np

from passerby.audience.types import AGE_GROUP_STARTS, CLASSES, Estimate, Face, Floats, Image
from passerby.errors import ModelError
from passerby.picture import Picture
from passerby.vision.fisher import ddag
from passerby.vision.fisher.encoder import LocalFeatures, Mixture, normalised
from passerby.vision.fisher.geometry import align, landmark_pose
from passerby.vision.fisher.sift import DenseSift
from passerby.vision.quality import quality

CLASS_COUNTS = {
    "gender": len(CLASSES["gender"]),
    "ethnicity": len(CLASSES["ethnicity"]),
    "age_group": len(AGE_GROUP_STARTS),
}


class FisherEstimator:
    def __init__(self, content: bytes, traits: Collection[str]) -> None:
        try:
            stored = np.load(io.BytesIO(content), allow_pickle=False)
            arrays: dict[str, Floats] = {
                name: stored[name].astype(np.float32) for name in stored.files
            }
            sift = DenseSift(stored["scales"].tolist(), int(stored["step"]))
            self._features = LocalFeatures(sift, arrays["pca_mean"], arrays["pca_components"])
            self._mixture = Mixture(arrays["priors"], arrays["means"], arrays["deviations"])
            self._triangle = arrays["triangle"]
            self._age_scores, self._age_table = arrays["age_scores"], arrays["age_table"]
        except (ValueError, KeyError, AttributeError, EOFError, zipfile.BadZipFile):
            raise ModelError(
                "the Fisher model is damaged, or was not made by `train-fisher`"
            ) from None
        self._heads = {
            head: (arrays[f"{head}_weights"], arrays[f"{head}_offsets"])
            for head in (*CLASS_COUNTS, "age")
            if head.removesuffix("_group") in traits and f"{head}_weights" in arrays
        }

    def estimate(self, picture: Picture, face: Face, *, mirrored: bool = False) -> Estimate:
        aligned = align(picture, face, self._triangle)
        chances = self.predict(aligned[:, ::-1].copy() if mirrored else aligned)
        return Estimate(landmark_pose(face), quality(aligned, face), chances)

    def predict(self, aligned: Image) -> dict[str, Floats]:
        if not self._heads:
            return {}
        vector = normalised(self._mixture.gradients(self._features(aligned)))
        result = {}
        for head, (weights, offsets) in self._heads.items():
            scores = (weights @ vector + offsets).tolist()
            is_age = head == "age"
            result[head] = (
                self._ages(scores[0]) if is_age else ddag.probabilities(scores, CLASS_COUNTS[head])
            )
        return result

    def _ages(self, score: float) -> Floats:
        """How true ages were spread among held-out faces with this regression score."""
        scores, table = self._age_scores, self._age_table
        row, share = divmod(float(np.interp(score, scores, np.arange(len(scores)))), 1)
        ages: Floats = (
            table[int(row)] * (1 - share) + table[min(int(row) + 1, len(table) - 1)] * share
        )
        return ages
