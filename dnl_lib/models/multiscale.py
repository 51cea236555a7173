"""The three-scale network of Eigen & Fergus, Figure 1. Sizes in comments are for 228×304."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import PositiveInt
from torch import Tensor, nn

from dnl_lib.data.frames import Maps
from dnl_lib.devices import laid_out
from dnl_lib.errors import Rules
from dnl_lib.geometry.grid import Grid
from dnl_lib.geometry.normals import unit
from dnl_lib.models import Network, PreciseConv, ScaleSettings, narrowed
from dnl_lib.models.trunks import build_trunk, output_shape
from dnl_lib.settings import Spec

__all__ = ["MultiScale"]
# Statistics of the authors' training set. Depth channels count deviations of log depth.
IMAGE_MEAN, IMAGE_DEVIATION = 109.31410628, 76.18328376
LOG_DEPTH_MEAN, LOG_DEPTH_DEVIATION = 0.82473954, 0.45723134
# The authors multiply their trunk's features by 0.01. Their trunk took pixels in 0…255; today's
# weights take standardised pixels and give far smaller features, which need less damping.
TRUNK_GAIN = 0.2


class MultiScaleSettings(ScaleSettings):
    hidden: PositiveInt = 4096
    bottleneck: PositiveInt | None = None
    joint_filters: bool = False
    residual: bool = False
    optimizer: str = "sgd"  # SGD starts from the authors' small weights, any other from He's

    def rules(self, spec: Spec) -> Rules:
        choices = [[1], [2], [1, 2], [2, 3], [1, 2, 3]]
        return self.trunk_rules(spec, tokens=False) | {
            f"scales: choose one of {choices}": list(self.scales) in choices,
            "crop: sides must be at least 16": min(spec.crop) >= 16,
        }


def tent_upsample(maps: Tensor, size: tuple[int, int]) -> Tensor:
    """The authors' fixed ×4 filter: cell k samples position (k − 1) / 4, with zeros outside."""

    def weights(fine: int, coarse: int) -> Tensor:
        position = (torch.arange(fine, device=maps.device)[:, None] - 1) / 4
        return (1 - (position - torch.arange(coarse, device=maps.device)).abs()).clamp(min=0)

    return weights(size[0], maps.shape[-2]) @ maps @ weights(size[1], maps.shape[-1]).T


class FullImageView(nn.Module):
    """Layers 1.6 and 1.7: every output cell is connected to the whole image."""

    def __init__(
        self, settings: MultiScaleSettings, features: tuple[int, ...], shape: tuple[int, ...]
    ) -> None:
        super().__init__()
        (channels, height, width), self.shape = features, shape
        kept = settings.bottleneck or channels
        self.feature_dropout = nn.Dropout(settings.feature_dropout)
        self.narrow = nn.Conv2d(channels, kept, 1) if settings.bottleneck else nn.Identity()
        self.full1 = nn.Linear(kept * height * width, settings.hidden)  # 1.6: 4096
        self.dropout = nn.Dropout(settings.dropout)
        self.full2 = nn.Linear(settings.hidden, math.prod(shape))  # 1.7: 64×14×19

    def forward(self, features: Tensor) -> Tensor:
        features = self.narrow(self.feature_dropout(features * TRUNK_GAIN))
        hidden = self.dropout(F.relu(self.full1(features.flatten(1))))
        return self.full2(hidden).unflatten(1, self.shape)


