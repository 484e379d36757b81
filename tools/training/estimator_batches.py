"""Draws batches of faces, cropped and degraded alike whichever set they come from."""

import random

import cv2
import numpy as np
from cv2.typing import MatLike

from passerby.audience.types import LOWER_FACE, Floats, Image
from passerby.vision.alignment import FACE_SHARE
from passerby.vision.warp import GREY, Affine
from tools import degrade
from tools.labels import Labels
from tools.training.estimator_targets import TARGET, Targets, target_of
from tools.training.face_store import ZOOM, FaceSet

# How often a set's face is drawn, against 1 for any other set.
SHARES = {
    "fairface": 1.6, "appa-real": 2.2, "genki4k": 2.2, "cew-closed": 3, "all-age-faces": 0.8,
    "celeba-64": 0.5, "mtfl": 0.6, "lfw": 0.25,
}  # fmt: skip
# Likewise for the faces that are misread most, or most dearly, and for those with a trait's label.
OLDER_WOMAN, OLDER_FROM, TEENAGER, TEENS, TAUGHT_FACE = 3.5, 50, 1.6, (13, 19), 2.0
COVERED_MOUTHS, COVERED_HAIR = 0.06, 0.06
SMALL_FACES, SMALL_PX = 0.3, (21, 68)  # of the damaged ones, and their heights
# By whether its own eyes are closed: how often a face gets others, and how often those are closed.
# The rest of a photo then says little of the label.
EYE_SWAPS = {False: (0.05, 0.7), True: (0.8, 0.15)}


def to_network(stored: int, side: int, zoom: float = 1, turn: float = 0) -> Affine:
    """The affine map from a stored face to the network's square; `turn` is anticlockwise."""
    middle = (stored - 1) / 2
    scale = zoom * side / (stored * ZOOM)
    matrix = np.asarray(cv2.getRotationMatrix2D((middle, middle), turn, scale), np.float64)
    matrix[:, 2] += (side - stored) / 2
    return matrix


def swap_eyes(face: MatLike, eyes: Floats, donor: MatLike, donor_eyes: Floats) -> MatLike:
    """Graft another face's eyes on, so that eye state cannot be read from the rest of the photo."""
    matrix = cv2.estimateAffinePartial2D(donor_eyes, eyes)[0]
    moved = cv2.warpAffine(donor, matrix, face.shape[:2], borderMode=cv2.BORDER_REPLICATE)
    share, gap = np.zeros(face.shape[:2], np.float32), float(np.linalg.norm(eyes[1] - eyes[0]))
    for x, y in eyes:
        cv2.ellipse(share, ((float(x), float(y)), (gap * 0.8, gap * 0.5), 0), (1,), -1)
    inside = share.astype(np.uint8)
    moved = cv2.add(moved, np.subtract(cv2.mean(face, inside), cv2.mean(moved, inside)))
    share = np.asarray(cv2.blur(share, (7, 7)), np.float32)
    return cv2.blendLinear(moved, face, share, 1 - share)


def _worth(labels: Labels, facts: np.void) -> float:
    low, high = labels.age_range or (0, 0)
    worth = OLDER_WOMAN if labels.gender == "female" and low >= OLDER_FROM else 1
    worth = TEENAGER if TEENS[0] <= high <= TEENS[1] and low == high else worth
    return worth if np.isnan(facts["smile"]) else max(worth, TAUGHT_FACE)


