"""Starts, links and ends people. It alone decides who is who."""

import math
from collections.abc import Collection, Sequence
from itertools import count

from passerby.audience.motion import Habits
from passerby.audience.stage import Stage
from passerby.audience.trail import LOOK_ERROR, Trail
from passerby.audience.types import Head, Sighting

WEAK_SHARE = 0.85  # of `min_score`: a sighting this weak still extends a trail
# Surprises: past which a sighting is someone else, and a newcomer is nobody who was lost.
MAX_SURPRISE, MAX_REJOIN_SURPRISE = 5.5, 9.0
# What adds to a pair's surprise: a trail that is not confirmed, and each point by which a
# sighting's score falls short of SURE.
UNCONFIRMED, WEAKNESS, SURE = 3.0, 15.0, 0.7
SAME_HEAD = 0.15  # overlap
# With each scan a newcomer gains the evidence by which the belief in them exceeds `min_score`.
CONFIRMED, GIVEN_UP = 0.15, -0.2
CONFIRM_S, GIVE_UP_S = 0.06, 5.0  # how long that takes, at least and at most
MISSED_BELIEF = 0.3
# A look's share in the belief: at a small head, and at one so large that it should be found.
LOOK_SHARES, PLAIN_HEAD_PX = (0.15, 0.28), 22
# Animals and things are mistaken for a face with no body, or for a body that does not move.
FACE_DOUBT, STANDING_DOUBT = 0.22, 0.1
# Of a body, behind another's: when it is hidden, and when it has just come out.
HIDDEN_SHARE, EMERGING_SHARE = 0.3, 0.1
EMERGED = 6.0  # off the surprise of one who comes out from behind whoever hid the lost person
LINGER, STANDING_S = 3.5, 5.0  # times the grace, for one who is hidden or has stood for this long


def _belief(trail: Trail, t: float, face_doubt: float) -> float:
    """After a scan. A person has a body and a head, or else a face that leaves little doubt."""
    if not (sighting := trail.sighting):
        return MISSED_BELIEF
    head, face = (trail.look.score, trail.look.face.score) if trail.look else (0, 0)
    standing = trail.is_standing and t > trail.first_seen
    share = LOOK_SHARES[trail.head(t).height >= PLAIN_HEAD_PX]
    by_body = (1 - share) * sighting.body_score + share * head - STANDING_DOUBT * standing
    return max(by_body, (sighting.head_score + face) / 2 - face_doubt)


