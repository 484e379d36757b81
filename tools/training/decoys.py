"""Finds what a half-trained detector takes for people in photos of nobody, to train on it more."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from tqdm import tqdm

from passerby.audience.motion import FACE_SHAPE
from passerby.audience.types import Box
from passerby.picture import resized
from passerby.vision.ssd import scan_size
from passerby.vision.ssd_decoding import BODIES, Maps, bodies_of
from passerby.vision.ssd_layout import CHANNELS, PLACE_GAIN, PLACES
from tools.faces import load_image
from tools.training.detector_batches import packed
from tools.training.detector_labels import Photo
from tools.training.detector_network import DetectorNetwork
from tools.training.hardware import autocast, on_device

PIXELS, MIN_SCORE = 224 * 160, 0.3


@torch.no_grad()
def with_decoys(network: DetectorNetwork, photos: Iterable[Photo]) -> Iterator[Photo]:
    """The photos that fool the network, each with the heads that it sees or expects there."""
    network.eval()
    gains = np.ones(CHANNELS, np.float32)
    gains[PLACES] = PLACE_GAIN
    for photo in tqdm([p for p in photos if not len(p.heads) + len(p.bodies)], "finding decoys"):
        height, width, _ = (image := load_image(photo.file)).shape
        small = resized(image, scan_size((width, height), PIXELS))
        with autocast():
            outputs = network(packed(on_device(small[None].copy())))
        raw = {
            name: maps.float().permute(0, 2, 3, 1).cpu().numpy() * gains
            for name, maps in outputs.items()
        }
        maps = Maps(raw, Box(0, 0, width, height))
        boxes = [head.face.box for head in maps.heads(MIN_SCORE)]
        bodies = bodies_of(maps.candidates(BODIES, MIN_SCORE), MIN_SCORE)
        boxes += [Box.around(x, y, FACE_SHAPE * h, h) for *_, (x, y, h) in bodies]
        if boxes:
            yield photo._replace(decoys=np.array([*boxes, *photo.decoys], np.float32))
