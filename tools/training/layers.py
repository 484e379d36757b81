"""The layers that both networks are made of."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn


class Conv(nn.Module):
    """Convolution, batch norm and ReLU. A `linear` one has a bias in place of the last two."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        *,
        groups: int = 1,
        relu: bool = True,
        linear: bool = False,
    ) -> None:
        super().__init__()
        self.relu = relu and not linear
        self.conv = nn.Conv2d(
            inputs, outputs, kernel, stride, (kernel - 1) // 2, groups=groups, bias=linear
        )
        self.norm = None if linear else nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        # Folding the norm in saves time, but not on the way back: a bias's gradient is slow.
        conv, norm = self.conv, self.norm if self.training or x.requires_grad else None
        weight, bias = (conv.weight, None) if norm else self.folded()
        is_slow = conv.groups > 1 and x.requires_grad and x.is_cpu
        if is_slow and min(x.shape[2:]) < conv.kernel_size[0]:
            with torch.autocast("cpu", enabled=False):  # bfloat16 is slow on so small a map
                x = F.conv2d(x.float(), weight, bias, conv.stride, conv.padding, 1, conv.groups)
        elif is_slow and conv.stride[0] > 1:
            # The same result: the strided kernel's bfloat16 backward pass is 40 times slower.
            x = F.avg_pool2d(F.conv2d(x, weight, bias, 1, conv.padding, groups=conv.groups), 1, 2)
        else:
            x = F.conv2d(x, weight, bias, conv.stride, conv.padding, groups=conv.groups)
        x = norm(x) if norm else x
        return x.relu_() if self.relu else x

    @torch.no_grad()
    def rescale(self, gain: Tensor, shift: Tensor | float = 0) -> None:
        """Make a linear layer give `gain` times its output, plus `shift`."""
        assert self.conv.bias is not None
        self.conv.weight *= gain.reshape(-1, 1, 1, 1)
        self.conv.bias.mul_(gain).add_(shift)

    def folded(self) -> tuple[Tensor, Tensor]:
        """Weight and bias of the plain convolution that computes the same."""
        if self.norm is None:
            assert self.conv.bias is not None
            return self.conv.weight, self.conv.bias
        norm = self.norm
        assert norm.running_var is not None and norm.running_mean is not None
        gain = norm.weight / (norm.running_var + norm.eps).sqrt()
        weight = self.conv.weight * gain[:, None, None, None]
        return weight, norm.bias - norm.running_mean * gain


class PatchStem(Conv):
    """An 8x8 convolution of stride 4, on an image packed as four pixels to a column.

    XNNPACK is several times faster on twelve channels than on three.
    """

    def __init__(self, outputs: int) -> None:
        super().__init__(12, outputs)
        self.conv = nn.Conv2d(12, outputs, (8, 2), (4, 1), bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(F.pad(x, (0, 1, 2, 2)))


class DepthToSpace(nn.Module):
    """Doubles height and width from four times the channels, in TFLite's channel order."""

    def forward(self, x: Tensor) -> Tensor:
        count, channels, height, width = x.shape
        cells = x.permute(0, 2, 3, 1).reshape(count, height, width, 2, channels // 2)
        return cells.transpose(2, 3).reshape(count, height * 2, width * 2, -1).permute(0, 3, 1, 2)


def as_input(pixels: NDArray[np.uint8] | Tensor) -> Tensor:
    """A batch of images, as the networks take it."""
    return torch.as_tensor(pixels).permute(0, 3, 1, 2).float().sub_(128).div_(128)


def separable(inputs: int, outputs: int, stride: int = 1) -> list[Conv]:
    return [Conv(inputs, inputs, 3, stride, groups=inputs), Conv(inputs, outputs)]
