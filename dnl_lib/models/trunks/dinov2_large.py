"""DINOv2-L: 1,024 channels and 24 blocks."""

from torch import Tensor

from dnl_lib.models.trunks.dinov2 import DinoV2, read_weights

__all__ = ["DinoV2Large"]
WEIGHTS = "facebook/dinov2-large", "47b73eefe95e8d44ec3623f8890bd894b6ea2d6c"


class DinoV2Large(DinoV2):
    size, blocks, pretrained_widths = 1024, 24, (1,)

    @staticmethod
    def pretrained_weights(width: float) -> dict[str, Tensor]:
        return read_weights(*WEIGHTS)
