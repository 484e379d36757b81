"""Links detections into tracks by geometry and time alone."""

from collections.abc import Sequence
from itertools import count

from passerby.audience import bodies
from passerby.audience.trail import Trail
from passerby.audience.types import Box, Detection

# Any detection can extend a trail. These are scores, as shares of the way from the threshold to 1:
# to be worth a second look, to be confirmed, and for either on a chest, where faces are printed.
START_SHARE, CONFIRM_SHARE, CHEST_SHARE = 0.4, 0.6, 0.85
CONFIRM_S, GIVE_UP_S = 0.06, 0.5  # a new trail is confirmed between these ages, or dropped
TENTATIVE_GRACE_S = 0.15
EDGE_GRACE_S = 0.3  # for a face that was walking out of the frame
HIDDEN_GRACE_FACTOR = 2.5
MIN_OVERLAP = 0.2
MAX_SIZE_RATIO = 1.5
SAME_FACE = 0.45  # overlap with a tracked face, above which a detection starts nothing


def _widened(box: Box, margin: float) -> Box:
    x, y, width, height = box
    pad = margin * height
    return Box(x - pad, y - pad, width + 2 * pad, height + 2 * pad)


def _pairs(
    t: float, faces: Sequence[Detection], trails: Sequence[Trail]
) -> list[tuple[float, int, Trail]]:
    """Every plausible match, the best first."""
    pairs = []
    for trail in trails:
        margin = min(0.1 + 0.8 * (t - trail.last_seen), 0.5)  # the longer unseen, the less sure
        expected, height = _widened(trail.predict(t), margin), trail.face.box.height
        (x, y), reach = expected.centre, expected.height * 1.2
        for index, face in enumerate(faces):
            box = face.box
            if abs(box.x - x) > reach or abs(box.y - y) > reach:
                continue
            overlap = expected.overlap(_widened(box, margin))
            if overlap >= MIN_OVERLAP and 1 / MAX_SIZE_RATIO < box.height / height < MAX_SIZE_RATIO:
                # Between equals, a confirmed trail, a fresh one and a sure face come first.
                rank = overlap + 0.2 * (trail.id is not None) - 0.5 * margin + 0.5 * face.score
                pairs.append((rank, index, trail))
    return sorted(pairs, key=lambda pair: -pair[0])


class Tracker:
    def __init__(self, min_score: float, grace_s: float, max_faces: int) -> None:
        self.trails: list[Trail] = []
        self._min_score, self._grace_s, self._max_faces = min_score, grace_s, max_faces
        self._ids = count(1)

    def update(
        self, t: float, faces: Sequence[Detection], searched: Sequence[Trail], size: tuple[int, int]
    ) -> list[Trail]:
        """Returns the trails that end. Only the `searched` ones can have been missed."""
        for trail in searched:
            trail.missed = True
        spare = dict(enumerate(faces))
        for _, index, trail in _pairs(t, faces, searched):
            if trail.missed and index in spare:
                trail.extend(spare.pop(index), t)
        in_sight = [trail.face.box for trail in self.trails if not trail.missed]
        for trail in searched:
            if trail.missed and not trail.hidden:
                expected = trail.predict(t)
                trail.hidden = any(bodies.hides(box, expected) for box in in_sight)
        for trail in searched:
            lasted = trail.last_seen == t >= trail.first_seen + CONFIRM_S
            if trail.id is None and lasted and self._is_sure(trail.face, CONFIRM_SHARE, in_sight):
                self._confirm(trail, t, size)
        for face in spare.values():
            if self._is_sure(face, START_SHARE, in_sight) and all(
                box.overlap(face.box) < SAME_FACE for box in in_sight
            ):
                self.trails.append(Trail(face, t, t))
        return self._expire(t, size)

    def _is_sure(self, face: Detection, needed: float, others: list[Box]) -> bool:
        share = (face.score - self._min_score) / (1 - self._min_score + 1e-9)
        return share >= CHEST_SHARE or (
            share >= needed and not any(bodies.is_on_chest(box, face.box) for box in others)
        )

    def _confirm(self, trail: Trail, t: float, size: tuple[int, int]) -> None:
        """A face that appears mid-frame, within a walk of one that was hidden, is that one."""
        walks = [
            (bodies.seconds_to_walk(lost.predict(t), trail.face.box, size[0]), lost)
            for lost in self.trails
            if lost.hidden and lost.id and lost.last_seen <= trail.first_seen
        ]
        walks = [(seconds, lost) for seconds, lost in walks if seconds <= t - lost.last_seen]
        if walks and not bodies.is_at_edge(trail.face.box, *size):
            _, lost = min(walks, key=lambda walk: walk[0])
            lost.extend(trail.face, t)
            lost.velocity = trail.velocity
            self.trails.remove(trail)
        else:
            trail.id = next(self._ids)

    def _expire(self, t: float, size: tuple[int, int]) -> list[Trail]:
        """Removes the trails missed for too long, and past the face limit the farthest."""
        gone = [
            trail
            for trail in self.trails
            if (trail.missed and t - trail.last_seen > self._grace(trail, t, *size))
            or (trail.id is None and t - trail.first_seen > GIVE_UP_S)
        ]
        staying = [trail for trail in self.trails if trail not in gone]
        if len(staying) > self._max_faces:
            # A newcomer must be clearly nearer to displace a track.
            staying.sort(key=lambda trail: -trail.face.box.height * (1.25 if trail.id else 1))
        self.trails = staying[: self._max_faces]
        return gone + staying[self._max_faces :]

    def _grace(self, trail: Trail, t: float, width: int, height: int) -> float:
        if trail.id is None:
            return TENTATIVE_GRACE_S
        x, y = trail.predict(t).centre
        if not (0 <= x <= width and 0 <= y <= height):
            return min(EDGE_GRACE_S, self._grace_s)
        lingers = trail.hidden and not bodies.is_at_edge(trail.face.box, width, height)
        return self._grace_s * (HIDDEN_GRACE_FACTOR if lingers else 1)
