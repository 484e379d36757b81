"""What the tracker knows of one person: where they are, what they wear, and when they were seen."""

import math

import numpy as np

from passerby.audience.motion import Habits, Motion
from passerby.audience.stage import Stage
from passerby.audience.types import Box, Floats, Head, Sighting

# How far off a head's box is, in head heights: found in a scan, implied by a body, looked at.
SCAN_ERROR, IMPLIED_ERROR, LOOK_ERROR = 0.18, 0.4, 0.12
USUAL_BODY = Box(-1.25, -0.75, 2.5, 8.3)  # from the head's centre, in head heights
SHORTEST_WALKER = 6.8  # head heights; a shorter box has lost its legs behind something
SHAPE_MEMORY, COLOUR_MEMORY = 0.5, 0.75  # the share that each sighting leaves as it was
# What a likeness of clothes is worth against the surprise of a place.
COLOUR_WEIGHT, USUAL_COLOUR_GAP = 14.0, 0.3
MAX_GROWTH, GROWTH_PER_S = 2.0, 0.6  # of a head, against what was expected; more while unseen
STANDING_SPEED = 0.35  # metres a second


def _error(sighting: Sighting) -> float:
    return SCAN_ERROR if sighting.head_score else IMPLIED_ERROR


class Trail:
    def __init__(self, sighting: Sighting, stage: Stage, habits: Habits, t: float) -> None:
        self.id: int | None = None  # given on confirmation
        self.origin, self.first_seen = sighting.head, t
        self.motion = Motion(
            sighting.head, _error(sighting), stage.distance(sighting.head), habits, t
        )
        self.evidence = 0.0  # that this is a person
        self.absence_s = 0.0  # since they were last seen; time behind someone counts for less
        self.cover: int | None = None  # the id of whom they last went behind, or came from behind
        self._shape: Box | None = None
        self._colours: Floats | None = None
        self._keep(sighting, t)

    def _keep(self, sighting: Sighting, t: float) -> None:
        self.sighting: Sighting | None = sighting  # of this frame
        self.look: Head | None = sighting.look  # the latest, unless a later search found none
        self.last_seen = t
        self.missed = False  # by a scan, and not seen since; so never by a frame that had none
        if body := sighting.body:
            head = self.head(t)
            (x, y), unit = head.centre, head.height
            shape = (
                (body.x - x) / unit,
                (body.y - y) / unit,
                body.width / unit,
                max(body.height / unit, SHORTEST_WALKER * (not self.is_standing)),
            )
            pairs = zip(shape, self._shape or shape, strict=True)
            self._shape = Box(*(new + SHAPE_MEMORY * (old - new) for new, old in pairs))
        if (colours := sighting.colours) is not None:
            if self._colours is not None:
                colours = colours + COLOUR_MEMORY * (self._colours - colours)
                colours /= np.sqrt((colours * colours).sum(1, keepdims=True)) + 1e-9
            self._colours = colours

    def see(self, sighting: Sighting, t: float) -> None:
        self.motion.correct(sighting.head, _error(sighting))
        look, self.absence_s = self.look, 0
        self.cover = None if self.id else self.cover
        self._keep(sighting, t)
        self.look = sighting.look or look

    def see_closely(self, look: Head, t: float) -> None:
        self.motion.correct(look.face.box, LOOK_ERROR)
        self.look, self.last_seen, self.missed, self.absence_s = look, t, False, 0

    def head(self, t: float) -> Box:
        return self.motion.head(t)

    def body(self, t: float) -> Box:
        head, (left, top, width, height) = self.head(t), self._shape or USUAL_BODY
        (x, y), unit = head.centre, head.height
        return Box(x + left * unit, y + top * unit, width * unit, height * unit)

    @property
    def is_standing(self) -> bool:
        return self.motion.speed < STANDING_SPEED

    def surprise(self, sighting: Sighting) -> float:
        """How unlikely it is that the sighting is this person."""
        most = MAX_GROWTH + GROWTH_PER_S * ((t := self.motion.t) - self.last_seen)
        if not 1 / most < sighting.head.height / self.head(t).height < most:
            return math.inf
        if (total := self.motion.surprise(sighting.head, _error(sighting))) == math.inf:
            return total
        mine, theirs = self._colours, sighting.colours
        if (
            mine is not None
            and theirs is not None
            and (parts := (mine.any(1) & theirs.any(1)).sum())
        ):
            total += COLOUR_WEIGHT * (1 - float(np.vdot(mine, theirs)) / parts - USUAL_COLOUR_GAP)
        return total

    def surprise_at(self, other: "Trail", t: float) -> float:
        sighting = Sighting(other.head(t), 1, colours=other._colours)
        return self.surprise(sighting) + self.motion.speed_surprise(other.motion)

    def take_over(self, other: "Trail") -> None:
        """The other trail was this person all along."""
        self.motion, self._shape = other.motion, other._shape
        self.sighting, self.look, self.last_seen = other.sighting, other.look, other.last_seen
        self.missed, self.absence_s, self.cover = False, 0, None
