"""Trains the whole Fisher Vector estimator, and returns it as plain arrays."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from sklearn.linear_model import LogisticRegression
from sklearn.utils.extmath import randomized_svd
from tqdm import tqdm

from passerby.audience.profile import group_of
from passerby.audience.types import AGE_BINS, AGE_GROUP_STARTS, CLASSES, Detector, Floats, Image
from passerby.vision.fisher import ddag
from passerby.vision.fisher.encoder import normalised
from passerby.vision.fisher.estimator import CLASS_COUNTS
from passerby.vision.fisher.geometry import TRIANGLE, align
from passerby.vision.fisher.sift import DenseSift
from tools.fisher.ridge import cross_validated_ridge
from tools.fisher.tipcac import Tipcac
from tools.fisher.vocabulary import find_faces, learn_vocabulary
from tools.labels import Labels

SCALES, STEP, GAUSSIANS, DESCRIPTORS = (4, 8), 6, 128, 200_000
MAX_FACES = 60_000  # 4 GB of Fisher vectors
RANKS = (250, 750, 1500)  # tried for T-IPCAC; the paper's rule gives about the first
AGE_ROWS = 40
WIDEST_AGE_RANGE = 10


def _class_of(labels: Labels, head: str) -> int:
    if head == "age_group":
        groups = {group_of(age) for age in labels.age_range or ()}
        return list(AGE_GROUP_STARTS).index(groups.pop()) if len(groups) == 1 else -1
    value = labels.broad_ethnicity if head == "ethnicity" else labels.gender
    return CLASSES[head].index(value) if value else -1


def _age_of(labels: Labels) -> float:
    low, high = labels.age_range or (0, np.inf)
    return (low + high) / 2 if high - low <= WIDEST_AGE_RANGE else np.nan


def _classifier(
    tipcac: Tipcac, train: NDArray[Any], points: Floats, val: NDArray[Any], classes: int
) -> tuple[Floats, Floats]:
    """A row for each pair, its rank chosen and its score scaled to log odds on the val faces."""
    rows = []
    for a, b in tqdm(ddag.pairs(classes), desc="T-IPCAC"):
        among = (val == a) | (val == b)
        held, is_first = points[among], val[among] == a
        best = None
        for rank in RANKS:
            weights, offset = tipcac.fit(train == a, train == b, rank)
            scores = held @ weights + offset
            merit = (scores[is_first] > 0).mean() + (scores[~is_first] <= 0).mean()
            if best is None or merit > best[0]:
                best = merit, np.append(weights, offset) / scores.std(), scores / scores.std()
        assert best
        platt = LogisticRegression(fit_intercept=False, class_weight="balanced")
        rows.append(best[1] * abs(platt.fit(best[2][:, None], is_first).coef_.item()))
    table = np.array(rows, np.float32)
    return table[:, :-1], table[:, -1]


def _age_table(scores: Floats, ages: Floats) -> dict[str, Floats]:
    groups = np.array_split(np.argsort(scores), min(AGE_ROWS, max(1, len(scores) // 20)))
    years = ages.round().clip(0, AGE_BINS - 1).astype(int)
    counts = [np.bincount(years[group], minlength=AGE_BINS) / len(group) for group in groups]
    # Labels heap on round numbers, the more so the older the face.
    table = [gaussian_filter1d(row, 0.4 + 0.05 * (row @ np.arange(AGE_BINS))) for row in counts]
    return {
        "age_scores": np.array([scores[g].mean() for g in groups], np.float32),
        "age_table": np.array(table, np.float32),
    }


def _collect(
    folders: Sequence[Path], limit: int, split: str, detector: Detector
) -> tuple[list[Image], list[Labels]]:
    faces, labels = [], []
    for folder in folders:
        for image, face, row in find_faces(folder, split, limit, detector):
            faces.append(align(image, face))
            labels.append(row)
    if not faces:
        raise ValueError(f"no face was found in the {split} split")
    return faces, labels


def train_fisher(folders: Sequence[Path], limit: int, detector: Detector, seed: int) -> bytes:
    """`limit` is the most faces to take from each folder."""
    faces, labels = _collect(folders, limit, "train", detector)
    val_faces, val_labels = _collect(folders, limit, "val", detector)
    ages = np.array([_age_of(row) for row in labels], np.float32)
    if len(faces) > MAX_FACES:
        raise ValueError(f"{len(faces)} faces would not fit in memory; the limit is {MAX_FACES}")
    if np.isnan(ages).all():
        raise ValueError("some faces need an age: the daemon withholds the traits of minors")
    features, mixture = learn_vocabulary(
        faces, DenseSift(SCALES, STEP), GAUSSIANS, DESCRIPTORS, seed
    )
    points = np.empty((len(faces) + len(val_faces), 2 * mixture.means.size), np.float32)
    for row, face in enumerate(tqdm(faces + val_faces, desc="encoding")):
        points[row] = normalised(mixture.gradients(features(face)))
    centre = points[: len(faces)].mean(0)
    points -= centre
    points, val_points = points[: len(faces)], points[len(faces) :]

    # The square root evens out the error, which grows with age.
    weights, offset, held_out, _ = cross_validated_ridge(points, np.sqrt(ages))
    heads = {"age": (weights[None], np.array([offset], np.float32))}
    size = min(RANKS[-1], len(points))
    tipcac = Tipcac(points, randomized_svd(points, size, n_iter=1, random_state=seed)[2])
    for head, classes in CLASS_COUNTS.items():
        train, val = (
            np.array([_class_of(row, head) for row in rows]) for rows in (labels, val_labels)
        )
        if all((train == n).sum() > 2 and (val == n).any() for n in range(classes)):
            heads[head] = _classifier(tipcac, train, val_points, val, classes)
    arrays: dict[str, Any] = {
        "scales": SCALES, "step": STEP, "triangle": TRIANGLE,
        "pca_mean": features.mean, "pca_components": features.components, **vars(mixture),
        **_age_table(held_out[~np.isnan(ages)], ages[~np.isnan(ages)]),
    }  # fmt: skip
    arrays.pop("_log_density")
    for head, (weights, offsets) in heads.items():
        arrays[f"{head}_weights"] = weights.astype(np.float16)
        arrays[f"{head}_offsets"] = offsets - arrays[f"{head}_weights"] @ centre
    np.savez_compressed(content := io.BytesIO(), **arrays)
    return content.getvalue()
