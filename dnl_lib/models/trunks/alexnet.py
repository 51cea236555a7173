"""Figure 1's AlexNet or, to fit the weights that exist, torchvision's narrower one."""

import torch
from torch import Tensor, nn

from dnl_lib.models.trunks import ConvTrunk

__all__ = ["AlexNet"]
WEIGHTS = "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth"  # named by their hash


class AlexNet(ConvTrunk):
    smallest_side = 63

    def __init__(self, width: float, pretrained: bool) -> None:
        sizes = (64, 192, 384, 256, 256) if pretrained else (96, 256, 384, 384, 256)
        one, two, three, four, five = (round(size * width) for size in sizes)
        norm = [] if pretrained else [nn.LocalResponseNorm(5, alpha=5e-4, k=2)]
        layers: list[nn.Module] = []
        layers += [nn.Conv2d(3, one, 11, 4, 2), nn.ReLU(True), nn.MaxPool2d(3, 2), *norm]  # 1.1
        layers += [nn.Conv2d(one, two, 5, 1, 2), nn.ReLU(True), nn.MaxPool2d(3, 2), *norm]  # 1.2
        layers += [nn.Conv2d(two, three, 3, 1, 1), nn.ReLU(True)]  # 1.3
        layers += [nn.Conv2d(three, four, 3, 1, 1), nn.ReLU(True)]  # 1.4
        layers += [nn.Conv2d(four, five, 3, 1, 1), nn.ReLU(True), nn.MaxPool2d(3, 2)]  # 1.5
        super().__init__(layers)

    @staticmethod
    def pretrained_weights(width: float) -> dict[str, Tensor]:
        weights = torch.hub.load_state_dict_from_url(WEIGHTS, check_hash=True, weights_only=True)
        return {key: value for key, value in weights.items() if key.startswith("features.")}
