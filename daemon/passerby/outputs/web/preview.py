"""The only way for camera pixels to leave the daemon: set-up mode, until it expires."""

import time

import cv2

from passerby.audience.types import Image

LONG_SIDE = 960


class Preview:
    def __init__(self, seconds: float) -> None:
        self._until = time.monotonic() + seconds
        self._image: Image | None = None
        self.frame_size: tuple[int, int] | None = None

    @property
    def seconds_left(self) -> float:
        return max(0, self._until - time.monotonic())

    def offer(self, image: Image | None) -> None:
        if image is not None:
            self.frame_size = image.shape[1], image.shape[0]
        self._image = image if self.seconds_left else None

    def jpeg(self) -> bytes | None:
        if (image := self._image) is None or not self.seconds_left:
            return None
        scale = min(1, LONG_SIDE / max(image.shape))
        return cv2.imencode(".jpg", cv2.resize(image, None, fx=scale, fy=scale))[1].tobytes()
