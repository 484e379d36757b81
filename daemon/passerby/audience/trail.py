"""Where one face has been, and where it is expected."""

import math
from dataclasses import dataclass

from passerby.audience.types import Box, Detection

VELOCITY_MEMORY_S = 0.15
COAST_S = 0.5  # an unseen face is expected to have moved for no longer than this
STILL_SPEED = 0.25  # face heights a second


@dataclass(eq=False, slots=True)
class Trail:
    face: Detection
    first_seen: float
    last_seen: float
    id: int | None = None  # given on confirmation
    velocity: tuple[float, float] = (0.0, 0.0)
    missed: bool = False  # looked for since it was last seen
    hidden: bool = False  # missed behind someone nearer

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
        self.face, self.last_seen, self.missed, self.hidden = face, t, False, False
