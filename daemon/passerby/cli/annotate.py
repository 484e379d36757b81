"""Draws results on the user's own picture or video, for `analyze --annotate`."""

from collections.abc import Iterable
from pathlib import Path

import cv2

from passerby.audience.events import Profile
from passerby.audience.types import Image
from passerby.errors import PasserbyError

Mark = tuple[tuple[float, float, float, float], str, Profile]  # box, title and profile
COLOUR = (120, 220, 60)


def _caption(profile: Profile) -> str:
    labels = (profile.gender, profile.age or profile.age_group)
    named = [str(label.value) for label in labels if label]
    worn = [name for name, label in vars(profile).items() if label and label.value is True]
    return " ".join(named + worn)


def drawn(image: Image, marks: Iterable[Mark]) -> Image:
    image, (height, width, _) = image.copy(), image.shape
    scale = max(0.4, width / 1600)
    for (x, y, across, down), title, profile in marks:
        left, top = round(x * width), round(y * height)
        cv2.rectangle(
            image,
            (left, top, round(across * width), round(down * height)),
            COLOUR,
            round(scale * 3),
        )
        place = (left, max(top - 6, round(30 * scale)))
        cv2.putText(
            image,
            f"{title} {_caption(profile)}",
            place,
            cv2.FONT_HERSHEY_SIMPLEX,
            scale,
            COLOUR,
            1,
            cv2.LINE_AA,
        )
    return image


def write_picture(path: Path, image: Image) -> None:
    try:
        path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())
    except cv2.error:
        raise PasserbyError(f"{path}: a picture's name must end in .jpg or .png") from None


class Film:
    def __init__(self, path: Path, fps: float) -> None:
        self._path, self._fps, self._writer = path, fps, cv2.VideoWriter()

    def add(self, image: Image) -> None:
        codec, size = cv2.VideoWriter.fourcc(*"mp4v"), (image.shape[1], image.shape[0])
        if not self._writer.isOpened() and not self._writer.open(
            str(self._path.absolute()), cv2.CAP_FFMPEG, codec, self._fps, size
        ):
            raise PasserbyError(f"{self._path}: cannot write a video there; end its name in .mp4")
        self._writer.write(image)

    def close(self) -> None:
        self._writer.release()
