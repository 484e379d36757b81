"""What a sign's camera does to a picture. Training and evaluation share these."""

import random

import cv2
import numpy as np
from cv2.typing import MatLike

LEVELS = np.arange(256) / 255


def _tone(image: MatLike, curve: MatLike) -> MatLike:
    return cv2.LUT(image, (curve * 255).clip(0, 255).astype(np.uint8))


def noise(image: MatLike, sigma: float, rng: random.Random) -> MatLike:
    cv2.setRNGSeed(rng.getrandbits(31))
    grain = cv2.randn(np.empty(image.shape, np.int16), np.zeros(3), np.full(3, sigma))
    return cv2.add(image, grain, dtype=cv2.CV_8U)


def low_resolution(image: MatLike, scale: float) -> MatLike:
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, image.shape[1::-1])


def motion_blur(image: MatLike, length: float, rng: random.Random) -> MatLike:
    half, angle = max(1, round(length / 2)), rng.gauss(0, 0.5)
    dx, dy = round(half * np.cos(angle)), round(half * np.sin(angle))
    kernel = np.zeros((2 * half + 1, 2 * half + 1), np.float32)
    cv2.line(kernel, (half - dx, half - dy), (half + dx, half + dy), (1,))
    return cv2.filter2D(image, -1, kernel / kernel.sum())


def backlight(image: MatLike, contrast: float = 0.3) -> MatLike:
    """An underexposed face behind a veil of flare."""
    return _tone(image, 0.18 + contrast * LEVELS**1.5)


def dim(image: MatLike, rng: random.Random, gain: float = 0.25) -> MatLike:
    return noise(_tone(image, gain * LEVELS), 2.5, rng)


def grey(image: MatLike) -> MatLike:
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)


def jpeg(image: MatLike, quality: int) -> MatLike:
    data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))


def face_mask(image: MatLike, landmarks: MatLike, rng: random.Random) -> MatLike:
    """Paint a cloth mask from the nose to the chin."""
    eyes, mouth = landmarks[:2].mean(0), landmarks[3:].mean(0)
    down = mouth - eyes
    across = np.array([down[1], -down[0]])
    outline = [(0, 0.25), (0.95, 0.45), (0.75, 1.3), (0, 1.75), (-0.75, 1.3), (-0.95, 0.45)]
    corners = np.array([eyes + x * across + y * down for x, y in outline], np.int32)
    colour = rng.choice([(225, 200, 160), (235, 235, 235), (30, 30, 30), tuple(rng.randbytes(3))])
    return cv2.fillPoly(image.copy(), [corners], colour, cv2.LINE_AA)


def random_camera(image: MatLike, rng: random.Random, blur: float) -> MatLike:
    """A random mix of exposure, colour and damage. `blur` is the longest streak in pixels."""
    if rng.random() < 0.08:
        image = motion_blur(image, rng.uniform(1, blur), rng)
    if rng.random() < 0.8:
        tint = np.array([rng.gauss(1, 0.04) for _ in range(3)]) * rng.uniform(0.75, 1.2)
        curve = LEVELS[:, None, None] ** (1.35 ** rng.uniform(-1, 1)) * tint
        image = _tone(image, curve + rng.uniform(-0.05, 0.07))
    if rng.random() < 0.1:
        image = grey(image)
    light = rng.random()
    if light < 0.06:
        image = backlight(image, rng.uniform(0.2, 0.7))
    elif light < 0.12:
        image = dim(image, rng, rng.uniform(0.18, 0.6))
    elif light < 0.16:
        image = noise(image, rng.uniform(2, 8), rng)
    return jpeg(image, rng.randint(15, 70)) if rng.random() < 0.12 else image
