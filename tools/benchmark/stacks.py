"""Passerby and the stack that a user would assemble instead, behind one interface."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np

from passerby.app import Pipeline
from passerby.audience.events import Audience, Event
from passerby.audience.schedule import Every
from passerby.audience.types import Box, Image
from passerby.capture.video import Video
from passerby.config import Settings
from passerby.picture import Picture
from tools.benchmark.clips import Sightings


class Stack(Protocol):
    def step(self, image: Any, t: float) -> list[Event]: ...
    def finish(self) -> list[Event]: ...
    def audience(self) -> Audience | None: ...


def Passerby(**sections: Any) -> Pipeline:  # noqa: N802
    return Pipeline.load(Settings(**sections))


class Peer:
    """YuNet-s at a long side of 640, ByteTrack, and Intel's two nets on every tracked face."""

    def __init__(self, folder: Path, rate: float = 0) -> None:
        # Here, so that Passerby's memory is measured without them.
        import supervision
        import trackers

        from tools.peers import IntelAgeGender, IntelHeadPose, peer_detector

        self._detections = supervision.Detections
        self._detector = peer_detector("YuNet-s on OpenVINO", folder, min_score=0.5)
        self._tracker = trackers.ByteTrackTracker(frame_rate=rate or 30)
        self._nets = IntelAgeGender(folder), IntelHeadPose(folder)
        self._scans = Every(rate and 1 / rate)

    def step(self, image: Image, t: float) -> list[Event]:
        if not self._scans.take(t):
            return []
        scale = 640 / max(image.shape)
        small = image if scale == 1 else cv2.resize(image, None, fx=scale, fy=scale)
        faces = self._detector(np.asarray(small, np.uint8))
        corners = np.column_stack([faces[:, :2], faces[:, :2] + faces[:, 2:4]]) / scale
        tracked = self._tracker.update(self._detections(xyxy=corners, confidence=faces[:, -1]))
        for track, (left, top, right, bottom) in zip(
            tracked.tracker_id, tracked.xyxy.clip(0).astype(int), strict=True
        ):
            if track >= 0 and (face := image[top:bottom, left:right]).size:
                for net in self._nets:
                    net(face)
        return []

    def finish(self) -> list[Event]:
        return []

    def audience(self) -> None:
        """It is only timed."""


@dataclass(frozen=True)
class Run:
    cpu_ms: list[float]  # of each frame
    states: list[Audience]  # after each frame
    events: list[Event]

    @property
    def mean_ms(self) -> float:
        """The first frame, on which a runtime compiles for its size, is left out."""
        return float(np.mean(self.cpu_ms[1:]))

    @property
    def faces(self) -> Sightings:
        return [{track.id: Box(*track.box) for track in state.tracks} for state in self.states]

    @property
    def people(self) -> Sightings:
        return [{person.id: Box(*person.body) for person in state.people} for state in self.states]


def replay(stack: Stack, frames: Iterable[tuple[Image | Picture, float]]) -> Run:
    run = Run([], [], [])
    for image, t in frames:
        start = time.process_time()
        run.events.extend(stack.step(image, t))
        run.cpu_ms.append((time.process_time() - start) * 1000)
        run.states.extend(filter(None, [stack.audience()]))
    run.events.extend(stack.finish())
    return run


def replay_file(stack: Pipeline, path: Path, late: int = 0) -> Run:
    """As `passerby analyze --every-frame` does, without the first `late` frames."""
    video = Video(path)
    return replay(stack, ((video.picture(), t) for t in islice(video.times(), late, None)))


def median_ms(work: Callable[[], object], runs: int = 200) -> float:
    costs = []
    for _ in range(runs):
        start = time.process_time()
        work()
        costs.append(time.process_time() - start)
    return float(np.median(costs)) * 1000
