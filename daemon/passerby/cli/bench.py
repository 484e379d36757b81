"""`passerby bench`: times each stage on this machine, and works out what it can sustain."""

import time
from collections.abc import Callable
from functools import partial

import click
import cv2
import numpy as np

from passerby.app import build_detector, build_estimator
from passerby.audience.schedule import SETTLED_PERIOD_S
from passerby.audience.types import Box, Detection
from passerby.capture.demo_scene import backdrop
from passerby.config import Settings

MEASURE_S = 0.4
VIEWERS = 3
# From the most thorough to the lightest: variant, scans a second and frames looked at a second.
CHOICES = (
    ("accurate", 10, 15),
    ("accurate", 5, 15),
    ("fast", 5, 15),
    ("fast", 4, 10),
    ("fast", 2, 8),
    ("fast", 1, 5),
)


def _seconds(work: Callable[[], object]) -> float:
    work()
    start, runs = time.process_time(), 0
    while (spent := time.process_time() - start) < MEASURE_S:
        work()
        runs += 1
    return spent / runs


def print_bench(settings: Settings, budget: float) -> None:
    """A network costs the same whatever it is shown, so no camera is needed."""
    width, height = settings.source.width, settings.source.height
    image = cv2.add(
        backdrop(width, height),
        np.random.default_rng(0).integers(0, 12, (height, width, 3), np.uint8),
    )
    frame, jpeg = (
        np.asarray(image, np.uint8),
        cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1],
    )
    points = np.array([(30, 45), (70, 45), (50, 68), (35, 90), (65, 90)], np.float32)
    face = Detection(Box(0, 0, 100, 120), 1, points)
    scans = {}
    for variant in ("accurate", "fast"):
        detector = build_detector(settings.detector.model_copy(update={"variant": variant}))[1]
        scans[variant] = _seconds(partial(detector.scan, frame, 0.5))
    follow = _seconds(partial(detector.look_near, frame, face.box, 0.5))
    name, estimator = build_estimator(settings.estimator)
    estimate = _seconds(partial(estimator.estimate, frame, face))
    decode = _seconds(partial(cv2.imdecode, jpeg, cv2.IMREAD_COLOR))
    stages = {
        f"decode MJPG at {width}x{height}": decode,
        **{f"scan, {variant}": seconds for variant, seconds in scans.items()},
        "follow one face": follow,
        f"estimate one face, {name}": estimate,
    }
    for stage, seconds in stages.items():
        click.echo(f"{stage:<42}{seconds * 1000:7.2f} ms")
    every_frame = 1 / (decode + scans["fast"] + VIEWERS * estimate)
    click.echo(
        f"\nScanning every frame with {VIEWERS} faces, one core sustains {every_frame:.0f} fps."
    )
    click.echo(f"\nvariant   max_rate  follow_rate  share of one core, {VIEWERS} people walking")
    fitting = []
    for variant, rate, follow_rate in CHOICES:
        per_viewer = (follow_rate - rate) * follow + estimate / SETTLED_PERIOD_S
        share = follow_rate * decode + rate * scans[variant] + VIEWERS * per_viewer
        click.echo(f"{variant:<10}{rate:<10}{follow_rate:<13}{share:.1%}")
        if share <= budget:
            fitting.append((variant, rate, follow_rate))
    variant, rate, follow_rate = fitting[0] if fitting else CHOICES[-1]
    verdict = (
        "The most thorough settings within"
        if fitting
        else "Lower source.width and height too: nothing fits"
    )
    click.echo(f"\n{verdict} {budget:.0%} of one core:\n")
    click.echo(f'[detector]\nvariant = "{variant}"\nmax_rate = {rate}\nfollow_rate = {follow_rate}')
