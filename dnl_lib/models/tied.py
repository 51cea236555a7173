"""Layers 1.6 and 1.7 with tied weights. Sizes in comments are for VGG at 228×304.

Fully connected layers must learn each object afresh at each position. A convolution is a fully
connected layer whose weights repeat from position to position, and so it learns each object once.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class TiedHidden(nn.Module):
    """Layer 1.6: a 3×3 convolution, a term from the features' mean, and a bias for each cell."""

    def __init__(self, features: tuple[int, ...], units: int) -> None:
        super().__init__()
        channels, height, width = features  # 512×7×9
        kept = max(units // (height * width), 1)  # 65 channels: 4,095 of the 4,096 units
        self.near = nn.Conv2d(channels, kept, 3, padding=1, bias=False)
        self.whole = nn.Linear(channels, kept, bias=False)
        self.bias = nn.Parameter(torch.zeros(kept, height, width))

    def forward(self, features: Tensor) -> Tensor:
        return self.near(features) + self.whole(features.mean((2, 3)))[..., None, None] + self.bias

    def matrix(self) -> Tensor:
        """The weights of the equal fully connected layer: outputs × inputs, both flattened."""
        cells = self.bias[0].numel()
        each_cell = torch.eye(cells, device=self.bias.device).view(cells, 1, *self.bias.shape[1:])
        taps = F.unfold(each_cell, 3, padding=1)  # input cell × tap × output cell
        matrix = torch.einsum("oik,qkp->opiq", self.near.weight.flatten(2), taps)
        return (matrix + self.whole.weight[:, None, :, None] / cells).flatten(2).flatten(0, 1)


class TiedOutput(nn.Module):
    """Layer 1.7: a transposed convolution, and a bias for each cell."""

    def __init__(self, hidden: tuple[int, ...], shape: tuple[int, ...]) -> None:
        super().__init__()
        (channels, rows, columns), self.cells = hidden, hidden[1:]
        stride = max(round(shape[1] / rows), 1)  # 2
        padding = max(2, stride * columns - shape[2], stride * rows - shape[1])
        height, width = (
            out - stride * (n - 1) + 2 * padding for out, n in zip(shape[1:], self.cells)
        )
        self.spread = nn.ConvTranspose2d(
            channels, shape[0], (height, width), stride, padding, bias=False
        )  # 6×7
        self.bias = nn.Parameter(torch.zeros(shape))

    def forward(self, hidden: Tensor) -> Tensor:
        return self.spread(hidden) + self.bias

    def matrix(self) -> Tensor:
        """A linear layer's matrix holds its answers to each input in turn."""
        inputs = torch.eye(
            self.spread.in_channels * self.cells[0] * self.cells[1], device=self.bias.device
        )
        return self.spread(inputs.view(len(inputs), -1, *self.cells)).flatten(1).T
