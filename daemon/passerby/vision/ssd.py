"""The MobileNet-SSD: one network that scans a frame for people, and looks closely at a head."""

import math
from dataclasses import replace
from functools import lru_cache

from passerby.audience.motion import FACE_SHAPE
from passerby.audience.types import Box, Face, Head, Image, Sighting
from passerby.errors import ModelError
from passerby.picture import Decoded, Picture, resized, whole
from passerby.vision.close_scan import HINT, choose_window, merged
from passerby.vision.clothes import colours
from passerby.vision.litert import Network, describe
from passerby.vision.ssd_decoding import BODIES, HEADS, SAME_HEAD, Body, Maps, bodies_of, heads_of
from passerby.vision.ssd_layout import LAYOUT, LOOK_HEAD_PX, LOOK_SIDE, STRIDES
from passerby.vision.warp import around

# By variant: the pixels in a scan of a frame, and the long side of a scan of a still image.
SCANS = {"fast": (288 * 160, 640), "accurate": (416 * 224, 832)}
COARSE_SIDE, FILLING_PX = 160, 64  # long sides of further scans of a still image, for large faces
MAX_SCAN_SIDE = 1024
OWN_HEAD, TWIN = 1.1, 0.5  # head heights from where a body puts its head: to its own, to its twin's
PART_OF_FACE = 0.8  # of a weaker box, lying inside a stronger one
PLAIN_HEAD = 0.85  # the score from which a large head in a scan needs no look
MAX_STILL_LOOKS = 200
# The zoom of a second look at a still image's face, and that look's share in the score. A scan is
# a poor judge of a face that fills half the picture.
SECOND_LOOK, FILLING_LOOK = (1.35, 0.5), (1.0, 0.7)


def scan_size(size: tuple[int, int], pixels: float) -> tuple[int, int]:
    """About this many pixels, in whole cells, and stretched as little as that allows."""
    cell, shape = STRIDES[-1], max(size) / min(size)
    short = max(1, round(math.sqrt(pixels / shape) / cell)) * cell
    long = min(round(short * shape / cell) * cell, MAX_SCAN_SIDE)
    return (long, short) if size[0] >= size[1] else (short, long)


def _misfit(body: Body, x: float, y: float, height: float) -> float:
    """How far a head is from where the body puts its own, in head heights."""
    own_x, own_y, own_height = body.head
    apart = math.hypot(x - own_x, y - own_y) * 2 / (height + own_height)
    return apart + abs(math.log(height / own_height))


def _paired(bodies: list[Body], heads: list[Head]) -> list[tuple[Body | None, Head | None]]:
    """Both come surest first. A headless body with a surer one's head is that one's twin."""
    fits = sorted(
        (misfit - body.score, b, h)
        for b, body in enumerate(bodies)
        for h, head in enumerate(heads)
        if (misfit := _misfit(body, *head.face.box.centre, head.face.box.height)) < OWN_HEAD
    )
    spare, own = dict(enumerate(heads)), dict[int, Head]()
    for _, b, h in fits:
        if b not in own and h in spare:
            own[b] = spare.pop(h)
    pairs: list[tuple[Body | None, Head | None]] = [(None, head) for head in spare.values()]
    for b, body in enumerate(bodies):
        rivals = (other for n, other in enumerate(bodies) if n < b or n in own)
        if b in own or all(_misfit(other, *body.head) > TWIN for other in rivals):
            pairs.append((body, own.get(b)))
    return pairs


