"""Aligned training faces on disk, with what the teachers say of them."""

import math
import random
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from passerby.audience.types import Box, Face, Image
from passerby.picture import Decoded
from passerby.vision.alignment import upright_square
from passerby.vision.warp import warp
from tools.faces import load_image, prominence
from tools.labels import Labels, read_labels
from tools.peers import IntelHeadPose, YuNet
from tools.terms import name_of_set
from tools.training.detector_teachers import FAINT_FACE, fitted
from tools.training.face_teachers import EMBEDDING, PROMPTS, Eyelids, Traits
from tools.training.head_labels import taught_head

SIDE, ZOOM = 200, 0.875  # room to shift and turn the network's square
POSE_VIEW, TRAIT_VIEW = np.s_[21:-21, 21:-21], np.s_[24:-24, 24:-24]  # what each teacher sees
FACTS = np.dtype([
    ("row", "i4"),  # of labels.csv
    ("height", "f4"),  # of the face in its photo, in pixels
    ("landmarks", "f4", (5, 2)),
    ("pose", "f4", 3),
    ("eyelids", "f4"),  # their gap over the eye's width; NaN where no teacher was asked
    *[(trait, "f4") for trait in PROMPTS],  # the teacher's logit; likewise
    ("embedding", "f2", EMBEDDING),  # the teacher's, of length 1; else zeros
])  # fmt: skip
SEARCH_SIDE, SEARCH_MARGIN = 144, 24
MIN_EYELID_PX, MAX_EYELID_YAW = 60, 30
TRAIT_BATCH, VAL_TRAITS_ONE_IN = 16, 6


@dataclass(frozen=True)
class FaceSet:
    name: str
    labels: list[Labels]
    facts: NDArray[np.void]
    pixels: NDArray[np.uint8]

    @property
    def sources(self) -> set[str]:
        taught = ["SigLIP 2"] * (not np.isnan(self.facts["smile"]).all())
        name = name_of_set(self.name, (row.open for row in self.labels))
        return {name, "YuNet-n", "Intel head pose", "MediaPipe face mesh", *taught}

    @property
    def taught(self) -> "FaceSet":
        """The faces that the trait teacher saw, or all if it saw none."""
        if not len(seen := np.flatnonzero(~np.isnan(self.facts["smile"]))):
            return self
        labels = [self.labels[n] for n in seen]
        return FaceSet(self.name, labels, self.facts[seen], self.pixels[seen])


class FaceFinder:
    """YuNet, so that no weights of ours take part in cutting the training faces."""

    def __init__(self, peers: Path) -> None:
        self._yunet = YuNet(peers / "yunet_n_dynamic.onnx", FAINT_FACE)

    def __call__(self, image: Image) -> Face | None:
        canvas, scale = fitted(image, SEARCH_SIDE, SEARCH_MARGIN)
        rows = self._yunet(canvas)
        rows[:, [0, 1, *range(4, 14)]] -= SEARCH_MARGIN
        rows[:, :14] /= scale
        faces = (Face(Box(*r[:4].tolist()), float(r[14]), r[4:14].reshape(5, 2)) for r in rows)
        return max(faces, key=lambda face: prominence(face, image), default=None)


def store_faces(folder: Path, out: Path, peers: Path) -> None:
    """Test images are left out, so that nothing downstream can train on them."""
    facts_file = out / f"{folder.name}.npz"
    if facts_file.exists():
        return
    out.mkdir(parents=True, exist_ok=True)
    find, head_pose, eyelids, facts = FaceFinder(peers), IntelHeadPose(peers), Eyelids(peers), []
    rows = read_labels(folder)
    is_labelled = any(labels.describes_a_face for labels in rows)  # else it is for the teachers
    with facts_file.with_suffix(".pixels").open("wb") as pixels:
        for row, labels in enumerate(tqdm(rows, desc=folder.name)):
            if labels.split == "test" or (is_labelled and not labels.describes_a_face):
                continue
            if not (face := find(image := load_image(labels.file))):
                continue
            to_frame = upright_square(face, SIDE, ZOOM)
            aligned = warp(Decoded(image), to_frame, SIDE)
            pixels.write(aligned.tobytes())
            points = cv2.transform(face.landmarks[None], cv2.invertAffineTransform(to_frame))[0]
            _, pitch, roll = pose = head_pose(aligned[POSE_VIEW])
            yaw = taught_head(np.array([0, 0, SIDE, SIDE, *points.ravel(), 1, *pose]))["angles"][0]
            plain = face.box.height >= MIN_EYELID_PX and abs(yaw) < MAX_EYELID_YAW
            gap = eyelids(aligned) if plain else math.nan
            untaught = (*[math.nan] * len(PROMPTS), 0)
            facts.append((row, face.box.height, points, (yaw, pitch, roll), gap, *untaught))
    np.savez(facts_file, facts=np.array(facts, FACTS), folder=str(folder.resolve()))


def teach_traits(store: Path, name: str, count: int, teacher: Traits) -> None:
    """Until `count` faces of the set have the teacher's traits, and enough to calibrate on.

    Men are favoured, for beards.
    """
    (faces,), rng = load_faces(store, [name]), random.Random(0)
    draws = [
        rng.random() / (1 + (row.gender == "male" and (row.age_range or (0, 0))[1] >= 20))
        for row in faces.labels
    ]
    order = np.argsort(draws)
    val = order[[faces.labels[n].split == "val" for n in order]]
    chosen = np.union1d(order[:count], val[: count // VAL_TRAITS_ONE_IN])
    chosen = chosen[np.isnan(faces.facts["smile"][chosen])]
    for first in tqdm(range(0, len(chosen), TRAIT_BATCH), desc=f"traits of {name}"):
        batch = chosen[first : first + TRAIT_BATCH]
        faces.facts["embedding"][batch], logits = teacher(
            [faces.pixels[n][TRAIT_VIEW] for n in batch]
        )
        for trait, column in zip(PROMPTS, logits.T, strict=True):
            faces.facts[trait][batch] = column
    folder = np.load(file := store / f"{name}.npz")["folder"]
    np.savez(file, facts=faces.facts, folder=folder)


def load_faces(store: Path, names: list[str] | None = None) -> list[FaceSet]:
    sets = []
    for file in [store / f"{name}.npz" for name in names] if names else sorted(store.glob("*.npz")):
        saved = np.load(file)
        if (facts := saved["facts"]).dtype != FACTS:
            raise ValueError(
                f"{file} is from another version: run prepare-estimator on a new folder"
            )
        labels = read_labels(Path(str(saved["folder"])))
        pixels = np.memmap(file.with_suffix(".pixels"), np.uint8, "r").reshape(-1, SIDE, SIDE, 3)
        sets.append(
            FaceSet(file.stem, [labels[row] for row in facts["row"]], facts, np.asarray(pixels))
        )
    if not sets:
        raise ValueError(f"{store} holds no faces: run prepare-estimator first")
    return sets
