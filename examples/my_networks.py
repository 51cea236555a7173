"""A network of one's own: `network: examples.my_networks.Dilated`."""

from torch import Tensor, nn


class Dilated(nn.Module):
    """Depth and normals at a quarter of the input's size. `layers` becomes a key of the run."""

    def __init__(self, layers: int = 4) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 32, 4, 4), nn.ReLU())
        for level in range(layers):
            self.body.extend([nn.Conv2d(32, 32, 3, 1, 2**level, 2**level), nn.ReLU()])
        self.depth, self.normals = nn.Conv2d(32, 1, 1), nn.Conv2d(32, 3, 1)

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        features = self.body(batch["image"] / 128 - 1)
        return {"depth": self.depth(features).exp(), "normals": self.normals(features)}
