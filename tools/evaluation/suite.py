"""Every accuracy table, by the name that marks its place in the docs."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from passerby.app import build_detector
from passerby.settings.perception import DetectorSettings
from tools.evaluation import (
    accuracy,
    conditions,
    confidence,
    looking,
    panning,
    short_tracks,
    streets,
)
from tools.evaluation.detectors import detectors
from tools.evaluation.family import family
from tools.evaluation.held_out import HeldOut, Judge, judge_by, shipped
from tools.fisher.ablation import ablation
from tools.tables import Table


def tables(data: Path, shared: Path, model: str, *, write: bool) -> dict[str, Callable[[], Table]]:
    faces, estimator = HeldOut(data), shipped(model)

    @cache
    def judge(name: str = model, backend: str = "mobilenet") -> Judge:
        return judge_by(shipped(name, backend))

    def overall() -> Table:
        ours = {
            "`mobilenet`": judge(),
            "`fisher`": judge("default", "fisher"),
            "`fisher`, `open`": judge("open", "fisher"),
        }
        return accuracy.overall(faces, ours | accuracy.peer_judges(shared / "peers"))

    return {
        "streets": lambda: streets.streets(shared),
        "street-starts": lambda: streets.street_starts(shared),
        "doorway": lambda: streets.doorway(shared),
        "counts": lambda: streets.counts(shared),
        "rates": lambda: streets.rates(shared, write=write),
        "reach": lambda: panning.reach(data, shared),
        "false-alarms": lambda: panning.false_alarms(data, shared),
        "looking": lambda: looking.marked_heads(shared),
        "posed": lambda: looking.posed_heads(faces),
        "detectors": lambda: detectors(data, shared),
        "accuracy": overall,
        "groups": lambda: accuracy.by_group(faces, judge()),
        "fisher-groups": lambda: accuracy.by_group(faces, judge("default", "fisher")),
        "published": lambda: confidence.published(faces, judge()),
        "older": lambda: confidence.older_people(faces, judge()),
        "minors": lambda: short_tracks.minors(faces, estimator),
        "pooling": lambda: short_tracks.pooling(faces, estimator),
        "conditions": lambda: conditions.conditions(faces, judge()),
        "shortcuts": lambda: conditions.shortcuts(faces, judge()),
        "family": lambda: family(faces, judge),
        "fisher-ablation": lambda: ablation(
            data / "utkface", build_detector(DetectorSettings())[1]
        ),
    }
