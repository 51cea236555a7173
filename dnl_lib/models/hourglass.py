"""The hourglass network of Chen et al. 2016, as used in Surface Normals in the Wild."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dnl_lib.data.frames import Maps
from dnl_lib.geometry.normals import unit
from dnl_lib.models import Network, PreciseConv, channels_last
from dnl_lib.settings import Settings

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


def _layer(inputs: int, outputs: int, kernel: int, affine: bool = False) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs, affine=affine), nn.ReLU(True))


class Inception(nn.Module):
    """Four branches side by side: a 1×1 convolution, and three that go on to a wider one."""

    def __init__(self, network: Network, kind: str) -> None:
        super().__init__()
        inputs, outputs, middle = (4 * network.narrowed(size // 4) for size in BLOCKS[kind][:3])
        self.branches = nn.ModuleList([_layer(inputs, outputs // 4, 1)])
        self.branches.extend(
            nn.Sequential(_layer(inputs, middle, 1), _layer(middle, outputs // 4, kernel))
            for kernel in BLOCKS[kind][3]
        )

    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat([branch(maps) for branch in self.branches], 1)


class Level(nn.Module):
    """A skip path at this resolution, plus an inner path at half of it."""

    def __init__(self, network: Network, depth: int = 0) -> None:
        super().__init__()
        skip, pool, before, after = LEVELS[depth]

        def blocks(kinds: str) -> list[nn.Module]:
            return [Inception(network, kind) for kind in kinds]

        deeper = [Level(network, depth + 1)] if after else []
        self.skip = nn.Sequential(*blocks(skip))
        self.inner = nn.Sequential(pool(2), *blocks(before), *deeper, *blocks(after))

    def forward(self, maps: Tensor) -> Tensor:
        return self.skip(maps) + F.interpolate(self.inner(maps), scale_factor=2)


class Hourglass(Network):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.body = nn.Sequential(_layer(3, 4 * self.narrowed(32), 7, affine=True), Level(self))
        self.heads = nn.ModuleDict(
            {
                task: PreciseConv(4 * self.narrowed(16), channels, 3, padding=1)
                for task, channels in self.channels.items()
            }
        )

    def forward(self, inputs: Maps) -> Maps:
        features = self.body(channels_last(inputs["image"] / 255))
        outputs = {task: head(features) for task, head in self.heads.items()}
        if "depth" in outputs:
            raw = outputs["depth"][:, 0]  # the 2016 network's output may be negative
            outputs["depth"] = (
                raw if self.settings.depth_loss == "ordinal_2016" else F.softplus(raw)
            )
        if "normals" in outputs:
            outputs["normals"] = unit(outputs["normals"])
        return outputs
