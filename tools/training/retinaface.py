"""The MobileNet 0.25 trunk of RetinaFace, from its published weights: where the detector starts."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import nn

from tools.training.mobilenet_v1 import v1_trunk

MEAN_BGR = torch.tensor([104.0, 117.0, 123.0])
BLOCKS = [f"body.stage{stage}.{n}" for stage, size in ((1, 6), (2, 6), (3, 2)) for n in range(size)]


def retinaface_trunk(path: Path) -> nn.Sequential:
    weights = load_file(path)
    trunk = v1_trunk(0.25)
    places = [(BLOCKS[0], 0), *((block, at) for block in BLOCKS[1:] for at in (0, 3))]
    for layer, (block, at) in zip(trunk, places, strict=True):
        state = {"conv.weight": weights[f"{block}.{at}.weight"]}
        for part in ("weight", "bias", "running_mean", "running_var"):
            state[f"norm.{part}"] = weights[f"{block}.{at + 1}.{part}"]
        if layer is trunk[0]:  # RetinaFace takes pixels less their mean
            offset = state["conv.weight"].sum((2, 3)) @ (128 - MEAN_BGR)
            state["norm.running_mean"] -= offset
            state["conv.weight"] *= 128
        layer.load_state_dict(state)
    return nn.Sequential(*trunk).eval()