class Faces:
    """One split of several sets, as one list."""

    def __init__(self, sets: list[FaceSet], split: str, *, model_labels: bool = True) -> None:
        chosen = [(s, n) for s in sets for n, row in enumerate(s.labels) if row.split == split]
        if not chosen:
            raise ValueError(f"no face is in the {split} split")
        self.pixels = [s.pixels[n] for s, n in chosen]
        self.sources = np.array([s.name for s, _ in chosen])
        self.facts = np.array([s.facts[n] for s, n in chosen])
        self.targets = np.array(
            [target_of(s.labels[n], s.facts[n], model_labels=model_labels) for s, n in chosen],
            TARGET,
        )
        self.went_in = {source for face_set in sets for source in face_set.sources}
        shares = [SHARES.get(s.name, 1) * _worth(s.labels[n], s.facts[n]) for s, n in chosen]
        self._cumulative = np.cumsum(shares).tolist()
        gaps = np.linalg.norm(self.facts["landmarks"][:, 1] - self.facts["landmarks"][:, 0], axis=1)
        self._frontal = (gaps > [0.2 * len(face) for face in self.pixels]) & (
            self.facts["height"] > 45
        )
        eyes = self.targets["eyes"]
        self._donors = [
            np.flatnonzero(self._frontal & (eyes.sum(1) == 1) & (eyes[:, n] > 0)) for n in (0, 2)
        ]

    def __len__(self) -> int:
        return len(self.pixels)

    def plain(self, indices: range, side: int, zoom: float) -> Image:
        faces, size = (self.pixels[n] for n in indices), (side, side)
        return np.stack([cv2.warpAffine(f, to_network(len(f), side, zoom), size) for f in faces])

    def draw(
        self, rng: random.Random, count: int, side: int, zoom: float, damaged: float = 1
    ) -> tuple[Image, Targets]:
        """`damaged` is the share of faces that go through a random camera."""
        indices = rng.choices(range(len(self)), cum_weights=self._cumulative, k=count)
        targets, images = self.targets[indices], []
        for index, target in zip(indices, targets, strict=True):
            image = self._framed(rng, self._disguised(rng, index, target), target, side, zoom)
            images.append(
                self._damaged(rng, image, side, zoom) if rng.random() < damaged else image
            )
        return np.stack(images), targets

    def _disguised(self, rng: random.Random, index: int, target: np.void) -> MatLike:
        """The face, perhaps with other eyes or a mask. Labels that this spoils become unknown."""
        image: MatLike = self.pixels[index]
        points, chance = self.facts["landmarks"][index], rng.random()
        swapped, closed = EYE_SWAPS[bool(target["eyes"][2] > target["eyes"][1])]
        if self._frontal[index] and chance < swapped:
            donors = self._donors[rng.random() < closed]
            if len(donors):
                donor = rng.choice(donors)
                target["eyes"] = self.targets[donor]["eyes"]
                target["eyewear"], target["ethnicity"], target["age"] = 1, 1, np.nan
                target["embedding"] = 0
                donor_eyes = self.facts["landmarks"][donor, :2]
                return swap_eyes(image, points[:2], self.pixels[donor], donor_eyes)
        if chance > 1 - COVERED_MOUTHS:
            for trait in LOWER_FACE:
                target[trait] = 1
            target["covered"], target["embedding"] = (0, 1), 0
            return rng.choice((degrade.face_mask, degrade.hand))(image, points, rng)
        if chance > 1 - COVERED_MOUTHS - COVERED_HAIR:
            return degrade.headwear(image, points, rng)
        return image

    @staticmethod
    def _framed(
        rng: random.Random, image: MatLike, target: np.void, side: int, zoom: float
    ) -> MatLike:
        if rng.random() < 0.2:  # as tight as the sets that have no margin
            top, bottom, left, right = (int(rng.uniform(0.06, 0.22) * len(image)) for _ in range(4))
            inner = image[top:-bottom, left:-right]
            image = cv2.copyMakeBorder(
                inner, top, bottom, left, right, cv2.BORDER_CONSTANT, value=GREY
            )
        turn = rng.gauss(0, 12 if rng.random() < 0.1 else 4)
        matrix = to_network(len(image), side, zoom * rng.uniform(0.9, 1.1), turn)
        matrix[:, 2] += [rng.gauss(0, 0.025 * side * zoom) for _ in range(2)]
        image = cv2.warpAffine(image, matrix, (side, side), borderValue=GREY)
        target["pose"][2] -= turn
        if rng.random() < 0.5:
            image = cv2.flip(image, 1)
            target["pose"] *= (-1, 1, -1)
        return image

    @staticmethod
    def _damaged(rng: random.Random, image: MatLike, side: int, zoom: float) -> MatLike:
        if rng.random() < SMALL_FACES:
            height = degrade.between(rng, *SMALL_PX)
            image = degrade.low_resolution(image, min(1, height / (FACE_SHARE * side * zoom)))
        image = degrade.random_camera(image, rng, blur=side / 14)
        if rng.random() < 0.15:  # hair, a hand, another head
            patch = [
                rng.randrange(side),
                rng.randrange(side // 2),  # not over the mouth, which would then be covered
                *(rng.randint(side // 8, side // 3) for _ in "wh"),
            ]
            cv2.rectangle(image, patch, tuple(rng.randbytes(3)), -1)
        return image
