"""Scans a frame, follows the people in it, looks at their heads and estimates their faces."""

from passerby.audience.crowd import Crowd
from passerby.audience.events import Event
from passerby.audience.pool import Pool
from passerby.audience.schedule import Schedule
from passerby.audience.stage import Stage
from passerby.audience.tracker import Tracker
from passerby.audience.trail import Trail
from passerby.audience.types import Box, Detector, Estimator
from passerby.audience.visitor import Visitor
from passerby.config import Settings
from passerby.picture import Picture
from passerby.vision.posters import Posters
from passerby.vision.scene import Scene

MAX_STEP_S = 0.5  # that one frame stands for
MAX_WIDENING = 1.7  # of a look, when it is unsure where the head is


class Perception:
    def __init__(
        self,
        settings: Settings,
        detector: Detector,
        estimator: Estimator,
        crowd: Crowd,
        scene: Scene,
    ) -> None:
        self._settings, self._detector, self._estimator = settings, detector, estimator
        detection, self._crowd, self._scene = settings.detector, crowd, scene
        self.schedule = Schedule(detection.max_rate, detection.follow_rate)
        self.tracker = Tracker(
            detection.min_score,
            settings.tracker.grace_s,
            detection.max_faces,
            finds_bodies=detector.finds_bodies,
        )
        self._posters = Posters(settings.tracker.static_s)
        self._t = 0.0

    def forget_places(self) -> None:
        self._posters = Posters(self._settings.tracker.static_s)

    def watch(self, picture: Picture, stage: Stage, t: float, *, hurried: bool) -> list[Event]:
        """A `hurried` frame comes ahead of its turn, only to confirm newcomers."""
        tracker, crowd = self.tracker, self._crowd
        step_s, self._t = min(t - self._t, MAX_STEP_S), t
        tracker.advance(t)
        if scale := self.schedule.finest_scale(crowd.visitors.values(), t):
            picture.cut(Box(0, 0, 2, 2), scale)  # one decode then serves the whole frame
        if self._takes_scan(picture, t):
            sightings = self._detector.scan(picture, tracker.weakest)
            sightings = [s for s in sightings if self._counts(picture, s.head, stage, t)]
            sightings.sort(key=lambda sighting: -sighting.head.height)
            tracker.link(sightings[: 2 * self._settings.detector.max_faces], stage, t)
        crowd.admit(tracker.trails, lambda trail: self._visitor(trail, stage))
        visitors = [v for v in crowd.visitors.values() if not (hurried and v.trail.id)]
        self._look(visitors, picture, stage, t)
        events = crowd.end(tracker.settle(stage, t), "left", t)
        if printed := self._posters.find(picture, tracker.trails, t):
            tracker.drop(printed)
            events += crowd.end(printed, "static", t)
        for visitor in crowd.visitors.values():
            visitor.advance(t, step_s)
        if self._settings.estimator.published:
            for visitor, face in self.schedule.to_estimate(crowd.visitors.values(), t):
                mirrored = visitor.pool.samples % 2 == 1
                visitor.add(self._estimator.estimate(picture, face, mirrored=mirrored), t)
        return events + crowd.news(t)

    def _visitor(self, trail: Trail, stage: Stage) -> Visitor:
        settings = self._settings.estimator
        pool = Pool(settings.published, profile_minors=settings.profile_minors)
        return Visitor(trail, pool, stage, settings.min_face_px)

    def _takes_scan(self, picture: Picture, t: float) -> bool:
        schedule, trails = self.schedule, self.tracker.trails
        known = (trail.body(t).scaled(1.15) for trail in trails)
        return (
            schedule.scans.is_due(t)
            and (schedule.must_scan(trails, t) or self._scene.changed(picture, known))
            and schedule.scans.take(t)
        )

    def _counts(self, picture: Picture, head: Box, stage: Stage, t: float) -> bool:
        return not stage.zones.excludes(head.centre) and not self._posters.hides(picture, head, t)

    def _look(self, visitors: list[Visitor], picture: Picture, stage: Stage, t: float) -> None:
        for visitor in visitors:
            if (sighting := visitor.trail.sighting) and sighting.look:
                visitor.last_looked = t
        for visitor in self.schedule.to_look_at(visitors, t):
            trail, visitor.last_looked = visitor.trail, t
            place = trail.head(t).scaled(min(max(1, 2 * trail.motion.doubt), MAX_WIDENING))
            heads = self._detector.look(picture, place, self.tracker.weakest)
            heads = [head for head in heads if self._counts(picture, head.face.box, stage, t)]
            self.tracker.link_look(trail, heads, t)
