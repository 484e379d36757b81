"""`python -m tools`: each command imports its own work, since PyTorch is slow to load."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from passerby.errors import PasserbyError
from passerby.settings.perception import DetectorSettings
from tools.tables import Table, publish

if TYPE_CHECKING:
    from tools.training.estimator_batches import Faces

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUT = click.Path(path_type=Path)
shared_option = click.option(
    "--shared", type=FOLDER, envvar="PASSERBY_SHARED", required=True, show_envvar=True,
    help="The folder with init/, peers/, video/ and data/.",
)  # fmt: skip
seed_option = click.option("--seed", default=0, show_default=True)
sets_option = click.option("--set", "sets", multiple=True, help="Use only these prepared sets.")
write_option = click.option("--write", is_flag=True, help="Put the tables into the docs.")
only_option = click.option("--only", multiple=True, metavar="TABLE", help="Only these tables.")


def _faces(store: Path, sets: tuple[str, ...], split: str) -> "Faces":
    from tools.training.estimator_batches import Faces
    from tools.training.face_store import load_faces

    return Faces(load_faces(store, list(sets)), split)


def _publish(tables: dict[str, Callable[[], Table]], only: tuple[str, ...], write: bool) -> None:
    if unknown := set(only) - tables.keys():
        raise click.UsageError(f"no table {min(unknown)}; choose from {', '.join(tables)}")
    for name in only or tables:
        publish(name, tables[name](), write=write)


@click.group()
def tools() -> None:
    """Train, export, evaluate and benchmark Passerby's models."""


@tools.command()
@click.argument("folder", type=FOLDER)
def check_labels(folder: Path) -> None:
    """Print a folder's labels.csv as the tools read it."""
    from tools.labels import read_labels

    for row in read_labels(folder):
        click.echo(
            row.model_copy(update={"file": row.file.relative_to(folder)}).model_dump_json(
                exclude_none=True
            )
        )


@tools.command()
@click.argument("folders", nargs=-1, required=True, type=FOLDER)
@click.option("--out", type=OUT, required=True)
@click.option(
    "--limit", default=4000, show_default=True, help="Photos from each folder that has no boxes."
)
@shared_option
def prepare_detector(folders: tuple[Path, ...], out: Path, limit: int, shared: Path) -> None:
    """Complete the boxes and landmarks of photos with a teacher."""
    from tools.training.detector_labels import label_photos

    for folder in folders:
        label_photos(
            folder.resolve(),
            shared / "data/boxes",
            shared / "peers/yunet_n_dynamic.onnx",
            out,
            limit,
        )


@tools.command()
@click.argument("photos", type=FOLDER)
@click.argument("checkpoint", type=OUT)
@click.option("--steps", default=35000, show_default=True)
@seed_option
@shared_option
def train_detector(photos: Path, checkpoint: Path, steps: int, seed: int, shared: Path) -> None:
    """Train the detector, or resume its training."""
    from tools.training import detector

    detector.train_detector(
        photos, shared / "init/retinaface_mobilenet_0.25.safetensors", checkpoint, steps, seed
    )


@tools.command()
@click.argument("photos", type=FOLDER)
@click.argument("checkpoint", type=FILE)
@click.argument("out", type=OUT)
def export_detector(photos: Path, checkpoint: Path, out: Path) -> None:
    """Quantize the detector to an int8 TFLite file."""
    from tools.shipping import save_model
    from tools.training import detector

    save_model(detector.export_detector(photos, checkpoint), "ssd", out)


@tools.command()
@click.argument("folders", nargs=-1, required=True, type=FOLDER)
@click.option("--out", type=OUT, required=True)
@shared_option
def prepare_estimator(folders: tuple[Path, ...], out: Path, shared: Path) -> None:
    """Find, align and store the labelled faces of each folder."""
    from passerby.app import build_detector
    from tools.training.face_store import store_faces

    settings = DetectorSettings()
    for folder in folders:
        store_faces(
            folder.resolve(), out, build_detector(settings)[1], shared / "peers", settings.landmarks
        )


