"""The image encoders of scale 1, one to a file. Each takes B×3×H×W floats in 0…255."""

import inspect
from pathlib import Path

import torch
from torch import Tensor, nn

from dnl_lib.components import find
from dnl_lib.devices import laid_out
from dnl_lib.errors import DnlError, reading


class Standardise(nn.Module):
    """To ImageNet's zero mean and unit deviation, which most pretrained weights expect."""

    def __init__(self) -> None:
        super().__init__()
        mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], device="cpu")
        self.scale = nn.Buffer((1 / 255 / deviation)[:, None, None], persistent=False)
        self.shift = nn.Buffer((-mean / deviation)[:, None, None], persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        return laid_out(torch.addcmul(self.shift, image.float(), self.scale))


class ConvTrunk(nn.Module):
    """A stack of convolutions, numbered as torchvision numbers them. Returns B×C×h×w."""

    def __init__(self, layers: list[nn.Module]) -> None:
        super().__init__()
        self.standardise = Standardise()
        self.features = nn.Sequential(*layers)
        for layer in layers:
            if isinstance(layer, nn.Conv2d) and not layer.weight.is_meta:
                nn.init.kaiming_normal_(layer.weight)

    def forward(self, image: Tensor) -> Tensor:
        return self.features(self.standardise(image))


def cut_trunk(trunk: nn.Module | None, blocks: int) -> tuple[nn.Module, nn.Module]:
    """A trunk's layers before its last so many blocks, and those blocks. Each ends in a pooling."""
    layers = list(trunk.features) if isinstance(trunk, ConvTrunk) else []
    ends = [index + 1 for index, layer in enumerate(layers) if isinstance(layer, nn.MaxPool2d)]
    if not (isinstance(trunk, ConvTrunk) and blocks < len(ends)):
        raise DnlError(f"tuned_blocks: at most {max(len(ends) - 1, 0)} for this trunk")
    cut = ends[-1 - blocks]
    return nn.Sequential(trunk.standardise, *layers[:cut]), nn.Sequential(*layers[cut:])


def hub_file(repository: str, revision: str) -> Path:
    """A model's weights at one commit. Once they are cached, nothing is asked of the network."""
    from huggingface_hub import hf_hub_download

    with reading(f"huggingface.co/{repository}"):
        return Path(hf_hub_download(repository, "model.safetensors", revision=revision))


def build_trunk(name: str, width: float, pretrained: bool) -> nn.Module:
    """A trunk that has `pretrained_weights` is given them; any other loads its own."""
    kind = find("models.trunks", name, "trunk")
    offered = {"width": width, "pretrained": pretrained}
    taken = {key: offered[key] for key in inspect.signature(kind).parameters if key in offered}
    if pretrained and hasattr(kind, "pretrained_weights"):
        with torch.device("meta"):
            trunk: nn.Module = kind(**taken)
        with reading(f"the pretrained {name} trunk"):
            trunk.load_state_dict(kind.pretrained_weights(width), assign=True)
        return trunk
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)  # whatever the run's seed, so that runs can share cached features
        return kind(**taken)


def output_shape(trunk: nn.Module, size: tuple[int, int]) -> tuple[int, ...]:
    """C, h and w of the trunk's features for an H×W image."""
    with torch.no_grad():
        shape = trunk.to(torch.get_default_device()).eval()(torch.zeros(1, 3, *size)).shape
    if len(shape) != 4:
        raise DnlError(f"trunk: it must return B×C×h×w features, not {tuple(shape)}")
    return tuple(shape[1:])
