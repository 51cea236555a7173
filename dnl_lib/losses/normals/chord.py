"""The distance between unit normals: nearly their angle, with a slope that stays finite."""

from torch import Tensor

from dnl_lib.losses import masked_mean

__all__ = ["chord_loss"]


def chord_loss(normals: Tensor, truth: Tensor, mask: Tensor) -> Tensor:
    squared = (normals - truth.where(mask[:, None], 0)).square().sum(1)
    return masked_mean((squared + 1e-4).sqrt(), mask)
