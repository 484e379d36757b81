"""The commands that prepare, train and export. Each imports its own work: PyTorch loads slowly."""

import os
import random
from collections.abc import Callable, Iterator
from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from tools.training.detector_scenes import Scenes
    from tools.training.estimator_batches import Faces

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUT = click.Path(path_type=Path)


def _in_shared(pattern: str) -> Iterator[Path]:
    shared = os.environ.get("PASSERBY_SHARED")
    return Path(shared).glob(pattern) if shared else iter(())


folders_argument = click.argument("folders", nargs=-1, required=True, type=FOLDER)
out_option = click.option("--out", type=OUT, required=True)
seed_option = click.option("--seed", default=0, show_default=True)
sets_option = click.option("--set", "sets", multiple=True, help="Use only these prepared sets.")
open_option = click.option("--open", "only_open", is_flag=True, help="Use only open photos.")
zoom_option = click.option(
    "--zoom", type=click.FloatRange(0.9, 1.4),
    help="Crop faces closer, for photos that have no margin: 1, or that of --start.",
)  # fmt: skip
teachers_option = click.option(
    "--teachers", type=FOLDER, default=lambda: next(_in_shared("peers"), "teachers"),
    help="The folder with the teachers' files, which docs/training.md lists.",
)  # fmt: skip


def run_options(steps: int, rate: float, batch: str) -> Callable[[Any], Any]:
    """The fields of a `Run`."""
    count = partial(click.option, show_default=True)
    options = (
        count("--steps", default=steps, type=click.IntRange(1), help=f"Of {batch} each."),
        count("--rate", default=rate, type=click.FloatRange(0, min_open=True)),
        count("--scale", default=1, type=click.IntRange(1), help="Times as large a step."),
        count("--workers", default=0, type=click.IntRange(0), help="Processes that draw batches."),
        seed_option,
    )
    return lambda command: reduce(lambda inner, option: option(inner), options[::-1], command)


def _scenes(photos: Path, sets: tuple[str, ...], only_open: bool) -> "Scenes":
    from tools.training.detector_labels import read_sets
    from tools.training.detector_scenes import Scenes

    return Scenes(read_sets(photos, sets, only_open=only_open), random.Random(0))


def _faces(store: Path, sets: tuple[str, ...]) -> "Faces":
    from tools.training.estimator_batches import Faces
    from tools.training.face_store import load_faces

    return Faces(load_faces(store, list(sets)), "train")


@click.command()
@folders_argument
@out_option
@click.option("--limit", default=12000, show_default=True, help="Photos from each folder.")
@click.option("--thorough", is_flag=True, help="Ask DETR too, at a sixth of a second a photo.")
@teachers_option
def prepare_detector(folders: tuple[Path, ...], out: Path, teachers: Path, **options: Any) -> None:
    """Ask the teachers for the bodies, faces and poses in photos."""
    from tools.training.detector_teachers import teach

    for folder in map(Path.resolve, folders):
        listings = (*folder.glob("boxes.txt"), *_in_shared(f"data/*/{folder.name}.txt"))
        teach(folder, listings[0].resolve() if listings else None, out, teachers, **options)


@click.command()
@click.argument("photos", type=FOLDER)
@click.argument("checkpoint", type=OUT)
@run_options(6000, 0.006, "10 scans and 32 looks")
@click.option("--start", type=FILE, help="A checkpoint or an exported detector to go on from.")
@sets_option
@open_option
def train_detector(
    photos: Path,
    checkpoint: Path,
    start: Path | None,
    sets: tuple[str, ...],
    only_open: bool,
    **options: Any,
) -> None:
    """Train the detector, or resume its training."""
    from tools.training import detector, fit

    detector.train_detector(_scenes(photos, sets, only_open), start, checkpoint, fit.Run(**options))


@click.command()
@click.argument("photos", type=FOLDER)
@click.argument("checkpoint", type=FILE)
@click.argument("out", type=OUT)
@sets_option
@open_option
def export_detector(
    photos: Path, checkpoint: Path, out: Path, sets: tuple[str, ...], only_open: bool
) -> None:
    """Quantize the detector to an int8 TFLite file."""
    from tools.shipping import save_model
    from tools.training import detector, fit

    scenes = _scenes(photos, sets, only_open)
    sources = fit.sources_of(checkpoint) | scenes.sources
    save_model(detector.export_detector(scenes, checkpoint), "ssd", out, sources)


