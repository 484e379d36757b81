"""Aligned training faces on disk, with what two teachers say of their pose and eyelids."""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import dlib
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from passerby.audience.types import Detector, Image
from passerby.vision.alignment import face_roll, upright_square
from passerby.vision.warp import warp
from tools.faces import labelled_face, load_image
from tools.labels import Labels, read_labels
from tools.peers import IntelHeadPose

SIDE, ZOOM = 160, 0.875  # room to shift and turn the network's square
FACTS = np.dtype([
    ("row", "i4"),  # of labels.csv
    ("height", "f4"),  # of the face in its photo, in pixels
    ("turn", "f4"),  # degrees that alignment took out
    ("landmarks", "f4", (5, 2)),
    ("pose", "f4", 3),  # model-labelled
    ("eyelids", "f4"),  # model-labelled: their gap over the eye's width
])  # fmt: skip
MIN_EYELID_PX = 70
EYELIDS_EVERY = 3  # faces; measuring them costs as much as all the rest


@dataclass(frozen=True)
class FaceSet:
    name: str
    labels: list[Labels]
    facts: NDArray[np.void]
    pixels: NDArray[np.uint8]


def _eyelids(predictor: dlib.shape_predictor, aligned: Image) -> float:
    shape = predictor(cv2.cvtColor(aligned, cv2.COLOR_BGR2GRAY), dlib.rectangle(32, 40, 128, 135))
    eyes = np.array([(point.x, point.y) for point in shape.parts()[36:48]]).reshape(2, 6, 2)
    gaps = np.linalg.norm(eyes[:, [1, 2]] - eyes[:, [5, 4]], axis=2).mean()
    return float(gaps / np.linalg.norm(eyes[:, 0] - eyes[:, 3], axis=1).mean())


def store_faces(folder: Path, out: Path, detector: Detector, peers: Path, landmarks: Path) -> None:
    """Test images are left out, so that nothing downstream can train on them."""
    facts_file = out / f"{folder.name}.npz"
    if facts_file.exists():
        return
    out.mkdir(parents=True, exist_ok=True)
    head_pose, predictor, facts = IntelHeadPose(peers), dlib.shape_predictor(str(landmarks)), []
    with facts_file.with_suffix(".pixels").open("wb") as pixels:
        for row, labels in enumerate(tqdm(read_labels(folder), desc=folder.name)):
            if labels.split == "test":
                continue
            image = load_image(labels.file)
            if not (face := labelled_face(detector, image)):
                continue
            to_frame = upright_square(face, SIDE, ZOOM)
            aligned = warp(image, to_frame, SIDE, smooth=True)
            pixels.write(aligned.tobytes())
            points = cv2.transform(face.landmarks[None], cv2.invertAffineTransform(to_frame))[0]
            pose = head_pose(aligned[17:-17, 17:-17])
            plain = face.box.height >= MIN_EYELID_PX and max(map(abs, pose[:2])) < 22
            eyelids = (
                _eyelids(predictor, aligned) if plain and row % EYELIDS_EVERY == 0 else math.nan
            )
            facts.append(
                (row, face.box.height, math.degrees(face_roll(face)), points, pose, eyelids)
            )
    np.savez(facts_file, facts=np.array(facts, FACTS), folder=str(folder.resolve()))


def load_faces(store: Path, names: list[str] | None = None) -> list[FaceSet]:
    sets = []
    for file in [store / f"{name}.npz" for name in names] if names else sorted(store.glob("*.npz")):
        saved = np.load(file)
        facts, labels = saved["facts"], read_labels(Path(str(saved["folder"])))
        flat = np.memmap(file.with_suffix(".pixels"), np.uint8, "r")
        side = math.isqrt(flat.size // (3 * len(facts)))
        pixels = flat.reshape(-1, side, side, 3)
        sets.append(
            FaceSet(file.stem, [labels[row] for row in facts["row"]], facts, np.asarray(pixels))
        )
    if not sets:
        raise ValueError(f"{store} holds no faces: run prepare-estimator first")
    return sets
