"""The networks, one to a file, and what they have in common."""

import inspect
from typing import Any

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from dnl_lib.components import find
from dnl_lib.data.frames import Maps
from dnl_lib.errors import Rules
from dnl_lib.geometry.grid import Grid
from dnl_lib.settings import Share, Spec, Strict


class NetworkSettings(Strict):
    """The keys that one kind of network takes."""

    @property
    def predicts_coarsely(self) -> bool:
        """Whether, in training, it also gives `coarse_depth` and so on, and takes `coarse_only`."""
        return False

    def trains(self, parameter: str) -> bool:
        """Whether the parameter of this name trains, unless `train` says otherwise."""
        return True

    def rules(self, spec: Spec) -> Rules:
        return {}


class ScaleSettings(NetworkSettings):
    """Of a coarse-to-fine network on a trunk."""

    scales: tuple[int, ...] = (1, 2)
    trunk: str | None = None
    pretrained: bool = True
    frozen: bool = False
    trunk_width: PositiveFloat = 1
    trunk_rate: PositiveFloat = 0.03  # of AdamW's rate, which is too fast for pretrained weights
    width: PositiveFloat = 1
    dropout: Share = 0.5
    feature_dropout: Share = 0

    def trains(self, parameter: str) -> bool:
        if 3 in self.scales:  # section 5.1: the second phase trains scale 3 alone
            return parameter.startswith("scale3.")
        return not (self.frozen and parameter.startswith("trunk."))

    def trunk_rules(self, spec: Spec, tokens: bool) -> Rules:
        if not self.trunk:
            return {"trunk: scale 1 needs one": 1 not in self.scales}
        kind = find("models.trunks", self.trunk, "trunk")
        smallest, widths = (
            getattr(kind, "smallest_side", 1),
            getattr(kind, "pretrained_widths", [1]),
        )
        any_width = not self.pretrained and "width" in inspect.signature(kind).parameters
        return {
            f"trunk: this network needs {'tokens, as from dinov2' if tokens else 'B×C×h×w maps'}": (
                getattr(kind, "gives_tokens", False) == tokens
            ),
            f"trunk_width: this trunk has {list(widths)}": any_width or self.trunk_width in widths,
            f"crop: sides must be at least {smallest}": min(spec.crop) >= smallest,
        }


class Network(nn.Module):
    """Maps a batch of inputs to a prediction for each task, on `grid(input size)`.

    Inputs: `image`, B×3×H×W in 0…255; for some runs `depth` and `normals`; and optionally the
    trunk's cached `features`. Outputs: `depth`, B×h×w; `normals`, B×3×h×w unit vectors; `labels`,
    B×C×h×w logits.
    """

    Settings: type[NetworkSettings] = NetworkSettings
    any_multiple_of = 0  # if set, a photo keeps its shape, with sides that are multiples of this
    trunk: nn.Module | None

    def __init__(self, spec: Spec, settings: Any) -> None:
        super().__init__()
        self.spec, self.settings, self.trunk = spec, settings, None
        self.name = f"{type(self).__module__}.{type(self).__name__}"
        self.record: dict[str, Any] = {}  # how it was trained; saved with the weights

    def grid(self, size: tuple[int, int]) -> Grid:
        return Grid(*size)

    def trunk_parts(self) -> tuple[nn.Module, nn.Module]:
        """The part of the trunk whose output may be cached, and the rest."""
        assert self.trunk is not None
        return self.trunk, nn.Identity()

    def features(self, inputs: Maps) -> Tensor:
        first, rest = self.trunk_parts()
        return rest(inputs["features"] if "features" in inputs else first(inputs["image"].float()))

    def weights_for(self, other: "Network") -> dict[str, Tensor]:
        """Its weights, in the form that another network can start from."""
        return self.state_dict()

    def head_layers(self) -> dict[str, tuple[str, ...]]:
        """The layers whose shapes follow the outputs, each with the tasks that its rows predict."""
        return {}

    def training_window(self, rng: np.random.Generator) -> tuple[int, int] | None:
        """The first row and column of the part of the output to train on, if it is not all."""
        return None

    def rate_and_decay(self, parameter: str, optimizer: str) -> tuple[float, float]:
        """A parameter's multiple of the learning rate, and its weight decay under SGD."""
        slow = optimizer == "adamw" and parameter.startswith("trunk.")
        return getattr(self.settings, "trunk_rate", 1) if slow else 1, 0


class PreciseConv(nn.Conv2d):
    """A convolution that stays in float32: bfloat16 would quantise depth in steps of 0.4%."""

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.float())


def narrowed(channels: int, width: float) -> int:
    return max(round(channels * width), 1)