class LocalScale(nn.Module):
    """Scale 2 or 3: filters on the input, joined to the coarser scale, then a stack for each task.

    | Layer     | Scale 2    | Scale 3  |
    | 9×9, 96   | 2.1        | 3.1      | then ReLU and a 3×3 max pool, of stride 2 and 1
    | 5×5, 64   | 2.2 to 2.4 | 3.2, 3.3 | each with ReLU
    | 5×5, C    | 2.5        | 3.4      |
    """

    def __init__(
        self, spec: Spec, settings: MultiScaleSettings, coarse: int, pool_stride: int, middle: int
    ) -> None:
        super().__init__()
        self.pool_stride, self.groups = pool_stride, [3]
        if spec.inputs != "rgb":  # section 4.3: RGB, depth and normals each have their own filters
            self.groups = [7] if settings.joint_filters else [3, 1, 3]
        filters = max(narrowed(96, settings.width) // len(self.groups), 1)
        self.entry = nn.ModuleList(nn.Conv2d(group, filters, 9, 2, 1) for group in self.groups)

        joined, width = coarse + filters * len(self.groups), narrowed(64, settings.width)
        self.stacks = nn.ModuleDict()
        for task, channels in spec.channels.items():
            stack = nn.Sequential(nn.Conv2d(joined, width, 5, padding=2), nn.ReLU(True))
            for _ in range(middle - 1):
                stack.extend([nn.Conv2d(width, width, 5, padding=2), nn.ReLU(True)])
            last = nn.Conv2d if task == "labels" else PreciseConv
            stack.add_module("output", last(width, channels, 5, padding=2))
            self.stacks[task] = stack

    def forward(self, pixels: Tensor, coarse: list[Tensor]) -> Maps:
        local = [
            F.relu(F.max_pool2d(layer(laid_out(group)), 3, self.pool_stride))
            for layer, group in zip(self.entry, pixels.split(self.groups, 1))
        ]
        joined = torch.cat([laid_out(maps.to(local[0].dtype)) for maps in coarse] + local, 1)
        return {task: stack(joined).float() for task, stack in self.stacks.items()}


class MultiScale(Network):
    Settings = MultiScaleSettings

    def __init__(self, spec: Spec, settings: MultiScaleSettings) -> None:
        super().__init__(spec, settings)
        scales, predicted = settings.scales, sum(spec.channels.values())
        self.size = rows, columns = (spec.crop[0] - 7) // 4, (spec.crop[1] - 7) // 4  # 55×74
        coarse = 0
        if settings.trunk and 1 in scales:
            self.trunk = build_trunk(settings.trunk, settings.trunk_width, settings.pretrained)
            coarse = (
                narrowed(64, settings.width) if 2 in scales else predicted
            )  # alone, it predicts
            shape = coarse, math.ceil(rows / 4), math.ceil(columns / 4)
            self.scale1 = FullImageView(settings, output_shape(self.trunk, spec.crop), shape)
        if 2 in scales:
            self.scale2 = LocalScale(spec, settings, coarse, pool_stride=2, middle=3)
        if 3 in scales:
            self.scale3 = LocalScale(spec, settings, predicted, pool_stride=1, middle=2)
        if "depth" in spec.tasks:
            mean = LOG_DEPTH_MEAN / LOG_DEPTH_DEVIATION
            self.depth_offset = nn.Parameter(torch.full(self.size, mean))
        self._initialise()

    def forward(self, inputs: Maps, window: tuple[int, int] | None = None) -> Maps:
        """With `window`, scale 3 predicts only the 55×74 cells from that row and column on."""
        scales, channels, coarse = self.settings.scales, self.spec.channels, []
        if 1 in scales:
            maps = self.scale1(self.features(inputs))
            if 2 in scales and "labels" not in channels:  # the labelling model has no ReLU here
                maps = F.relu(maps)
            coarse = [tent_upsample(maps, self.size)]
        if 2 in scales:
            pixels = self._pixels(inputs)
            raw = self.scale2(pixels, coarse)
        else:
            raw = dict(zip(channels, coarse[0].float().split([*channels.values()], 1)))
        if "depth" in raw:
            raw["depth"] = raw["depth"] + self.depth_offset
        if 3 in scales:
            raw = self._refine(pixels, raw, window)
        if "depth" in raw:
            raw["depth"] = (raw["depth"][:, 0] * LOG_DEPTH_DEVIATION).exp()
        if "normals" in raw:
            raw["normals"] = unit(raw["normals"], 1e-4)
        return raw

    def _pixels(self, inputs: Maps) -> Tensor:
        image = (inputs["image"] - IMAGE_MEAN) / IMAGE_DEVIATION
        if self.spec.inputs == "rgb":
            return image
        log_depth = (inputs["depth"][:, None].float() + 1e-4).log()
        return torch.cat([image, log_depth, inputs["normals"]], 1)

    def _refine(self, pixels: Tensor, raw: Maps, window: tuple[int, int] | None) -> Maps:
        """Scale 3, given scale 2's prediction at twice its size."""
        full, residual = self.grid(self.spec.crop)[:2], self.settings.residual
        (top, left), (rows, columns) = (window, self.size) if window else ((0, 0), full)
        coarse = {}
        for task, maps in raw.items():
            if residual:
                maps = F.interpolate(maps, full, mode="bilinear", align_corners=True)
            else:
                maps = F.interpolate(maps, scale_factor=2)
            coarse[task] = maps[..., top : top + rows, left : left + columns]
        shown = dict(coarse)
        if "normals" in shown:
            shown["normals"] = unit(shown["normals"])
        if "labels" in shown:
            shown["labels"] = shown["labels"].softmax(1)
        # A cell is 2 pixels wide, and layer 3.1 looks 5 pixels beyond it on either side.
        pixels = pixels[..., 2 * top : 2 * (top + rows) + 10, 2 * left : 2 * (left + columns) + 10]
        fine = self.scale3(pixels, [*shown.values()])
        return {task: fine[task] + coarse[task] for task in fine} if residual else fine

    def grid(self, size: tuple[int, int]) -> Grid:
        """Cells sit at the centres of their receptive fields, which leaves a border uncovered."""
        rows, columns = self.size
        if 3 in self.settings.scales:
            return Grid(2 * rows - 1, 2 * columns - 1, 2, 5, 5)  # 109×147
        return Grid(rows, columns, 4, 5, 5)

    def training_window(self, rng: np.random.Generator) -> tuple[int, int] | None:
        """Section 5.1: scale 3 trains on a random crop the size of scale 2's output."""
        if 3 not in self.settings.scales:
            return None
        return int(rng.integers(self.size[0])), int(rng.integers(self.size[1]))

    def head_layers(self) -> dict[str, tuple[str, ...]]:
        if self.settings.scales == (1,):
            return {"scale1.full2": self.spec.tasks}
        heads: dict[str, tuple[str, ...]] = {"depth_offset": ()}
        for task in self.spec.tasks:
            heads |= {f"scale{scale}.stacks.{task}.output": (task,) for scale in (2, 3)}
            heads[f"scale3.stacks.{task}.0"] = ()  # it reads scale 2's outputs
        return heads

    def _authors_recipe(self, parameter: str) -> tuple[float, float, float]:
        """Initial deviation, rate multiplier and weight decay."""
        labels = "labels" in self.spec.tasks
        recipes = {
            "trunk.": (0, 0.001, 5e-4),
            "depth_offset": (0, 0.1, 0),
            ".full1.": (0.01, 1 if labels else 0.1, 1e-5),
            ".full2.": (0.001, 0.01 if labels else 0.1, 1e-5),
            ".entry.": (0.001, 0.001, 1e-4),
            ".output.": (0.01, 0.001, 1e-4),
        }
        return next((recipes[part] for part in recipes if part in parameter), (0.01, 0.01, 1e-4))

    def rate_and_decay(self, parameter: str, optimizer: str) -> tuple[float, float]:
        if optimizer == "sgd":
            return self._authors_recipe(parameter)[1:]
        if optimizer == "adamw" and parameter.startswith("scale1.full"):
            return 0.3, 0  # Adam moves every weight at one pace, too fast for such wide layers
        return super().rate_and_decay(parameter, optimizer)

    def _initialise(self) -> None:
        for name, parameter in self.named_parameters():
            if not name.startswith("scale"):
                continue
            corrects = self.settings.residual and name.startswith("scale3") and ".output." in name
            if name.endswith("bias") or corrects:
                nn.init.zeros_(parameter)
            elif self.settings.optimizer == "sgd":
                nn.init.normal_(parameter, std=self._authors_recipe(name)[0])
            elif ".output." not in name and ".full2." not in name:
                nn.init.kaiming_normal_(parameter)