class SsdDetector:
    finds_bodies = True

    def __init__(self, content: bytes, variant: str) -> None:
        if describe(content, "detector").get("layout") != LAYOUT:
            raise ModelError("the detector model finds no bodies: train and export it again")
        self._scan_pixels, self._still_side = SCANS[variant]
        self._network = lru_cache(12)(
            lambda width, height: Network(content, (height, width // 4, 12))
        )

    def _maps(self, picture: Picture, box: Box, size: tuple[int, int]) -> tuple[Maps, Image]:
        """Of that part of the picture, shrunk to that size."""
        image, covers = picture.cut(box, size[0] / box.width)
        small = resized(image, size)
        return Maps(self._network(*size)(small), covers), small

    def _shrunk(self, picture: Picture, pixels: float) -> tuple[Maps, Image]:
        return self._maps(picture, Box(0, 0, *picture.size), scan_size(picture.size, pixels))

    def scan(self, picture: Picture, min_score: float) -> list[Sighting]:
        maps, small = self._shrunk(picture, self._scan_pixels)
        found = [maps.candidates(BODIES, min(min_score, HINT)), maps.candidates(HEADS, min_score)]
        if window := choose_window(found[0], picture.size, maps.scale):
            close = self._maps(picture, *window)[0]
            found = [
                merged(rows, close.candidates(kind, min_score), close.covers, picture.size)
                for rows, kind in zip(found, (BODIES, HEADS), strict=True)
            ]
        bodies, heads, sightings = bodies_of(found[0], min_score), heads_of(found[1], min_score), []
        across, down = maps.covers.width / small.shape[1], maps.scale

        def in_small(box: Box) -> Box:
            return Box(box.x / across, box.y / down, box.width / across, box.height / down)

        for body, head in _paired(bodies, heads):
            large = head and head.face.box.height >= LOOK_HEAD_PX * down
            look = head if head and large and head.score >= PLAIN_HEAD else None
            if body:
                x, y, height = body.head
                box = head.face.box if head else Box.around(x, y, FACE_SHAPE * height, height)
                clothes = colours(small, in_small(box), in_small(body.box))
                sightings.append(
                    Sighting(box, head.score if head else 0, body.box, body.score, clothes, look)
                )
            elif head:
                sightings.append(Sighting(head.face.box, head.score, look=look))
        return sightings

    def look(self, picture: Picture, box: Box, min_score: float) -> list[Head]:
        patch, scale, left, top = around(picture, box, LOOK_HEAD_PX, LOOK_SIDE)
        outputs = self._network(LOOK_SIDE, LOOK_SIDE)(patch)
        return Maps(outputs, Box(left, top, *[LOOK_SIDE * scale] * 2)).heads(min_score)

    def faces(self, picture: Picture, min_score: float) -> list[Face]:
        (width, height), side = picture.size, max(picture.size)
        fine = max(min(side * self._still_side / SCANS["fast"][1], self._still_side), COARSE_SIDE)
        found = [head.face for head in self._filling(picture, min_score / 2)]
        for long_side in (fine, COARSE_SIDE)[: 1 + (fine > 2 * COARSE_SIDE)]:
            maps = self._shrunk(picture, width * height * (long_side / side) ** 2)[0]
            least = 0 if long_side == fine else LOOK_HEAD_PX * maps.scale
            found += [h.face for h in maps.heads(min_score / 2) if h.face.box.height >= least]
        candidates = [face for face in _distinct(found) if face.score >= min_score / 2]
        checked = [self._checked(picture, face) for face in candidates[:MAX_STILL_LOOKS]]
        return [
            f for f in _distinct(checked + candidates[MAX_STILL_LOOKS:]) if f.score >= min_score
        ]

    def _filling(self, picture: Picture, min_score: float) -> list[Head]:
        """A head that fills the picture is best found small, with a margin around it."""
        scale = max(picture.size) / FILLING_PX
        small, side = Decoded(whole(picture, 1 / scale)), FILLING_PX * 3 // 2
        patch, _, left, top = around(small, Box(0, 0, *small.size), small.size[1], side)
        maps = Maps(
            self._network(side, side)(patch),
            Box(*(length * scale for length in (left, top, side, side))),
        )
        return [h for h in maps.heads(min_score) if h.face.box.height >= LOOK_HEAD_PX * scale]

    def _checked(self, picture: Picture, face: Face) -> Face:
        """A second opinion, from a look at the picture's own pixels."""
        least, fills = face.score / 8, face.box.height > min(picture.size) / 2
        zoom, trust = FILLING_LOOK if fills else SECOND_LOOK
        looks = (head.face for head in self.look(picture, face.box.scaled(1 / zoom), least))
        again = next((f for f in looks if f.box.overlap(face.box) > SAME_HEAD), None)
        score = face.score ** (1 - trust) * (again.score if again else least) ** trust
        if not again:
            return replace(face, score=score)
        box = Box(*((a + b) / 2 for a, b in zip(face.box, again.box, strict=True)))
        return Face(box, score, (face.landmarks + again.landmarks) / 2)


def _distinct(faces: list[Face]) -> list[Face]:
    kept: list[Face] = []
    for face in sorted(faces, key=lambda face: -face.score):
        box = face.box
        part = PART_OF_FACE * box.width * box.height
        if all(k.box.intersection(box) < part and k.box.overlap(box) < SAME_HEAD for k in kept):
            kept.append(face)
    return kept
