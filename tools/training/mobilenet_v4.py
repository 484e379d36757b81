"""The trunk of MobileNetV4-Conv-Small (Qin et al. 2024), and its start from ImageNet weights."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

from tools.training.evening import channel_peaks, convs_of, even_out_stage
from tools.training.hardware import ON_GPU
from tools.training.layers import Conv

IMAGENET_WEIGHTS = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
V4_SOURCE = "MobileNetV4, ImageNet"
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # RGB, of 1
V4_FEATURES = 960
# Each bottleneck's kernel before it widens and after (0 for none), stride, width and outputs.
BOTTLENECKS = (
    (5, 5, 2, 192, 96), *[(0, 3, 1, 192, 96)] * 4, (3, 0, 1, 384, 96),
    (3, 3, 2, 576, 128), (5, 5, 1, 512, 128), (0, 5, 1, 512, 128), (0, 5, 1, 384, 128),
    *[(0, 3, 1, 512, 128)] * 2,
)  # fmt: skip


class Bottleneck(nn.Module):
    def __init__(
        self, inputs: int, before: int, after: int, stride: int, wide: int, outputs: int
    ) -> None:
        super().__init__()
        self.residual = stride == 1
        self.layers = nn.Sequential(
            *([Conv(inputs, inputs, before, groups=inputs, relu=False)] if before else []),
            Conv(inputs, wide),
            *([Conv(wide, wide, after, stride, groups=wide)] if after else []),
            Conv(wide, outputs, relu=False),
        )

    def forward(self, x: Tensor) -> Tensor:
        change: Tensor = self.layers(x)
        return x + change if self.residual else change

    @torch.no_grad()
    def narrow(self, wide: int, sample: Tensor) -> None:
        """Keep the `wide` inner channels that add most to the output for this input."""
        *early, last = (layer for layer in self.layers if isinstance(layer, Conv))
        spread = self.layers[:-1](sample).std((0, 2, 3))
        kept = (spread * last.folded()[0].flatten(1).norm(dim=0)).topk(wide).indices
        widening = next(n for n, layer in enumerate(early) if layer.conv.groups == 1)
        for layer in early[widening:]:
            for values in (*layer.parameters(), *layer.buffers()):
                values.data = values.data[kept] if values.dim() else values.data
            layer.conv.groups = wide if layer.conv.groups > 1 else 1
        last.conv.weight.data = last.conv.weight.data[:, kept]


def v4_trunk(widths: Sequence[int] = ()) -> nn.Sequential:
    """`widths` replace those inside the bottlenecks."""
    trunk = nn.Sequential(
        Conv(3, 32, 3, 2), Conv(32, 32, 3, 2), Conv(32, 32), Conv(32, 96, 3, 2), Conv(96, 64)
    )
    channels = 64
    for n, (before, after, stride, wide, outputs) in enumerate(BOTTLENECKS):
        trunk.append(
            Bottleneck(channels, before, after, stride, widths[n] if widths else wide, outputs)
        )
        channels = outputs
    for layer in trunk.modules():
        # On a CPU, the gradient of these filters alone would double the time of a step.
        if isinstance(layer, Conv) and layer.conv.kernel_size[0] > 3 and not ON_GPU:
            layer.conv.requires_grad_(False)
    return trunk.append(Conv(channels, V4_FEATURES))


@torch.no_grad()
def start_v4_from_imagenet(trunk: nn.Sequential) -> None:
    saved = load_file(hf_hub_download(IMAGENET_WEIGHTS, "model.safetensors"))
    parts = ("dw_start", "pw_exp", "dw_mid", "pw_proj")
    names = [("conv_stem", "bn1")]
    for block in (f"blocks.{stage}.{n}" for stage in range(5) for n in range(6)):
        names += [(f"{block}.conv", f"{block}.bn1")]
        names += [(f"{block}.{part}.conv", f"{block}.{part}.bn") for part in parts]
    # The first layer takes over ImageNet's scaling of the pixels, and their order.
    mean, std = (torch.tensor(values)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_STD))
    stem = saved["conv_stem.weight"] / std
    saved["bn1.running_mean"] -= (stem * (128 / 255 - mean)).sum((1, 2, 3))
    saved["conv_stem.weight"] = (stem * 128 / 255).flip(1)
    layers = [layer for layer in trunk.modules() if isinstance(layer, Conv)]
    present = [(conv, norm) for conv, norm in names if f"{conv}.weight" in saved]
    for layer, (conv, norm) in zip(layers, present, strict=True):
        assert layer.norm is not None
        layer.conv.weight.copy_(saved[f"{conv}.weight"])
        layer.norm.load_state_dict({key: saved[f"{norm}.{key}"] for key in layer.norm.state_dict()})


def even_out_channels(trunk: nn.Sequential, faces: Tensor) -> None:
    peaks, layers = channel_peaks(trunk, faces), list(trunk)
    starts = [n for n, b in enumerate(layers) if isinstance(b, Bottleneck) and not b.residual]
    for first, end in pairwise([*starts, len(layers) - 1]):
        even_out_stage(layers[first:end], peaks, convs_of(layers[end])[:1])
