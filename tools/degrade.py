"""What a sign's camera does to a picture. Training and evaluation share these."""

import random

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import ArrayLike

LEVELS = np.arange(256) / 255


def between(rng: random.Random, low: float, high: float) -> float:
    """Each doubling is as likely as any other."""
    return float(low * (high / low) ** rng.random())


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


def _on_face(landmarks: MatLike, points: ArrayLike) -> MatLike:
    """Points given from between the eyes, across and down, in lengths from there to the mouth."""
    eyes, mouth = landmarks[:2].mean(0), landmarks[3:].mean(0)
    down = mouth - eyes
    return np.asarray(eyes + np.array(points) @ [[down[1], -down[0]], down], np.int32)


def _painted(image: MatLike, shape: MatLike, colour: ArrayLike, rng: random.Random) -> MatLike:
    """`shape` is 255 where the paint goes, and less in its creases. It has folds of shade."""
    folds = np.frombuffer(rng.randbytes(54), np.uint8).reshape(9, 6) / 255 - 0.5
    light = cv2.resize(1 + folds * rng.uniform(0.1, 0.6), image.shape[1::-1]) * shape / 255
    paint = (light[..., None] * np.asarray(colour)).clip(0, 255).astype(np.uint8)
    share = cv2.blur((shape > 0).astype(np.float32), (3, 3))
    return cv2.blendLinear(
        cv2.blur(cv2.dilate(paint, np.ones((2, 2))), (3, 3)), image, share, 1 - share
    )


def _cloth(image: MatLike, outline: MatLike, rng: random.Random) -> MatLike:
    colour = rng.choice([(225, 200, 160), (235, 235, 235), (30, 30, 30), tuple(rng.randbytes(3))])
    shape = cv2.fillPoly(np.zeros(image.shape[:2], np.uint8), [outline], (255,))
    return _painted(image, shape, colour, rng)


def face_mask(image: MatLike, landmarks: MatLike, rng: random.Random) -> MatLike:
    """Paint a mask or a scarf from the nose to the chin."""
    top, wide, low = rng.uniform(0.2, 0.7), rng.uniform(0.8, 1.1), rng.uniform(1.6, 2.3)
    half = [(0, top), (wide, top + 0.2), (wide * rng.uniform(0.7, 1.1), low - 0.4), (0, low)]
    return _cloth(image, _on_face(landmarks, [*half, *((-x, y) for x, y in half[::-1])]), rng)


def headwear(image: MatLike, landmarks: MatLike, rng: random.Random) -> MatLike:
    """Paint a cap or a headscarf over the hair."""
    brow, low = rng.uniform(-0.8, -0.45), rng.choice((-0.2, 1.4))
    half = [
        (0, brow),
        (0.7, brow + 0.1),
        (1.1, -0.2),
        (1.05, low),
        (1.5, low),
        (1.4, -1.1),
        (0.7, -1.8),
    ]
    return _cloth(image, _on_face(landmarks, [*half, *((-x, y) for x, y in half[::-1])]), rng)


def hand(image: MatLike, landmarks: MatLike, rng: random.Random) -> MatLike:
    """Paint four fingers and the back of a hand, in the face's own colour, over the mouth."""
    angle, thick = rng.uniform(-0.3, np.pi + 0.3), rng.uniform(0.24, 0.33)
    along, beside = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    middle, shape = (
        np.array([rng.gauss(0, 0.1), rng.gauss(1.12, 0.08)]),
        np.zeros(image.shape[:2], np.uint8),
    )
    pixels = float(np.linalg.norm(landmarks[3:].mean(0) - landmarks[:2].mean(0))) * thick
    for finger in (-1.5, -0.5, 0.5, 1.5):
        tip = (
            middle + beside * finger * thick - along * (rng.uniform(0.6, 0.8) - 0.12 * abs(finger))
        )
        start, end = _on_face(landmarks, [tip, tip + along * 2.6]).tolist()
        cv2.line(shape, start, end, (rng.randint(110, 200),), max(2, round(pixels * 1.15)))
        cv2.line(shape, start, end, (255,), max(1, round(pixels * 0.7)))
    start, end = _on_face(landmarks, [middle + along * 1.1, middle + along * 2.6]).tolist()
    cv2.line(shape, start, end, (245,), max(2, round(pixels * 3.8)))
    x, y = _on_face(landmarks, [(0, 0.35)])[0].clip(4, np.subtract(image.shape[1::-1], 5))
    skin = np.median(image[y - 4 : y + 5, x - 4 : x + 5], (0, 1)) * rng.uniform(0.8, 1.15)
    return _painted(image, shape, skin, rng)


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
