"""What perception hands to the audience logic, and the two protocols that produce it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol, get_args

import numpy as np
from numpy.typing import NDArray

from passerby.vocabulary import AgeGroup, Ethnicity, Eyes, Gender

if TYPE_CHECKING:
    from passerby.picture import Picture

Image = NDArray[np.uint8]  # height x width x BGR
Floats = NDArray[np.float32]

# The order of each trait's probabilities.
CLASSES: dict[str, tuple[str | bool, ...]] = {
    "gender": get_args(Gender),
    "ethnicity": get_args(Ethnicity),
    "eyes": get_args(Eyes),
    "eyewear": (False, True),
    "smile": (False, True),
    "beard": (False, True),
    "moustache": (False, True),
    "covered": (False, True),  # the mouth, by a mask or a hand; never published
}
LOWER_FACE = ("smile", "beard", "moustache")  # unknown while the mouth is covered
AGE_BINS = 100  # one a year
AGE_GROUP_STARTS: dict[AgeGroup, int] = {
    "infant": 0, "child": 3, "young_adult": 18, "adult": 35, "senior": 60,
}  # fmt: skip
ADULT_AGE = AGE_GROUP_STARTS["young_adult"]


class Box(NamedTuple):
    """Pixels."""

    x: float
    y: float
    width: float
    height: float

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.width / 2, self.y + self.height / 2

    @classmethod
    def around(cls, x: float, y: float, width: float, height: float) -> "Box":
        return cls(x - width / 2, y - height / 2, width, height)

    def scaled(self, factor: float) -> "Box":
        """About its centre."""
        return Box.around(*self.centre, self.width * factor, self.height * factor)

    def fractions(self, width: int, height: int) -> tuple[float, float, float, float]:
        """The part inside the frame, as fractions of it."""
        edges = (
            self.x / width,
            self.y / height,
            (self.x + self.width) / width,
            (self.y + self.height) / height,
        )
        left, top, right, bottom = (round(min(max(edge, 0.0), 1.0), 4) for edge in edges)
        return left, top, round(right - left, 4), round(bottom - top, 4)

    def intersection(self, other: "Box") -> float:
        x, y, width, height = self
        left, top, across, down = other
        if left >= x + width or x >= left + across or top >= y + height or y >= top + down:
            return 0.0
        return (min(x + width, left + across) - max(x, left)) * (
            min(y + height, top + down) - max(y, top)
        )

    def overlap(self, other: "Box") -> float:
        """Intersection over union."""
        shared = self.intersection(other)
        return shared and shared / (self.width * self.height + other.width * other.height - shared)


@dataclass(frozen=True, slots=True)
class Face:
    box: Box  # hairline to chin
    score: float
    # Eyes, nose and mouth corners, left to right in the image, as 5 x 2 pixels.
    landmarks: Floats


class Pose(NamedTuple):
    """Degrees: yaw toward the image's right, pitch upward, roll clockwise."""

    yaw: float
    pitch: float
    roll: float = 0


@dataclass(frozen=True, slots=True)
class Head:
    """A close look at a head, from any side."""

    score: float
    face: Face  # where it is or would be; its score is low when it does not show
    front: float  # the chance that the head is seen from the front, not the side or the back
    pose: Pose


@dataclass(frozen=True, slots=True)
class Sighting:
    """One person in a scan: a body, a head, or both."""

    head: Box  # as a face's
    head_score: float  # 0 where only the body says where the head is
    body: Box | None = None
    body_score: float = 0
    # Of the clothes: a unit vector for each part of the body, or zeros where it is out of view.
    colours: Floats | None = None
    look: Head | None = None  # where the scan saw the head as closely as a look would

    @property
    def score(self) -> float:
        return max(self.head_score, self.body_score)


@dataclass(frozen=True, slots=True)
class Estimate:
    """One look at one face."""

    pose: Pose
    quality: float  # 0 to 1
    # By trait, in the order of CLASSES. "age" has one for each year, and an estimator with its own
    # classifier for age groups adds "age_group".
    probabilities: Mapping[str, Floats]


class Detector(Protocol):
    finds_bodies: bool

    def scan(self, picture: "Picture", min_score: float) -> list[Sighting]:
        """Everyone in a frame."""

    def look(self, picture: "Picture", box: Box, min_score: float) -> list[Head]:
        """The heads at about this place and size, for a small part of a scan's cost."""

    def faces(self, picture: "Picture", min_score: float) -> list[Face]:
        """Every face in a still image."""


class Estimator(Protocol):
    def estimate(self, picture: "Picture", face: Face, *, mirrored: bool = False) -> Estimate:
        """A face's mirror image is a second opinion on it. The pose is always the face's own."""
