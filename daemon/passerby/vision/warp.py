"""Cuts a region out of a frame, at a cost that does not depend on the frame's size."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from passerby.audience.types import Box, Image

GREY = (128, 128, 128)  # what the networks were taught lies beyond the frame
Affine = NDArray[np.float64]  # 2 x 3, from the cut's pixels to the frame's


def warp(image: Image, to_frame: Affine, side: int, *, smooth: bool = False) -> Image:
    """`smooth` averages four samples a pixel where the cut shrinks the frame much."""
    if smooth and abs(to_frame[0, 0]) + abs(to_frame[0, 1]) > 1.6:
        doubled = warp(image, to_frame * (0.5, 0.5, 1), side * 2)
        return cast("Image", cv2.resize(doubled, (side, side), interpolation=cv2.INTER_AREA))
    (a, b, x), (c, d, y) = to_frame.tolist()
    # OpenCV counts from pixel centres, boxes from corners.
    centred = np.array(((a, b, x + (a + b - 1) / 2), (c, d, y + (c + d - 1) / 2)))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cast(
        "Image", cv2.warpAffine(image, centred, (side, side), None, flags, borderValue=GREY)
    )


def around(image: Image, box: Box, face_px: int, side: int) -> tuple[Image, float, float, float]:
    """A square in which the box is centred and `face_px` high; then its scale, left and top."""
    scale = box.height / face_px
    x, y = box.centre
    left, top = x - scale * side / 2, y - scale * side / 2
    return warp(image, np.array(((scale, 0, left), (0, scale, top))), side), scale, left, top


def shrink(image: Image, scale: float) -> Image:
    if scale == 1:
        return image
    size = (max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale)))
    return cast("Image", cv2.resize(image, size))
