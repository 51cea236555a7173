"""A trunk of one's own: `trunk: examples.my_trunks.ResNet18`."""

from safetensors.torch import load_file
from torch import Tensor, nn

from dnl_lib.models.trunks import Standardise, hub_file

WEIGHTS = "timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(outputs), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, maps: Tensor) -> Tensor:
        inner = self.bn2(self.conv2(self.bn1(self.conv1(maps)).relu()))
        return (inner + self.downsample(maps)).relu()


class ResNet18(nn.Sequential):
    """B×3×H×W images in 0…255, to B×512×H/32×W/32 features."""

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.standardise = Standardise()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.relu, self.pool = nn.ReLU(), nn.MaxPool2d(3, 2, 1)
        for number, (inputs, outputs) in enumerate(
            [(64, 64), (64, 128), (128, 256), (256, 512)], 1
        ):
            blocks = nn.Sequential(Block(inputs, outputs), Block(outputs, outputs))
            self.add_module(f"layer{number}", blocks)
        if pretrained:
            weights = load_file(hub_file(*WEIGHTS))
            self.load_state_dict(
                {key: weights[key] for key in weights if not key.startswith("fc.")}
            )
