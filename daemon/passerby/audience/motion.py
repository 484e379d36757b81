"""The one model of how people move: steadily, and ever less surely while they are unseen."""

import math

from passerby.audience.stage import HEAD_M
from passerby.audience.types import Box

# Each of these is across the image, up it, and toward the camera.
SPEED = (1.1, 0.25, 1.0)  # one standard deviation of a newcomer's, in metres a second
# One standard deviation of how a speed has changed after a second: at first, and at least and most.
TURNING, TURNING_RANGE = (0.6, 0.3, 0.5), (0.28, 1.2)
LEARNING_RATE, LEARNS_AFTER, MAX_LESSON = 0.03, 4, 6  # of `Habits`: sightings; a miss, squared
# Of a miss in standard deviations, squared: the most there can be, and where its cost levels off.
GATE, TAILS = 20, 30
SIZE_ERROR = 0.9  # of the log of a height, for each head height of error in place
FACE_SHAPE = 0.78  # width over height


class _Axis:
    """A Kalman filter of one value and its speed."""

    __slots__ = ("covariance", "speed", "speed_variance", "value", "variance")

    def __init__(self, value: float, error: float, speed_error: float) -> None:
        self.value, self.speed = value, 0.0
        self.variance, self.covariance, self.speed_variance = error**2, 0.0, speed_error**2

    def advance(self, seconds: float, turning: float, fading_s: float) -> None:
        drift, kept = turning**2 * seconds, math.exp(-seconds / fading_s)
        self.value += self.speed * seconds
        self.variance += seconds * (
            2 * self.covariance + seconds * (self.speed_variance + drift / 3)
        )
        self.covariance = kept * (self.covariance + seconds * (self.speed_variance + drift / 2))
        self.speed_variance = kept**2 * (self.speed_variance + drift)
        self.speed *= kept

    def correct(self, value: float, error: float) -> float:
        """Returns the miss in standard deviations, squared."""
        total = self.variance + error**2
        gain, speed_gain, miss = self.variance / total, self.covariance / total, value - self.value
        self.value += gain * miss
        self.speed += speed_gain * miss
        self.speed_variance -= speed_gain * self.covariance
        self.variance *= 1 - gain
        self.covariance *= 1 - gain
        return miss**2 / total


class Habits:
    """How abruptly people turn before this camera: little on a pavement, much in a queue."""

    def __init__(self) -> None:
        self.turning = list(TURNING)

    def learn(self, misses: list[float]) -> None:
        """Misses larger than expected loosen the model, and smaller ones tighten it."""
        low, high = TURNING_RANGE
        self.turning = [
            min(
                max(turning * math.sqrt(1 + LEARNING_RATE * (min(miss, MAX_LESSON) - 1)), low), high
            )
            for turning, miss in zip(self.turning, misses, strict=True)
        ]


class Motion:
    """Follows a head's centre and the log of its height. An `error` is in head heights."""

    def __init__(
        self, head: Box, error: float, distance_m: float, habits: Habits, t: float
    ) -> None:
        self._habits, self._corrections = habits, 0
        self.t, self._now, self._size_at_1_m = t, head, head.height * distance_m
        self._axes = tuple(
            _Axis(value, spread, speed * unit)
            for (value, spread), speed, unit in zip(
                self._measured(head, error), SPEED, self._per_metre(head.height), strict=True
            )
        )

    @staticmethod
    def _measured(head: Box, error: float) -> tuple[tuple[float, float], ...]:
        (x, y), pixels = head.centre, error * head.height
        return (x, pixels), (y, pixels), (math.log(head.height), error * SIZE_ERROR)

    def _per_metre(self, height: float) -> tuple[float, float, float]:
        return height / HEAD_M, height / HEAD_M, min(height / self._size_at_1_m, 1)

    def head(self, t: float) -> Box:
        return self._now if t == self.t else self._ahead(t - self.t)

    def _ahead(self, seconds: float) -> Box:
        x, y, size = (axis.value + axis.speed * seconds for axis in self._axes)
        height = math.exp(min(max(size, 0), 9))
        return Box.around(x, y, FACE_SHAPE * height, height)

    @property
    def speed(self) -> float:
        """In metres a second."""
        units = self._per_metre(self._now.height)
        return math.hypot(
            *(axis.speed / unit for axis, unit in zip(self._axes, units, strict=True))
        )

    @property
    def doubt(self) -> float:
        """Of its place, in head heights."""
        return math.sqrt(self._axes[0].variance) / self._now.height

    @property
    def lead(self) -> float:
        """How much further on it may well be, in pixels to the right."""
        across = self._axes[0]
        return math.copysign(math.sqrt(across.variance), across.speed)

    def advance(self, t: float) -> None:
        units = self._per_metre(self._now.height)
        for axis, turning, unit, usual in zip(
            self._axes, self._habits.turning, units, SPEED, strict=True
        ):
            # A speed fades at the rate that keeps turning from driving it past the usual.
            axis.advance(t - self.t, turning * unit, 2 * (usual / turning) ** 2)
        self.t, self._now = t, self._ahead(0)

    def correct(self, head: Box, error: float) -> None:
        pairs = zip(self._axes, self._measured(head, error), strict=True)
        misses = [axis.correct(*measured) for axis, measured in pairs]
        self._now, self._corrections = self._ahead(0), self._corrections + 1
        if self._corrections > LEARNS_AFTER:
            self._habits.learn(misses)

    @property
    def reach(self) -> tuple[float, float]:
        """The leftmost and rightmost that the head's centre may be, roughly."""
        axis = self._axes[0]
        spread = math.sqrt(GATE * (axis.variance + self._now.height**2 / 4))
        return axis.value - spread, axis.value + spread

    def surprise(self, head: Box, error: float) -> float:
        """How unlikely it is to find the head there, as a negative log likelihood."""
        squares, spread = 0.0, head.height**-4
        for axis, (value, noise) in zip(self._axes, self._measured(head, error), strict=True):
            variance = axis.variance + noise**2
            if (square := (value - axis.value) ** 2 / variance) > GATE:
                return math.inf
            squares, spread = squares + square, spread * variance
        # Student's t, since a detector's errors have long tails.
        return (TAILS + 3) / 2 * math.log1p(squares / TAILS) + math.log(spread) / 2

    def speed_surprise(self, other: "Motion") -> float:
        mine, theirs = self._axes[0], other._axes[0]
        return (mine.speed - theirs.speed) ** 2 / (mine.speed_variance + theirs.speed_variance) / 2
