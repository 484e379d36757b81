"""Reads still images from disk."""

import warnings
from pathlib import Path
from typing import cast

import cv2
import numpy as np
import PIL.Image

from passerby.audience.types import Image
from passerby.errors import SourceError

MAX_IMAGE_PIXELS = 64_000_000


def read_image(path: Path) -> Image | None:
    """Upright 8-bit BGR, or None if the content is no still image, whatever its name says."""
    try:
        with warnings.catch_warnings(action="ignore"), PIL.Image.open(path) as header:
            if header.format == "MPEG":
                return None
            too_large = header.width * header.height > MAX_IMAGE_PIXELS
    except PIL.UnidentifiedImageError:
        return None
    except PIL.Image.DecompressionBombError:
        too_large = True
    except (OSError, ValueError) as error:
        raise SourceError(
            f"{path}: {getattr(error, 'strerror', None) or 'the image is damaged'}"
        ) from None
    if too_large:
        raise SourceError(
            f"{path}: the image is larger than the limit of {MAX_IMAGE_PIXELS // 10**6} megapixels"
        )
    if (image := cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)) is None:
        raise SourceError(f"{path}: the image is damaged, cut short or in an unsupported format")
    return cast("Image", image)
