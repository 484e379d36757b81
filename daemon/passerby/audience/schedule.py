"""Decides what runs on a frame, from frame time and counts alone, so that replay is exact."""

import math
from collections.abc import Iterable

from passerby.audience.viewer import Viewer

SLACK_S = 0.008  # frames come a little early or late
IDLE_AFTER_S, IDLE_SCAN_S = 1.0, 2.0
# A new face is estimated at the first period until its profile has settled; then only its
# attention, smile and eyes need following.
UNSETTLED_PERIOD_S, SETTLED_PERIOD_S = 0.13, 0.2
ESTIMATES_PER_FRAME = 3


class Every:
    """Comes due once a period."""

    def __init__(self, period_s: float) -> None:
        self._period_s, self.last = period_s, -math.inf

    def is_due(self, t: float) -> bool:
        return t - self.last >= self._period_s - SLACK_S

    def take(self, t: float) -> bool:
        if due := self.is_due(t):
            self.last = t
        return due


class Schedule:
    def __init__(self, max_rate: float, follow_rate: float) -> None:
        self._every_frame = max_rate == 0
        self.frames = Every(0 if self._every_frame else 1 / max(follow_rate, max_rate))
        self._scans = Every(0 if self._every_frame else 1 / max_rate)
        self._last_active = -math.inf

    def take_scan(self, t: float, *, active: bool) -> bool:
        """`active`: something moves, or someone is tracked. Only an empty, still scene idles."""
        if active or self._every_frame:
            self._last_active = t
        idle = t - self._last_active > IDLE_AFTER_S
        return (not idle or t - self._scans.last >= IDLE_SCAN_S) and self._scans.take(t)

    @staticmethod
    def to_estimate(viewers: Iterable[Viewer], t: float) -> list[Viewer]:
        """Of the faces in view, the most overdue, and among those the best views."""
        waiting = []
        for viewer in viewers:
            period = SETTLED_PERIOD_S if viewer.pool.settled else UNSETTLED_PERIOD_S
            overdue = (min(t - viewer.last_estimated, 60) + SLACK_S) / period
            if overdue >= 1 and viewer.trail.last_seen == t:
                face = viewer.trail.face
                waiting.append((overdue * face.score * math.sqrt(face.box.height), viewer))
        waiting.sort(key=lambda entry: -entry[0])
        return [viewer for _, viewer in waiting[:ESTIMATES_PER_FRAME]]