@click.command()
@folders_argument
@out_option
@click.option("--traits", default=0, help="Have SigLIP 2 label this many faces of each folder.")
@teachers_option
def prepare_estimator(folders: tuple[Path, ...], out: Path, traits: int, teachers: Path) -> None:
    """Find, align and store the labelled faces of each folder."""
    from tools.training.face_store import store_faces, teach_traits
    from tools.training.face_teachers import Traits

    teacher = Traits() if traits else None
    for folder in map(Path.resolve, folders):
        store_faces(folder, out, teachers)
        if teacher:
            teach_traits(out, folder.name, traits, teacher)


@click.command()
@click.argument("store", type=FOLDER)
@click.argument("checkpoint", type=OUT)
@run_options(2000, 0.0002, "128 faces")
@zoom_option
@sets_option
def train_teacher(
    store: Path, checkpoint: Path, zoom: float | None, sets: tuple[str, ...], **options: Any
) -> None:
    """Fine-tune SigLIP 2 as a teacher for train-estimator. It needs a GPU, or days."""
    from tools.training import estimator, fit

    estimator.train_teacher(_faces(store, sets), checkpoint, fit.Run(**options), zoom or 1)


@click.command()
@click.argument("store", type=FOLDER)
@click.argument("checkpoint", type=OUT)
@click.option(
    "--width", type=click.Choice(["0.25", "0.5", "0.75", "1.0"]),
    help="Train the paper's MobileNet v1 at this width, in place of MobileNetV4.",
)  # fmt: skip
@click.option(
    "--side",
    type=click.IntRange(64, 224),
    help="In pixels: 144, or 112 for a v1, or that of --start.",
)
@zoom_option
@run_options(10000, 0.005, "128 faces")
@click.option(
    "--start",
    type=FILE,
    help="A checkpoint or an exported V4; with --width, the v1's ImageNet file.",
)
@click.option("--teacher", type=FILE, help="A checkpoint of train-teacher or this, to imitate.")
@sets_option
def train_estimator(
    store: Path,
    checkpoint: Path,
    width: str | None,
    side: int | None,
    zoom: float | None,
    teacher: Path | None,
    start: Path | None,
    sets: tuple[str, ...],
    **options: Any,
) -> None:
    """Train the multitask network, or resume its training."""
    from tools.training import estimator, fit
    from tools.training.estimator_network import V4

    if width and not (start := start or next(_in_shared(f"init/mobilenet_v1_{width}_*"), None)):
        raise click.UsageError("--width needs --start, with that MobileNet's ImageNet file")
    faces, run = _faces(store, sets), fit.Run(**options)
    estimator.train_estimator(
        faces,
        start,
        checkpoint,
        run,
        width=float(width or V4),
        side=side,
        zoom=zoom,
        teacher=teacher,
    )


@click.command()
@click.argument("store", type=FOLDER)
@click.argument("checkpoint", type=FILE)
@click.argument("out", type=OUT)
@click.option(
    "--blend", type=FILE, help="The exported model that it started from, to average with."
)
@sets_option
def export_estimator(
    store: Path, checkpoint: Path, out: Path, blend: Path | None, sets: tuple[str, ...]
) -> None:
    """Calibrate the multitask network, and quantize it to an int8 TFLite file."""
    from tools.shipping import save_model
    from tools.training import estimator_export, face_store, fit

    faces = face_store.load_faces(store, list(sets))
    sources = fit.sources_of(checkpoint).union(*(face_set.sources for face_set in faces))
    content = estimator_export.export_estimator(checkpoint, faces, blend)
    save_model(content, "mobilenet", out, sources)


@click.command()
@folders_argument
@out_option
@click.option("--limit", default=20000, show_default=True, help="Faces from each folder.")
@seed_option
def train_fisher(folders: tuple[Path, ...], out: Path, limit: int, seed: int) -> None:
    """Train the Fisher Vector estimator, on faces that the open detector finds."""
    from importlib.resources import files

    from passerby.app import build_detector
    from passerby.settings.perception import DetectorSettings
    from tools.fisher import train
    from tools.labels import read_labels
    from tools.shipping import save_model, sources_in_manifest
    from tools.terms import name_of_set

    detector = build_detector(DetectorSettings(model="open"))[1]
    sources = sources_in_manifest(Path(str(files("passerby_models")), "ssd-open.tflite"))
    sources |= {
        name_of_set(f.resolve().name, (row.open for row in read_labels(f))) for f in folders
    }
    save_model(train.train_fisher(folders, limit, detector, seed), "fisher", out, sources)


COMMANDS = (
    prepare_detector, train_detector, export_detector,
    prepare_estimator, train_teacher, train_estimator, export_estimator, train_fisher,
)  # fmt: skip
