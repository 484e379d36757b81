"""Completes the detector's training photos with a teacher: landmarks, and boxes where none are."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from passerby.capture.images import read_image
from tools.box_sets import read_boxes
from tools.evaluation.signage_ap import overlaps
from tools.faces import load_image
from tools.labels import read_labels
from tools.peers import Pixels, Rows, YuNet

SURE, DOUBTFUL = 0.7, 0.35  # teacher scores; between them a region is neither face nor background
LOOSE_BOXES = ("fddb", "face-masks")  # unlike WIDER FACE's, so the teacher's replace them
# A face is a row: x, y, width, height, five landmarks (NaN when unknown), and the weight of its
# landmarks. A negative weight marks a region to ignore.
TAUGHT, MEASURED, IGNORED = 1.0, 3.0, -1.0
MIRRORED_LANDMARKS = [1, 0, 2, 4, 3]


def _teach(teacher: YuNet, image: Pixels, side: int) -> Rows:
    """The teacher's faces, averaged with those it finds in the mirror image."""
    scale = side / max(image.shape[:2])
    margin = 64 if side < 256 else 0  # a portrait may have none
    canvas = np.zeros((side + 2 * margin, side + 2 * margin, 3), np.uint8)
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    canvas[margin : margin + small.shape[0], margin : margin + small.shape[1]] = small
    faces, twins = teacher(canvas), teacher(canvas[:, ::-1].copy())
    twins[:, 0] = len(canvas) - twins[:, 0] - twins[:, 2]
    points = twins[:, 4:14].reshape(-1, 5, 2)[:, MIRRORED_LANDMARKS] * [-1, 1] + [len(canvas), 0]
    twins[:, 4:14] = points.reshape(-1, 10)
    for face, overlap in zip(faces, overlaps(faces, twins), strict=True):
        if overlap.size and overlap.max() > 0.5:
            face[:] = (face + twins[overlap.argmax()]) / 2
    faces[:, [0, 1, *range(4, 14)]] -= margin
    faces[:, :14] /= scale
    return faces


def _merge(taught: Rows, truth: Rows, *, exact: bool) -> Rows:
    """Every listed face, and those that only the teacher saw. `exact` boxes are kept."""
    rows = np.full((len(truth), 15), np.nan, np.float32)
    rows[:, :4], rows[:, 14] = truth[:, :4], np.where(truth[:, 4] > 0, 0, IGNORED)
    extra = []
    for face, overlap in zip(taught, overlaps(taught, truth), strict=True):
        sure = face[14] >= SURE
        if overlap.size and overlap.max() > 0.3:
            row = rows[overlap.argmax()]
            if sure and row[14] >= 0:
                start = 4 if exact else 0
                row[start:] = [*face[start:14], TAUGHT]
        elif sure or not exact:
            extra.append([*face[:14], TAUGHT if sure and not exact else IGNORED])
    return np.concatenate([rows, np.array(extra, np.float32).reshape(-1, 15)])


def _photos(folder: Path, listing: Path, teacher: YuNet) -> Iterator[tuple[Path, Rows]]:
    boxes = read_boxes(listing)
    exact = folder.name not in LOOSE_BOXES
    for row in tqdm([r for r in read_labels(folder) if r.split == "train"], desc=folder.name):
        taught = _teach(teacher, load_image(row.file), 800 if exact else 448)
        yield row.file, _merge(taught, boxes[row.file.relative_to(folder).as_posix()], exact=exact)


def _portraits(folder: Path, teacher: YuNet, limit: int) -> Iterator[tuple[Path, Rows]]:
    rows = [row for row in read_labels(folder) if row.split == "train"]
    random.Random(0).shuffle(rows)
    for row in tqdm(rows if rows[0].landmarks else rows[:limit], desc=folder.name):
        taught = _teach(teacher, load_image(row.file), 160)
        faces = _merge(taught, np.zeros((0, 5), np.float32), exact=False)
        if row.landmarks and len(faces):
            distance = np.abs(faces[:, 4:14] - row.landmarks).mean(1) / faces[:, 3]
            if distance.min() < 0.15:
                faces[distance.argmin(), 4:] = [*row.landmarks, MEASURED]
        if len(faces):
            # A portrait has a face, so the teacher's best one counts even where it is in doubt.
            faces[0, 14] = max(faces[0, 14], 0)
            yield row.file, faces


def _unlabelled(folder: Path, teacher: YuNet, limit: int) -> Iterator[tuple[Path, Rows]]:
    files = sorted(folder.rglob("*.jpg"))
    random.Random(0).shuffle(files)
    for file in tqdm(files[:limit], desc=folder.name):
        if (image := read_image(file)) is not None:
            yield (
                file,
                _merge(_teach(teacher, image, 448), np.zeros((0, 5), np.float32), exact=False),
            )


def label_photos(folder: Path, listings: Path, teacher_file: Path, out: Path, limit: int) -> None:
    """A folder holds photos with listed boxes, portraits with a labels.csv, or just photos."""
    result = out / f"{folder.name}.json"
    if result.exists():
        return
    teacher = YuNet(teacher_file, DOUBTFUL)
    candidates = (folder / "boxes.txt", listings / f"{folder.name}.txt")
    if listing := next((file for file in candidates if file.exists()), None):
        photos = _photos(folder, listing, teacher)
    elif (folder / "labels.csv").exists():
        photos = _portraits(folder, teacher, limit)
    else:
        photos = _unlabelled(folder, teacher, limit)
    labelled = {str(file.resolve()): faces.tolist() for file, faces in photos}
    out.mkdir(parents=True, exist_ok=True)
    result.write_text(json.dumps(labelled))
