"""The trunk of MobileNet v1, and its start from ImageNet weights."""

from pathlib import Path

import numpy as np
import torch
from ai_edge_litert import schema_py_generated as schema
from torch import Tensor, nn

from tools.training.layers import Conv, separable

# Output channels at width 1 and stride of each depthwise separable block.
MOBILENET_BLOCKS = (
    (64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2),
    *[(512, 1)] * 5, (1024, 2), (1024, 1),
)  # fmt: skip


def v1_trunk(width: float) -> list[Conv]:
    """The 27 convolutions of MobileNet v1."""
    channels = int(32 * width)
    layers = [Conv(3, channels, 3, 2)]
    for outputs, stride in MOBILENET_BLOCKS:
        layers += separable(channels, int(outputs * width), stride)
        channels = int(outputs * width)
    return layers


@torch.no_grad()
def start_v1_from_imagenet(trunk: nn.Sequential, tflite: Path, faces: Tensor) -> None:
    """Dequantize the convolutions, and set each batch norm from `faces` to change nothing."""
    model = schema.ModelT.InitFromPackedBuf(tflite.read_bytes())
    graph = model.subgraphs[0]

    def real(index: int, dtype: type) -> Tensor:
        tensor = graph.tensors[index]
        values = model.buffers[tensor.buffer].data.view(dtype).reshape(tensor.shape)
        scale, zero = tensor.quantization.scale[0], tensor.quantization.zeroPoint[0]
        return torch.from_numpy((values.astype(np.float32) - zero) * scale).float()

    for layer, operator in zip(trunk, graph.operators, strict=False):
        assert isinstance(layer, Conv) and layer.norm is not None
        weight, bias = real(operator.inputs[1], np.uint8), real(operator.inputs[2], np.int32)
        weight = weight.permute((3, 0, 1, 2) if layer.conv.groups > 1 else (0, 3, 1, 2))
        weight = weight.flip(1) if layer is trunk[0] else weight  # RGB to BGR
        # Unit filters learn at an even pace; the noise wakes those that quantization zeroed.
        length = weight.flatten(1).norm(dim=1).clamp(1e-3)
        layer.conv.weight.copy_(
            weight / length[:, None, None, None] + 1e-3 * torch.randn(weight.shape)
        )
        response = layer.conv(faces)
        variance, mean = torch.var_mean(response, (0, 2, 3))
        layer.norm.load_state_dict({
            "running_mean": mean, "running_var": variance,
            "weight": (variance + layer.norm.eps).sqrt() * length, "bias": mean * length + bias,
        })  # fmt: skip
        faces = layer.eval()(faces)
