"""`passerby analyze`."""

import os
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from pydantic_core import to_json
from tqdm import tqdm

from passerby.app import Pipeline, build_detector, build_estimator
from passerby.audience.events import Audience, Event
from passerby.audience.profile import raw_profile
from passerby.audience.types import Image
from passerby.audience.zones import Zones
from passerby.capture.images import read_image
from passerby.capture.video import Video
from passerby.capture.view import view
from passerby.cli.annotate import Film, drawn, write_picture
from passerby.config import Settings
from passerby.errors import PasserbyError
from passerby.outputs.wire import SCHEMA, Wire

IMAGE_SUFFIXES = {
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".bmp",
    ".webp",
    ".tif",
    ".tiff",
    ".ppm",
    ".pgm",
    ".gif",
    ".avif",
    ".heic",
}
VIDEO_SUFFIXES = {".mp4", ".m4v", ".mkv", ".mov", ".avi", ".webm", ".mpg", ".mpeg", ".ts", ".wmv"}
MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES


def _media(path: Path) -> Iterator[Path]:
    """A folder's images and videos, in order and at any depth, but not its hidden files."""
    for folder, inner, names in os.walk(path):
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        files = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        yield from (file for file in files if file.suffix.lower() in MEDIA_SUFFIXES)


def _name(path: Path) -> str:
    return os.fsencode(path).decode(errors="replace")


def _emit(line: bytes) -> None:
    sys.stdout.buffer.write(line + b"\n")


class _Analyst:
    def __init__(self, settings: Settings, *, every_frame: bool) -> None:
        self._settings, self._every_frame = settings, every_frame
        self._detector, self._estimator = (
            build_detector(settings.detector)[1],
            build_estimator(settings.estimator)[1],
        )
        self._view = partial(view, settings=settings.source)

    def analyse(self, path: Path, out: Path | None, *, named: bool) -> None:
        """Unless `out` was `named` by the user, it lacks its suffix."""
        image = read_image(path)
        if out:
            out = out if named else out.with_name(out.name + (".mp4" if image is None else ".jpg"))
            if out.exists() and out.samefile(path):
                raise PasserbyError(f"{path}: --annotate would overwrite it")
            out.parent.mkdir(parents=True, exist_ok=True)
        if image is None:
            self._video(path, out)
        else:
            self._image(path, self._view(image), out)

    def _image(self, path: Path, image: Image, out: Path | None) -> None:
        settings, (height, width, _) = self._settings, image.shape
        zones, faces, marks = Zones(settings.zones, width, height), [], []
        for face in self._detector.scan(image, settings.detector.min_score):
            if not zones.excludes(face.box.centre):
                estimate, box = (
                    self._estimator.estimate(image, face),
                    face.box.fractions(width, height),
                )
                pose = {
                    axis: round(degrees, 1) for axis, degrees in estimate.pose._asdict().items()
                }
                profile = raw_profile(estimate.probabilities, settings.estimator.published)
                faces.append(
                    {"box": box, "score": round(face.score, 4), "pose": pose, "profile": profile}
                )
                marks.append((box, "", profile))
        _emit(to_json({"schema": SCHEMA, "type": "image", "file": _name(path), "faces": faces}))
        if out:
            write_picture(out, drawn(image, marks))

    def _video(self, path: Path, out: Path | None) -> None:
        video, pipeline = (
            Video(path, self._view),
            Pipeline(self._settings, self._detector, self._estimator),
        )
        wire, film = (
            Wire(self._settings.device.name, file=_name(path)),
            out and Film(out, video.fps),
        )

        def emit(events: list[Event]) -> None:
            for message in wire.encode(events):
                _emit(message.json)

        try:
            for t in tqdm(
                video.times(),
                _name(path),
                video.length or None,
                leave=False,
                unit="frame",
                delay=1,
                mininterval=1,
            ):
                image = video.image() if film or pipeline.wants(t) else None
                events = pipeline.interrupt(None, t) if image is None else pipeline.step(image, t)
                emit(
                    [*_without_audience(events), pipeline.audience()]
                    if self._every_frame
                    else events
                )
                if film and image is not None:
                    film.add(
                        drawn(
                            image,
                            ((t.box, f"#{t.id}", t.profile) for t in pipeline.audience().tracks),
                        )
                    )
        finally:
            emit(_without_audience(pipeline.finish()))
            if film:
                film.close()


def _without_audience(events: list[Event]) -> list[Event]:
    return [event for event in events if not isinstance(event, Audience)]


def analyze_all(
    paths: Sequence[Path], settings: Settings, annotate: Path | None, *, every_frame: bool
) -> bool:
    """Whether all went well. A bad file is reported, and the rest are analysed."""
    analyst, files, failures = _Analyst(settings, every_frame=every_frame), [], 0
    for path in paths:
        if not path.is_dir():
            files.append(path)
        elif found := list(_media(path)):
            files += found
        else:
            tqdm.write(f"error: {path}: the folder holds no images or videos", sys.stderr)
            failures += 1
    named = len(paths) == 1 and not paths[0].is_dir() and not (annotate and annotate.is_dir())
    root = (
        os.path.commonpath([file.absolute().parent for file in files]) if annotate and files else ""
    )
    for file in tqdm(files, unit="file", leave=False, delay=1, mininterval=1):
        out = annotate if named or not annotate else annotate / os.path.relpath(file, root)
        try:
            analyst.analyse(file, out, named=named)
        except BrokenPipeError:
            raise
        except (PasserbyError, OSError) as error:
            tqdm.write(f"error: {error}", sys.stderr)
            failures += 1
    return not failures
