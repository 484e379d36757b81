"""SigLIP 2's image tower with the estimator's outputs: too slow for a sign, but a good teacher."""

from torch import Tensor, nn

from tools.training import face_teachers
from tools.training.estimator_network import OUTPUTS, split_outputs

HEAD_GAIN = 10  # the new layers have more to learn than the tower, at the same rate


class LargeEstimator(nn.Module):
    side = 144

    def __init__(self) -> None:
        super().__init__()
        self.tower = tower = face_teachers.image_tower()
        self.heads = nn.Linear(tower.config.hidden_size, sum(OUTPUTS.values()))
        for values in self.heads.parameters():
            nn.init.zeros_(values)

    def forward(self, faces: Tensor) -> dict[str, Tensor]:
        seen = self.tower(faces.flip(1), interpolate_pos_encoding=True).pooler_output
        return split_outputs(HEAD_GAIN * self.heads(seen))
