"""The multitask MobileNet: one trunk, and a head for each trait and for head pose."""

import math
from collections.abc import Collection
from typing import cast

import cv2
import numpy as np

from passerby.audience.types import Estimate, Face, Image, Pose
from passerby.picture import Picture
from passerby.vision.alignment import face_roll, upright_square
from passerby.vision.litert import Network, describe, keep_outputs
from passerby.vision.quality import quality
from passerby.vision.warp import warp

DEGREES_PER_UNIT = 10.0  # of the pose head
# Most older faces in the training data are men's. From this age, the file's `older_women` is added
# to the log odds of female, to undo that.
OLDER_FROM = 50
# On a smaller face a beard or a shadow passes for a moustache, which is then at most this likely.
MOUSTACHE_PX, BLURRED_MOUSTACHE = 48, 0.6
MIRRORED_ZOOM = 0.885  # two views that differ more err together less


class MobileNetEstimator:
    def __init__(self, content: bytes, traits: Collection[str]) -> None:
        """The heads of all other traits are cut from the graph, and so never computed."""
        description = describe(content, "estimator")
        self._network = Network(keep_outputs(content, {"pose", *traits}))
        self._side, self._zoom = description["side"], description.get("zoom", 1)
        self._older_women = description.get("older_women", 0)

    def estimate(self, picture: Picture, face: Face, *, mirrored: bool = False) -> Estimate:
        square = upright_square(face, self._side, self._zoom * (MIRRORED_ZOOM if mirrored else 1))
        aligned = warp(picture, square, self._side)
        outputs = self._network(cast("Image", cv2.flip(aligned, 1)) if mirrored else aligned)
        yaw, pitch, roll = (
            unit * DEGREES_PER_UNIT for unit in outputs.pop("pose").ravel().tolist()
        )
        probabilities = {}
        for trait, logits in outputs.items():
            odds = np.exp(logits.ravel())  # the export bounds every logit
            probabilities[trait] = odds / odds.sum()
        if "gender" in probabilities and "age" in probabilities:
            older = float(probabilities["age"][OLDER_FROM:].sum())
            odds = probabilities["gender"] * np.array(
                [math.exp(self._older_women * older), 1], "f4"
            )
            probabilities["gender"] = odds / odds.sum()
        if "moustache" in probabilities and face.box.height < MOUSTACHE_PX:
            chance = min(probabilities["moustache"][1], BLURRED_MOUSTACHE)
            probabilities["moustache"] = np.array([1 - chance, chance], "f4")
        turn = -1 if mirrored else 1
        pose = Pose(turn * yaw, pitch, turn * roll + math.degrees(face_roll(face)))
        return Estimate(pose, quality(aligned, face), probabilities)
