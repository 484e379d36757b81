"""Links detections into tracks by geometry and time alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from passerby.audience.types import Box, Detection

WEAK_SHARE = 0.55  # of the score that starts a track: enough to extend one
CONFIRM_S = 0.06
TENTATIVE_GRACE_S = 0.15
EDGE_GRACE_S = 0.3  # for a face that was walking out of the frame
MIN_OVERLAP = 0.2
MAX_SIZE_RATIO = 1.6
VELOCITY_MEMORY_S = 0.15
COAST_S = 0.5  # an unseen face is expected to have moved for no longer than this
STILL_SPEED = 0.25  # face heights a second
SAME_FACE = 0.45  # overlap with a tracked face, above which a detection starts nothing


@dataclass(eq=False, slots=True)
class Trail:
    """Where one face has been."""

    face: Detection
    first_seen: float
    last_seen: float
    id: int | None = None  # given on confirmation
    velocity: tuple[float, float] = (0.0, 0.0)
    missed: bool = False  # looked for since it was last seen

    def predict(self, t: float) -> Box:
        elapsed = COAST_S * -math.expm1((self.last_seen - t) / COAST_S)
        x, y, width, height = self.face.box
        return Box(x + self.velocity[0] * elapsed, y + self.velocity[1] * elapsed, width, height)

    @property
    def is_still(self) -> bool:
        """Confirmed, in sight and slow, so it can wait for the next scan."""
        slow = math.hypot(*self.velocity) < STILL_SPEED * self.face.box.height
        return slow and self.id is not None and not self.missed

    def extend(self, face: Detection, t: float) -> None:
        if (elapsed := t - self.last_seen) > 0:
            gain = -math.expm1(-elapsed / VELOCITY_MEMORY_S)
            (x, y), (old_x, old_y), (vx, vy) = face.box.centre, self.face.box.centre, self.velocity
            self.velocity = (
                vx + gain * ((x - old_x) / elapsed - vx),
                vy + gain * ((y - old_y) / elapsed - vy),
            )
        self.face, self.last_seen, self.missed = face, t, False


def _widened(box: Box, margin: float) -> Box:
    x, y, width, height = box
    pad = margin * height
    return Box(x - pad, y - pad, width + 2 * pad, height + 2 * pad)


class Tracker:
    def __init__(self, min_score: float, grace_s: float, max_faces: int) -> None:
        self.trails: list[Trail] = []
        self.weak_score = min_score * WEAK_SHARE
        self._min_score, self._grace_s, self._max_faces = min_score, grace_s, max_faces
        self._ids = count(1)

    def update(self, t: float, faces: Sequence[Detection], searched: Sequence[Trail]) -> None:
        """`searched` are the trails that the detector looked for: the others were not missed."""
        for trail in searched:
            trail.missed = True
        spare = dict(enumerate(faces))
        for _, index, trail in sorted(self._pairs(t, faces, searched), key=lambda pair: -pair[0]):
            if trail.missed and index in spare:
                trail.extend(spare.pop(index), t)
                lasted = t - trail.first_seen >= CONFIRM_S
                if trail.id is None and lasted and trail.face.score >= self._min_score:
                    trail.id = next(self._ids)
        for face in spare.values():
            if face.score >= self._min_score and not any(
                not trail.missed and trail.face.box.overlap(face.box) > SAME_FACE
                for trail in self.trails
            ):
                self.trails.append(Trail(face, t, t))

    def _pairs(
        self, t: float, faces: Sequence[Detection], trails: Sequence[Trail]
    ) -> list[tuple[float, int, Trail]]:
        pairs = []
        for trail in trails:
            unseen = t - trail.last_seen
            margin = min(0.1 + 0.8 * unseen, 0.5)  # the longer unseen, the less sure its place
            expected, height = _widened(trail.predict(t), margin), trail.face.box.height
            (x, y), reach = expected.centre, expected.height * 1.2
            for index, face in enumerate(faces):
                box = face.box
                if abs(box.x - x) > reach or abs(box.y - y) > reach:
                    continue
                overlap = expected.overlap(_widened(box, margin))
                if (
                    overlap >= MIN_OVERLAP
                    and 1 / MAX_SIZE_RATIO < box.height / height < MAX_SIZE_RATIO
                ):
                    # Between equals, a confirmed trail and a fresh one come first.
                    rank = overlap + 0.2 * (trail.id is not None) - 0.5 * margin + 0.2 * face.score
                    pairs.append((rank, index, trail))
        return pairs

    def expire(self, t: float, width: int, height: int) -> list[Trail]:
        """Removes the trails missed for too long, and past the face limit the farthest."""
        gone = [
            trail
            for trail in self.trails
            if trail.missed and t - trail.last_seen > self._grace(trail, t, width, height)
        ]
        staying = [trail for trail in self.trails if trail not in gone]
        if len(staying) > self._max_faces:
            # A newcomer must be clearly nearer to displace a track.
            staying.sort(key=lambda trail: -trail.face.box.height * (1.25 if trail.id else 1))
            gone += staying[self._max_faces :]
        self.trails = staying[: self._max_faces]
        return gone

    def _grace(self, trail: Trail, t: float, width: int, height: int) -> float:
        if trail.id is None:
            return TENTATIVE_GRACE_S
        x, y = trail.predict(t).centre
        return (
            self._grace_s
            if 0 <= x <= width and 0 <= y <= height
            else min(EDGE_GRACE_S, self._grace_s)
        )
