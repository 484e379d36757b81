"""The multitask MobileNet of Vasileiadis et al., and its start from ImageNet weights."""

from pathlib import Path

import numpy as np
import torch
from ai_edge_litert import schema_py_generated as schema
from torch import Tensor, nn

from passerby.audience.types import AGE_BINS, CLASSES
from tools.training.layers import Conv, mobilenet_trunk

OUTPUTS = {trait: len(classes) for trait, classes in CLASSES.items()} | {"age": AGE_BINS, "pose": 3}


class EstimatorNetwork(nn.Module):
    def __init__(self, width: float, side: int) -> None:
        super().__init__()
        self.shape: Tensor
        self.register_buffer(
            "shape", torch.tensor([width, side])
        )  # so a checkpoint says what it is
        self.trunk = nn.Sequential(*mobilenet_trunk(width))
        self.pool = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Dropout(0.1))
        features, hidden = int(1024 * width), int(256 * width)
        self.heads = nn.ModuleDict({
            name: nn.Sequential(Conv(features, hidden), Conv(hidden, outputs, linear=True))
            for name, outputs in OUTPUTS.items()
        })  # fmt: skip

    @property
    def side(self) -> int:
        return int(self.shape[1])

    def forward(self, faces: Tensor) -> dict[str, Tensor]:
        features = self.pool(self.trunk(faces))
        return {name: head(features) for name, head in self.heads.items()}

    @classmethod
    def load(cls, checkpoint: Path) -> "EstimatorNetwork":
        state = torch.load(checkpoint)["network"]
        network = cls(float(state["shape"][0]), int(state["shape"][1]))
        network.load_state_dict(state)
        return network.to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload,no-any-return]

    @torch.no_grad()
    def start_from_imagenet(self, tflite: Path, faces: Tensor) -> None:
        """Dequantize the convolutions, and set each batch norm from `faces` to change nothing."""
        model = schema.ModelT.InitFromPackedBuf(tflite.read_bytes())
        graph = model.subgraphs[0]

        def real(index: int, dtype: type) -> Tensor:
            tensor = graph.tensors[index]
            values = model.buffers[tensor.buffer].data.view(dtype).reshape(tensor.shape)
            scale, zero = tensor.quantization.scale[0], tensor.quantization.zeroPoint[0]
            return torch.from_numpy((values.astype(np.float32) - zero) * scale).float()

        for layer, operator in zip(self.trunk, graph.operators, strict=False):
            assert isinstance(layer, Conv) and layer.norm is not None
            weight, bias = real(operator.inputs[1], np.uint8), real(operator.inputs[2], np.int32)
            weight = weight.permute((3, 0, 1, 2) if layer.conv.groups > 1 else (0, 3, 1, 2))
            weight = weight.flip(1) if layer is self.trunk[0] else weight  # RGB to BGR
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
