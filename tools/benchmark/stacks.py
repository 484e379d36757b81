"""Passerby and the stacks that a user would assemble instead, behind one interface."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from passerby.app import Pipeline
from passerby.audience.schedule import Every
from passerby.audience.types import Box, Image
from passerby.config import Settings
from passerby.vision.warp import shrink
from tools.benchmark.clips import Frames, Sightings

PEERS = ("YuNet-s on OpenVINO", "Intel adas-0001", "YuNet on OpenCV")


class Stack(Protocol):
    def step(self, image: Image, t: float) -> object: ...
    def boxes(self) -> dict[int, Box]: ...


class Passerby:
    def __init__(self, **sections: Any) -> None:
        self.pipeline = Pipeline.load(Settings(**sections))
        self.step = self.pipeline.step

    def boxes(self) -> dict[int, Box]:
        return {track.id: Box(*track.box) for track in self.pipeline.audience().tracks}


class Peer:
    """Detection at a long side of 640, ByteTrack, and Intel's two nets on every tracked face."""

    def __init__(self, name: str, folder: Path, rate: float = 0) -> None:
        # Here, so that Passerby's memory is measured without them.
        import supervision
        import trackers

        from tools.peers import IntelAgeGender, IntelHeadPose, peer_detector

        self._detections = supervision.Detections
        self._detector = peer_detector(name, folder, min_score=0.5)
        self._tracker = trackers.ByteTrackTracker(frame_rate=rate or 30)
        self._nets = IntelAgeGender(folder), IntelHeadPose(folder)
        self._scans = Every(rate and 1 / rate)
        self._boxes: dict[int, Box] = {}

    def step(self, image: Image, t: float) -> None:
        if not self._scans.take(t):
            return
        scale, (height, width, _) = 640 / max(image.shape), image.shape
        faces = self._detector(shrink(image, scale))
        corners = np.column_stack([faces[:, :2], faces[:, :2] + faces[:, 2:4]]) / scale
        tracked = self._tracker.update(self._detections(xyxy=corners, confidence=faces[:, -1]))
        self._boxes = {}
        for track, (left, top, right, bottom) in zip(
            tracked.tracker_id, tracked.xyxy.clip(0).astype(int), strict=True
        ):
            if track >= 0 and (face := image[top:bottom, left:right]).size:
                for net in self._nets:
                    net(face)
                self._boxes[int(track)] = Box(
                    *Box(left, top, right - left, bottom - top).fractions(width, height)
                )

    def boxes(self) -> dict[int, Box]:
        return self._boxes


@dataclass(frozen=True)
class Run:
    cpu_ms: list[float]  # of each frame
    sightings: Sightings

    @property
    def mean_ms(self) -> float:
        return float(np.mean(self.cpu_ms))


def replay(stack: Stack, frames: Frames) -> Run:
    """The first frame, on which a runtime compiles for its size, is not timed."""
    costs, sightings = [], []
    for image, t in frames:
        start = time.process_time()
        stack.step(image, t)
        costs.append((time.process_time() - start) * 1000)
        sightings.append(stack.boxes())
    return Run(costs[1:], sightings)


def median_ms(work: Callable[[], object], runs: int = 200) -> float:
    costs = []
    for _ in range(runs):
        start = time.process_time()
        work()
        costs.append(time.process_time() - start)
    return float(np.median(costs)) * 1000