class Tracker:
    """Each frame: `advance`, `link` if it was scanned, `link_look` for each look, then `settle`."""

    def __init__(self, min_score: float, grace_s: float, most: int, *, finds_bodies: bool) -> None:
        self.trails: list[Trail] = []
        self.weakest = min_score * WEAK_SHARE
        self._min_score, self._grace_s, self._most = min_score, grace_s, most
        self._face_doubt = FACE_DOUBT if finds_bodies else FACE_DOUBT / 2
        self._ids, self._habits = count(1), Habits()
        self._t = self._step_s = 0.0

    @property
    def confirms_at(self) -> float:
        """When one more look would confirm a newcomer who is sure enough already."""
        sure = (t for t in self.trails if not t.id and t.evidence >= CONFIRMED and t.look)
        return min((trail.first_seen + CONFIRM_S for trail in sure), default=math.inf)

    def advance(self, t: float) -> None:
        self._t, self._step_s = t, t - self._t
        for trail in self.trails:
            trail.motion.advance(t)
            trail.sighting = None

    def link(self, sightings: Sequence[Sighting], stage: Stage, t: float) -> None:
        places = [(s.head.centre[0], WEAKNESS * max(0, SURE - s.score)) for s in sightings]
        pairs = []
        for trail in self.trails:
            (left, right), prior = trail.motion.reach, UNCONFIRMED * (not trail.id)
            for index, (x, weakness) in enumerate(places):
                if left < x < right:
                    surprise = prior + weakness + trail.surprise(sightings[index])
                    if surprise < MAX_SURPRISE:
                        pairs.append((surprise, index, trail))
        spare = dict(enumerate(sightings))
        for _, index, trail in sorted(pairs, key=lambda pair: pair[0]):
            if not trail.sighting and index in spare:
                trail.see(spare.pop(index), t)
        for trail in self.trails:
            trail.missed = not trail.sighting
        heads = [trail.head(t) for trail in self.trails if trail.sighting]
        for sighting in spare.values():
            if sighting.score >= self._min_score and all(
                sighting.head.overlap(head) < SAME_HEAD for head in heads
            ):
                self.trails.append(newcomer := Trail(sighting, stage, self._habits, t))
                newcomer.cover = self._cover_of(newcomer, EMERGING_SHARE, t)

    def link_look(self, trail: Trail, heads: Sequence[Head], t: float) -> None:
        """Of the heads near a trail, its own is the likeliest that nobody else has a claim to."""
        taken = [o.head(t) for o in self.trails if o.last_seen == t and o is not trail]
        own, trail.look, least = trail.head(t), None, MAX_SURPRISE
        for head in heads:
            box = head.face.box
            claim = max(box.overlap(own) if trail.sighting else 0, SAME_HEAD)
            if (surprise := trail.motion.surprise(box, LOOK_ERROR * 2)) < least and all(
                box.overlap(other) < claim for other in taken
            ):
                trail.look, least = head, surprise
        if trail.look:
            trail.see_closely(trail.look, t)

    def settle(self, stage: Stage, t: float) -> list[Trail]:
        """Confirms newcomers, and returns the trails that end."""
        for trail in self.trails:
            if not trail.id:
                if trail.sighting or trail.missed:
                    trail.evidence += _belief(trail, t, self._face_doubt) - self._min_score
                if trail.evidence >= CONFIRMED and trail.last_seen >= trail.first_seen + CONFIRM_S:
                    self._confirm(trail, t)
        staying = [trail for trail in self.trails if self._stays(trail, stage, t)]
        if len(staying) > self._most:
            # A newcomer must be clearly nearer to displace someone.
            staying.sort(key=lambda trail: -trail.head(t).height * (1.25 if trail.id else 1))
        gone = [trail for trail in self.trails if trail not in staying[: self._most]]
        self.drop(gone)
        return gone

    def drop(self, trails: Collection[Trail]) -> None:
        self.trails = [trail for trail in self.trails if trail not in trails]

    def _confirm(self, newcomer: Trail, t: float) -> None:
        """One who moves and dresses like someone who was lost is that person."""
        lost = {
            trail: trail.surprise_at(newcomer, t)
            - EMERGED * (newcomer.cover is not None and newcomer.cover == trail.cover)
            for trail in self.trails
            if trail.id and trail.missed and trail.last_seen <= newcomer.first_seen
        }
        if lost and lost[likeliest := min(lost, key=lost.__getitem__)] < MAX_REJOIN_SURPRISE:
            likeliest.take_over(newcomer)
            newcomer.evidence = -math.inf
        else:
            newcomer.id = next(self._ids)

    def _cover_of(self, trail: Trail, least_share: float, t: float) -> int | None:
        """The id of the person in sight whose body overlaps this one's most."""
        body, cover = trail.body(t), None
        most = least_share * body.width * body.height
        for other in self.trails:
            if other.id and not other.missed and (area := other.body(t).intersection(body)) > most:
                cover, most = other.id, area
        return cover

    def _stays(self, trail: Trail, stage: Stage, t: float) -> bool:
        if not trail.id:
            return trail.evidence > GIVEN_UP and trail.last_seen - trail.first_seen <= GIVE_UP_S
        if not trail.missed:
            return True
        (x, y), (width, height) = trail.head(t).centre, stage.size
        if cover := self._cover_of(trail, HIDDEN_SHARE, t):
            trail.cover = cover
        elif not trail.is_standing:
            x += trail.motion.lead  # a walker who vanishes by the edge has left
        if not 0 <= x <= width or y > height:  # a tall person's head may be above the frame
            return False
        stood = trail.last_seen - trail.first_seen >= STANDING_S and trail.is_standing
        trail.absence_s += self._step_s / (LINGER if stood or cover else 1)
        return trail.absence_s <= self._grace_s
