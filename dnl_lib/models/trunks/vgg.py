"""VGG-16, with its first block unpadded as in Figure 1."""

from safetensors.torch import load_file
from torch import Tensor, nn

from dnl_lib.models.trunks import ConvTrunk, hub_file

__all__ = ["VGG"]
WEIGHTS = {1: ("timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f")}
# Layers 1.1 to 1.5: how many 3×3 convolutions, their channels and their padding.
BLOCKS = [(2, 64, 0), (2, 128, 1), (3, 256, 1), (3, 512, 1), (3, 512, 1)]


class VGG(ConvTrunk):
    smallest_side = 36

    def __init__(self, width: float) -> None:
        layers: list[nn.Module] = []
        inputs = 3
        for count, channels, padding in BLOCKS:
            outputs = round(channels * width)
            for _ in range(count):
                layers += [nn.Conv2d(inputs, outputs, 3, padding=padding), nn.ReLU(True)]
                inputs = outputs
            layers.append(nn.MaxPool2d(2))
        super().__init__(layers)

    @staticmethod
    def pretrained_weights(width: float) -> dict[str, Tensor]:
        weights = load_file(hub_file(*WEIGHTS[1]))
        return {key: value.float() for key, value in weights.items() if key.startswith("features.")}
