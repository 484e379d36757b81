"""DETR on ResNet-50 (Carion et al. 2020), as a teacher of where people are."""

import math

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

from tools.peers import Pixels, Rows
from tools.training.hardware import CPU_BFLOAT16
from tools.training.mobilenet_v4 import IMAGENET_MEAN, IMAGENET_STD

WEIGHTS = "facebook/detr-resnet-50"
PIXELS = 416 * 576  # that a photo is scaled to
RESNET = "backbone.conv_encoder.model"
RESNET_BLOCKS, LAYERS, HEADS, WIDTH, PERSON = (3, 4, 6, 3), 6, 8, 256, 1
KIND = torch.bfloat16 if CPU_BFLOAT16 else torch.float32


def _places(rows: int, columns: int) -> Tensor:
    """The sine code of each cell's place."""
    periods = 10000 ** (torch.arange(WIDTH // 4) / (WIDTH // 4))
    axes = [torch.arange(1, n + 1) * 2 * math.pi / n for n in (rows, columns)]
    angles = torch.cartesian_prod(*axes)[..., None] / periods
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class Detr:
    def __init__(self) -> None:
        saved = load_file(hf_hub_download(WEIGHTS, "model.safetensors"))
        self._saved = {name.removeprefix("model."): value for name, value in saved.items()}
        self._folded: dict[str, tuple[Tensor, Tensor]] = {}

    def _pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self._saved[f"{name}.weight"], self._saved[f"{name}.bias"]

    def _conv(self, x: Tensor, name: str, norm: str, stride: int = 1) -> Tensor:
        if name not in self._folded:
            gain, shift = self._pair(norm)
            gain = gain / (self._saved[f"{norm}.running_var"] + 1e-5).sqrt()
            weight = (self._saved[f"{name}.weight"] * gain[:, None, None, None]).to(KIND)
            self._folded[name] = (
                weight.contiguous(memory_format=torch.channels_last),
                (shift - self._saved[f"{norm}.running_mean"] * gain).to(KIND),
            )
        weight, bias = self._folded[name]
        return F.conv2d(x, weight, bias, stride, weight.shape[-1] // 2)

    def _resnet(self, x: Tensor) -> Tensor:
        x = F.max_pool2d(self._conv(x, f"{RESNET}.conv1", f"{RESNET}.bn1", 2).relu_(), 3, 2, 1)
        for stage, blocks in enumerate(RESNET_BLOCKS):
            for block in range(blocks):
                at, stride = f"{RESNET}.layer{stage + 1}.{block}", 2 if stage and not block else 1
                y = self._conv(x, f"{at}.conv1", f"{at}.bn1").relu_()
                y = self._conv(y, f"{at}.conv2", f"{at}.bn2", stride).relu_()
                if not block:
                    x = self._conv(x, f"{at}.downsample.0", f"{at}.downsample.1", stride)
                x = self._conv(y, f"{at}.conv3", f"{at}.bn3").add_(x).relu_()
        return x

    def _linear(self, x: Tensor, name: str) -> Tensor:
        return F.linear(x, *self._pair(name))

    def _normed(self, x: Tensor, name: str) -> Tensor:
        return F.layer_norm(x, [WIDTH], *self._pair(name))

    def _attend(self, x: Tensor, name: str, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        query, key, value = (
            self._linear(part, f"{name}.{letter}_proj")
            .view(1, len(part), HEADS, -1)
            .transpose(1, 2)
            for letter, part in zip("qkv", (query, key, value), strict=True)
        )
        mixed = F.scaled_dot_product_attention(query, key, value)[0].transpose(0, 1).flatten(1)
        return self._normed(x + self._linear(mixed, f"{name}.out_proj"), f"{name}_layer_norm")

    def _feed(self, x: Tensor, at: str) -> Tensor:
        change = self._linear(self._linear(x, f"{at}.fc1").relu_(), f"{at}.fc2")
        return self._normed(x + change, f"{at}.final_layer_norm")

    @torch.no_grad()
    def __call__(self, image: Pixels) -> Rows:
        """A hundred guesses, each with its chance of being a person."""
        height, width, _ = image.shape
        scale = math.sqrt(PIXELS / (height * width))
        size = [max(32, round(side * scale / 32) * 32) for side in (width, height)]
        rgb = cv2.resize(image, size, interpolation=cv2.INTER_AREA)[None, ..., ::-1] / 255
        pixels = torch.from_numpy((rgb - IMAGENET_MEAN) / IMAGENET_STD).to(KIND)
        features = self._resnet(pixels.permute(0, 3, 1, 2))
        places, asked = (
            _places(*features.shape[2:]),
            self._saved["query_position_embeddings.weight"],
        )
        with torch.autocast("cpu", enabled=CPU_BFLOAT16):
            cells = F.conv2d(features, *self._pair("input_projection"))[0].flatten(1).T.float()
            for at in (f"encoder.layers.{n}" for n in range(LAYERS)):
                keys = cells + places
                cells = self._feed(self._attend(cells, f"{at}.self_attn", keys, keys, cells), at)
            x = torch.zeros_like(asked)
            for at in (f"decoder.layers.{n}" for n in range(LAYERS)):
                x = self._attend(x, f"{at}.self_attn", x + asked, x + asked, x)
                x = self._attend(x, f"{at}.encoder_attn", x + asked, cells + places, cells)
                x = self._feed(x, at)
        x = self._normed(x.float(), "decoder.layernorm")
        scores = self._linear(x, "class_labels_classifier").softmax(1)[:, PERSON]
        for n in range(3):
            x = self._linear(x.relu() if n else x, f"bbox_predictor.layers.{n}")
        centre, sides = np.hsplit(x.sigmoid().numpy() * np.array([width, height] * 2), 2)
        return np.column_stack([centre - sides / 2, sides, scores]).astype(np.float32)
