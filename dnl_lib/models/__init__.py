"""The networks, and what they have in common."""

from importlib import import_module

import torch
from torch import Tensor, nn

from dnl_lib.data.frames import Maps
from dnl_lib.geometry.grid import Grid
from dnl_lib.settings import Settings

_CLASSES = {
    "multiscale": "MultiScale",
    "hourglass": "Hourglass",
    "modern": "Modern",
    "mean": "Mean",
}


class Network(nn.Module):
    """Maps a batch of inputs to a prediction for each task, on `grid(input size)`.

    Inputs: `image`, B×3×H×W in 0…255; for some runs `depth` and `normals`; and optionally the
    trunk's cached `features`. Outputs: `depth`, B×h×w; `normals`, B×3×h×w unit vectors; `labels`,
    B×C×h×w logits.
    """

    trunk: nn.Module | None

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.trunk = None
        counts = {"depth": 1, "normals": 3, "labels": settings.classes or 0}
        self.channels: dict[str, int] = {task: counts[task] for task in settings.tasks}

    def grid(self, size: tuple[int, int]) -> Grid:
        return Grid(*size)

    def narrowed(self, channels: int) -> int:
        return max(round(channels * self.settings.width), 1)

    def features(self, inputs: Maps) -> Tensor:
        assert self.trunk is not None
        return inputs["features"] if "features" in inputs else self.trunk(inputs["image"])

    def sgd_recipe(self, name: str) -> tuple[float, float]:
        """A parameter's rate multiplier and weight decay under SGD."""
        return 1, 0


class PreciseConv(nn.Conv2d):
    """A convolution that stays in float32: bfloat16 would quantise depth in steps of 0.4%."""

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.float())


def channels_last(maps: Tensor) -> Tensor:
    return maps.contiguous(memory_format=torch.channels_last)


def build(settings: Settings) -> Network:
    """The run's network, with seeded initial weights and its trunk loaded."""
    module = import_module(f"{__name__}.{settings.network}")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        network: Network = getattr(module, _CLASSES[settings.network])(settings)
    if network.trunk is not None and settings.frozen:
        network.trunk.requires_grad_(False)
    if 3 in settings.scales:  # the second phase trains scale 3 alone
        for name, parameter in network.named_parameters():
            parameter.requires_grad_(name.startswith("scale3."))
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
