"""A frame whose pixels are decoded only where, and as finely as, they are asked for."""

import math
from typing import NamedTuple, Protocol, cast, runtime_checkable

import cv2

from passerby.audience.types import Box, Image


class Cut(NamedTuple):
    image: Image  # BGR; may be a view of shared memory, so it is never written to
    covers: Box  # in the picture's pixels


@runtime_checkable
class Picture(Protocol):
    """`scale` is the least number of pixels wanted for each of the picture's, up to all it has."""

    @property
    def size(self) -> tuple[int, int]:
        """Width and height, in square pixels."""

    def cut(self, box: Box, scale: float) -> Cut:
        """At least the part of `box` that is inside the picture, and never empty."""

    def grey(self, scale: float) -> Image:
        """The whole picture's brightness, from 0 to 255, as height x width."""


def whole(picture: Picture, scale: float = 1) -> Image:
    """The picture in BGR, at exactly this scale."""
    width, height = picture.size
    image = picture.cut(Box(0, 0, width, height), scale).image
    return resized(image, (max(1, round(width * scale)), max(1, round(height * scale))))


def resized(image: Image, size: tuple[int, int]) -> Image:
    """Averages four well-spread samples a pixel, at a cost that the image's size hardly changes."""
    if image.shape[1::-1] == size:
        return image
    if image.shape[1] > 2.5 * size[0]:
        twice = 2 * size[0], 2 * size[1]
        image = cast("Image", cv2.resize(image, twice, interpolation=cv2.INTER_NEAREST_EXACT))
    return cast("Image", cv2.resize(image, size))


class Decoded:
    """A picture that is already a BGR array."""

    def __init__(self, image: Image) -> None:
        self._image, self.size = image, (image.shape[1], image.shape[0])

    def cut(self, box: Box, scale: float) -> Cut:
        left, top, right, bottom = pixel_edges(box, *self.size)
        return Cut(self._image[top:bottom, left:right], Box(left, top, right - left, bottom - top))

    def grey(self, scale: float) -> Image:
        size = tuple(max(1, math.ceil(side * min(scale, 1))) for side in self.size)
        return cast("Image", cv2.cvtColor(cv2.resize(self._image, size), cv2.COLOR_BGR2GRAY))


def pixel_edges(box: Box, width: int, height: int) -> tuple[int, int, int, int]:
    """Left, top, right and bottom of the whole pixels under a box: at least one, and inside."""
    left, top = min(max(int(box.x), 0), width - 1), min(max(int(box.y), 0), height - 1)
    right = min(max(math.ceil(box.x + box.width), left + 1), width)
    return left, top, right, min(max(math.ceil(box.y + box.height), top + 1), height)
