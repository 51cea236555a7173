"""The three-scale network of Eigen & Fergus, Figure 1. Sizes in comments are for 228×304."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dnl_lib.data.frames import Maps
from dnl_lib.geometry.grid import Grid
from dnl_lib.geometry.normals import unit
from dnl_lib.models import Network, PreciseConv, channels_last
from dnl_lib.models.trunks import ConvTrunk, build_trunk
from dnl_lib.settings import Settings

# Statistics of the authors' training set. Depth channels count deviations of log depth.
IMAGE_MEAN, IMAGE_DEVIATION = 109.31410628, 76.18328376
LOG_DEPTH_MEAN, LOG_DEPTH_DEVIATION = 0.82473954, 0.45723134
# The authors scale their trunk's output by 0.01; ours sees standardised images and is quieter.
TRUNK_GAIN = 0.2


def tent_upsample(maps: Tensor, size: tuple[int, int]) -> Tensor:
    """The authors' fixed ×4 filter: cell k samples position (k − 1) / 4, with zeros outside."""

    def weights(fine: int, coarse: int) -> Tensor:
        position = (torch.arange(fine, device=maps.device)[:, None] - 1) / 4
        return (1 - (position - torch.arange(coarse, device=maps.device)).abs()).clamp(min=0)

    return weights(size[0], maps.shape[-2]) @ maps @ weights(size[1], maps.shape[-1]).T


class FullImageView(nn.Module):
    """Layers 1.6 and 1.7: every output cell is connected to the whole image."""

    def __init__(
        self, settings: Settings, features: tuple[int, int, int], shape: tuple[int, int, int]
    ) -> None:
        super().__init__()
        channels, height, width = features
        self.shape = shape
        self.feature_dropout = nn.Dropout(settings.feature_dropout)
        self.narrow: nn.Module = nn.Identity()
        if settings.bottleneck:
            self.narrow = nn.Conv2d(channels, channels := settings.bottleneck, 1)
        self.full1 = nn.Linear(channels * height * width, settings.hidden)
        self.dropout = nn.Dropout(settings.dropout)
        self.full2 = nn.Linear(settings.hidden, shape[0] * shape[1] * shape[2])

    def forward(self, features: Tensor) -> Tensor:
        features = self.narrow(self.feature_dropout(features * TRUNK_GAIN))
        hidden = self.dropout(F.relu(self.full1(features.flatten(1))))
        return self.full2(hidden).unflatten(1, self.shape)


