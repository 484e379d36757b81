"""Builds the pipeline. The only place that chooses back ends, and it imports only those chosen."""

import logging
from pathlib import Path
from typing import Self

import cv2

from passerby.audience.types import Detector, Estimator
from passerby.config import Settings, load_settings
from passerby.pipeline import FramePipeline
from passerby.settings.perception import DetectorSettings, EstimatorSettings
from passerby.vision.weights import read_weights

log = logging.getLogger(__name__)
SCAN_SIDES = {"fast": 512, "accurate": 640}  # the SSD's input, on the frame's long side


def build_detector(settings: DetectorSettings) -> tuple[str, Detector]:
    cv2.setNumThreads(1)  # on work this small, a pool of threads only adds CPU time
    if settings.backend == "dlib":
        from passerby.vision.hog import HogDetector

        return "dlib", HogDetector(settings.landmarks, settings.upsample)
    from passerby.vision.ssd import SsdDetector

    name, content = read_weights(settings.model, "ssd")
    return f"{name}-{settings.variant}", SsdDetector(content, SCAN_SIDES[settings.variant])


def build_estimator(settings: EstimatorSettings) -> tuple[str, Estimator]:
    if settings.ethnicity:
        log.warning(
            "estimator.ethnicity is on: ethnicity is inferred and published, which EU law prohibits"
        )
    if settings.profile_minors:
        log.warning("estimator.profile_minors is on: the attributes of minors are published")
    name, content = read_weights(settings.model, settings.backend)
    if settings.backend == "fisher":
        from threadpoolctl import threadpool_limits

        from passerby.vision.fisher.estimator import FisherEstimator

        threadpool_limits(1, "blas")
        return name, FisherEstimator(content, settings.computed)
    from passerby.vision.mobilenet import MobileNetEstimator

    return name, MobileNetEstimator.load(content, settings.computed)


class Pipeline(FramePipeline):
    """Frames in, events out. One instance serves one camera, from one thread."""

    @classmethod
    def load(cls, config: str | Path | Settings | None = None) -> Self:
        settings = config if isinstance(config, Settings) else load_settings(config)
        return cls(
            settings, build_detector(settings.detector)[1], build_estimator(settings.estimator)[1]
        )
