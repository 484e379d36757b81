"""The multitask network of Vasileiadis et al., on their MobileNet v1 or on a MobileNetV4."""

from pathlib import Path

import torch
from torch import Tensor, nn

from passerby.audience.types import AGE_BINS, CLASSES
from tools.training.face_teachers import EMBEDDING
from tools.training.fit import read_checkpoint
from tools.training.layers import Conv
from tools.training.mobilenet_v1 import v1_trunk
from tools.training.mobilenet_v4 import V4_FEATURES, v4_trunk

V4 = 0.0  # in place of a width of MobileNet v1
OUTPUTS = {trait: len(classes) for trait, classes in CLASSES.items()} | {"age": AGE_BINS, "pose": 3}
OUTPUTS["covered"] = OUTPUTS.pop("covered")  # last, since a file that is started from may lack it


def split_outputs(logits: Tensor) -> dict[str, Tensor]:
    return dict(zip(OUTPUTS, torch.split(logits, list(OUTPUTS.values()), 1), strict=True))


class EstimatorNetwork(nn.Module):
    def __init__(self, width: float, side: int, zoom: float = 1) -> None:
        super().__init__()
        self.shape: Tensor  # so that a checkpoint says what it is
        self.register_buffer("shape", torch.tensor([width, side]))
        self.closeness: Tensor
        self.register_buffer("closeness", torch.tensor(float(zoom)))
        if width == V4:
            self.trunk, features, hidden = v4_trunk(), V4_FEATURES, 128
        else:
            self.trunk = nn.Sequential(*v1_trunk(width))
            features, hidden = int(1024 * width), int(256 * width)
        self.pool = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Dropout(0.1))
        self.heads = nn.ModuleDict({
            name: nn.Sequential(Conv(features, hidden), Conv(hidden, outputs, linear=True))
            for name, outputs in (OUTPUTS | {"embedding": EMBEDDING}).items()  # which only trains
        })  # fmt: skip

    @property
    def width(self) -> float:
        return float(self.shape[0])

    @property
    def side(self) -> int:
        return int(self.shape[1])

    @property
    def zoom(self) -> float:
        return round(float(self.closeness), 3)

    def forward(self, faces: Tensor) -> dict[str, Tensor]:
        features = self.pool(self.trunk(faces))
        return {name: head(features) for name, head in self.heads.items()}

    @classmethod
    def load(cls, checkpoint: Path) -> "EstimatorNetwork":
        state = read_checkpoint(checkpoint)["network"]
        network = cls(float(state["shape"][0]), int(state["shape"][1]))
        network.load_state_dict(network.state_dict() | state)
        return network.to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload,no-any-return]
