"""What training runs on: an NVIDIA GPU where PyTorch finds one, else the CPU."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor

ON_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if ON_GPU else "cpu")
CPU_BFLOAT16 = torch.cpu._is_avx512_bf16_supported()  # elsewhere it is slower than float
FAST_FLOAT = torch.bfloat16 if ON_GPU or CPU_BFLOAT16 else torch.float32


def autocast() -> torch.autocast:
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=FAST_FLOAT is torch.bfloat16)


def on_device(values: ArrayLike | Tensor) -> Tensor:
    return torch.as_tensor(values).to(DEVICE, non_blocking=True)
