"""The hourglass network of Chen et al. 2016, as used in Surface Normals in the Wild."""

import torch
import torch.nn.functional as F
from pydantic import PositiveFloat
from torch import Tensor, nn

from dnl_lib.data.frames import Maps
from dnl_lib.devices import laid_out
from dnl_lib.errors import Rules
from dnl_lib.geometry.normals import unit
from dnl_lib.models import Network, NetworkSettings, PreciseConv, narrowed
from dnl_lib.settings import Spec

__all__ = ["Hourglass"]
SMALL, LARGE = (3, 5, 7), (3, 7, 11)
BLOCKS = {  # channels in, out and in the middle; kernel sizes. Lower case is the primed block.
    "A": (128, 64, 64, LARGE),
    "a": (128, 64, 32, LARGE),
    "B": (128, 128, 32, SMALL),
    "b": (128, 128, 64, SMALL),
    "C": (128, 128, 64, LARGE),
    "D": (128, 256, 32, SMALL),
    "E": (256, 256, 32, SMALL),
    "F": (256, 256, 64, LARGE),
    "G": (256, 128, 32, SMALL),
}
LEVELS = [  # skip path; pooling; blocks before and after the next level. Finest first.
    ("A", nn.MaxPool2d, "BB", "ba"),
    ("BC", nn.MaxPool2d, "BD", "EG"),
    ("EF", nn.AvgPool2d, "EE", "EF"),
    ("EE", nn.AvgPool2d, "EEE", ""),
]


class HourglassSettings(NetworkSettings):
    width: PositiveFloat = 1

    def rules(self, spec: Spec) -> Rules:
        return {
            "crop: sides must be multiples of 16": not any(side % 16 for side in spec.crop),
            "inputs: the hourglass takes only rgb": spec.inputs == "rgb",
        }


def _layer(inputs: int, outputs: int, kernel: int, affine: bool = False) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs, affine=affine), nn.ReLU(True))


class Inception(nn.Module):
    """Four branches side by side: a 1×1 convolution, and three that go on to a wider one."""

    def __init__(self, width: float, kind: str) -> None:
        super().__init__()
        inputs, outputs, middle = (4 * narrowed(size // 4, width) for size in BLOCKS[kind][:3])
        self.branches = nn.ModuleList([_layer(inputs, outputs // 4, 1)])
        self.branches.extend(
            nn.Sequential(_layer(inputs, middle, 1), _layer(middle, outputs // 4, kernel))
            for kernel in BLOCKS[kind][3]
        )

    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat([branch(maps) for branch in self.branches], 1)


class Level(nn.Module):
    """A skip path at this resolution, plus an inner path at half of it."""

    def __init__(self, width: float, depth: int = 0) -> None:
        super().__init__()
        skip, pool, before, after = LEVELS[depth]

        def blocks(kinds: str) -> list[nn.Module]:
            return [Inception(width, kind) for kind in kinds]

        deeper = [Level(width, depth + 1)] if after else []
        self.skip = nn.Sequential(*blocks(skip))
        self.inner = nn.Sequential(pool(2), *blocks(before), *deeper, *blocks(after))

    def forward(self, maps: Tensor) -> Tensor:
        return self.skip(maps) + F.interpolate(self.inner(maps), scale_factor=2)


class Hourglass(Network):
    Settings = HourglassSettings

    def __init__(self, spec: Spec, settings: HourglassSettings) -> None:
        super().__init__(spec, settings)
        first, last = (4 * narrowed(size // 4, settings.width) for size in (128, 64))
        self.body = nn.Sequential(_layer(3, first, 7, affine=True), Level(settings.width))
        self.heads = nn.ModuleDict(
            {task: PreciseConv(last, count, 3, padding=1) for task, count in spec.channels.items()}
        )

    def head_layers(self) -> dict[str, tuple[str, ...]]:
        return {f"heads.{task}": (task,) for task in self.spec.tasks}

    def forward(self, inputs: Maps) -> Maps:
        features = self.body(laid_out(inputs["image"] / 255))
        outputs = {task: head(features) for task, head in self.heads.items()}
        if "depth" in outputs:
            raw = outputs["depth"][:, 0]
            outputs["depth"] = raw if self.spec.depth_kind == "signed" else F.softplus(raw)
        if "normals" in outputs:
            outputs["normals"] = unit(outputs["normals"])
        return outputs