class LocalScale(nn.Module):
    """Scale 2 or 3: shared 9×9 filters on the input, then a stack of 5×5 layers for each task."""

    def __init__(self, network: Network, scale: int, context: int) -> None:
        super().__init__()
        settings, filters, width = network.settings, network.narrowed(96), network.narrowed(64)
        self.pool_stride = 2 if scale == 2 else 1
        self.groups = (
            [3] if settings.inputs == "rgb" else [7] if settings.joint_filters else [3, 1, 3]
        )
        each = max(filters // len(self.groups), 1)
        self.entry = nn.ModuleList(nn.Conv2d(group, each, 9, 2, 1) for group in self.groups)
        self.stacks = nn.ModuleDict()
        for task, channels in network.channels.items():
            layers: list[nn.Module] = []
            for size in [context + each * len(self.groups), width, width][: 5 - scale]:
                layers += [nn.Conv2d(size, width, 5, padding=2), nn.ReLU(True)]
            last = nn.Conv2d if task == "labels" else PreciseConv
            self.stacks[task] = nn.Sequential(*layers)
            self.stacks[task].add_module("output", last(width, channels, 5, padding=2))

    def forward(self, pixels: Tensor, context: list[Tensor]) -> Maps:
        local = [
            F.relu(F.max_pool2d(layer(channels_last(group)), 3, self.pool_stride))
            for layer, group in zip(self.entry, pixels.split(self.groups, 1))
        ]
        joined = torch.cat([channels_last(maps.to(local[0].dtype)) for maps in context] + local, 1)
        return {task: stack(joined).float() for task, stack in self.stacks.items()}


class MultiScale(Network):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        scales, predicted = settings.scales, sum(self.channels.values())
        self.size = rows, columns = self._scale2_size(settings.crop)  # 55×74
        context = 0
        if 1 in scales:
            assert settings.trunk
            self.trunk = build_trunk(settings.trunk, settings.trunk_width, settings.pretrained)
            assert isinstance(self.trunk, ConvTrunk)
            context = self.narrowed(64) if 2 in scales else predicted
            shape = context, -(-rows // 4), -(-columns // 4)  # 64×14×19
            self.scale1 = FullImageView(settings, self.trunk.output_shape(settings.crop), shape)
        if 2 in scales:
            self.scale2 = LocalScale(self, 2, context)
        if 3 in scales:
            self.scale3 = LocalScale(self, 3, predicted)
        if "depth" in self.channels:
            mean = LOG_DEPTH_MEAN / LOG_DEPTH_DEVIATION
            self.depth_offset = nn.Parameter(torch.full(self.size, mean))
        self._initialise()

    @staticmethod
    def _scale2_size(size: tuple[int, int]) -> tuple[int, int]:
        return (size[0] - 7) // 4, (size[1] - 7) // 4

    def grid(self, size: tuple[int, int]) -> Grid:
        """Cells sit at the centres of their receptive fields, which leaves a border uncovered."""
        rows, columns = self._scale2_size(size)
        if 3 in self.settings.scales:
            return Grid(2 * rows - 1, 2 * columns - 1, 2, 5, 5)  # 109×147
        return Grid(rows, columns, 4, 5, 5)

    def forward(self, inputs: Maps, window: tuple[int, int] | None = None) -> Maps:
        """With `window`, scale 3 predicts only the 55×74 cells from that row and column on."""
        scales, context = self.settings.scales, []
        if 1 in scales:
            coarse = self.scale1(self.features(inputs))
            if 2 in scales and "labels" not in self.channels:
                coarse = F.relu(coarse)
            context = [tent_upsample(coarse, self.size)]
        if 2 in scales:
            pixels = self._pixels(inputs)
            raw = self.scale2(pixels, context)
        else:
            raw = dict(zip(self.channels, context[0].float().split([*self.channels.values()], 1)))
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
        if self.settings.inputs == "rgb":
            return image
        log_depth = (inputs["depth"][:, None].float() + 1e-4).log()
        return torch.cat([image, log_depth, inputs["normals"]], 1)

    def _refine(self, pixels: Tensor, raw: Maps, window: tuple[int, int] | None) -> Maps:
        full = self.grid(self.settings.crop)[:2]
        (top, left), (rows, columns) = (window, self.size) if window else ((0, 0), full)

        def doubled(maps: Tensor) -> Tensor:
            if self.settings.residual:
                maps = F.interpolate(maps, full, mode="bilinear", align_corners=True)
            else:
                maps = F.interpolate(maps, scale_factor=2)
            return maps[..., top : top + rows, left : left + columns]

        coarse = {task: doubled(maps) for task, maps in raw.items()}
        squash = {"depth": torch.clone, "normals": unit, "labels": lambda x: x.softmax(1)}
        context = [squash[task](maps) for task, maps in coarse.items()]  # type: ignore[operator]
        pixels = pixels[..., 2 * top :, 2 * left :][..., : 2 * rows + 10, : 2 * columns + 10]
        fine = self.scale3(pixels, context)
        return (
            {task: fine[task] + coarse[task] for task in fine} if self.settings.residual else fine
        )

    def _layer_recipe(self, name: str) -> tuple[float, float, float]:
        """The authors' initial deviation, rate multiplier and weight decay for a parameter."""
        labels = "labels" in self.channels
        recipes = {
            "trunk.": (0, 0.001, 5e-4),
            "depth_offset": (0, 0.1, 0),
            ".full1.": (0.01, 1 if labels else 0.1, 1e-5),
            ".full2.": (0.001, 0.01 if labels else 0.1, 1e-5),
            ".entry.": (0.001, 0.001, 1e-4),
            ".output.": (0.01, 0.001, 1e-4),
        }
        return next((recipes[part] for part in recipes if part in name), (0.01, 0.01, 1e-4))

    def sgd_recipe(self, name: str) -> tuple[float, float]:
        return self._layer_recipe(name)[1:]

    def _initialise(self) -> None:
        for name, parameter in self.named_parameters():
            if not name.startswith("scale"):
                continue
            corrects = self.settings.residual and name.startswith("scale3") and ".output." in name
            if name.endswith("bias") or corrects:
                nn.init.zeros_(parameter)
            elif self.settings.optimizer == "sgd":
                nn.init.normal_(parameter, std=self._layer_recipe(name)[0])
            elif ".output." not in name and ".full2." not in name:
                nn.init.kaiming_normal_(parameter)
