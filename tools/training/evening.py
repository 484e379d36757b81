"""Brings channels that share one int8 scale nearer one range, without changing the result.

In a MobileNetV4 they differ thirtyfold.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from tools.training.layers import Conv

EVENING = 0.7  # at 1, the unevenness would move whole into the weights
MAX_GAIN = 8


def convs_of(module: nn.Module) -> list[Conv]:
    return [part for part in module.modules() if isinstance(part, Conv)]


@torch.no_grad()
def channel_peaks(network: nn.Module, sample: Tensor) -> dict[nn.Module, Tensor]:
    """Of every layer that gives one tensor."""
    peaks = {}

    def note(layer: nn.Module, _: object, output: object) -> None:
        if isinstance(output, Tensor):
            peaks[layer] = output.abs().amax((0, 2, 3))

    hooks = [layer.register_forward_hook(note) for layer in network.modules()]
    network.eval()(sample)
    for hook in hooks:
        hook.remove()
    return peaks


@torch.no_grad()
def even_out(peak: Tensor, writers: Sequence[Conv], readers: Sequence[Conv]) -> None:
    """The writers' outputs add up to channels with this peak, and only the readers take those."""
    gain = ((peak.median() / peak.clamp(1e-6)) ** EVENING).clamp(max=MAX_GAIN)
    for writer in writers:
        assert writer.norm is not None
        for values in (writer.norm.weight, writer.norm.bias):
            values.view(-1, len(gain)).mul_(gain)
    for conv in (reader.conv for reader in readers):
        conv.weight /= gain.view((-1, 1, 1, 1) if conv.groups > 1 else (1, -1, 1, 1))


def even_out_chain(chain: nn.Module, peaks: dict[nn.Module, Tensor]) -> None:
    """Between convolutions of which each feeds only the next."""
    for writer, reader in pairwise(convs_of(chain)):
        even_out(peaks[writer], [writer], [reader])


def even_out_stage(
    blocks: Sequence[nn.Module],
    peaks: dict[nn.Module, Tensor],
    readers: Sequence[Conv],
    writers: Sequence[Conv] = (),
) -> None:
    """Along a sum that each block adds to. `readers` and `writers` use it from outside."""
    convs = [convs_of(block) for block in blocks]
    width = len(peaks[blocks[0]])
    peak = torch.cat([peaks[part].view(-1, width) for part in (*blocks, *writers)]).amax(0)
    even_out(peak, [*(c[-1] for c in convs), *writers], [*(c[0] for c in convs[1:]), *readers])
    for block in blocks:
        even_out_chain(block, peaks)
