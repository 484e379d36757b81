"""Prometheus metrics. None carries a track id or an attribute."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import get_args

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from passerby.audience.events import Audience, TrackEnd, TrackStart, Trigger
from passerby.outputs.wire import Message
from passerby.vocabulary import CameraFault, CameraState

LATENCY_BUCKETS = (0.00025, 0.001, 0.0025, 0.01, 0.025, 0.05, 0.1, 0.25, 1)
DWELL_BUCKETS = (1, 2, 5, 10, 30, 60, 300)
THERMAL_ZONES = Path("/sys/class/thermal")
FPS_WINDOW_S = 2.0
LOOP_DEADLINE_S = 5.0


def _temperature() -> float | None:
    readings = []
    for zone in THERMAL_ZONES.glob("thermal_zone*/temp"):
        with contextlib.suppress(OSError, ValueError):
            readings.append(int(zone.read_text()) / 1000)
    return max(readings, default=None)


class Metrics(Collector):
    def __init__(self, build: Mapping[str, str], models: Mapping[str, str]) -> None:
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        prometheus.Info("passerby_build", "Version and device name", registry=registry).info(
            dict(build)
        )
        prometheus.Info("passerby_model", "Back ends and models", registry=registry).info(
            dict(models)
        )

        def histogram(
            name: str, text: str, buckets: Sequence[float], *labels: str
        ) -> prometheus.Histogram:
            return prometheus.Histogram(
                f"passerby_{name}", text, labels, buckets=buckets, registry=registry
            )

        def counter(name: str, text: str, *labels: str) -> prometheus.Counter:
            return prometheus.Counter(f"passerby_{name}", text, labels, registry=registry)

        self._stages = histogram("stage_seconds", "Time in each stage", LATENCY_BUCKETS, "stage")
        self._frame_age = histogram(
            "frame_age_seconds", "From capture to the start of work", LATENCY_BUCKETS
        )
        self._latency = histogram("latency_seconds", "From capture to publishing", LATENCY_BUCKETS)
        self._dwell = histogram("dwell_seconds", "Dwell of ended tracks", DWELL_BUCKETS)
        self._tracks = counter("tracks", "Tracks started")
        self._attention = counter("attention_seconds", "Attention of ended tracks")
        self._faults = counter("camera_faults", "Times that the camera failed", "state")
        self._triggers = counter("triggers", "Times that a rule turned on", "rule")
        self._failures = counter("output_failures", "Failed deliveries and writes", "output")
        for state in get_args(CameraFault):
            self._faults.labels(state)
        self.audience = Audience(0, "starting", None, None, None, (), ())
        self.fps = 0.0
        self._read = self._dropped = self._processed = self._read_before = 0
        self._last_pass = self._window_start = time.monotonic()
        registry.register(self)

    def stage(self, name: str) -> Callable[[float], None]:
        return self._stages.labels(name).observe

    def failures(self, output: str) -> Callable[[], None]:
        return self._failures.labels(output).inc

    def frame_done(self, age: float, latency: float) -> None:
        self._processed += 1
        self._frame_age.observe(age)
        self._latency.observe(latency)

    def loop_passed(self, read: int, dropped: int) -> None:
        self._read, self._dropped, self._last_pass = read, dropped, time.monotonic()
        if (elapsed := self._last_pass - self._window_start) >= FPS_WINDOW_S:
            self.fps = (read - self._read_before) / elapsed
            self._window_start, self._read_before = self._last_pass, read

    def health(self) -> dict[str, object]:
        running = time.monotonic() - self._last_pass < LOOP_DEADLINE_S
        camera = self.audience.camera
        return {
            "ok": running and camera == "ok",
            "camera": camera,
            "running": running,
            "fps": round(self.fps, 1),
        }

    def publish(self, messages: Sequence[Message]) -> None:
        for event, _ in messages:
            if isinstance(event, Audience):
                if event.camera != self.audience.camera and event.camera in get_args(CameraFault):
                    self._faults.labels(event.camera).inc()
                self.audience = event
            elif isinstance(event, TrackStart):
                self._tracks.inc()
            elif isinstance(event, TrackEnd) and event.reason != "static":
                self._dwell.observe(event.track.dwell_s)
                self._attention.inc(event.track.attention_s)
            elif isinstance(event, Trigger) and event.active:
                self._triggers.labels(event.name).inc()

    def collect(self) -> Iterator[Metric]:
        audience = self.audience
        yield CounterMetricFamily("passerby_frames_read", "Frames that the source gave", self._read)
        yield CounterMetricFamily("passerby_frames_processed", "Frames looked at", self._processed)
        yield CounterMetricFamily(
            "passerby_frames_dropped", "Frames missed while busy", self._dropped
        )
        gauges = {
            "fps": ("Frames read a second", self.fps),
            "camera_up": ("Whether the camera sees", audience.camera == "ok"),
            "tracks_active": (
                "People in view; absent while the camera does not see",
                audience.count,
            ),
            "tracks_looking": (
                "People looking; absent while the camera does not see",
                audience.looking,
            ),
            "temperature_celsius": ("The hottest thermal zone", _temperature()),
            "clock_seconds": ("The wall clock, as Unix time", time.time()),
        }
        for name, (text, value) in gauges.items():
            if value is not None:
                yield GaugeMetricFamily(f"passerby_{name}", text, value)
        states = GaugeMetricFamily(
            "passerby_camera_state", "1 for the current state", labels=["state"]
        )
        for state in get_args(CameraState):
            states.add_metric([state], state == audience.camera)
        yield states

    def close(self) -> None:
        pass
