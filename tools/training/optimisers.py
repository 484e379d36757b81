"""Muon for the dense convolutions under a batch norm, and AdamW for all else."""

import torch
from torch import Tensor, nn

from tools.training.hardware import FAST_FLOAT
from tools.training.layers import Conv


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Newton-Schulz iteration toward the nearest orthogonal matrix."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.T if tall else matrix
    # Blocks of rows do nearly as well as the whole, for a fraction of the work.
    x = x.reshape(len(x) // 128 if len(x) > 256 and len(x) % 128 == 0 else 1, -1, x.shape[1])
    x = (x / (x.norm(dim=(1, 2), keepdim=True) + 1e-7)).to(FAST_FLOAT)
    for _ in range(4):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x.flatten(0, 1).T if tall else x.flatten(0, 1)


class _Muon(torch.optim.Optimizer):
    """Each step is `lr` of the weight's own size."""

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.08)
                update = _orthogonalised(weight.grad.lerp(momentum, 0.92).flatten(1)).float()
                size = weight.norm()
                weight.addcmul_(
                    update.reshape(weight.shape), size / (update.norm() + 1e-7), value=-group["lr"]
                )
                weight.mul_(size / weight.norm())


def optimisers_for(network: nn.Module, rate: float) -> list[torch.optim.Optimizer]:
    dense = [
        layer.conv.weight
        for layer in network.modules()
        if isinstance(layer, Conv) and layer.norm is not None and layer.conv.groups == 1
    ]
    rest = [weight for weight in network.parameters() if not any(weight is d for d in dense)]
    return [
        _Muon([{"params": dense}], {"lr": rate}),
        torch.optim.AdamW(rest, rate / 5, weight_decay=0.01, fused=True),
    ]
