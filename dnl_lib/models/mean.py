"""The constant baseline: every image gets the training set's mean depth and normal maps."""

from collections.abc import Iterable

import torch
from torch import nn

from dnl_lib.data.frames import Maps
from dnl_lib.geometry.normals import unit
from dnl_lib.models import Network
from dnl_lib.settings import Settings


class Mean(Network):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.depth = nn.Buffer(torch.ones(1, *settings.crop))
        self.normals = nn.Buffer(torch.zeros(1, 3, *settings.crop))

    def fit(self, frames: Iterable[Maps]) -> None:
        depth, count = (torch.zeros_like(self.depth, dtype=torch.float64) for _ in range(2))
        normals = torch.zeros_like(self.normals)
        for frame in frames:
            depth += frame["depth"]
            count += frame["depth"] > 0
            normals += frame["normals"] * frame["normals_mask"]
        self.depth.copy_((depth / count).nan_to_num(float(depth.sum() / count.sum())))
        self.normals.copy_(unit(normals))

    def forward(self, inputs: Maps) -> Maps:
        maps = {"depth": self.depth, "normals": self.normals}
        return {
            task: maps[task].repeat_interleave(len(inputs["image"]), 0) for task in self.channels
        }
