"""Labels as a tensor for each field, which a worker can share and a GPU can take."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tools.training.hardware import on_device

Table = dict[str, Tensor]


def table_of(labels: NDArray[np.void]) -> Table:
    return {name: torch.from_numpy(labels[name].copy()) for name in labels.dtype.names or ()}


def table_on_device(table: Table) -> Table:
    return {name: on_device(values) for name, values in table.items()}
