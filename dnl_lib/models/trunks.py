"""The image encoders of scale 1. Each takes B×3×H×W images in 0…255."""

from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor, nn

from dnl_lib import DnlError
from dnl_lib.models import channels_last

ALEXNET_URL = "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth"
PATCH = 14


class Standardise(nn.Module):
    """To ImageNet's zero mean and unit deviation, which all three sets of weights expect."""

    def __init__(self) -> None:
        super().__init__()
        mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], device="cpu")
        self.scale = nn.Buffer((1 / 255 / deviation)[:, None, None], persistent=False)
        self.shift = nn.Buffer((-mean / deviation)[:, None, None], persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        return channels_last(torch.addcmul(self.shift, image.float(), self.scale))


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

    def output_shape(self, size: tuple[int, int]) -> tuple[int, int, int]:
        channels, (height, width) = 3, size
        for layer in self.features:
            if isinstance(layer, nn.Conv2d):
                channels = layer.out_channels
                shrink, stride = layer.kernel_size[0] - 2 * int(layer.padding[0]), layer.stride[0]
            elif isinstance(layer, nn.MaxPool2d):
                shrink, stride = layer.kernel_size, layer.stride  # type: ignore[assignment]
            else:
                continue
            height, width = (height - shrink) // stride + 1, (width - shrink) // stride + 1
        return channels, height, width


def alexnet(width: float, pretrained: bool) -> nn.Module:
    """Figure 1's AlexNet or, to fit the weights that exist, torchvision's narrower one."""
    sizes = (64, 192, 384, 256, 256) if pretrained else (96, 256, 384, 384, 256)
    shapes = [(11, 4, 2), (5, 1, 2), (3, 1, 1), (3, 1, 1), (3, 1, 1)]
    layers: list[nn.Module] = []
    previous = 3
    for number, (size, shape) in enumerate(zip(sizes, shapes), 1):
        layers += [nn.Conv2d(previous, previous := round(size * width), *shape), nn.ReLU(True)]
        if number in (1, 2, 5):
            layers.append(nn.MaxPool2d(3, 2))
        if number in (1, 2) and not pretrained:
            layers.append(nn.LocalResponseNorm(5, alpha=5e-4, k=2))
    return ConvTrunk(layers)


def vgg(width: float, pretrained: bool) -> nn.Module:
    """VGG-16, with its first block unpadded as in Figure 1."""
    layers: list[nn.Module] = []
    previous = 3
    for block, (size, count) in enumerate([(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)]):
        for _ in range(count):
            convolution = nn.Conv2d(previous, previous := round(size * width), 3, 1, int(block > 0))
            layers += [convolution, nn.ReLU(True)]
        layers.append(nn.MaxPool2d(2))
    return ConvTrunk(layers)


class Block(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(size, 1e-6), nn.LayerNorm(size, 1e-6)
        self.query, self.key, self.value, self.dense = (nn.Linear(size, size) for _ in range(4))
        self.fc1, self.fc2 = nn.Linear(size, 4 * size), nn.Linear(4 * size, size)
        self.layer_scale1, self.layer_scale2 = (nn.Parameter(torch.ones(size)) for _ in range(2))

    def forward(self, tokens: Tensor) -> Tensor:
        normed, heads = self.norm1(tokens), max(tokens.shape[-1] // 64, 1)
        query, key, value = (
            layer(normed).unflatten(-1, (heads, -1)).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        attended = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        tokens = torch.addcmul(tokens, self.layer_scale1, self.dense(attended))
        mixed = self.fc2(F.gelu(self.fc1(self.norm2(tokens))))
        return torch.addcmul(tokens, self.layer_scale2, mixed)


class DinoV2(nn.Module):
    """DINOv2's vision transformer: small at width 1, base at width 2.

    Returns B × (1 + patches) × `channels`: the class token, then the patches row by row, each with
    its normalised state after blocks 3, 6, 9 and 12.
    """

    def __init__(self, width: float, pretrained: bool) -> None:
        super().__init__()
        size = round(384 * width)
        self.channels = 4 * size
        self.standardise = Standardise()
        self.projection = nn.Conv2d(3, size, PATCH, PATCH)
        self.cls_token = nn.Parameter(torch.zeros(1, 1, size))
        self.position_embeddings = nn.Parameter(torch.zeros(1, 1 + 37 * 37, size))
        self.layer = nn.ModuleList(Block(size) for _ in range(12))
        self.layernorm = nn.LayerNorm(size, 1e-6)

    def forward(self, image: Tensor) -> Tensor:
        patches = self.projection(self.standardise(image))
        positions = self.position_embeddings[:, 1:].unflatten(1, (37, 37)).permute(0, 3, 1, 2)
        patches = patches + F.interpolate(positions, patches.shape[-2:], mode="bicubic")
        first = (self.cls_token + self.position_embeddings[:, :1]).expand(len(image), -1, -1)
        tokens, states = torch.cat([first, patches.flatten(2).transpose(1, 2)], 1), []
        for number, block in enumerate(self.layer, 1):
            tokens = block(tokens)
            if number % 3 == 0:
                states.append(self.layernorm(tokens))
        return torch.cat(states, -1)


TRUNKS: dict[str, Callable[[float, bool], nn.Module]] = {
    "alexnet": alexnet,
    "vgg": vgg,
    "dinov2": DinoV2,
}
_DINOV2_NESTING = {
    "embeddings",
    "patch_embeddings",
    "encoder",
    "attention",
    "output",
    "mlp",
    "lambda1",
}


def build_trunk(name: str, width: float, pretrained: bool) -> nn.Module:
    if not pretrained:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)  # runs share cached features, so they share the random trunk
            return TRUNKS[name](width, False)
    with torch.device("meta"):
        trunk = TRUNKS[name](width, True)
    try:
        trunk.load_state_dict(pretrained_weights(name, width), assign=True)
    except Exception as error:
        source = ALEXNET_URL if name == "alexnet" else f"huggingface.co/{repository(name, width)}"
        raise DnlError(f"Cannot load the pretrained {name} trunk from {source}: {error}") from error
    return trunk


def repository(name: str, width: float) -> str:
    size = "small" if width == 1 else "base"
    return "timm/vgg16.tv_in1k" if name == "vgg" else f"facebook/dinov2-{size}"


def weights_file(name: str, width: float) -> Path:
    """The Hugging Face file. Once it is cached, nothing is asked of the network."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repository(name, width), "model.safetensors")
    if isinstance(cached, str):
        return Path(cached)
    return Path(hf_hub_download(repository(name, width), "model.safetensors"))


def pretrained_weights(name: str, width: float) -> dict[str, Tensor]:
    if name == "alexnet":
        weights = torch.hub.load_state_dict_from_url(
            ALEXNET_URL, check_hash=True, weights_only=True
        )
        return {key: value for key, value in weights.items() if key.startswith("features.")}
    file = safe_open(weights_file(name, width), "pt")
    keys = file.keys()
    if name == "vgg":
        return {key: file.get_tensor(key).float() for key in keys if key.startswith("features.")}
    return {
        ".".join(part for part in key.split(".") if part not in _DINOV2_NESTING): (
            file.get_tensor(key).float()
        )
        for key in keys
        if key != "embeddings.mask_token"
    }
