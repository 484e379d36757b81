"""Decides what runs on a frame, from frame time and counts alone, so that replay is exact."""

import math
from collections.abc import Iterable
from typing import TypeVar

from passerby.audience.attention import MIN_HEAD_PX
from passerby.audience.trail import Trail
from passerby.audience.types import Face
from passerby.audience.visitor import Visitor

Item = TypeVar("Item")
SLACK_S = 0.008  # frames come a little early or late
# The longest wait for a scan while nothing changes: with people in view, and with none.
QUIET_SCAN_S, IDLE_SCAN_S = 1.0, 5.0
MIN_LOOK_PX = 10
# A walker who is this unlikely to face the camera is looked at only this often.
AWAY, AWAY_PERIOD_S = 0.3, 0.5
LOOK_PX, ESTIMATE_PX = 28, 115  # about how high a head is, as each network takes it
# A face is estimated at the first period until its profile has settled. From then on only its
# smile and eyes need following, and whether it is still the same person.
UNSETTLED_PERIOD_S, SETTLED_PERIOD_S = 0.13, 0.75
LOOKS_PER_FRAME, ESTIMATES_PER_FRAME = 12, 3


class Every:
    """Comes due once a period."""

    def __init__(self, period_s: float) -> None:
        self.period_s, self.last = period_s, -math.inf

    def is_due(self, t: float) -> bool:
        return t - self.last >= self.period_s - SLACK_S

    def take(self, t: float) -> bool:
        if due := self.is_due(t):
            self.last = t
        return due


def is_still(trail: Trail) -> bool:
    """A known person who stands, and whose head is found: a look is enough to follow them."""
    return bool(trail.id and trail.look and not trail.missed and trail.is_standing)


def _walks_by(trail: Trail) -> bool:
    """A known walker whom this scan found, and whose head was turned away or too small to tell."""
    if not trail.id or not trail.sighting or trail.is_standing:
        return False
    look = trail.look
    return not look or look.face.box.height < MIN_HEAD_PX - 2 or look.front * look.face.score < AWAY


class Schedule:
    def __init__(self, max_rate: float, follow_rate: float) -> None:
        self._every_frame = max_rate == 0
        self.frames = Every(0 if self._every_frame else 1 / max(follow_rate, max_rate))
        self.scans = Every(0 if self._every_frame else 1 / max_rate)

    def must_scan(self, trails: list[Trail], t: float) -> bool:
        """Whether a scan that is due is needed even if the scene has not changed."""
        wait_s = QUIET_SCAN_S if trails else IDLE_SCAN_S
        overdue = t - self.scans.last >= wait_s - SLACK_S
        return self._every_frame or overdue or not all(map(is_still, trails))

    @staticmethod
    def to_look_at(visitors: Iterable[Visitor], t: float) -> list[Visitor]:
        """Of those in sight, the ones who have waited longest, and among those the nearest."""
        waiting = []
        for visitor in visitors:
            trail, height = visitor.trail, visitor.trail.head(t).height
            # A head that a scan has just lost may still be there, too small or faint for it.
            if (
                height >= MIN_LOOK_PX
                and (trail.look or not trail.missed)
                and visitor.last_looked < t - AWAY_PERIOD_S * _walks_by(trail)
            ):
                waiting.append((min(t - visitor.last_looked, 60) * math.sqrt(height), visitor))
        return _first(waiting, LOOKS_PER_FRAME)

    @staticmethod
    def to_estimate(visitors: Iterable[Visitor], t: float) -> list[tuple[Visitor, Face]]:
        """Of the faces that can be read, the most overdue, and among those the best views."""
        waiting = []
        for visitor in visitors:
            if (overdue := Schedule.overdue(visitor, t)) >= 1 and (
                face := visitor.readable_face(t)
            ):
                waiting.append((overdue * face.score * math.sqrt(face.box.height), (visitor, face)))
        return _first(waiting, ESTIMATES_PER_FRAME)

    @staticmethod
    def finest_scale(visitors: Iterable[Visitor], t: float) -> float:
        """That the looks and estimates of this frame are expected to need; 0 with none."""
        scales = [0.0]
        for visitor in visitors:
            if look := visitor.trail.look:
                estimated = visitor.is_readable(look.face) and Schedule.overdue(visitor, t) >= 1
                scales.append((ESTIMATE_PX if estimated else LOOK_PX) / look.face.box.height)
        return max(scales)

    @staticmethod
    def overdue(visitor: Visitor, t: float) -> float:
        """The time since the last estimate, in periods."""
        period_s = SETTLED_PERIOD_S if visitor.pool.settled else UNSETTLED_PERIOD_S
        return (min(t - visitor.last_estimated, 60) + SLACK_S) / period_s


def _first(waiting: list[tuple[float, Item]], count: int) -> list[Item]:
    waiting.sort(key=lambda entry: -entry[0])
    return [item for _, item in waiting[:count]]
