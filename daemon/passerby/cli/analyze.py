"""`passerby analyze`."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic_core import to_json
from tqdm import tqdm

from passerby.app import Pipeline, build_detector, build_estimator
from passerby.audience.events import Audience, Event
from passerby.audience.ledger import Ledger
from passerby.audience.measures import FORMAT_1, figures
from passerby.audience.profile import raw_profile
from passerby.audience.zones import Zones
from passerby.capture.images import read_image
from passerby.capture.video import Video
from passerby.capture.view import viewed
from passerby.cli.annotate import Film, with_audience, with_faces, write_picture
from passerby.config import Settings
from passerby.errors import PasserbyError
from passerby.outputs.wire import SCHEMA, Wire
from passerby.picture import Decoded, Picture, whole
from passerby.vision.still import estimate_still

MEDIA_SUFFIXES = {
    ".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".gif",
    ".avif", ".heic", ".heif",
    ".mp4", ".m4v", ".mkv", ".mov", ".avi", ".webm", ".mpg", ".mpeg", ".ts", ".wmv", ".mjpeg",
    ".mjpg", ".h264", ".264", ".h265", ".265", ".hevc", ".mts", ".m2ts", ".flv", ".3gp", ".ogv",
    ".y4m",
}  # fmt: skip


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


def _summary(ledger: Ledger) -> dict[str, float | None]:
    totals = figures(ledger.screen.total)
    people, watchers = totals["people"], totals["watchers"]
    named = {name: totals[name] for name in (*FORMAT_1, "people", "people_s") if name != "plays"}
    return named | {"conversion": round((watchers or 0) / people, 3) if people else None}


class _Analyst:
    def __init__(self, settings: Settings, *, every_frame: bool, summary: bool) -> None:
        self._settings, self._every_frame, self._summary = settings, every_frame, summary
        self._detector = build_detector(settings.detector)[1]
        self._estimator = build_estimator(settings.estimator)[1]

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
            self._image(path, viewed(Decoded(image), self._settings.source), out)

    def _image(self, path: Path, picture: Picture, out: Path | None) -> None:
        settings = self._settings
        zones, faces, marks = Zones(settings.zones, *picture.size), [], []
        for face in self._detector.faces(picture, settings.detector.min_score):
            if not zones.excludes(face.box.centre):
                estimate = estimate_still(self._estimator, picture, face)
                box = face.box.fractions(*picture.size)
                pose = {axis: round(angle, 1) for axis, angle in estimate.pose._asdict().items()}
                profile = raw_profile(estimate.probabilities, settings.estimator.published)
                faces.append(
                    {"box": box, "score": round(face.score, 4), "pose": pose, "profile": profile}
                )
                marks.append((box, profile))
        _emit(to_json({"schema": SCHEMA, "type": "image", "file": _name(path), "faces": faces}))
        if out:
            write_picture(out, with_faces(whole(picture), marks))

    def _video(self, path: Path, out: Path | None) -> None:
        video, name = Video(path, self._settings.source), _name(path)
        pipeline = Pipeline(self._settings, self._detector, self._estimator)
        wire, ledger = Wire(self._settings.device.name, file=name), Ledger()
        film = out and Film(out, video.fps)

        def tell(events: list[Event], shown: list[Event]) -> None:
            if film or self._summary:
                ledger.observe(events, 0)
            for message in wire.encode([] if self._summary else shown):
                _emit(message.json)

        bar = {"leave": False, "unit": "frame", "delay": 1, "mininterval": 1}
        try:
            for t in tqdm(video.times(), name, video.length or None, **bar):  # type: ignore[call-overload]
                wanted = pipeline.wants(t)
                events = (
                    pipeline.step(video.picture(), t) if wanted else pipeline.interrupt(None, t)
                )
                tell(
                    events,
                    [*_without_audience(events), pipeline.audience()]
                    if self._every_frame
                    else events,
                )
                if film:  # after the step, so that the film's full decode changes no event
                    totals = figures(ledger.screen.total)
                    film.add(with_audience(whole(video.picture()), pipeline.audience(), totals))
        finally:
            tell(events := pipeline.finish(), _without_audience(events))
            if film:
                film.close()
        if self._summary:
            _emit(to_json({"schema": SCHEMA, "type": "summary", "file": name, **_summary(ledger)}))


def _without_audience(events: list[Event]) -> list[Event]:
    return [event for event in events if not isinstance(event, Audience)]


def analyze_all(
    paths: Sequence[Path], settings: Settings, annotate: Path | None, **options: bool
) -> bool:
    """Whether all went well. A bad file is reported, and the rest are analysed."""
    analyst, files, failures = _Analyst(settings, **options), [], 0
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
