"""The constant baseline: every image gets the training set's mean depth and normal maps."""

from collections.abc import Iterable

import torch
from torch import nn

from dnl_lib.data.frames import Maps
from dnl_lib.errors import Rules
from dnl_lib.geometry.normals import unit
from dnl_lib.models import Network, NetworkSettings
from dnl_lib.settings import Spec

__all__ = ["Mean"]


class MeanSettings(NetworkSettings):
    def rules(self, spec: Spec) -> Rules:
        return {
            "tasks: the mean has only depth and normals": "labels" not in spec.tasks,
            "crop: the mean is of whole frames": spec.crop == spec.frame,
        }


class Mean(Network):
    Settings = MeanSettings

    def __init__(self, spec: Spec, settings: MeanSettings) -> None:
        super().__init__(spec, settings)
        self.depth = nn.Buffer(torch.ones(1, *spec.crop))
        self.normals = nn.Buffer(torch.zeros(1, 3, *spec.crop))

    def solve(self, frames: Iterable[Maps]) -> None:
        """A network with this method is given the training frames once, and takes no steps."""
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
        count = len(inputs["image"])
        return {task: maps[task].repeat_interleave(count, 0) for task in self.spec.tasks}
