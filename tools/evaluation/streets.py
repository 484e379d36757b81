"""People on real video: how well they are counted and followed, at the defaults and other rates."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from passerby.audience.events import TrackEnd
from passerby.capture.video import Video
from passerby.cli.bench import Choice
from tools.benchmark import clips
from tools.benchmark.clips import BACKS, CAMPUS, COPIES, DOORWAY, MALL, PEOPLE, SQUARE, STREET
from tools.benchmark.stacks import Passerby, Run, replay, replay_file
from tools.evaluation.tracking_scores import Score, read_truth, score
from tools.tables import ROOT, Table

WALKERS = {STREET: 25, CAMPUS: 8, SQUARE: 9, MALL: 44}  # who ever count, by the protocol
MODELS = ("default", "open")
STARTS = 6  # at 30 fps, each has other frames scanned
PAUSES = ("pause-1-person.mp4", "pause-2-people.mp4")
# What `passerby bench` offers, the defaults first: variant, max_rate and follow_rate.
RATES = (("fast", 5, 5), ("accurate", 10, 10), ("accurate", 5, 5), ("fast", 2.5, 5), ("fast", 1, 5))
RATES_FILE = ROOT / "models/passerby_models/rates.json"


def street_score(file: Path, late: int = 0, /, **detector: Any) -> Score:
    """`late` frames are left out at the start."""
    video = Video(file)
    next(video.times())
    truth = read_truth(file.with_suffix(".txt"), video.picture().size)
    return score(replay_file(Passerby(detector=detector), file, late).people, truth[late:])


def streets(shared: Path) -> Table:
    yield ["Clip", "`detector.model`", "People", "Counted", "IDF1", "Seconds"]
    for (clip, people), model in itertools.product(WALKERS.items(), MODELS):
        idf1, tracks, seconds = street_score(shared / "video" / clip, model=model)
        yield [Path(clip).stem, f"`{model}`", people, tracks, f"{idf1:.3f}", f"{seconds:.2f}"]
    for model in MODELS:
        run = replay_file(Passerby(detector={"model": model}), shared / "video" / BACKS)
        yield [Path(BACKS).stem, f"`{model}`", 6, clips.count_ids(run.people, BACKS), "", ""]


def street_starts(shared: Path) -> Table:
    scores = [street_score(shared / "video" / STREET, late) for late in range(STARTS)]
    yield ["Street, from frame", *range(1, STARTS + 1)]
    yield ["Counted", *(s.tracks for s in scores)]
    yield ["IDF1", *(f"{s.idf1:.3f}" for s in scores)]
    yield ["Seconds", *(f"{s.seconds:.2f}" for s in scores)]


def _cell(run: Run, clip: str, *, mirrored: bool = False) -> str:
    people, tracks = (clips.count_ids(s, clip, mirrored=mirrored) for s in (run.people, run.faces))
    return f"{people} / {tracks}"


def counts(shared: Path) -> Table:
    yield ["People / tracks", "Truth", *COPIES]
    for clip, people in PEOPLE.items():
        frames = clips.decode(shared / "video" / clip)
        runs = ((name, replay(Passerby(), alter(frames))) for name, alter in COPIES.items())
        cells = (_cell(run, clip, mirrored=name == "mirrored") for name, run in runs)
        yield [Path(clip).stem, people, *cells]


def doorway(shared: Path) -> Table:
    frames = clips.decode(file := shared / "video" / DOORWAY)
    truth = read_truth(file.with_suffix(".txt"), frames[0][0].shape[1::-1], bodies=False)
    yield ["Doorway, 24 people", "People / tracks", "IDF1 of faces"]
    for late in range(STARTS):
        run = replay(Passerby(), frames[late:])
        idf1 = score(run.faces, truth[late:], bodies=False).idf1
        yield [f"From frame {late + 1}", _cell(run, DOORWAY), f"{idf1:.3f}"]
    yield ["At 3 fps", _cell(replay(Passerby(), clips.at_fps(frames, 3)), DOORWAY), ""]


def pause_seconds(shared: Path, **detector: Any) -> Iterator[tuple[float, float]]:
    """The summed attention and dwell of each clip of people who stop and look."""
    for clip in PAUSES:
        events = replay_file(Passerby(detector=detector), shared / "video" / clip).events
        tracks = [event.track for event in events if isinstance(event, TrackEnd)]
        yield sum(t.attention_s for t in tracks), sum(t.dwell_s for t in tracks)


def rates(shared: Path, *, write: bool) -> Table:
    """With `write`, also the figures that `passerby bench` prints."""
    yield ["`variant`", "`max_rate`", "`follow_rate`", "Street IDF1", "Attention, s", "Dwell, s"]
    offered, usual = [], 0.0
    for rate in RATES:
        keys = dict(zip(("variant", "max_rate", "follow_rate"), rate, strict=True))
        idf1 = street_score(shared / "video" / STREET, **keys).idf1
        attention, dwell = map(sum, zip(*pause_seconds(shared, **keys), strict=True))
        usual = usual or attention
        offered.append(
            Choice(rate[0], rate[1], rate[2], round(idf1, 2), round(attention / usual, 2))
        )
        yield [*rate, f"{idf1:.3f}", f"{attention:.1f}", f"{dwell:.1f}"]
    if write:
        offered.sort(key=lambda choice: (choice.variant, -choice.max_rate))
        RATES_FILE.write_text(json.dumps([choice._asdict() for choice in offered], indent=2) + "\n")
