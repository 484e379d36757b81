"""The MobileNet-SSD: a MobileNet 0.25 trunk, a small feature pyramid and a head for each stride."""

import torch
from torch import Tensor, nn

from passerby.vision.ssd import CHANNELS, STRIDES
from tools.training.layers import Conv, DepthToSpace, PatchStem, separable
from tools.training.mobilenet_v1 import v1_trunk

STEM_REPLACES = 5  # of MobileNet's convolutions, which take half its time on XNNPACK
LEVEL_ENDS = (11, 23, 27)
NECK = 64


class DetectorNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        trunk = v1_trunk(0.25)
        self.stem = nn.Sequential(PatchStem(32), Conv(32, 32))
        self.stages = nn.ModuleList(
            nn.Sequential(*trunk[start:end])
            for start, end in zip((STEM_REPLACES, *LEVEL_ENDS), LEVEL_ENDS, strict=False)
        )
        self.laterals = nn.ModuleList(Conv(channels, NECK) for channels in (64, 128, 256))
        self.raises = nn.ModuleList(
            nn.Sequential(Conv(NECK, 4 * NECK), DepthToSpace()) for _ in range(2)
        )
        # Full convolutions are cheap where the map is small.
        self.merges = nn.ModuleList([
            nn.Sequential(*separable(NECK, NECK)),
            nn.Sequential(Conv(NECK, NECK, 3)),
            nn.Sequential(Conv(NECK, NECK, 3), Conv(NECK, NECK, 3)),
        ])  # fmt: skip
        self.outputs = nn.ModuleList(Conv(NECK, CHANNELS, linear=True) for _ in STRIDES)
        self.heads = nn.ModuleList(nn.Sequential(*separable(NECK, NECK)) for _ in STRIDES)
        for output in self.outputs:
            assert isinstance(output, Conv)
            output.rescale(torch.full([CHANNELS], 0.1), torch.eye(CHANNELS)[0] * -4)

    def levels(self, packed: Tensor) -> list[Tensor]:
        maps = [self.stem(packed)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps

    def forward(self, packed: Tensor) -> dict[str, Tensor]:
        levels, results, above = self.levels(packed)[1:], {}, None
        for n in (2, 1, 0):
            x = self.laterals[n](levels[n])
            above = self.merges[n](x if above is None else x + self.raises[n](above))
            results[str(STRIDES[n])] = self.outputs[n](self.heads[n](above))
        return results
