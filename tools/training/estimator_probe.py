"""A teacher that costs nothing to ask: one linear layer on the stored SigLIP 2 embeddings.

It has too few weights to learn a wrong label by heart, and it says how sure a label deserves to be.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from passerby.audience.types import CLASSES
from tools.training.estimator_loss import imitation_losses, label_loss, summed
from tools.training.estimator_network import OUTPUTS, split_outputs
from tools.training.estimator_targets import Targets, is_labelled
from tools.training.face_teachers import EMBEDDING
from tools.training.hardware import DEVICE
from tools.training.label_tensors import Table, table_of, table_on_device

MIN_FACES = 2000  # with an embedding and a label; from fewer, the network learns more by itself
STEPS, BATCH, RATE, DECAY = 1500, 512, 0.004, 6
LIKENESS_WEIGHT = 3.0
# Its weight where it knows no better than its student, or, of eyes, worse.
SHARES = {"gender": 0.25, "age": 0.25, "ethnicity": 0.25, "eyes": 0}


class Probe(nn.Module):
    def __init__(self, targets: Targets) -> None:
        super().__init__()
        targets = targets[targets["embedding"].any(1)]
        self.traits = [
            trait for trait in (*CLASSES, "age") if is_labelled(targets, trait).sum() >= MIN_FACES
        ]
        table = table_on_device(table_of(targets))
        self._usual = table["embedding"].float().mean(0)
        self._layer = nn.Linear(EMBEDDING, sum(OUTPUTS.values()), device=DEVICE)
        if self.traits:
            self._fit(table)
        self.requires_grad_(False)

    def _fit(self, table: Table) -> None:
        optimiser = torch.optim.AdamW([self._layer.weight], RATE, weight_decay=DECAY)
        optimiser.add_param_group({"params": [self._layer.bias], "weight_decay": 0})
        slowing = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, STEPS)
        for rows in torch.randint(len(table["embedding"]), (STEPS, BATCH)):
            batch = {name: values[rows] for name, values in table.items()}
            label_loss(self(batch["embedding"]), batch).backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            optimiser.zero_grad()
            slowing.step()

    def _distinct(self, embeddings: Tensor) -> Tensor:
        """What sets each face apart from the usual one, at a spread of about 1."""
        return F.normalize(embeddings - self._usual) * math.sqrt(EMBEDDING)

    def forward(self, embeddings: Tensor) -> dict[str, Tensor]:
        return split_outputs(self._layer(self._distinct(embeddings)))

    def loss(self, outputs: dict[str, Tensor], embeddings: Tensor) -> Tensor:
        """For giving its answers, and the embedding itself, where a face has one."""
        own = {name: values[: len(embeddings)] for name, values in outputs.items()}
        has_one, losses = embeddings.any(1), imitation_losses(own, self(embeddings))
        likeness = F.cosine_similarity(own["embedding"].flatten(1), self._distinct(embeddings))
        imitation = summed({t: SHARES.get(t, 1) * losses[t] * has_one for t in self.traits})
        return imitation + LIKENESS_WEIGHT * ((1 - likeness) * has_one).mean()
