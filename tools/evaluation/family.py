"""Every width of the multitask network, in float and in int8."""

from functools import partial
from pathlib import Path

import torch

from passerby.audience.types import Floats, Image
from passerby.vision.mobilenet import MobileNetEstimator
from tools.benchmark.stacks import median_ms
from tools.evaluation.accuracy import METRICS
from tools.evaluation.complexity import cost_of
from tools.evaluation.held_out import ALL_TRAITS, HeldOut, judge_by
from tools.tables import Table
from tools.training.estimator_network import EstimatorNetwork
from tools.training.layers import as_input

SKIPPED = ("Gender, UTKFace", "Age within one group, FairFace", "Age MAE, APPA-REAL")


def _float_estimator(checkpoint: Path) -> MobileNetEstimator:
    network = EstimatorNetwork.load(checkpoint)
    # Frozen, so that the batch norms are folded once and not for every face.
    with torch.no_grad():
        example = torch.zeros(1, 3, network.side, network.side)
        traced = torch.jit.trace(network, example, strict=False)  # type: ignore[no-untyped-call]
        frozen = torch.jit.freeze(traced)

    def run(face: Image) -> dict[str, Floats]:
        return {name: logits.numpy() for name, logits in frozen(as_input(face[None])).items()}

    return MobileNetEstimator(run, network.side)


def family(faces: HeldOut, checkpoints: Path) -> Table:
    """`checkpoints` holds mobilenet-*.tflite files, each with the .calibrated.pt of its export."""
    sample = next(sample for sample in faces.samples("fairface") if sample.face)
    assert sample.face
    metrics = {name: metric for name, metric in METRICS.items() if name not in SKIPPED}
    columns = [
        [
            "int8 (float)",
            *metrics,
            "File, MB",
            "ms a face",
            "MACs, millions",
            "Memory accesses, millions",
            "Parameters, millions",
        ]
    ]
    for file in sorted(checkpoints.glob("mobilenet-*.tflite")):
        content = file.read_bytes()
        estimator = MobileNetEstimator.load(content, ALL_TRAITS)
        judges = judge_by(estimator), judge_by(_float_estimator(file.with_suffix(".calibrated.pt")))
        cells = [
            "{} ({})".format(*(m.cell(faces.outcomes(judge, *m.sets)) for judge in judges))
            for m in metrics.values()
        ]
        ms = median_ms(partial(estimator.estimate, sample.image, sample.face))
        costs = (f"{count / 1e6:.2f}" for count in cost_of(content))
        columns.append([f"`{file.stem}`", *cells, f"{len(content) / 1e6:.1f}", f"{ms:.2f}", *costs])
    return zip(*columns, strict=True)
