"""Passerby against the peer stacks, on the same decoded frames."""

import itertools
import multiprocessing
import random
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np

from passerby.audience.events import TrackEnd, TrackStart, TrackUpdate
from passerby.audience.types import Image
from passerby.capture.video import Video
from passerby.settings.perception import DetectorSettings, EstimatorSettings
from tools import degrade
from tools.benchmark import clips
from tools.benchmark.clips import COPIES, DOORWAY, PEOPLE
from tools.benchmark.stacks import PEERS, Passerby, Peer, Run, Stack, replay
from tools.services import resident_mb
from tools.tables import Table

EMPTY = "empty, still"
OURS, EVERY_FRAME, FASTEST = "Passerby", "Passerby, `max_rate = 0`", PEERS[0]
SLOWED = f"{FASTEST} at our scan rate"
ROUNDS = 3


def _stacks(shared: Path) -> dict[str, Callable[[], Stack]]:
    return {
        OURS: Passerby,
        EVERY_FRAME: partial(Passerby, detector={"max_rate": 0}),
        **{name: partial(Peer, name, shared / "peers") for name in PEERS},
        SLOWED: partial(Peer, FASTEST, shared / "peers", DetectorSettings().max_rate),
    }


def _peak_mb(name: str, shared: Path) -> float:
    video = Video(shared / "video" / DOORWAY, lambda image: image)
    replay(
        _stacks(shared)[name](), ((video.image(), t) for t in itertools.islice(video.times(), 300))
    )
    return resident_mb(field="VmHWM")


class Versus:
    def __init__(self, shared: Path) -> None:
        self._shared, self._stacks = shared, _stacks(shared)
        self._runs = cache(self._race)

    def _frames(self, clip: str) -> list[tuple[Image, float]]:
        if clip != EMPTY:
            return clips.decode(self._shared / "video" / clip)
        # The corridor before anyone walks in, with fresh sensor noise on every frame.
        corridor, rng = self._frames("pass-1-person.mp4")[0][0], random.Random(0)
        return [(np.asarray(degrade.noise(corridor, 2, rng)), n / 30) for n in range(600)]

    def _race(self, clip: str) -> dict[str, Run]:
        """Each stack's best round. The headline's three take turns, to meet the same machine."""
        frames, runs = self._frames(clip), dict[str, list[Run]]()
        for name in [*self._stacks, *(OURS, EVERY_FRAME, FASTEST) * (ROUNDS - 1)]:
            runs.setdefault(name, []).append(replay(self._stacks[name](), frames))
        return {name: min(rounds, key=lambda run: run.mean_ms) for name, rounds in runs.items()}

    def cpu(self) -> Table:
        yield [
            "ms a frame",
            *self._stacks,
            "Ratio",
            "Ratio, `max_rate = 0`",
            "Ratio at our scan rate",
        ]
        for clip in (*PEOPLE, EMPTY):
            ms = {name: run.mean_ms for name, run in self._runs(clip).items()}
            ratios = ms[FASTEST] / ms[OURS], ms[FASTEST] / ms[EVERY_FRAME], ms[SLOWED] / ms[OURS]
            yield [
                Path(clip).stem,
                *(f"{value:.2f}" for value in ms.values()),
                *(f"**{r:.1f}x**" for r in ratios),
            ]

    def doorway(self) -> Table:
        yield [
            "Stack",
            "Tracks (24 people)",
            "IDF1",
            "ms, median",
            "95th",
            "99th",
            "Peak memory, MB",
        ]
        for name, run in self._runs(DOORWAY).items():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                peak = fresh.submit(_peak_mb, name, self._shared).result()
            quality = clips.idf1(
                run.sightings, (self._shared / "video" / DOORWAY).with_suffix(".txt")
            )
            percentiles = (f"{ms:.2f}" for ms in np.percentile(run.cpu_ms, [50, 95, 99]))
            yield [
                name,
                clips.track_count(run.sightings, DOORWAY),
                f"{quality:.3f}",
                *percentiles,
                f"{peak:.0f}",
            ]

    def counts(self) -> Table:
        yield ["Tracks", "People", *COPIES]
        for clip, people in PEOPLE.items():
            frames = self._frames(clip)
            runs = {name: replay(Passerby(), alter(frames)) for name, alter in COPIES.items()}
            counts = (
                clips.track_count(run.sightings, clip, mirrored=name == "mirrored")
                for name, run in runs.items()
            )
            yield [Path(clip).stem, people, *counts]

    def delays(self) -> Table:
        yield [
            "Seconds, worst track",
            "Detectable to `track.start`",
            "Large enough to first profile",
            "Dwell against `max_rate = 0`",
        ]
        for clip in [name for name, people in PEOPLE.items() if people in (1, 2)]:
            frames = self._frames(clip)
            ours, thorough = _milestones(frames), _milestones(frames, max_rate=0)
            pairs = list(zip(ours, thorough, strict=True))
            yield [
                Path(clip).stem,
                f"{max(a['start'] - b['first'] for a, b in pairs):.2f}",
                f"{max(a['profile'] - b['large'] for a, b in pairs):.2f}",
                f"{max(abs(a['dwell'] - b['dwell']) for a, b in pairs):.2f}",
            ]


def _milestones(frames: list[tuple[Image, float]], **detector: float) -> list[dict[str, float]]:
    """When each track was first seen, started, grew large and had a profile; and its dwell."""
    pipeline, tracks = Passerby(detector=detector).pipeline, dict[int, dict[str, float]]()
    for image, t in [*frames, (None, 0)]:
        events = pipeline.finish() if image is None else pipeline.step(image, t)
        for event in events:
            if isinstance(event, TrackStart):
                tracks[event.track.id] = {"start": t, "first": t - event.track.dwell_s}
            elif isinstance(event, TrackUpdate) and event.track.profile.age_group:
                tracks[event.track.id].setdefault("profile", t)
            elif isinstance(event, TrackEnd):
                tracks[event.track.id]["dwell"] = event.track.dwell_s
        for track in pipeline.audience().tracks:
            if track.box[3] * len(frames[0][0]) >= EstimatorSettings().min_face_px:
                tracks[track.id].setdefault("large", t)
    return list(tracks.values())
