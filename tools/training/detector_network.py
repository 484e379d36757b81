"""The MobileNet-SSD: a narrowed MobileNetV4 trunk, a small feature pyramid and three outputs."""

import itertools

import torch
from torch import Tensor, nn

from passerby.vision.ssd_layout import BODY, CHANNELS, HEAD, STRIDES
from tools.training.evening import channel_peaks, convs_of, even_out, even_out_chain, even_out_stage
from tools.training.layers import Conv, DepthToSpace, PatchStem, separable
from tools.training.mobilenet_v4 import v4_trunk

# Where the trunk's layers reach strides 4, 8, 16 and 32. The stem replaces those up to the first,
# which take a third of its time on XNNPACK.
LEVEL_ENDS = (3, 5, 11, 17)
WIDTHS = (128, 128, 128, 128, 128, 192, 320, 384, 320, 320, 320, 320)  # inside the bottlenecks
LEVEL_CHANNELS = (64, 96, 128)


def stages(trunk: nn.Sequential) -> list[nn.Sequential]:
    return [nn.Sequential(*list(trunk)[a:b]) for a, b in itertools.pairwise((0, *LEVEL_ENDS))]


class DetectorNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        stem = nn.Sequential(PatchStem(32), Conv(32, 32))
        self.stages = nn.ModuleList([stem, *stages(v4_trunk(WIDTHS))[1:]])
        self.raises = nn.ModuleList(
            nn.Sequential(Conv(above, 4 * below), DepthToSpace())
            for below, above in itertools.pairwise(LEVEL_CHANNELS)
        )
        self.merges, self.towers = (
            nn.ModuleList(nn.Sequential(*separable(width, width)) for width in LEVEL_CHANNELS)
            for _ in range(2)
        )
        self.outputs = nn.ModuleList(Conv(width, CHANNELS, linear=True) for width in LEVEL_CHANNELS)
        for output in self.outputs:
            assert isinstance(output, Conv)
            rare = torch.eye(CHANNELS)[[HEAD, BODY]].sum(0)
            output.rescale(torch.full([CHANNELS], 0.1), rare * -4)

    def levels(self, packed: Tensor) -> list[Tensor]:
        maps = []
        for stage in self.stages:
            maps.append(packed := stage(packed))
        return maps

    def forward(self, packed: Tensor) -> dict[str, Tensor]:
        levels, results, above = self.levels(packed)[1:], {}, None
        for n in (2, 1, 0):
            above = self.merges[n](
                levels[n] if above is None else levels[n] + self.raises[n](above)
            )
            results[str(STRIDES[n])] = self.outputs[n](self.towers[n](above))
        return results

    def even_out_channels(self, sample: Tensor) -> None:
        peaks = channel_peaks(self, sample)
        fine, middle, coarse = (convs_of(merge)[0] for merge in self.merges)
        stem, first, second, third = self.stages
        even_out_chain(nn.Sequential(stem, first), peaks)
        even_out(
            torch.maximum(peaks[first], peaks[self.raises[0]]),
            [convs_of(first)[-1], *convs_of(self.raises[0])],
            [convs_of(second)[0], fine],
        )
        even_out_stage(
            list(second.children()), peaks, [convs_of(third)[0], middle], convs_of(self.raises[1])
        )
        even_out_stage(list(third.children()), peaks, [coarse])
        for merge, tower, output in zip(self.merges, self.towers, self.outputs, strict=True):
            even_out_chain(merge, peaks)
            even_out_chain(nn.Sequential(tower, output), peaks)
