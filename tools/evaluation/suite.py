"""Every accuracy table, by the name that marks its place in the docs."""

from collections.abc import Callable
from pathlib import Path

from passerby.app import build_detector
from passerby.settings.perception import DetectorSettings
from tools.evaluation import accuracy, conditions, confidence
from tools.evaluation.detectors import detectors
from tools.evaluation.family import family
from tools.evaluation.held_out import HeldOut, judge_by, shipped
from tools.fisher.ablation import ablation
from tools.tables import Table


def tables(
    data: Path, shared: Path, model: str, checkpoints: Path | None
) -> dict[str, Callable[[], Table]]:
    faces, estimator = HeldOut(data), shipped(model)
    judge, fisher = judge_by(estimator), judge_by(shipped(backend="fisher"))
    ours = {"`mobilenet`": judge, "`fisher`": fisher}
    return {
        "detectors": lambda: detectors(data, shared),
        "accuracy": lambda: accuracy.overall(faces, ours | accuracy.peer_judges(shared / "peers")),
        "groups": lambda: accuracy.by_group(faces, judge),
        "fisher-groups": lambda: accuracy.by_group(faces, fisher),
        "minors": lambda: accuracy.minors(faces, judge),
        "wide-yaw": lambda: accuracy.wide_yaw(faces, judge),
        "conditions": lambda: conditions.conditions(faces, judge),
        "shortcuts": lambda: conditions.shortcuts(faces, judge),
        "calibration": lambda: confidence.calibration(faces, judge, estimator),
        "pooling": lambda: confidence.pooling(faces, estimator),
        "fisher-ablation": lambda: ablation(
            data / "utkface", build_detector(DetectorSettings())[1]
        ),
        **({"family": lambda: family(faces, checkpoints)} if checkpoints else {}),
    }