@tools.command()
@click.argument("store", type=FOLDER)
@click.argument("checkpoint", type=OUT)
@click.option(
    "--width",
    type=click.Choice(["0.25", "0.5", "0.75", "1.0"]),
    help="Train the paper's MobileNet v1 at this width, in place of MobileNetV4.",
)
@click.option(
    "--side",
    type=click.IntRange(64, 224),
    help="In pixels: 144, or 112 for a v1, or that of --start.",
)
@click.option("--steps", default=10000, show_default=True, help="Of 128 faces each.")
@click.option("--rate", default=0.005, show_default=True)
@click.option(
    "--start", type=FILE, help="A checkpoint to start from, in place of ImageNet's weights."
)
@click.option("--teacher", type=FILE, help="A checkpoint that labels what the sets leave unknown.")
@sets_option
@seed_option
@shared_option
def train_estimator(
    store: Path,
    checkpoint: Path,
    width: str | None,
    start: Path | None,
    sets: tuple[str, ...],
    shared: Path,
    **options: Any,
) -> None:
    """Train the multitask network, or resume its training."""
    from tools.training import estimator
    from tools.training.estimator_network import V4

    if width and not start:
        start = next(shared.glob(f"init/mobilenet_v1_{width}_*.tflite"))
    estimator.train_estimator(
        _faces(store, sets, "train"), start, checkpoint, width=float(width or V4), **options
    )


@tools.command()
@click.argument("store", type=FOLDER)
@click.argument("checkpoint", type=FILE)
@click.argument("out", type=OUT)
@sets_option
def export_estimator(store: Path, checkpoint: Path, out: Path, sets: tuple[str, ...]) -> None:
    """Calibrate the multitask network, and quantize it to an int8 TFLite file."""
    from tools.shipping import save_model
    from tools.training import estimator_export

    train, val = (_faces(store, sets, split) for split in ("train", "val"))
    save_model(estimator_export.export_estimator(checkpoint, train, val), "mobilenet", out)


@tools.command()
@click.argument("folders", nargs=-1, required=True, type=FOLDER)
@click.option("--out", type=OUT, required=True)
@click.option("--limit", default=20000, show_default=True, help="Faces from each folder.")
@seed_option
def train_fisher(folders: tuple[Path, ...], out: Path, limit: int, seed: int) -> None:
    """Train the Fisher Vector estimator."""
    from passerby.app import build_detector
    from tools.fisher import train
    from tools.shipping import save_model

    detector = build_detector(DetectorSettings())[1]
    save_model(train.train_fisher(folders, limit, detector, seed), "fisher", out)


@tools.command()
@click.argument("data", type=FOLDER)
@click.option("--model", default="default", help="A shipped MobileNet's name, or a file.")
@click.option("--checkpoints", type=FOLDER, help="Exported networks, for the table of widths.")
@only_option
@write_option
@shared_option
def evaluate(
    data: Path,
    model: str,
    checkpoints: Path | None,
    only: tuple[str, ...],
    write: bool,
    shared: Path,
) -> None:
    """Measure accuracy on the test splits, peers included."""
    from tools.evaluation.suite import tables

    _publish(tables(data, shared, model, checkpoints), only, write)


@tools.command()
@only_option
@write_option
@shared_option
def benchmark(only: tuple[str, ...], write: bool, shared: Path) -> None:
    """Measure CPU time, latency, memory and tracking quality, peers included."""
    from tools.benchmark.suite import tables

    _publish(tables(shared), only, write)


@tools.command()
@click.option("--hours", default=24.0, show_default=True, help="Of frame time.")
@write_option
def soak(hours: float, write: bool) -> None:
    """Replay a day of crowds and faults through the daemon, and fail on a loss or a leak."""
    from tools.soak import run_soak

    publish("soak", run_soak(hours), write=write)


@tools.command()
@click.option("--screens", default=200, show_default=True)
@write_option
def fleet(screens: int, write: bool) -> None:
    """Simulate a fleet against one Prometheus and one Mosquitto, on loopback."""
    from tools.fleet import simulate_fleet

    publish("fleet", simulate_fleet(screens), write=write)


if __name__ == "__main__":
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    try:
        tools()
    except (PasserbyError, ValueError, OSError) as error:
        raise SystemExit(f"error: {error}") from None
