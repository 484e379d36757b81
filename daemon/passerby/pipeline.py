"""A frame in, events out. There is no I/O and no clock here, so a replay gives the same events."""

import math
from numbers import Real

from passerby.audience.crowd import Crowd
from passerby.audience.events import Audience, Event, TrackUpdate
from passerby.audience.rules import Rules
from passerby.audience.schedule import Every
from passerby.audience.stage import Stage
from passerby.audience.types import Detector, Estimator
from passerby.config import Settings
from passerby.perception import Perception
from passerby.picture import Picture
from passerby.vision.scene import Scene
from passerby.vocabulary import CameraState

SCENE_CHECK_S = 0.5
RESIZED_S = 1.5  # for this long a change of size shows as a fault, so that a poll can see it


class FramePipeline:
    def __init__(self, settings: Settings, detector: Detector, estimator: Estimator) -> None:
        self._settings = settings
        self._crowd = Crowd(Rules(settings.rules), counts_people=detector.finds_bodies)
        self._scene, self._scene_checks = Scene(), Every(SCENE_CHECK_S)
        self._perception = Perception(settings, detector, estimator, self._crowd, self._scene)
        self._frames = self._perception.schedule.frames
        self._reports = Every(1 / settings.zeromq.audience_rate)
        self._stage: Stage | None = None
        self._camera: CameraState = "starting"
        self._resized_at = -math.inf
        self._hurry_at = math.inf  # when a frame is wanted ahead of its turn
        self._origin: float | None = None
        self._t = 0.0

    def wants(self, t: float) -> bool:
        """Whether a frame at this time would be looked at; if not, it need not be decoded."""
        if self._origin is None:
            return True
        return self._frames.is_due(t := t - self._origin) or t >= self._hurry_at

    @property
    def longest_wait_s(self) -> float:
        """Between two frames that it wants."""
        return self._frames.period_s

    def reconfigure(self, settings: Settings) -> list[Event]:
        """Takes new rules, zones and attention settings, and keeps everyone in view."""
        self._settings = settings
        if self._stage:
            self._set_stage(self._stage.size)
        return [*self._crowd.rules.replace(settings.rules, self._t), self.audience()]

    def step(self, image: Picture, t: float) -> list[Event]:
        t, events = self._advance_to(t), list[Event]()
        if (before := self._stage) and before.size != image.size:
            self._perception.forget_places()
            self._resized_at, events = t, self._set_camera("resized", t)
        stage = before if before and before.size == image.size else self._set_stage(image.size)
        in_turn = self._frames.take(t)
        if wanted := in_turn or t >= self._hurry_at:
            self._hurry_at = math.inf
        if wanted and t - self._resized_at >= RESIZED_S:
            if self._camera != "ok" or self._scene.is_blank or self._scene_checks.take(t):
                people = any(
                    trail.id and not trail.missed for trail in self._perception.tracker.trails
                )
                events += self._set_camera(self._scene.state(image, t, people=people), t)
            if not self._scene.is_blank:  # else tracks wait to hear whether the lens is covered
                events += self._perception.watch(image, stage, t, hurried=not in_turn)
                confirms_at = self._perception.tracker.confirms_at
                self._hurry_at = confirms_at if confirms_at > t else math.inf
        return self._reported(events, t)

    def interrupt(self, camera: CameraState | None, t: float) -> list[Event]:
        """In place of `step`, while there are no frames. None keeps the camera's state."""
        t = self._advance_to(t)
        return self._reported(self._set_camera(camera or self._camera, t), t)

    def finish(self) -> list[Event]:
        """Ends every open track and turns every rule off."""
        return self._set_camera("stopped", self._t)

    def audience(self) -> Audience:
        """The state as of the last step."""
        return self._crowd.audience(self._camera, self._t)

    def _advance_to(self, t: float) -> float:
        if not isinstance(t, Real) or not math.isfinite(t):
            raise ValueError(f"t must be a finite number of seconds, not {t!r}")
        if self._origin is None:
            self._origin = float(t)
        if (elapsed := float(t) - self._origin) < self._t:
            raise ValueError(f"time must not fall: t is {t} after {self._origin + self._t}")
        self._t = elapsed
        return elapsed

    def _reported(self, events: list[Event], t: float) -> list[Event]:
        """Adds the whole state at the set rate, and whenever anything starts or ends."""
        if events and isinstance(events[-1], Audience):
            self._reports.last = t
        elif self._reports.take(t) or any(not isinstance(e, TrackUpdate) for e in events):
            events.append(self.audience())
        return events

    def _set_camera(self, camera: CameraState, t: float) -> list[Event]:
        if camera == self._camera:
            return []
        self._camera = camera
        if camera == "ok":
            self._reports.last = -math.inf
            return []
        self._perception.tracker.trails = []
        return [*self._crowd.dismiss(camera, t), self.audience()]

    def _set_stage(self, size: tuple[int, int]) -> Stage:
        settings = self._settings
        self._stage = Stage(settings.attention, settings.source, size, settings.zones)
        for visitor in self._crowd.visitors.values():
            visitor.stage = self._stage
        return self._stage
